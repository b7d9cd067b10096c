"""Commands that read the whole history, cold and warm."""

import json
import sqlite3
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import closing
from itertools import chain

from .bench import Bench, Row, against

STATE = ".local/state/sb-cockpit"
CCUSAGE = "ccusage session --json --offline"
FIND = "find .claude .codex -printf %s"
TOKSCALE = "tokscale models --json --no-spinner --group-by client,session,model"


def measure(bench: Bench) -> Iterator[Row]:
    """Cold means no state, with the logs in the page cache."""
    commands = [[bench.sb, "usage", "--json"], CCUSAGE.split()]
    turns = [[bench.home().run(*command).seconds for command in commands] for _ in range(7)]
    ours, theirs = (statistics.median(times) for times in zip(*turns, strict=True))
    yield against("First `sb usage` on 300 MB", ours, "ccusage", theirs)

    turns = []
    for home in (bench.home() for _ in range(3)):
        turns.append([home.run(bench.sb, "import").seconds, home.run("agentsview", "sync").seconds])
    ours, theirs = (statistics.median(times) for times in zip(*turns, strict=True))
    yield against("First `sb import`", ours, "agentsview `sync`", theirs)
    ours, theirs = home.megabytes(STATE), home.megabytes(".agentsview")
    yield "Disk after it", f"{ours:.0f} MB", f"agentsview, {theirs:.0f} MB", f"{ours / theirs:.2f}x the size"

    lines = [TOKSCALE, f"{bench.sb} usage", f"{bench.sb} sessions list", FIND]
    rounds = [[home.repeat(line, runs=3 if line == TOKSCALE else 15) for line in lines] for _ in range(5)]
    warm, usage, listing, find = (statistics.median(chain(*times)) for times in zip(*rounds, strict=True))
    yield against("`sb usage` again", usage, "tokscale, warm", warm)
    yield against("`sb usage` again", usage, "`find` on the logs", find)
    yield against("`sb sessions list` again", listing, "tokscale, warm", warm)

    with closing(sqlite3.connect(home.path / STATE / "sessions.db")) as store:
        (events,) = store.execute("SELECT count(*) FROM v1_events").fetchone()
    for minutes in (None, 10000, 30):
        name = f"with a limit of {minutes:,} minutes" if minutes else "default policy"
        limits = ["--max-runtime-minutes", str(minutes)] if minutes else []
        words = [bench.sb, "simulate", "--json", "--no-sync", *limits]
        report = json.loads(subprocess.run(words, env=home.environment, capture_output=True, check=True).stdout)
        speed = events / statistics.median(home.repeat(" ".join(words), runs=9)) / 1e6
        yield f"`sb simulate`, {name}", f"{speed:.1f}M events/s", "", f"{report['events_read'] / events:.0%} replayed"
