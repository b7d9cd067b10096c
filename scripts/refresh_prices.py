#!/usr/bin/env python3
"""Rewrite data/prices.csv from the installed `genai-prices` package.

pip install --upgrade genai-prices && scripts/refresh_prices.py target/debug/sb
"""

import dataclasses
import datetime
import json
import shutil
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

from genai_prices.data import providers


def published(value: object) -> object:
    """One of the package's objects, as its published JSON has it."""
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    else:
        fields = {}
    fields |= getattr(value, "__dict__", {})
    return {name.rstrip("_"): it for name, it in fields.items() if it is not None}


def main() -> None:
    """Have sb make its table in a scratch folder, and take that."""
    listed = [{"id": provider.id, "models": provider.models} for provider in providers]
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "prices.json")
        source.write_text(json.dumps(listed, default=published))
        subprocess.run([sys.argv[1], "--state-dir", scratch, "prices", "update", source], check=True)
        shutil.copyfile(Path(scratch, "prices.csv"), Path(__file__).parent.parent / "data/prices.csv")


if __name__ == "__main__":
    main()
