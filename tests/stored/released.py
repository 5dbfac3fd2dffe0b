"""The files that each format has here, and which of them may no longer change."""

import sys
from pathlib import Path

from state import keys

FOLDER = Path(__file__).parent
ENDINGS = (".json", "-busy.json", "-schema.json")
#: By format: the SHA-256 of its files, joined in the order of `ENDINGS`. Add a line at a release.
RELEASED = {
    1: "bc2c637e7c88ad4f6c96d8a8653f52fa30131b458b7bc58e56114834a85e3e67",
    2: "034b22b710fb9c8143c4a27eb2e6f0d7f4387a4434c959f1796cb131f42bc171",
}


def file(format, ending):
    return FOLDER / f"format-{format}{ending}"


def write(ending, text):
    if keys.FORMAT in RELEASED:
        sys.exit(f"Format {keys.FORMAT} is released. Raise FORMAT in state/keys.py first.")
    file(keys.FORMAT, ending).write_text(text + "\n", encoding="utf-8")
