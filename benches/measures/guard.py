"""What rules, snapshots and the status line add to an agent's wait."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator

from .bench import Bench, Home, Row, against
from .hook import in_turn, session, unlimited, wall
from .screen import Screen

FILES = 50_000
FRAME = 1 / 60


def rules(bench: Bench) -> Row:
    """No rule covers the call, so each is tried."""
    homes = [unlimited(bench, bench.home(None)) for _ in range(2)]
    patterns = ["Bash(tool{} push*)", "Bash(curl * | sh{})", "Read(*.env{})", "Edit(secrets{}/**)", "mcp__db{}"]
    listed = [word for at in range(50) for word in ("--deny", patterns[at % 5].format(at))]
    homes[0].run(bench.sb, "policy", "set", "--default", *listed)
    many, none = in_turn(*((home, session(home, "s", 100_000), [bench.sb, "hook", "claude"]) for home in homes))
    return against("Hook call with 50 rules", wall(many), "with none", wall(none))


def fed(home: Home, given: object, *words: str) -> float:
    """Wall seconds of a program that is given this as JSON."""
    started, process = time.perf_counter(), home.start(*words, stdin=subprocess.PIPE)
    process.communicate(json.dumps(given).encode())
    if process.returncode != 0:
        raise SystemExit(f"{words} failed")
    return time.perf_counter() - started


def snapshot(bench: Bench) -> Iterator[Row]:
    """The whole of each hook that takes a snapshot, with one file changed before each."""
    home = bench.home(None)
    top = home.path / "project"
    for at in range(FILES):
        (top / f"d{at // 100}").mkdir(parents=True, exist_ok=True)
        (top / f"d{at // 100}/f{at}").write_text(f"line {at}\n" * 20)
    git = ["git", "-C", str(top), "-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        home.run(*git, *words)
    events = ("UserPromptSubmit", "PreToolUse", "PostToolBatch", "Stop")
    times: dict[str, list[float]] = {event: [] for event in (*events, "status")}
    for turn in range(25):
        for event in events:
            if event in ("UserPromptSubmit", "PostToolBatch"):
                (top / "d0/f0").write_text(f"{event} {turn}\n")
                time.sleep(0.05)
            tool = {"tool_name": "Bash", "tool_use_id": f"t{turn}", "tool_input": {"command": f"make {turn}"}}
            call = {"session_id": "s", "hook_event_name": event, "cwd": str(top), "prompt": "Go"} | tool
            times[event].append(fed(home, call, bench.sb, "hook", "claude"))
        times["status"].append(fed(home, "", *git, "status"))
    home.run(bench.sb, "sessions", "undo", "s", "--yes")
    if (top / "d0/f0").read_text() != "UserPromptSubmit 24\n":
        raise SystemExit("the snapshots were not taken")
    start, before, after, end, status = (statistics.median(each[5:]) for each in times.values())
    yield against("Hook at a turn's start, with its snapshot of 50,000 files", start, "`git status`", status)
    yield against("Before a call that may write", before, "`git status`", status)
    yield against("After that call, which changed a file", after, "`git status`", status)
    yield against("At the turn's end, with the diff's totals", end, "`git status`", status)


def review(bench: Bench) -> Iterator[Row]:
    """A run has changed 1,000 files, with 100,000 lines added or removed."""
    home = bench.home(None)
    top = home.path / "project"
    top.mkdir()
    for at in range(1000):
        (top / f"f{at:04}.rs").write_text("".join(f"let old_{line} = total({at}, 1);\n" for line in range(50)))
    git = ["git", "-C", str(top), "-c", "user.name=bench", "-c", "user.email=bench@localhost"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        home.run(*git, *words)
    home.run("env", "-C", str(top), bench.sb, "run", "--session", "job", "--", "sh", "-c", "sed -i s/old/new/ *.rs")
    opened, stepped, scrolled = [], [], []
    for _ in range(5):
        screen = Screen(home, bench.sb, "tui", "--follow", "job")
        screen.when(lambda text: "sed -i" in text)
        time.sleep(0.5)
        opened.append(after_key(screen, "D", "total(0, 1)"))
        time.sleep(0.5)
        stepped.append(after_key(screen, "j", "total(1, 1)"))
        screen.press("\r")
        time.sleep(0.2)
        scrolled.append(after_key(screen, "G", "new_49"))
        screen.close()
    diff = statistics.median(fed(home, "", *git, "diff") for _ in range(5))
    yield against("Review of 1,000 files and 100,000 lines: open", statistics.median(opened), "`git diff`", diff)
    yield against("The next file", statistics.median(stepped), "a frame", FRAME)
    yield against("Scrolling in it", statistics.median(scrolled), "a frame", FRAME)


def after_key(screen: Screen, key: str, words: str) -> float:
    """Seconds from a key until the screen has the words."""
    screen.text()
    pressed = time.perf_counter()
    screen.press(key)
    return screen.when(lambda text: words in text) - pressed


def status_line(bench: Bench) -> Row:
    """Each input has news, which is stored."""
    home, ours, hooks = unlimited(bench, bench.home(None)), [], []
    log = session(home, "s", 100_000)
    for at in range(100):
        given = {"session_id": "s", "transcript_path": str(log), "cost": {"total_cost_usd": at}}
        limits = {"rate_limits": {"five_hour": {"used_percentage": at, "resets_at": 4_000_000_000}}}
        ours.append(fed(home, given | limits, bench.sb, "statusline"))
        tool = {"tool_name": "Bash", "tool_use_id": f"c{at}", "tool_input": {"command": f"ls {at}"}}
        call = {"session_id": "t", "hook_event_name": "PreToolUse"} | tool
        hooks.append(fed(home, call, bench.sb, "hook", "claude"))
    return against("`sb statusline`", statistics.median(ours), "a hook call", statistics.median(hooks))


def measure(bench: Bench) -> Iterator[Row]:
    """All of them."""
    yield rules(bench)
    yield status_line(bench)
    yield from snapshot(bench)
    yield from review(bench)
