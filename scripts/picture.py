#!/usr/bin/env python3
"""Make docs/cockpit.png from what `sb demo` draws in a terminal.

It needs pyte and pillow (.ci/requirements.txt), and the font DejaVu Sans Mono.

cargo build && scripts/picture.py
"""

import argparse
import fcntl
import os
import pty
import select
import struct
import subprocess
import tempfile
import termios
import time
from pathlib import Path

import pyte
from PIL import Image, ImageDraw, ImageFont

REPOSITORY = Path(__file__).resolve().parent.parent
COLUMNS, ROWS = 120, 35
# Twice the size at which it is shown, for dense screens. At this height the font's box lines meet.
FONT_SIZE, CELL_WIDTH, CELL_HEIGHT, MARGIN = 25, 15, 29, 16
SIGNS = ("migrate is held", "4 need you", "★ 2 finished")
PATIENCE_SECONDS = 60
# Hiding the cursor is the last thing in every frame.
FRAME_END = b"\x1b[?25l"


def watch(terminal: int) -> pyte.Screen:
    """The first whole frame that shows every sign."""
    screen, deadline = pyte.Screen(COLUMNS, ROWS), time.monotonic() + PATIENCE_SECONDS
    stream = pyte.ByteStream(screen)
    while select.select([terminal], [], [], max(0, deadline - time.monotonic()))[0]:
        output = os.read(terminal, 1 << 16)
        stream.feed(output)
        if output.endswith(FRAME_END) and all(sign in "\n".join(screen.display) for sign in SIGNS):
            return screen
    raise SystemExit("\n".join([f"The demo never showed {SIGNS}:", *screen.display]))


def run_demo(program: Path, theme: str) -> pyte.Screen:
    """Run it in a home folder of its own, so that nobody's settings are in the picture."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(
            [program, "demo", "--theme", theme],
            stdin=theirs,
            stdout=theirs,
            env={"HOME": home, "TERM": "xterm-256color"},
            start_new_session=True,
        ) as demo,
    ):
        try:
            return watch(ours)
        finally:
            demo.terminate()


def paint(screen: pyte.Screen) -> Image.Image:
    """The theme gives every cell both its colours."""
    plain, bold = (ImageFont.truetype(f"DejaVuSansMono{weight}.ttf", FONT_SIZE) for weight in ("", "-Bold"))
    size = (COLUMNS * CELL_WIDTH + 2 * MARGIN, ROWS * CELL_HEIGHT + 2 * MARGIN)
    picture = Image.new("RGB", size, f"#{screen.buffer[0][0].bg}")
    pen = ImageDraw.Draw(picture)
    cells = [
        (MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT, screen.buffer[row][column])
        for row in range(ROWS)
        for column in range(COLUMNS)
    ]
    for x, y, cell in cells:
        pen.rectangle((x, y, x + CELL_WIDTH - 1, y + CELL_HEIGHT - 1), f"#{cell.fg if cell.reverse else cell.bg}")
    for x, y, cell in cells:
        pen.text((x, y), cell.data, f"#{cell.bg if cell.reverse else cell.fg}", bold if cell.bold else plain)
    return picture.quantize(dither=Image.Dither.NONE, method=Image.Quantize.FASTOCTREE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sb", type=Path, default=REPOSITORY / "target/debug/sb", help="the program to run")
    parser.add_argument("--theme", default="dark", choices=("dark", "light", "high-contrast", "colour-blind"))
    parser.add_argument("--out", type=Path, default=REPOSITORY / "docs/cockpit.png")
    options = parser.parse_args()
    if not options.sb.is_file():
        parser.error(f"{options.sb} is not there; run `cargo build`, or pass --sb")
    paint(run_demo(options.sb.resolve(), options.theme)).save(options.out, optimize=True)


if __name__ == "__main__":
    main()
