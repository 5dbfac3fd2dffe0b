"""Searching the tools that a model has not been told of."""

import json
import re
from collections.abc import Sequence
from typing import Any

from engine.passages import Index

_FOUND = 8
_NAMES_LISTED = 200
_WORD_BREAK = re.compile(r"[_-]|(?<=[a-z])(?=[A-Z])")


def search(definitions: Sequence[dict[str, Any]], query: str) -> str:
    """What the model is told."""
    by_name = {each["name"]: each for each in definitions}
    index = Index(
        {"heading": _WORD_BREAK.sub(" ", name), "text": each["description"], "name": name}
        for name, each in by_name.items()
    )
    found = [passage["name"] for passage in index.search(_WORD_BREAK.sub(" ", query), _FOUND)]
    if not found:
        names = ", ".join(list(by_name)[:_NAMES_LISTED])
        return f"Nothing matches. Search for other words, or for a name. The names include: {names}"
    return "\n".join(json.dumps(by_name[name], ensure_ascii=False) for name in found)
