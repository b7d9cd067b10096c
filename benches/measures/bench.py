"""Corpora, home folders, and running and timing programs in them."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

Row = tuple[str, str, str, str]


@dataclass(frozen=True)
class Cost:
    """What one run of a program took."""

    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Home:
    """A home folder with agent logs in it, and no state of any tool at first."""

    path: Path
    environment: dict[str, str]

    def start(self, *words: str, **options: int) -> "subprocess.Popen[bytes]":
        """Start a program whose output is not wanted."""
        return subprocess.Popen(
            words,
            env=self.environment,
            cwd=self.path,
            stdin=options.get("stdin", subprocess.DEVNULL),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def run(self, *words: str) -> Cost:
        """Run a program, which must succeed."""
        # A child of this process would report this process's peak memory as its own.
        with tempfile.NamedTemporaryFile() as peak:
            started = time.perf_counter()
            if status := self.start("time", "-f%M", "-o", peak.name, *words).wait():
                raise subprocess.CalledProcessError(status, words)
            return Cost(time.perf_counter() - started, int(peak.read()) / 1000)

    def cpu_seconds(self, *words: str) -> float:
        """Run a program, which must succeed or say no."""
        program = self.start(*words)
        _, status, usage = os.wait4(program.pid, 0)
        program.returncode = os.waitstatus_to_exitcode(status)
        if program.returncode not in {0, 3}:
            raise subprocess.CalledProcessError(program.returncode, words)
        return usage.ru_utime + usage.ru_stime

    def repeat(self, command: str, runs: int = 200) -> list[float]:
        """The seconds that each of many runs of a short command took, in order of size."""
        with tempfile.NamedTemporaryFile() as report:
            self.run("hyperfine", "-N", "-w3", f"-r{runs}", "--export-json", report.name, command)
            return sorted(json.load(report)["results"][0]["times"])

    def megabytes(self, folder: str) -> float:
        """The size of a tool's state."""
        return sum(file.stat().st_size for file in (self.path / folder).rglob("*")) / 1e6

    def largest_logs(self, count: int) -> list[Path]:
        """Of top-level Claude Code sessions."""
        return sorted(self.path.glob(".claude/projects/*/*.jsonl"), key=lambda log: -log.stat().st_size)[:count]


@dataclass(frozen=True)
class Bench:
    """What every section is given."""

    sb: str
    cache: Path
    generator: Path
    scratch: Path
    soak_minutes: float
    transcripts: Path
    # An earlier release, to compare the hook with.
    baseline: Path | None

    def home(self, corpus: str | None = "--mb 300") -> Home:
        """A new home with the corpus that these options of the generator give, as hard links."""
        path = Path(tempfile.mkdtemp(dir=self.scratch))
        if corpus:
            made = self.cache / ("corpus" + corpus.replace(" ", ""))
            if not (made / "truth.json").exists():
                command = [sys.executable, str(self.generator), *corpus.split(), "--out", str(made)]
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            subprocess.run(["cp", "-al", f"{made}/.", path], check=True)
        quiet = ["DO_NOT_TRACK", "AGENTSVIEW_DISABLE_UPDATE_CHECK", "AGENTSVIEW_NO_DAEMON"]
        quiet += ["TOKSCALE_PRICING_CACHE_ONLY", "CLAUDECTL_SKIP_FIRST_RUN"]
        usual = {"HOME": str(path), "PATH": f"{self.cache}/bin:/usr/bin:/bin", "TERM": "xterm-256color"}
        return Home(path, usual | {"LANG": "C.UTF-8", "TZ": "UTC"} | dict.fromkeys(quiet, "1"))


def response(session: str, output_tokens: int, call: str | None = None, subagent: str | None = None) -> bytes:
    """A new line of a Claude Code transcript."""
    name = uuid.uuid4().hex
    block = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": f"ls {call}"}}
    message: dict[str, object] = {
        "id": name,
        "role": "assistant",
        "model": "claude-sonnet-4-6",
        "content": [block if call else {"type": "text", "text": name * 30}],
        "usage": {"input_tokens": 1, "output_tokens": output_tokens},
    }
    stamp = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    record: dict[str, object] = {"type": "assistant", "uuid": name, "sessionId": session, "timestamp": stamp}
    record["message"] = message
    if subagent:
        record |= {"agentId": subagent, "isSidechain": True}
        message["stop_reason"] = None if call else "end_turn"
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def append(log: Path, line: bytes) -> None:
    """Add to a log, which first becomes a copy of its own if it is still the corpus's."""
    if log.exists() and log.stat().st_nlink > 1:
        content = log.read_bytes()
        log.unlink()
        log.write_bytes(content)
    with log.open("ab") as file:
        file.write(line)


def median(measure: Callable[[], float], times: int = 5) -> float:
    """Of several tries."""
    return statistics.median(measure() for _ in range(times))


def shown(seconds: float) -> str:
    """A time in the unit that suits it."""
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def against(measure: str, ours: float, peer: str, theirs: float) -> Row:
    """A row of two times."""
    ratio = f"{theirs / ours:.1f}x faster" if theirs >= 2 * ours else f"{ours / theirs:.2f}x the time"
    return measure, shown(ours), f"{peer}, {shown(theirs)}", ratio
