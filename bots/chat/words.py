"""How the parts of a formatted message are written as text, alike for every platform's reader.

Emphasis is dropped. Code keeps its backticks, which group words in an argument as quotes do.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from engine.mentions import mention


@dataclass(frozen=True)
class Typed:
    """A message to the bot, without the mention that addressed it."""

    text: str
    #: The messages that were forwarded with it.
    forwarded: str = ""
    #: The text for a model, with what a command has no use for, such as a link's label.
    prose: str = ""


def person(name: str, principal: str | None, in_command: bool) -> str:
    return mention(name, principal) if in_command and principal else f"@{name}"


def link(address: str, label: str | None, in_command: bool) -> str:
    """A command gets the address alone, since that is what a tool can use."""
    if not label:
        return address
    # A chat completes an address that was typed without a scheme or a path.
    typed = (f"{scheme}{label}" for scheme in ("", "http://", "mailto:", "tel:"))
    if any(address in (whole, f"{whole}/") for whole in typed):
        return label
    return address if in_command else f"{label} ({address})"


def code(text: str) -> str:
    if not (inner := text.strip()):
        return text
    before, _, after = text.partition(inner)
    return f"{before}`{inner}`{after}"


def code_block(text: str) -> str:
    return "\n".join(("```", text.strip("\n"), "```"))


def quote(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.strip("\n").splitlines())


def item(text: str, number: int | None, depth: int = 0) -> str:
    marker = "•" if number is None else f"{number}."
    return "  " * depth + f"{marker} " + text.strip("\n").replace("\n", "\n  ")


def row(cells: Iterable[str]) -> str:
    """An empty cell keeps its place, so that columns can be told apart."""
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def forwarded(text: str, author: str | None = None) -> str:
    return f"(forwarded{f' from {author}' if author else ''})\n{quote(text)}"
