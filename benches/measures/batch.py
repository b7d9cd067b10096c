"""Commands that read the whole history, cold and warm."""

import json
import sqlite3
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import closing

from .bench import Bench, Row, against, median

STATE = ".local/state/sb-cockpit"
CCUSAGE = "ccusage session --json --offline"
TOKSCALE = "tokscale models --json --no-spinner --group-by client,session,model"


def measure(bench: Bench) -> Iterator[Row]:
    """Cold means no state, with the logs in the page cache."""
    commands = [[bench.sb, "usage", "--json"], CCUSAGE.split()]
    turns = [[bench.home().run(*command).seconds for command in commands] for _ in range(7)]
    ours, theirs = (statistics.median(times) for times in zip(*turns, strict=True))
    yield against("First `sb usage` on 300 MB", ours, "ccusage", theirs)

    imported = median(lambda: bench.home().run(bench.sb, "import").seconds, 3)
    home = bench.home()
    home.run(bench.sb, "import")
    yield against("First `sb import`", imported, "agentsview `sync`", home.run("agentsview", "sync").seconds)
    ours, theirs = home.megabytes(STATE), home.megabytes(".agentsview")
    yield "Disk after it", f"{ours:.0f} MB", f"agentsview, {theirs:.0f} MB", f"{ours / theirs:.2f}x the size"

    warm = statistics.median(home.repeat(TOKSCALE, runs=9))
    for command in ("usage", "sessions list"):
        ours = statistics.median(home.repeat(f"{bench.sb} {command}", runs=50))
        yield against(f"`sb {command}` again", ours, "tokscale, warm", warm)

    with closing(sqlite3.connect(home.path / STATE / "sessions.db")) as store:
        (events,) = store.execute("SELECT count(*) FROM v1_events").fetchone()
    for minutes in (None, 10000, 30):
        name = f"with a limit of {minutes:,} minutes" if minutes else "default policy"
        limits = ["--max-runtime-minutes", str(minutes)] if minutes else []
        words = [bench.sb, "simulate", "--json", "--no-sync", *limits]
        report = json.loads(subprocess.run(words, env=home.environment, capture_output=True, check=True).stdout)
        speed = events / statistics.median(home.repeat(" ".join(words), runs=9)) / 1e6
        yield f"`sb simulate`, {name}", f"{speed:.1f}M events/s", "", f"{report['events_read'] / events:.0%} replayed"
