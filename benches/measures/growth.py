"""What happens at ten times the size, and over a long time."""

import json
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from functools import partial

from . import hook
from .batch import STATE
from .bench import Bench, Cost, Home, Row, against, append, median, response
from .live import bring_to_life, has_counts
from .screen import Screen, first_screen

PAIRS = {
    ("3 GB", "300 MB"): ("--mb 3000", "--mb 300"),
    ("50,000 sessions", "5,000"): ("--mb 1000 --sessions 50000", "--mb 100 --sessions 5000"),
}


def snapshot(bench: Bench, home: Home, session: str) -> float:
    """The median time of `sb health`."""
    return statistics.median(home.repeat(f"{bench.sb} health {session} --json --no-sync", runs=50))


def first_import(bench: Bench, home: Home) -> Cost:
    """Into an empty store."""
    shutil.rmtree(home.path / STATE, ignore_errors=True)
    return hook.unlimited(bench, home).run(bench.sb, "import")


def measure(bench: Bench) -> Iterator[Row]:
    """Each figure beside the same at a tenth of the size."""
    for (large, small), corpora in PAIRS.items():
        homes = [bench.home(corpus) for corpus in corpora]
        logs = [hook.session(home, "probe", 100_000) for home in homes]
        for home in homes:
            # The first screen lists only recent sessions.
            for log in home.largest_logs(10):
                append(log, response(log.stem, 1))
        imports = list(zip(*([first_import(bench, home) for home in homes] for _ in range(3)), strict=True))
        peaks = [max(cost.megabytes for cost in costs) for costs in imports]
        calls = hook.in_turn(
            *((home, log, [bench.sb, "hook", "claude"]) for home, log in zip(homes, logs, strict=True))
        )
        for name, (ours, base) in {
            "Import": [statistics.median(cost.seconds for cost in costs) for costs in imports],
            "First screen": [median(partial(first_screen, home, has_counts, bench.sb), 9) for home in homes],
            "Snapshot": [snapshot(bench, home, "probe") for home in homes],
            "Hook call": [hook.wall(times) for times in calls],
        }.items():
            yield against(f"{name}, {large}", ours, small, base)
        yield f"Peak memory of the import, {large}", f"{peaks[0]:.0f} MB", f"{small}, {peaks[1]:.0f} MB", ""
        for home in homes:
            shutil.rmtree(home.path)

    home = bench.home(None)
    for name, count in (("short", 1000), ("long", 1_000_000)):
        line = json.dumps({"session_id": name, "type": "usage", "payload": {"input_tokens": 1}}) + "\n"
        subprocess.run([bench.sb, "emit"], input=(line * count).encode(), env=home.environment, check=True)
    yield against("Snapshot, 1,000,000 events", snapshot(bench, home, "long"), "1,000", snapshot(bench, home, "short"))


def soak(bench: Bench) -> Iterator[Row]:
    """An open cockpit under ten sessions that each gain a response every second."""
    home = bench.home()
    logs, samples = bring_to_life(home), []
    home.run(bench.sb, "import")
    screen, wal = Screen(home, bench.sb), home.path / STATE / "sessions.db-wal"
    time.sleep(5)
    for second in range(int(bench.soak_minutes * 60)):
        for log in logs:
            append(log, response(log.stem, 1))
            time.sleep(1 / len(logs))
        while not screen.arrivals.empty():
            screen.arrivals.get()
        if second % 10 == 0:
            samples.append((screen.figure("status", "VmRSS") / 1000, wal.stat().st_size / 1e6))
    screen.close()
    quarter = len(samples) // 4
    early, late = (
        statistics.median(size for size, _ in part) for part in (samples[quarter : -2 * quarter], samples[-quarter:])
    )
    name = f"Memory in the last quarter of a {bench.soak_minutes:g}-minute soak"
    yield name, f"{late:.1f} MB", f"its second quarter, {early:.1f} MB", f"{late / early:.2f}x"
    yield "Largest WAL in it", f"{max(size for _, size in samples):.0f} MB", "", ""
