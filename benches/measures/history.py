"""A large history of real transcripts: the same few, repeated under fresh ids."""

import re
import subprocess
import tempfile
from pathlib import Path

# The end of a UUID, or of the id of a message, a request or a call.
ID_END = re.compile(rb"(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{8}|\"(?:msg|req|toolu)_\w{12})\w{4}")
MARK = b"\0\0\0\0"


def repeat(archive: Path, megabytes: int, home: Path) -> None:
    """Write copies of the Claude Code transcripts in a .tar.zst into `home`, until it has that much."""
    with tempfile.TemporaryDirectory() as unpacked:
        subprocess.run(["tar", "-I", "zstd --long=27", "-xf", archive, "-C", unpacked], check=True)
        logs = sorted(Path(unpacked).rglob("*.jsonl"))
        marked = {log.name: ID_END.sub(lambda found: found[0][:-4] + MARK, log.read_bytes()) for log in logs}
    size = sum(len(text) for text in marked.values())
    for copy in range(max(1, round(megabytes * 1e6 / size))):
        folder = home / f".claude/projects/-copy-{copy}"
        folder.mkdir(parents=True)
        for name, text in marked.items():
            (folder / f"{name[:-10]}{copy:04x}.jsonl").write_bytes(text.replace(MARK, b"%04x" % copy))
