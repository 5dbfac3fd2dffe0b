"""How wide text is on a phone, in pixels, and where a word too wide for it must be cut.

The fonts are the reader's, so every width here is a generous guess.
"""

import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate

import regex

from bots.teams.http import Json

#: What a container takes on each side of its content.
PADDING = 16
#: Inside a card that is 360 px wide.
CARD = 360 - 2 * PADDING

_FONT_SIZES = {"Small": 12, "Default": 14, "Large": 18}
_NARROW = frozenset(" \xa0!\"'(),-./:;I[\\]fijlrt|")
_WIDE = frozenset("#%&+<=>@MW^mw~")
#: Single characters that are drawn as long as a word.
_HUGE = regex.compile(r"[\uFDFA-\uFDFD\u2E3A\u2E3B\uA9C1-\uA9C5\p{Cuneiform}]")
_IDEOGRAPH = r"[\p{Line_Break=ID}\p{Line_Break=H2}\p{Line_Break=H3}]"
_IDEOGRAPHS = regex.compile(_IDEOGRAPH + "{2,}")
#: As far as the next place where every browser may end a line.
_WORD = regex.compile(
    rf"(?:[!-,.-~]++|[^ ])+?"
    rf"(?:(?= |\Z)|(?<=[A-Za-z0-9]-)(?=[A-Za-z])|(?<={_IDEOGRAPH})(?={_IDEOGRAPH}))"
)
#: What is best left uncut: a character with its marks, an emoji, or a character spelt out.
_GLYPHS = regex.compile(r"(⟨U\+\w{4,6}⟩|\X)+")
_LONGEST_GLYPH = 12


def each(text: str, style: Json) -> list[float]:
    """The width of each character, in a TextRun with these properties."""
    size: float = _FONT_SIZES[style.get("size", "Default")]
    is_fixed = style.get("fontType") == "Monospace"
    if style.get("weight") == "Bolder" and not is_fixed:
        size *= 1.12
    return list(map(_font(size, is_fixed), text))


def of(text: str, style: Json) -> float:
    return sum(each(text, style))


def widest_word(text: str, widths: Sequence[float]) -> float:
    return max((sum(widths[slice(*word.span())]) for word in _WORD.finditer(text)), default=0)


def surely_fits(text: str, style: Json, room: float) -> bool:
    """A quick test that passes most lines: no word of it can be wider than `room`."""
    longest = max(map(len, _IDEOGRAPHS.sub("字 字", text).split(" ")))
    return longest * max(each("".join(set(text)), style), default=0) <= room


def cuts(text: str, widths: Sequence[float], room: float, mark: float) -> Iterator[int]:
    """Where to cut a line's words so that each piece fits, with a mark before all but the first."""
    left_of = [0, *accumulate(widths)]
    for word in _WORD.finditer(text):
        start, end = word.span()
        free = room
        while left_of[end] - left_of[start] > free and end - start > 1:
            most = max(bisect_right(left_of, left_of[start] + free) - 1, start + 1)
            whole = _GLYPHS.match(text, start, min(end, most + _LONGEST_GLYPH))
            assert whole
            start = next((at for at in reversed(whole.ends(1)) if at <= most), most)
            free = room - mark
            yield start


@cache
def _font(size: float, is_fixed: bool) -> Callable[[str], float]:
    return lru_cache(maxsize=4096)(lambda character: size * _ems(character, is_fixed))


def _ems(character: str, is_fixed: bool) -> float:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    if _HUGE.match(character):
        return 12
    if character >= "\u0530":  # Past Latin, Greek and Cyrillic, a fallback font draws it.
        return 1.5
    if is_fixed:
        return 0.61 if character < "\u0180" or "\u0386" <= character < "\u0460" else 1.1
    if character in _NARROW:
        return 0.42
    if character in _WIDE or character > "\xff" or character in "Ææ©®¼½¾":
        return 1
    return 0.8 if character.isupper() else 0.64
