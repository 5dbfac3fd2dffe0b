"""Results that can be stored, from whichever kind of tool."""

import codecs
import json

from engine.limits import OUTPUT_SIZE, shortened
from engine.replies import encodable, parse_reply
from engine.secrets import Secrets
from engine.tools.types import ToolResult

#: Room for the note of a cut.
_MARGIN = 100
_MAX_QUOTE = 300


def failure(reason: str) -> ToolResult:
    return ToolResult(text=reason, is_error=True)


def quoted(error: str, secrets: Secrets) -> str:
    """What a server or a library said, to stand inside a sentence of ours."""
    return shortened(secrets.scrub(error).strip().rstrip("."), _MAX_QUOTE)


def success(text: str, source: str, secrets: Secrets, *, whole: bool = True) -> ToolResult:
    """A result that shows `text`, and whose value is `source`, read as JSON if it is JSON.

    Never an error, however long: the tool has run, and must not be run again for that.
    """
    # What JSON cannot store, such as NaN, stays text.
    value = parse_reply(source, reads_fields=False) if whole else source
    if (scrubbed := secrets.scrub(value)) != value:
        # JSON has more ways to spell a secret than can be looked for in its text.
        value, hidden = scrubbed, json.dumps(scrubbed, ensure_ascii=False)
        text, source = hidden if text == source else text, hidden
    # The value is measured, not its source, which the server may have indented.
    is_cut = not whole or len(json.dumps(value, ensure_ascii=False)) > OUTPUT_SIZE - _MARGIN
    value = bounded(source, whole=whole) if is_cut else value
    return ToolResult(text=bounded(text, whole=whole), value=value, is_cut=is_cut)


def decoded(content: bytes | bytearray, charset: str | None) -> str:
    """In the declared charset. If none that exists is declared, by its mark, or as UTF-8."""
    is_marked = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        name = codecs.lookup(charset or ("utf-16" if is_marked else "utf-8")).name
        if name in ("ascii", "iso8859-1") and _is_utf8(content):
            # Frameworks put these labels on whatever they are given.
            name = "utf-8"
        return encodable(content.decode(name, errors="replace").removeprefix("\ufeff"))
    except (LookupError, ValueError):
        return decoded(content, None)


def _is_utf8(content: bytes | bytearray) -> bool:
    """Whether it is UTF-8 with more than ASCII in it. Its last character may be cut."""
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(content).isascii()
    except UnicodeDecodeError:
        return False


def bounded(text: str, *, whole: bool = True) -> str:
    """Short enough to store as JSON: a write that has happened must not fail over its result."""
    kept = text[:OUTPUT_SIZE]
    while (over := len(json.dumps(kept, ensure_ascii=False)) - OUTPUT_SIZE + _MARGIN) > 0:
        kept = kept[: -max(over // 6, 100)]
    if not whole:
        return f"{kept}…[truncated]"
    return text if kept == text else f"{kept}…[truncated {len(text) - len(kept)} chars]"
