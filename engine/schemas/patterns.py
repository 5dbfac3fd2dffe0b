"""Inputs' patterns: JavaScript regular expressions, matched within a time limit."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import regex

MATCH_SECONDS = 0.1
MAX_LENGTH = 1_000
# The regex package unrolls {n} when it compiles, outside any time limit.
MAX_UNROLLED = 20_000

_ESCAPE = r"\\(?:k<\w+>|c[A-Za-z]|u[0-9A-Fa-f]{4}|x[0-9A-Fa-f]{2}|.)"
_TOKEN = re.compile(
    rf"""(?P<escape>{_ESCAPE})
    | (?P<set>\[(?:\\.|[^\]\\])*\])
    | (?P<open>\((?:\?(?:[:=!]|<[=!]|<\w+>|[ims-]+:))?)
    | (?P<repeat>(?:[*+?]|\{{(?P<least>[0-9]+)(?:,[0-9]*)?\}})\??)
    | .""",
    re.VERBOSE | re.DOTALL,
)
_SPACES = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_RESPELT = {
    "$": r"\Z",
    ".": r"[^\n\r\u2028\u2029]",
    "{": r"\{",
    r"\s": f"[{_SPACES}]",
    r"\S": f"[^{_SPACES}]",
    "[]": "(?!)",
    "[^]": r"[\s\S]",
}


@dataclass(frozen=True)
class Pattern:
    compiled: regex.Pattern[str]
    nests_repeats: bool

    def matches(self, text: str) -> bool:
        """Raises TimeoutError when matching takes too long."""
        return self.compiled.search(text, timeout=MATCH_SECONDS) is not None


@dataclass
class _Piece:
    size: int = 1
    repeats: bool = False


@lru_cache(maxsize=256)
def compile_pattern(source: str) -> Pattern:
    """Raises ValueError with the reason if JavaScript would refuse it, or it is too large."""
    if len(source) > MAX_LENGTH:
        raise ValueError(f"it is over {MAX_LENGTH:,} characters")
    tokens = list(_TOKEN.finditer(source))
    nests_repeats = _inspect_repeats(tokens)
    try:
        return Pattern(regex.compile("".join(map(_respell, tokens)), regex.ASCII), nests_repeats)
    except regex.error as error:
        raise ValueError(str(error).partition(" at position")[0]) from None
    except RecursionError:
        raise ValueError("its groups nest too deeply") from None


def allows_lines(source: str) -> bool:
    """False if it spans the whole text, and no part of it matches a line break."""
    tokens = list(_TOKEN.finditer(source))
    if not tokens or (tokens[0][0], tokens[-1][0]) != ("^", "$"):
        return True
    for token in tokens:
        if token[0] == "\n" or re.fullmatch(r"\(\?i?[ms].*", token[0]):
            return True
        # A back-reference does not compile alone, and repeats only what another part matched.
        with suppress(regex.error):
            if (token["escape"] or token["set"]) and regex.fullmatch(_respell(token), "\n"):
                return True
    return False


def _respell(token: re.Match[str]) -> str:
    text = token[0]
    if text in _RESPELT:
        return _RESPELT[text]
    if token["set"]:
        inner = re.sub(rf"{_ESCAPE}|\[", lambda part: _respell_in_set(part[0]), text[1:-1])
        return f"[{inner}]"
    return _respell_escape(text) if token["escape"] else text


def _respell_in_set(text: str) -> str:
    return {"[": r"\[", r"\s": _SPACES}.get(text) or _respell_escape(text)


def _respell_escape(text: str) -> str:
    letter = text[1]
    if len(text) > 2:
        spellings = {"k": f"(?P={text[3:-1]})", "c": f"\\x{ord(text[2]) % 32:02x}"}
        return spellings.get(letter, text)
    # JavaScript reads \A, \Z and \p as bare letters, which no author means.
    if letter.isascii() and letter.isalpha() and letter not in "bBdDfnrsStvwW":
        raise ValueError(f"{text} has no meaning in JavaScript")
    return text


def _inspect_repeats(tokens: list[re.Match[str]]) -> bool:
    """Refuses misplaced and oversized repeats; says whether one holds another."""
    groups: list[list[_Piece]] = [[]]
    nested = False
    previous = None
    for token in tokens:
        if token["open"]:
            groups.append([])
        elif token[0] == ")" and len(groups) > 1:
            inner = groups.pop()
            groups[-1].append(_Piece(1 + sum(p.size for p in inner), any(p.repeats for p in inner)))
        elif not token["repeat"]:
            groups[-1].append(_Piece())
        elif not groups[-1] or (previous and previous["repeat"]):
            raise ValueError(f"{token[0]} has nothing to repeat")
        else:
            piece = groups[-1][-1]
            unbounded = token[0][0] in "*+" or ",}" in token[0]
            nested |= unbounded and piece.repeats
            piece.repeats |= unbounded
            piece.size *= int(token["least"] or 0) + 1
        previous = token
    if sum(piece.size for group in groups for piece in group) > MAX_UNROLLED:
        raise ValueError(f"its counted repeats come to over {MAX_UNROLLED:,}")
    return nested
