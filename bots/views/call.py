"""Showing a tool call exactly."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise

import regex

from bots.views.blocks import Block, Fold, Inline, Mono, Paragraph, Strong, Verbatim, aside, say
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

#: Text with more lines or characters than this is folded.
_LINES_SHOWN, _CHARACTERS_SHOWN = 20, 1500
#: The longest value that shares a line with its name, on a phone.
_BESIDE_ITS_NAME = 24
#: A name or a path that cannot read as a sentence.
_NAME = re.compile(r"[\w@+/.-]{1,100}")
_VERBS = {"Creates": "Create", "Overwrites": "Overwrite", "Changes": "Change"}
_PATH = "filePath"
#: The card's own labels, which an argument must not pass for.
_LABELS = ("Tool", "Note", "Changes")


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


def heading(call: Call) -> tuple[str, str | None]:
    """What the call will do, as a question, and what that names: "tool", "path" or nothing."""
    if told := _change_told(call):
        verb, note = told
        if note == "." and _is_name(path := call.arguments[_PATH]):
            return f"{_VERBS[verb]} {path}?", "path"
        return f"{_VERBS[verb]} a file?", None
    if _is_name(call.tool.name):
        return f"Call {call.tool.name}?", "tool"
    return "Make this call?", None


def exactly(call: Call, named: str | None = None, label: str | None = None) -> list[Block]:
    """The whole call, but for what its heading has `named`. `label` tells it from others."""
    blocks: list[Block] = [say(Strong(label))] if label else []
    if named != "tool":
        blocks.append(say(Strong("Tool"), ": ", Mono(visible(call.tool.name))))
    change, told = call.change, _change_told(call)
    if change and named != "path":
        summary = f"{told[0]} this file{told[1]}" if told else visible(change.summary)
        blocks.append(say(summary))
    for name, value in call.arguments.items():
        if not (change and name in change.covers) and (name, named) != (_PATH, "path"):
            # The diff below says what matters about a file's new content.
            blocks += _argument(
                name, value, fold=bool(change and change.diff) and name == "content"
            )
    if not call.arguments:
        blocks.append(say("It takes no arguments."))
    if change and change.diff:
        blocks += _difference(call, change.diff, change.covers)
    return list(_in_few_paragraphs(blocks))


def arguments(values: Mapping[str, object]) -> list[Block]:
    given = [b for name, value in values.items() for b in _argument(name, value, fold=False)]
    return list(_in_few_paragraphs(given))


def long_text(name: str, text: str, note: str = "", *, diff: bool = False) -> list[Block]:
    """Exact text under its name, or behind it if it is long."""
    if text.count("\n") >= _LINES_SHOWN or len(text) > _CHARACTERS_SHOWN:
        return [folded(name, text, note, diff)]
    return _named(name, text, note, diff)


def folded(name: str, text: str, note: str = "", diff: bool = False) -> Fold:
    lines = text.count("\n") + 1
    size = f"{lines:,} lines" if lines > 1 else f"{len(text):,} characters"
    said = [aside(f"({note})")] if note else []
    return Fold(f"{name}, {size}", (Verbatim(visible(text), diff), *said))


def _named(name: str, text: str, note: str, diff: bool = False) -> list[Block]:
    return [say(Strong(name), *([f" ({note})"] if note else [])), Verbatim(visible(text), diff)]


def _change_told(call: Call) -> tuple[str, str] | None:
    """What a change's summary says before and after the path, if that is the call's own."""
    verb, _, rest = call.change.summary.partition(" ") if call.change else ("", "", "")
    path = call.arguments.get(_PATH)
    if verb not in _VERBS or not isinstance(path, str) or not rest.startswith(path):
        return None
    note = rest.removeprefix(path)
    return (verb, visible(note)) if re.fullmatch(r"\.|([,;]| with) [^/]*", note) else None


def _argument(name: str, value: object, *, fold: bool) -> list[Block]:
    note, is_name = "", _is_name(name) and name not in _LABELS
    name = name if is_name else visible(json.dumps(name, ensure_ascii=False))
    if isinstance(value, str) and value.endswith("\n") and _is_plainly_text(value[:-1]):
        text, note = value[:-1], "ends with a line break"
    elif _is_plainly_text(value):
        text = str(value)
    else:
        text = json.dumps(value, ensure_ascii=False, indent=2)
    if not is_name:
        # It may be long, and a fold's label is not.
        return _named(name, text, note)
    if fold:
        return [folded(name, text, note)]
    if not note and len(text) <= _BESIDE_ITS_NAME and text == " ".join(text.split()):
        return [say(Strong(name), ": ", Mono(visible(text)))]
    return long_text(name, text, note)


def _difference(call: Call, diff: str, covers: list[str]) -> list[Block]:
    content = call.arguments["content"] if covers == ["content"] else ""
    text = content.strip("\n")
    lines = text.split("\n")
    # Only the signs of a diff would show a line of spaces at either end.
    if not (diff.startswith("@@ -0,0 ") and lines[0].strip() and lines[-1].strip()):
        return long_text("Changes", diff, diff=True)
    before, after = (len(ends) for ends in content.split(text, 1))
    notes = [f"starts with {_empty_lines(before)}"] if before else []
    notes += [f"ends with {_empty_lines(after - 1)}"] if after > 1 else []
    notes += [] if after else ["no line break at the end"]
    return long_text("content", text, "; ".join(notes))


def _empty_lines(count: int) -> str:
    return "an empty line" if count == 1 else f"{count:,} empty lines"


def _in_few_paragraphs(blocks: list[Block]) -> Iterator[Block]:
    """But a long value's name stands apart, or it would read as a short one that is empty."""
    pairs = pairwise([*blocks, None])
    for are_lines, group in groupby(
        pairs, lambda pair: isinstance(pair[0], Paragraph) and not isinstance(pair[1], Verbatim)
    ):
        found = [block for block, _ in group if block]
        if not are_lines:
            yield from found
            continue
        lines = (block.parts for block in found if isinstance(block, Paragraph))
        parts: list[Inline] = [part for line in lines for part in ("\n", *line)]
        yield say(*parts[1:])


def _is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text)) and visible(text) == text


def _is_plainly_text(value: object) -> bool:
    """Other text is exact only in quotes: empty, padded, or readable as another JSON value."""
    if not (isinstance(value, str) and value and value == value.strip()):
        return False
    try:
        json.loads(value)
    except (ValueError, RecursionError):
        return True
    return False
