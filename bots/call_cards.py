"""The cards that show a tool call: its approval, and the question of its outcome."""

import json
import unicodedata
from datetime import UTC, datetime

from bots.views import Block, Heading, Mention, Mono, Paragraph, Strong, Verbatim, aside, say
from engine.machine.run import Question, Run
from engine.tools.types import Call

# Letters and marks that draw nothing, beyond Unicode's control, format and separator categories.
_BLANK = frozenset(
    map(chr, [0x34F, 0x115F, 0x1160, 0x17B4, 0x17B5, 0x2800, 0x3164, 0xFFA0])
) | frozenset(map(chr, [*range(0x180B, 0x1810), *range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0)]))


def visible(text: str) -> str:
    """Characters that hide or reorder text, spelt out, so that an approver sees what is sent."""
    return "".join(f"⟨U+{ord(c):04X}⟩" if _is_hidden(c) else c for c in text)


def _is_hidden(character: str) -> bool:
    if character in " \n\t":
        return False
    # The bracket too, or text could pose as a character that was spelt out.
    return character == "⟨" or character in _BLANK or unicodedata.category(character)[0] in "CZ"


def moment(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC"


def body(run: Run, question: Question) -> list[Block]:
    blocks: list[Block]
    if question.kind == "outcome":
        blocks = [
            Heading("Outcome unknown"),
            say(
                Mention(run.requester),
                f" This write may or may not have been carried out. {question.text} "
                "Check in the system itself before you choose.",
            ),
        ]
    else:
        blocks = [Heading("Approval"), say("Asked by ", Mention(run.requester))]
        blocks += [say(visible(question.text))] if question.text.strip() else []
    blocks.append(aside(f"{run.title} · step {question.step} · ", Mono(run.id)))
    return blocks + (_exactly(question.call) if question.call else [])


def _exactly(call: Call) -> list[Block]:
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


def standing(run: Run, question: Question) -> list[Paragraph]:
    return [aside(f"{run.requester.name} may decide, until {moment(question.expires_at)}.")]
