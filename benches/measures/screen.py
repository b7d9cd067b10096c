"""A program under a terminal, and when its screen came to show what."""

import fcntl
import os
import pty
import queue
import struct
import subprocess
import termios
import threading
import time
from collections.abc import Callable
from pathlib import Path

import pyte

from .bench import Home

COLUMNS, ROWS = 190, 55
PATIENCE = 30


class Screen:
    """Output is stamped as it arrives, so the time taken to interpret it is not measured."""

    def __init__(self, home: Home, *words: str) -> None:
        """Start the program."""
        self.terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        self.screen = pyte.Screen(COLUMNS, ROWS)
        self.stream = pyte.ByteStream(self.screen)
        self.arrivals: queue.Queue[tuple[float, bytes]] = queue.Queue()
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *words], env=home.environment, stdin=theirs, stdout=theirs, stderr=theirs
        )
        os.close(theirs)
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        """Take output until the program ends."""
        try:
            while output := os.read(self.terminal, 1 << 16):
                self.arrivals.put((time.perf_counter(), output))
        except OSError:
            os.close(self.terminal)

    def text(self) -> str:
        """All that has been sent so far."""
        while not self.arrivals.empty():
            self.stream.feed(self.arrivals.get()[1])
        return "\n".join(self.screen.display)

    def when(self, shows: Callable[[str], object]) -> float:
        """The moment at which the screen first passes the test."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            moment, output = self.arrivals.get(timeout=PATIENCE)
            # Interpreting it would hold up the thread that stamps the rest of the frame.
            time.sleep(0.05)
            self.stream.feed(output)
            if shows("\n".join(self.screen.display)):
                return moment
        raise SystemExit("the screen never showed what is measured:\n" + self.text())

    def press(self, keys: str) -> None:
        """Type."""
        os.write(self.terminal, keys.encode())

    def figure(self, file: str, name: str) -> int:
        """A number from the program's `/proc` folder."""
        lines = Path(f"/proc/{self.process.pid}/{file}").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(name))

    def cpu_seconds(self) -> float:
        """Used so far, with its children's."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def close(self) -> None:
        """End the program."""
        self.process.kill()
        self.process.wait()


def first_screen(home: Home, shows: Callable[[str], object], *words: str) -> float:
    """Seconds from the start until the screen is useful."""
    screen = Screen(home, *words)
    try:
        return screen.when(shows) - screen.started
    finally:
        screen.close()
