#!/usr/bin/env python3
"""Put a built sb into a wheel, which installs it with no Rust. `package.sh` runs this.

make_wheel.py FOLDER OUT VERSION PLATFORM_TAG...
"""

import base64
import hashlib
import sys
import zipfile
from pathlib import Path


def contents(folder: Path, name: str, version: str, platforms: list[str]) -> dict[str, bytes]:
    """Each file by its place in the wheel."""
    shared = sorted(path for path in (folder / "share").rglob("*") if path.is_file())
    about = (
        f"Metadata-Version: 2.4\nName: sb-cockpit\nVersion: {version}\nSummary: A local-first cockpit for AI agents\n"
        "License-Expression: MIT\nLicense-File: LICENSE\nDescription-Content-Type: text/markdown\n\n"
    )
    tags = "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
    return {
        f"{name}.data/scripts/sb": (folder / "bin/sb").read_bytes(),
        **{f"{name}.data/data/{path.relative_to(folder)}": path.read_bytes() for path in shared},
        f"{name}.dist-info/licenses/LICENSE": (folder / "LICENSE").read_bytes(),
        f"{name}.dist-info/METADATA": about.encode() + (folder / "README.md").read_bytes(),
        f"{name}.dist-info/WHEEL": f"Wheel-Version: 1.0\nGenerator: sb\nRoot-Is-Purelib: false\n{tags}".encode(),
    }


def main() -> None:
    """Write the wheel, and print its path."""
    folder, out, version, *platforms = sys.argv[1:]
    name = f"sb_cockpit-{version}"
    files, record = contents(Path(folder), name, version, platforms), ""
    for path, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record += f"{path},sha256={digest},{len(data)}\n"
    files[f"{name}.dist-info/RECORD"] = f"{record}{name}.dist-info/RECORD,,\n".encode()
    wheel = Path(out) / f"{name}-py3-none-{'.'.join(platforms)}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, data in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100755 if path.endswith("/scripts/sb") else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    print(wheel)


if __name__ == "__main__":
    main()
