#!/usr/bin/env python3
"""Measure sb and its peers side by side, in one run, and print the table.

    benches/compare.py --generator PATH/gen_corpus.py --transcripts PATH/sessions.tar.zst [--only SECTION ...]

It builds sb, installs the peers into --cache, and then starts itself again with no network and no
view of other processes. It needs Linux, npm, pip, cargo, iproute2, hyperfine, GNU time and the `pyte` package.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from measures import batch, growth, guard, hook, live, sweep
from measures.bench import Bench, Row

SECTIONS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "batch": batch.measure,
    "live": live.measure,
    "hook": hook.measure,
    "guard": guard.measure,
    "sweep": sweep.measure,
    "growth": growth.measure,
    "soak": growth.soak,
}
PEERS = """
npm install --prefix npm --ignore-scripts ccusage@20.0.24 @tokscale/cli-linux-x64-gnu@4.17.0
pip install --no-deps --target py agentsview==0.46.1
mkdir -p bin
install npm/node_modules/@ccusage/*/bin/ccusage npm/node_modules/@tokscale/*/bin/tokscale bin
install py/agentsview/bin/agentsview bin
export CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_OPT_LEVEL=2
cargo install --locked --root . claudectl@0.92.4 --no-default-features --features hive
cargo install --locked --root . abtop@0.5.5
"""


def arguments() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--generator", type=Path, required=True, help="writes a corpus of agent logs")
    parser.add_argument("--transcripts", type=Path, default=Path(), help="real Claude Code logs, for the sweep")
    parser.add_argument("--baseline", type=Path, help="an earlier sb, to compare the hook with")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/sb-peers")
    parser.add_argument("--sb", type=Path, help="a built sb, instead of a release build of this tree")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=[*SECTIONS][:-1])
    parser.add_argument("--soak-minutes", type=float, default=60)
    given = parser.parse_args()
    if "sweep" in given.only and not given.transcripts.is_file():
        parser.error("the sweep needs --transcripts")
    return given


def main() -> None:
    """Prepare with the network, then measure without it."""
    given, root = arguments(), Path(__file__).resolve().parent.parent
    if os.getpid() != 1:
        given.cache.mkdir(parents=True, exist_ok=True)
        if {"batch", "live"} & set(given.only) and not (given.cache / "bin/abtop").exists():
            subprocess.run(["sh", "-ec", PEERS], cwd=given.cache, check=True)
        if not given.sb:
            subprocess.run(["cargo", "build", "--release", "--locked"], cwd=root, check=True)
        isolated = ["unshare", "-rnpf", "--kill-child", "--mount-proc", sys.executable, *sys.argv]
        sys.exit(subprocess.run(isolated, check=False).returncode)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory(dir=given.cache, ignore_cleanup_errors=True) as scratch:
        sb = shutil.copy(given.sb or root / "target/release/sb", Path(scratch) / "sb")
        more = (given.soak_minutes, given.transcripts, given.baseline)
        bench = Bench(str(sb), given.cache, given.generator, Path(scratch), *more)
        print("| Measure | sb | Compared with | Ratio |\n|---|---|---|---|")
        for section in given.only:
            for row in SECTIONS[section](bench):
                print("| " + " | ".join(row) + " |", flush=True)


if __name__ == "__main__":
    main()
