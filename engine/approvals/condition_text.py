"""What the text of a policy's `if` shows: the names that it reads, and slips of other languages."""

import re

_STRING = re.compile(
    r"""[rR](?:'{3}.*?'{3}|"{3}.*?"{3}|'[^']*'|"[^"]*")"""
    r"""|'{3}(?:\\.|.)*?'{3}|"{3}(?:\\.|.)*?"{3}|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|//[^\n]*""",
    re.DOTALL,
)
#: In `_outline`, a string is its position between quotes.
_KEY = r"\s*(?:\.\s*([A-Za-z_]\w*)\b(?!\s*\()|\[\s*'(\d+)'\s*\])"
_KINDS = r"(?P<text>'\d+')|(?P<truth>true|false)|(?P<number>\d[\w.]*)"
_LITERAL = r"(?:'\d+'|true\b|false\b|-?\d[\w.]*)"
_ARGUMENT = rf"params(?P<keys>(?:{_KEY})+)"
#: Nothing that binds tighter than a comparison is on either side.
_BEFORE, _AFTER = r"(?:^|[(&|?:,])\s*", r"(?=\s*(?:$|[)&|?:,]))"
_EQUALITIES = [
    (_BEFORE + form + _AFTER, more)
    for form, more in (
        (rf"{_ARGUMENT}\s*[=!]=\s*(?P<literals>{_LITERAL})", ()),
        (rf"(?P<literals>{_LITERAL})\s*[=!]=\s*{_ARGUMENT}", ()),
        (rf"{_ARGUMENT}\s+in\s*\[(?P<literals>(?:\s*{_LITERAL}\s*,?)++)\s*\]", ()),
        (rf"(?P<literals>{_LITERAL})\s*in\s+{_ARGUMENT}", ("*",)),
    )
]
_SLIPS = {
    r"\{\{|\{%": "It is no template: leave out {{ and }}",
    r"[“”„‘’‚«»]": "Use straight quotes, not curly ones",
    r"[^\S \t\r\n]|[\u200b-\u200f\u2060\ufeff]": "It holds an invisible character. Retype it",
    r"(?i)(?<![.\w])(and|or|not)\b": "Write && for and, || for or, and ! for not",
    r"(?<![=!<>])=(?![=<>])|===": "Compare with ==",
    r"=>|=<|<>|!==|[≤≥≠]": "Compare with <=, >= or !=",
    r"(?<![.\w])contains\b": "Write text.contains('x') or 'x' in list",
    r"(?<![.\w])(True|False|TRUE|FALSE|None|nil|yes|no)\b": "Write true, false or null",
    r"\.(startswith|endswith|starts_with|ends_with)\b": "Write startsWith or endsWith",
    r"(?<![.\w])run\.requester\b": "Write requester, without run",
    r"(?<![.\w])(inputs|args|arguments|param)[.\[]": "The call's arguments are params.NAME",
    r"[<>=]\s*(\d+[,_]\d{3}|[$€£]\d)": "Write a number with digits only, as in 1000",
}
_IN_GENERAL = (
    "It reads params, tool, skill and requester, as in params.amount < 100 && params.unit == 'EUR'"
)


def remedy(source: str) -> str:
    """For a condition that does not compile."""
    outline, _ = _outline(source)
    return ". ".join(say for slip, say in _SLIPS.items() if re.search(slip, outline)) or _IN_GENERAL


def is_constant(source: str) -> bool:
    return not re.search(r"\b(params|tool|skill|requester)\b", _outline(source)[0])


def reads(source: str, variable: str) -> list[tuple[str, ...]]:
    """The keys that it spells out below a variable: ("a", "b") for params.a['b']."""
    outline, strings = _outline(source)
    found = _paths(outline, strings, variable)
    tested = re.findall(rf"'(\d+)'\s*in\s+{variable}\b(?!\s*[.\[])", outline)
    return list(dict.fromkeys([*found, *((strings[int(n)][1:-1],) for n in tested)]))


def values(source: str) -> list[tuple[str, ...]]:
    """The keys below params whose values it reads, and not only whether they are there."""
    outline, strings = _outline(source)
    return _paths(re.sub(r"\bhas\s*\([^()]*\)", "", outline), strings, "params")


def _paths(outline: str, strings: list[str], variable: str) -> list[tuple[str, ...]]:
    return [
        tuple(name or strings[int(n)][1:-1] for name, n in re.findall(_KEY, read[1]))
        for read in re.finditer(rf"(?<![.\w]){variable}((?:{_KEY})+)", outline)
    ]


def compared(source: str) -> dict[tuple[str, ...], set[str]]:
    """By the keys below params: the kinds of literal that it tests them for equality with.

    The key "*" stands for each item of a list.
    """
    outline, strings = _outline(source)
    found: dict[tuple[str, ...], set[str]] = {}
    for form, more in _EQUALITIES:
        for test in re.finditer(form, outline):
            keys = [name or strings[int(n)][1:-1] for name, n in re.findall(_KEY, test["keys"])]
            kinds = {literal.lastgroup or "" for literal in re.finditer(_KINDS, test["literals"])}
            found.setdefault((*keys, *more), set()).update(kinds)
    return found


def patterns(source: str) -> list[str]:
    """What it gives to `matches`, each with its quotes."""
    outline, strings = _outline(source)
    return [strings[int(n)] for n in re.findall(r"\.matches\(\s*'(\d+)'\s*\)", outline)]


def _outline(source: str) -> tuple[str, list[str]]:
    """The source without its comments and with its strings numbered, and those strings."""
    strings: list[str] = []

    def numbered(found: re.Match[str]) -> str:
        strings.append(found[0])
        return "" if found[0].startswith("//") else f"'{len(strings) - 1}'"

    return _STRING.sub(numbered, source), strings
