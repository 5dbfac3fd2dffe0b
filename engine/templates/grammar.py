"""Parses expressions. python-liquid's own grammar reserves names and has no string escapes."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

from engine.templates.errors import TemplateError, suggest
from engine.templates.expressions import (
    ORDERINGS,
    Comparison,
    Filtered,
    Literal,
    Logical,
    Not,
    Path,
    Range,
    Term,
)
from engine.templates.limits import MAX_NESTING
from engine.templates.values import Emptiness, to_number

Filters = Mapping[str, Callable[..., Any]]

_TOKEN = re.compile(
    r"""(?P<string>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")
    | (?P<range>\.\.)
    | (?P<field>\.\w[\w-]*+\??)
    | (?P<number>-?[0-9]++(?:\.[0-9]++)?(?![\w-]))
    | (?P<word>\w[\w-]*+\??)
    | (?P<sign>[=!]==|[=!<>]=|<>|&&|\|\||\{\{|\{%|\S)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v"}
_COMPARISONS = {"==", "!=", "contains", *ORDERINGS}
_CONSTANTS = {
    "true": True,
    "false": False,
    "nil": None,
    "null": None,
    "empty": Emptiness.EMPTY,
    "blank": Emptiness.BLANK,
}
_SPELLINGS = {
    "&&": "and",
    "&": "and",
    "AND": "and",
    "||": "or",
    "OR": "or",
    "===": "==",
    "=": "==",
    "is": "==",
    "!==": "!=",
    "<>": "!=",
    "!": "not",
}
_REMEDIES = {
    **{wrong: f'Write "{right}" instead.' for wrong, right in _SPELLINGS.items()},
    **dict.fromkeys(("{{", "{%"), 'Write it without braces, as in "inputs.count > 1".'),
    **dict.fromkeys("'\"", "Close the quotation."),
    **dict.fromkeys("‘’“”", "Use straight quotes."),
    **dict.fromkeys("+-*/", 'Use the filters "plus", "minus", "times" and "divided_by".'),
    "(": 'Parentheses do not group: "a and b or c" means "a and (b or c)". Reorder the parts.',
    "in": 'Write "list contains item" instead.',
}


class Parser:
    """Reads one tag's or condition's text from left to right."""

    def __init__(self, text: str, filters: Filters) -> None:
        self._text = " ".join(text.split())
        self._tokens = [(match.lastgroup or "", match[0]) for match in _TOKEN.finditer(text)]
        self._position = 0
        self._filters = filters

    def _peek(self, ahead: int = 0) -> tuple[str, str]:
        index = self._position + ahead
        return self._tokens[index] if index < len(self._tokens) else ("end", "")

    def _next(self) -> str:
        self._position += 1
        return self._peek(-1)[1]

    def _error(self, fault: str, remedy: str) -> TemplateError:
        shown = self._text if len(self._text) <= 80 else self._text[:79] + "…"
        return TemplateError(f'{fault} in "{shown}". {remedy}' if shown else f"{fault}. {remedy}")

    def unexpected(self, wanted: str) -> TemplateError:
        found = self._peek()[1][:40]
        fault = f'Unexpected "{found}"' if found else "Something is missing"
        return self._error(fault, _REMEDIES.get(found, f"Expected {wanted}."))

    def take(self, *texts: str) -> str | None:
        return self._next() if self._peek()[1] in texts else None

    def expect(self, text: str) -> None:
        if not self.take(text):
            raise self.unexpected(f'"{text}"')

    def end(self) -> None:
        if self._peek()[0] != "end":
            raise self.unexpected('a comparison, "and", "or", a filter or the end')

    def name(self) -> str:
        if self._peek()[0] != "word":
            raise self.unexpected("a name")
        return self._next()

    def condition(self) -> Term:
        """A whole `when`, in which a leading `!` negates everything after it."""
        bangs = 0
        while self.take("!"):
            bangs += 1
        term = self.expression()
        return Not(term) if bangs % 2 else term

    def expression(self) -> Term:
        """The rest of the text: a value or a test, then any filters."""
        term = self._logical(0)
        count = 0
        while self.take("|"):
            count = self._deeper(count)
            term = self._filter(term)
        if count and self._peek()[1] in (*_COMPARISONS, "and", "or"):
            raise self._error(
                f'"{self._peek()[1]}" follows a filter',
                'A filter can only come last: write "list.size > 1", or "assign" the value first.',
            )
        self.end()
        return term

    def _deeper(self, depth: int) -> int:
        if depth >= MAX_NESTING:
            raise self._error(f"More than {MAX_NESTING} parts are chained", "Split them up.")
        return depth + 1

    def _logical(self, depth: int) -> Term:
        left = self._test(depth)
        if word := self.take("and", "or"):
            return Logical(left, self._logical(self._deeper(depth)), word)
        return left

    def _test(self, depth: int) -> Term:
        if self.take("not"):
            return Not(self._test(self._deeper(depth)))
        left = self.operand()
        if sign := self.take(*_COMPARISONS):
            return Comparison(left, self.operand(), sign)
        return left

    def operand(self, depth: int = 0) -> Term:
        kind, text = self._peek()
        if kind == "string":
            return Literal(_unquote(self._next()))
        if kind == "number":
            return Literal(to_number(self._next()))
        if text in _CONSTANTS and self._peek(1)[0] != "field":
            return Literal(_CONSTANTS[self._next()])
        if text == "(" and ("range", "..") in self._tokens[self._position :]:
            self._next()
            first = self.operand(self._deeper(depth))
            self.expect("..")
            last = self.operand(self._deeper(depth))
            self.expect(")")
            return Range(first, last)
        if kind != "word" and text != "[":
            raise self.unexpected("a name or a value")
        return self._path(depth)

    def _path(self, depth: int) -> Path:
        segments: list[Term] = [Literal(self._next())] if self._peek()[0] == "word" else []
        while True:
            if self._peek()[0] == "field":
                key = self._next()[1:]
                is_index = re.fullmatch("0|[1-9][0-9]{0,8}", key)
                segments.append(Literal(int(key) if is_index else key))
            elif self.take("["):
                segments.append(self.operand(self._deeper(depth)))
                self.expect("]")
            else:
                return Path(tuple(segments))

    def _filter(self, subject: Term) -> Filtered:
        name = self.name()
        function = self._filters.get(name)
        if function is None:
            remedy = suggest(name, self._filters, "docs/templates.md lists the filters.")
            raise self._error(f'Unknown filter "{name}"', remedy)
        if self._peek()[1] == "(":
            raise self._error("A filter has parentheses", f'Write "| {name}: a, b" instead.')
        arguments: list[Term] = []
        keywords: dict[str, Term] = {}
        more = self.take(":")
        while more:
            if self._peek()[0] == "word" and self._peek(1)[1] == ":":
                keyword = self._next()
                self._next()
                keywords[keyword] = self.operand()
            else:
                arguments.append(self.operand())
            more = self.take(",")
        try:
            inspect.signature(function).bind("context", subject, *arguments, **keywords)
        except TypeError as error:
            fault = f'The filter "{name}" has the wrong arguments'
            raise self._error(fault, f"{str(error).capitalize()}.") from error
        return Filtered(subject, name, function, tuple(arguments), keywords)


def _unquote(literal: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPES.get(code, code)

    # The round trip joins surrogate pairs, as in '\ud83c\udf89'.
    text = _ESCAPE.sub(unescape, literal[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
