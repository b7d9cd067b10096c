"""The hook, which runs before every tool call, and the way from a key to the agent."""

import json
import os
import shutil
import statistics
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from .bench import Bench, Home, Row, against, append, response, shown
from .screen import Screen


def session(home: Home, name: str, size: int) -> Path:
    """A transcript of about `size` bytes."""
    log = home.path / f".claude/projects/-bench/{name}.jsonl"
    log.parent.mkdir(parents=True, exist_ok=True)
    append(log, b"".join(response(name, 1) for _ in range(size // len(response(name, 1)))))
    return log


def new_call(log: Path) -> str:
    """Log a response with a call, as the agent does before its hook, and return the call's id."""
    name = uuid.uuid4().hex
    append(log, response(log.stem, 1, name))
    return name


def start(home: Home, log: Path, name: str, *words: str) -> tuple[int, float]:
    """Start a program with a hook's input for the call of this id. Return its pid and the moment before."""
    call = {"session_id": log.stem, "transcript_path": str(log), "hook_event_name": "PreToolUse"}
    tool = {"tool_name": "Bash", "tool_use_id": name, "tool_input": {"command": f"ls {name}"}}
    read_end, write_end = os.pipe()
    os.write(write_end, json.dumps(call | tool).encode())
    os.close(write_end)
    with open(read_end, "rb") as given, Path(os.devnull).open("wb") as nowhere:
        streams = [(os.POSIX_SPAWN_DUP2, file.fileno(), at) for at, file in enumerate([given, nowhere, nowhere])]
        # `subprocess` would add its own time to both sides of a ratio, and so shrink it.
        started = time.perf_counter()
        return os.posix_spawn(words[0], words, home.environment, file_actions=streams), started


def timed(home: Home, log: Path, *words: str, known: str | None = None) -> tuple[float, float]:
    """Wall and CPU seconds, for a new call unless one that is `known` is given."""
    pid, started = start(home, log, known or new_call(log), *words)
    usage = os.wait4(pid, 0)[2]
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime


def in_turn(*calls: tuple[Home, Path, list[str]], rounds: int = 100) -> list[list[tuple[float, float]]]:
    """Time each call many times over, taking turns so that all meet the same noise."""
    turns = [[timed(home, log, *words) for home, log, words in calls] for _ in range(rounds)]
    return [list(times) for times in zip(*turns, strict=True)]


def wall(times: list[tuple[float, float]], percentile: int = 50) -> float:
    """A percentile of the wall times."""
    return statistics.quantiles([seconds for seconds, _ in times], n=100, method="inclusive")[percentile - 1]


def unlimited(bench: Bench, home: Home) -> Home:
    """No limit holds the calls that are measured. The logs stay unread, for an import that is measured."""
    home.run(bench.sb, "policy", "set", "--no-sync", "--default", "--max-events-without-evidence", "off")
    return home


def measure(bench: Bench) -> Iterator[Row]:
    """Unless a row says otherwise, each call comes with a new response in the log, which is stored."""
    hook, version = [bench.sb, "hook", "claude"], [bench.sb, "--version"]
    home = unlimited(bench, bench.home(None))
    small, large = session(home, "small", 100_000), session(home, "large", 100_000_000)
    home.run(bench.sb, "import")
    alone, long = in_turn((home, small, hook), (home, large, hook))
    yield against("Hook call with no collector, 100 MB transcript", wall(long), "the same on 100 KB", wall(alone))
    yield "Its CPU time", shown(statistics.median(cpu for _, cpu in long)), "", ""

    home.run(bench.sb, "policy", "set", "--default", "--max-cost-usd", "1000000", "--deny", "Bash(git push*)")
    for name, known in (("which stores a new response", None), ("with nothing new to store", new_call(small))):
        turns = [
            (timed(home, small, *hook, known=known), timed(home, small, "/bin/true", known="none")) for _ in range(300)
        ]
        own, least = (wall(list(times)) for times in zip(*turns, strict=True))
        yield against(f"Hook call with no collector, a limit and a rule, {name}", own, "`/bin/true`", least)

    yield from with_subagents(home, hook)
    if bench.baseline:
        yield beside_baseline(bench, bench.baseline)

    daemon = home.start(bench.sb, "daemon", "run")
    time.sleep(1)
    ours, base = in_turn((home, small, hook), (home, small, version))
    yield against("Hook call with a collector, median", wall(ours), "`sb --version`", wall(base))
    yield "Its CPU time", shown(statistics.median(cpu for _, cpu in ours)), "", ""
    daemon.terminate()
    daemon.wait()

    ours, base = [], []
    for _ in range(5):
        busy = unlimited(bench, bench.home())
        log = session(busy, "small", 100_000)
        timed(busy, log, *hook)
        importer = busy.start(bench.sb, "import")
        while importer.poll() is None:
            ours.append(timed(busy, log, *hook))
            base.append(timed(busy, log, *version))
            time.sleep(0.02)
    yield against("Hook call during an import, p99", wall(ours, 99), "`sb --version` then", wall(base, 99))
    yield "Key press to the held agent going on", shown(key_to_release(bench)), "", ""


def with_subagents(home: Home, hook: list[str]) -> Iterator[Row]:
    """Each of them has made 30 calls, and has finished."""
    alone, parent = session(home, "alone", 100_000), session(home, "parent", 100_000)
    (parent.with_suffix("") / "subagents").mkdir(parents=True)
    for name in (f"a{number:016x}" for number in range(80)):
        calls = [response("parent", 1, uuid.uuid4().hex, name) for _ in range(30)]
        lines = b"".join([*calls, response("parent", 1, None, name)])
        append(parent.with_suffix("") / f"subagents/agent-{name}.jsonl", lines)
    home.run(hook[0], "import")
    none, many = in_turn((home, alone, hook), (home, parent, hook), rounds=300)
    yield against("Hook call with 80 finished subagents", wall(many), "with none", wall(none))


def beside_baseline(bench: Bench, baseline: Path) -> Row:
    """Each program has a store of its own. Both are copied afresh, since a start depends on how its file is cached."""
    calls = []
    for name, built in (("current", Path(bench.sb)), ("baseline", baseline)):
        program = str(shutil.copy(built, bench.scratch / name))
        home = bench.home(None)
        limits = ["--max-events-without-evidence", "off", "--max-cost-usd", "1000000", "--deny", "Bash(git push*)"]
        home.run(program, "policy", "set", "--default", *limits)
        calls.append((home, session(home, "small", 100_000), [program, "hook", "claude"]))
    ours, theirs = in_turn(*calls, rounds=500)
    return against("Hook call with a limit and a rule", wall(ours), "the last release", wall(theirs))


def key_to_release(bench: Bench) -> float:
    """The median from `a` until the hook has exited."""
    home, times = bench.home(None), []
    log = session(home, "held", 10_000)
    home.run(bench.sb, "policy", "set", "--default", "--ask", "Bash")
    screen = Screen(home, bench.sb, "tui", "--follow", "held")
    for _ in range(15):
        screen.text()
        waiting, _ = start(home, log, new_call(log), bench.sb, "hook", "claude")
        screen.when(lambda text: "is held" in text)
        time.sleep(0.4)
        pressed = time.perf_counter()
        screen.press("a")
        os.waitpid(waiting, 0)
        times.append(time.perf_counter() - pressed)
        time.sleep(0.3)
    screen.close()
    return statistics.median(times)
