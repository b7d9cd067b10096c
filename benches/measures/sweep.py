"""Every reading command, cockpit page and API route, on a small history of real transcripts and on a large one."""

import json
import statistics
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass, field

from . import history
from .bench import Bench, Home, Row, append, response, shown
from .screen import Screen

SIZES_MB = (36, 1700)
WARM = "usage"
COMMANDS = """usage
usage --by session
usage --by project,model
usage --by tool
usage --period year
quality summary --all
quality runs --all
quality gate
search error
search the
search "connection refused"
improve
doctor
simulate
simulate --deny Bash(git?push*)
autotune run
digest --since 1000d
status
sessions list
sessions list --all --sort cost
traces list
approvals list --all
policy show --default
policy check ls
hooks status claude
prune --older-than 1d --dry-run
health SESSION
trace SESSION
sessions show SESSION
sessions events SESSION
sessions tools SESSION
sessions cost SESSION
sessions diff SESSION
sessions handover SESSION --print
export SESSION""".splitlines()
PAGES = ["Review", "Chat", "Traces", "Run", "Approvals", "Policy", "Spending", "Quality"]
# A page is whole once the cockpit has used no CPU for this long.
QUIET_SECONDS = 0.3
ADDRESS, TOKEN = "127.0.0.1:8799", "benchmark"
Figures = dict[str, float]


@dataclass
class Sweep:
    """The CPU seconds of commands and pages, and the wall seconds of the rest."""

    commands: Figures = field(default_factory=dict)
    first_runs: Figures = field(default_factory=dict)
    others: Figures = field(default_factory=dict)
    megabytes: float = 0


def home_with(bench: Bench, megabytes: int) -> Home:
    """A new home with that history, as hard links."""
    made = bench.cache / f"history-{megabytes}"
    if not made.exists():
        history.repeat(bench.transcripts, megabytes, made.with_suffix(".new"))
        made.with_suffix(".new").rename(made)
    home = bench.home(None)
    subprocess.run(["cp", "-al", f"{made}/.", home.path], check=True)
    return home


def cpu_of(home: Home, words: list[str]) -> float:
    """The median of a few runs, or of more if they are short."""
    times = [home.cpu_seconds(*words)]
    times += [home.cpu_seconds(*words) for _ in range(8 if times[0] < 0.5 else 0)]
    return statistics.median(times)


def time_commands(bench: Bench, home: Home, session: str, found: Sweep) -> None:
    """The first run of each is kept apart, since some keep what they have worked out."""
    for line in COMMANDS:
        words = [bench.sb, *line.replace("SESSION", session).split()]
        found.first_runs[line] = home.cpu_seconds(*words)
        found.commands[line] = cpu_of(home, words)


def time_routes(bench: Bench, home: Home, session: str, found: Sweep) -> None:
    """Each route that reads, bar the streams and those for an id that is no session's."""

    def get(path: str) -> bytes:
        request = urllib.request.Request(f"http://{ADDRESS}{path}", headers={"X-SB-Token": TOKEN})
        try:
            with urllib.request.urlopen(request) as answer:
                return bytes(answer.read())
        except urllib.error.HTTPError as error:
            return error.read()

    server = home.start(bench.sb, "serve", "--listen", ADDRESS, "--token", TOKEN)
    time.sleep(2)
    for path, methods in json.loads(get("/openapi.json"))["paths"].items():
        is_for_session = "{id}" not in path or path.startswith(("/sessions", "/traces", "/runs"))
        if "get" in methods and is_for_session and not path.endswith("/stream"):
            times = []
            for _ in range(3):
                started = time.perf_counter()
                get(path.replace("{id}", session))
                times.append(time.perf_counter() - started)
            found.others[f"`GET {path}`"] = statistics.median(times)
    server.terminate()
    server.wait()


def settle(screen: Screen) -> float:
    """Wait until the cockpit is quiet, and return the CPU seconds that it has used."""
    used = -1.0
    while used < screen.cpu_seconds():
        used = screen.cpu_seconds()
        time.sleep(QUIET_SECONDS)
    return used


def time_pages(bench: Bench, home: Home, session: str, found: Sweep) -> None:
    """One cockpit visits them all."""
    screen = Screen(home, bench.sb, "tui", "--follow", session)
    time.sleep(1)
    used = settle(screen)
    for key, page in enumerate(PAGES, start=2):
        screen.press(str(key))
        before, used = used, settle(screen)
        found.others[f"The {page} page, CPU"] = used - before
    found.megabytes = screen.figure("status", "VmRSS") / 1000
    screen.close()


def first_launch(bench: Bench, megabytes: int) -> float:
    """Seconds until a live session is on screen, with nothing imported."""
    home = home_with(bench, megabytes)
    log = home.path / ".claude/projects/-copy-0/live-one.jsonl"
    append(log, response(log.stem, 1))
    screen = Screen(home, bench.sb)
    try:
        return screen.when(lambda text: "live-one" in text) - screen.started
    finally:
        screen.close()


def sweep(bench: Bench, megabytes: int) -> Sweep:
    """All on one history."""
    found, home = Sweep(), home_with(bench, megabytes)
    found.commands["usage, the first time"] = home.cpu_seconds(bench.sb, "usage")
    found.commands["usage, the second time"] = cpu_of(home, [bench.sb, "usage"])
    found.commands["import"] = home.cpu_seconds(bench.sb, "import")
    session = home.largest_logs(1)[0].stem
    time_commands(bench, home, session, found)
    time_routes(bench, home, session, found)
    time_pages(bench, home, session, found)
    found.others["First launch, until a live session shows"] = first_launch(bench, megabytes)
    return found


def measure(bench: Bench) -> Iterator[Row]:
    """The ratio is to a warm `sb usage` on the large history."""
    small, large = (sweep(bench, megabytes) for megabytes in SIZES_MB)
    warm = large.commands[WARM]
    for line, seconds in large.commands.items():
        first = large.first_runs.get(line, 0)
        once = f" ({first / warm:.0f}x the first time)" if first > 2 * max(seconds, warm) else ""
        words, _, when = line.partition(", ")
        ratio = f"{seconds / warm:.1f}x a warm `sb usage`{once}"
        yield f"`sb {words}` {when}".strip(), shown(seconds), f"small history, {shown(small.commands[line])}", ratio
    for name, seconds in large.others.items():
        yield name, shown(seconds), f"small history, {shown(small.others[name])}", ""
    yield "Cockpit after every page", f"{large.megabytes:.1f} MB", f"small history, {small.megabytes:.1f} MB", ""
