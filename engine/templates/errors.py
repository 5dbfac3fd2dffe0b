"""The one error that templates raise, and its suggestions."""

from collections.abc import Iterable
from difflib import get_close_matches

from liquid.token import Token


class TemplateError(Exception):
    """A template or condition is wrong, or went past a limit. `line` counts from 1."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(" ".join(message.splitlines()))
        self.line = line


def line_of(token: Token | None) -> int | None:
    if token is None or token.start_index < 0:
        return None
    return token.source.count("\n", 0, token.start_index) + 1


def suggest(word: str, known: Iterable[str], otherwise: str) -> str:
    close = get_close_matches(word[:100], list(known), cutoff=0.7)
    close.sort(key=lambda name: sorted(name) != sorted(word))  # Swapped letters first.
    return f'Did you mean "{close[0]}"?' if close else otherwise
