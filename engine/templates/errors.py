"""The one error that templates raise, and its suggestions."""

from collections.abc import Iterable

from liquid.token import Token

from engine.suggest import suggest as near_miss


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
    return near_miss(word, known).strip() or otherwise
