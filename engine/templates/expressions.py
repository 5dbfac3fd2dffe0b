"""Parsed expressions and how they are evaluated."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from engine.limits import shortened
from engine.templates.context import Context
from engine.templates.errors import TemplateError, suggest
from engine.templates.limits import COPIED_PER_UNIT, SCANNED_PER_UNIT, check_characters, check_items
from engine.templates.scope import NOW
from engine.templates.values import (
    MISSING,
    contains,
    equal,
    member,
    path_text,
    to_integer,
    to_json,
    to_number,
    truthy,
)

ORDERINGS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}


class Term:
    def value(self, context: Context, lenient: bool) -> Any:
        """Evaluate. Where `lenient`, something undefined is null and not an error."""
        raise NotImplementedError

    def paths(self, lenient: bool) -> Iterator[tuple["Path", bool]]:
        """Every path read, and whether leniently."""
        yield from ()


@dataclass(frozen=True)
class Literal(Term):
    constant: Any

    def value(self, context: Context, lenient: bool) -> Any:
        return self.constant


@dataclass(frozen=True)
class Path(Term):
    segments: tuple[Term, ...]

    def value(self, context: Context, lenient: bool) -> Any:
        found = self.find(context, lenient)
        return None if found is MISSING else found

    def find(self, context: Context, lenient: bool) -> Any:
        context.budget.spend(2 + len(self.segments))
        keys = [segment.value(context, lenient) for segment in self.segments]
        holder: Any = context.globals
        for index, key in enumerate(keys):
            found = member(holder, key) if index else context.lookup(key)
            if found is MISSING:
                if lenient:
                    return MISSING
                raise TemplateError(_undefined(keys[: index + 1], holder))
            holder = found
        return holder

    def paths(self, lenient: bool) -> Iterator[tuple["Path", bool]]:
        yield self, lenient
        for segment in self.segments:
            yield from segment.paths(lenient)

    def static(self) -> tuple[str | int, ...]:
        """The segments up to the first that is only known at run time."""
        keys = []
        for segment in self.segments:
            if not isinstance(segment, Literal) or type(segment.constant) not in (str, int):
                break
            keys.append(segment.constant)
        return tuple(keys)


def _undefined(keys: list[Any], holder: Any) -> str:
    remedy = 'Correct the name, or add "| default: ..." if it may be absent.'
    if isinstance(holder, Mapping) and isinstance(keys[-1], str):
        remedy = suggest(keys[-1], (name for name in holder if name != NOW), remedy)
    elif isinstance(holder, str):
        remedy = f'"{path_text(keys[:-1])}" is text, which has no fields.'
    elif isinstance(holder, list):
        remedy = f'"{path_text(keys[:-1])}" is a list of length {len(holder)}.'
    return f'"{path_text(keys)}" is undefined. {remedy}'


@dataclass(frozen=True)
class Not(Term):
    operand: Term

    def value(self, context: Context, lenient: bool) -> bool:
        return not truthy(self.operand.value(context, lenient))

    def paths(self, lenient: bool) -> Iterator[tuple[Path, bool]]:
        return self.operand.paths(lenient)


@dataclass(frozen=True)
class Pair(Term):
    left: Term
    right: Term

    def paths(self, lenient: bool) -> Iterator[tuple[Path, bool]]:
        yield from self.left.paths(lenient)
        yield from self.right.paths(lenient)


class Range(Pair):
    def value(self, context: Context, lenient: bool) -> list[int]:
        first = to_integer(self.left.value(context, lenient))
        last = to_integer(self.right.value(context, lenient))
        check_items(last - first + 1)
        context.budget.spend(max(last - first, 0) // 4)
        return list(range(first, last + 1))


@dataclass(frozen=True)
class Logical(Pair):
    word: str

    def value(self, context: Context, lenient: bool) -> bool:
        left = truthy(self.left.value(context, lenient))
        if left == (self.word == "or"):
            return left
        return truthy(self.right.value(context, lenient))


@dataclass(frozen=True)
class Comparison(Pair):
    sign: str

    def value(self, context: Context, lenient: bool) -> bool:
        left, right = (
            side.find(context, lenient) if isinstance(side, Path) else side.value(context, lenient)
            for side in (self.left, self.right)
        )
        if left is MISSING or right is MISSING:
            # Undefined has no order in a `when`, but counts as null in an `if`.
            if self.sign in ORDERINGS and not context.strict:
                return False
            left, right = (None if side is MISSING else side for side in (left, right))
        if self.sign in ("==", "!="):
            return equal(left, right, context.budget) == (self.sign == "==")
        context.budget.spend(_weight(left, right, characters_per_unit=SCANNED_PER_UNIT * 4))
        if context.is_exacting and not _can_compare(self.sign, left, right):
            shown = (shortened(to_json(side, context.budget), 60) for side in (left, right))
            raise TemplateError(f'"{self.sign}" cannot compare {" with ".join(shown)}.')
        if self.sign == "contains":
            return contains(left, right, context.budget)
        if not (isinstance(left, str) and isinstance(right, str)):
            left, right = to_number(left), to_number(right)
        return bool(ORDERINGS[self.sign](left, right))


def _can_compare(sign: str, left: Any, right: Any) -> bool:
    if sign == "contains":
        return isinstance(left, list | str)
    if isinstance(left, str) and isinstance(right, str):
        return True
    return not any(side in (None, "") or math.isnan(to_number(side)) for side in (left, right))


@dataclass(frozen=True)
class Filtered(Term):
    subject: Term
    name: str
    function: Callable[..., Any]
    arguments: tuple[Term, ...]
    keywords: Mapping[str, Term]

    def value(self, context: Context, lenient: bool) -> Any:
        subject = self.subject.value(context, lenient or self._forgives())
        arguments = [term.value(context, lenient) for term in self.arguments]
        keywords = {name: term.value(context, lenient) for name, term in self.keywords.items()}
        try:
            result = self.function(context, subject, *arguments, **keywords)
        except (ValueError, ArithmeticError) as error:
            raise TemplateError(f'The filter "{self.name}" failed: {error}.') from error
        if self.name in ("default", "size", "first", "last"):
            context.budget.spend(3)  # These only pick, however large the value.
            return result
        if isinstance(result, str):
            check_characters(len(result))
        elif isinstance(result, list):
            check_items(len(result))
        copies = self.name in ("append", "prepend", "slice", "truncate")
        rate = COPIED_PER_UNIT if copies else SCANNED_PER_UNIT
        context.budget.spend(3 + _weight(subject, result, *arguments, characters_per_unit=rate))
        return result

    def paths(self, lenient: bool) -> Iterator[tuple[Path, bool]]:
        yield from self.subject.paths(lenient or self._forgives())
        for term in (*self.arguments, *self.keywords.values()):
            yield from term.paths(lenient)

    def _forgives(self) -> bool:
        return self.name == "default" and not isinstance(self.subject, Filtered)


def _weight(*values: Any, characters_per_unit: int) -> int:
    characters = sum(len(value) for value in values if isinstance(value, str))
    items = sum(len(value) for value in values if isinstance(value, list))
    return characters // characters_per_unit + items // 8
