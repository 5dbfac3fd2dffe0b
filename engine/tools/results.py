"""Results that can be stored, from whichever kind of tool."""

import json

from engine.limits import OUTPUT_SIZE
from engine.tools.types import ToolResult


def failure(reason: str) -> ToolResult:
    return ToolResult(text=reason, is_error=True)


def bounded(text: str, *, whole: bool = True) -> str:
    """Short enough to store as JSON: a write that has happened must not fail over its result."""
    kept = text[:OUTPUT_SIZE]
    while (over := len(json.dumps(kept, ensure_ascii=False)) - OUTPUT_SIZE + 100) > 0:
        kept = kept[: -max(over // 6, 100)]
    if not whole:
        return f"{kept}…[truncated]"
    return text if kept == text else f"{kept}…[truncated {len(text) - len(kept)} chars]"
