"""Showing a tool call exactly."""

import json
import unicodedata

import regex

from bots.views.blocks import Block, Mono, Strong, Verbatim, say
from engine.tools.types import Call

# Letters and marks that draw nothing, beyond Unicode's control, format and separator categories.
_BLANK = frozenset(
    map(chr, [0x34F, 0x115F, 0x1160, 0x17B4, 0x17B5, 0x2800, 0x3164, 0xFFA0])
) | frozenset(map(chr, [*range(0x180B, 0x1810), *range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0)]))

_PICTURE = r"[\p{Extended_Pictographic}&&\p{Emoji}][\uFE0F\p{Emoji_Modifier}]?"
# Besides people, only these begin a joined emoji.
_JOINS = "❤⛓🏳🏴🍄🍋🐈🐕🐦🐻👁😮😵😶🙂🧞🧟"
_FLAGS = [
    "🏴" + "".join(chr(0xE0000 + ord(letter)) for letter in f"gb{country}\x7f")
    for country in ("eng", "sct", "wls")
]
#: An emoji, whose selectors, joiners and tags are seen in how it is drawn.
_EMOJI = regex.compile(
    rf"({'|'.join(_FLAGS)}|[0-9#*]\uFE0F\u20E3"
    rf"|(?=[\p{{Emoji_Modifier_Base}}{_JOINS}]){_PICTURE}(?:\u200D{_PICTURE}){{1,3}}|{_PICTURE})",
    regex.V1,
)


def visible(text: str) -> str:
    """Characters that hide or reorder text, spelt out, so that an approver sees what is sent."""
    parts = _EMOJI.split(text)
    parts[::2] = map(_spelt_out, parts[::2])
    return "".join(parts)


def _spelt_out(text: str) -> str:
    return "".join(f"⟨U+{ord(c):04X}⟩" if _is_hidden(c) else c for c in text)


def _is_hidden(character: str) -> bool:
    if character in " \n\t":
        return False
    # The bracket too, or text could pose as a character that was spelt out.
    return character == "⟨" or character in _BLANK or unicodedata.category(character)[0] in "CZ"


def exactly(call: Call) -> list[Block]:
    blocks: list[Block] = [say(Strong("Tool"), " ", Mono(visible(call.tool.name)))]
    change = call.change
    for name, value in call.arguments.items():
        if not (change and name in change.covers):
            if isinstance(value, str) and value.endswith("\n") and _is_plainly_text(value[:-1]):
                blocks += [say(Strong(visible(name)), " (ends with a line break)")]
                blocks += [Verbatim(visible(value[:-1]))]
                continue
            shown = (
                value
                if _is_plainly_text(value)
                else json.dumps(value, ensure_ascii=False, indent=2)
            )
            blocks += [say(Strong(visible(name) or '""')), Verbatim(visible(shown))]
    if not call.arguments:
        blocks.append(say("It takes no arguments."))
    if change:
        blocks.append(say(Strong(visible(change.summary))))
        blocks += [Verbatim(visible(change.diff), diff=True)] if change.diff else []
    return blocks


def _is_plainly_text(value: object) -> bool:
    """Other text is exact only in quotes: empty, padded, or readable as another JSON value."""
    if not (isinstance(value, str) and value and value == value.strip()):
        return False
    try:
        json.loads(value)
    except (ValueError, RecursionError):
        return True
    return False
