"""Listing options, and telling which one was meant. Nothing is guessed."""

import re
from collections.abc import Sequence

from rich.text import Text

from bots.terminal.drawing import literal


def pick(labels: Sequence[str], typed: str) -> int | None:
    """The position of the one option with this whole label or number."""
    typed = typed.strip()
    exact = [at for at, label in enumerate(labels) if label.strip() == typed]
    alike = [at for at, label in enumerate(labels) if label.strip().casefold() == typed.casefold()]
    by_number = [at for at, number in enumerate(numbered(labels)) if number == typed]
    return next((found[0] for found in (exact, alike, by_number) if len(found) == 1), None)


def listing(labels: Sequence[str]) -> Text:
    numbers = numbered(labels)
    width = max(map(len, numbers))
    return Text("\n").join(
        Text.assemble((f"  {number:>{width}}. ", "bold cyan"), literal(label))
        for number, label in zip(numbers, labels, strict=True)
    )


def numbered(labels: Sequence[str]) -> list[str]:
    numbers = [str(number) for number in range(1, len(labels) + 1)]
    # Among the options 3, 5 and 8, a typed "3" must not also mean the third.
    clash = any(
        label.strip() in numbers and label.strip() != own
        for label, own in zip(labels, numbers, strict=True)
    )
    return [f"#{number}" for number in numbers] if clash else numbers


def pick_numbers(count: int, typed: str) -> set[int] | None:
    """The numbers in "1, 3-5", "all" or "none". None unless all of it names some of `count`."""
    text = re.sub(r"\s*[-–]\s*", "-", typed.strip().casefold())
    if text in ("all", "none"):
        return set(range(1, count + 1)) if text == "all" else set()
    numbers: set[int] = set()
    for word in text.replace(",", " ").split():
        span = re.fullmatch(r"([0-9]{1,3})(?:-([0-9]{1,3}))?", word)
        if not (span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= count):
            return None
        numbers.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return numbers or None
