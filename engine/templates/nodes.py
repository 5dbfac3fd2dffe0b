"""The parts of a parsed template that hold expressions, and how they render."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TextIO, cast

from liquid import RenderContext
from liquid.ast import BlockNode, Node
from liquid.builtin.tags.for_tag import ForLoop
from liquid.builtin.tags.tablerow_tag import TableRow
from liquid.exceptions import BreakLoop, ContinueLoop
from liquid.token import Token

from engine.templates.context import Context
from engine.templates.errors import TemplateError, line_of
from engine.templates.expressions import Term
from engine.templates.limits import SCANNED_PER_UNIT
from engine.templates.values import to_integer, to_text, truthy


class DialectNode(Node):
    """Gives an error the line of the innermost tag that raised it."""

    blank = False

    def render_to_output(self, context: RenderContext, buffer: TextIO) -> int:
        try:
            self.write(cast(Context, context), buffer)
        except TemplateError as error:
            error.line = error.line or line_of(self.token)
            raise
        return 0

    def write(self, context: Context, buffer: TextIO) -> None:
        raise NotImplementedError


@dataclass
class Output(DialectNode):
    token: Token
    term: Term

    def write(self, context: Context, buffer: TextIO) -> None:
        buffer.write(to_text(self.term.value(context, not context.strict), context.budget))


@dataclass
class Assign(DialectNode):
    token: Token
    name: str
    term: Term

    def write(self, context: Context, buffer: TextIO) -> None:
        context.assign(self.name, self.term.value(context, lenient=True))


@dataclass
class Cycle(DialectNode):
    token: Token
    key: str
    terms: list[Term]

    def write(self, context: Context, buffer: TextIO) -> None:
        term = self.terms[context.cycle(self.key, len(self.terms))]
        buffer.write(to_text(term.value(context, not context.strict), context.budget))


@dataclass
class Branch:
    token: Token
    tests: list[Term]  # Any one is enough.
    block: BlockNode


@dataclass
class Choice(DialectNode):
    """`if` and `unless` take the first branch that holds; `case` takes every one."""

    token: Token
    branches: list[Branch]
    otherwise: BlockNode | None
    every: bool

    def write(self, context: Context, buffer: TextIO) -> None:
        taken = False
        for branch in self.branches:
            if any(truthy(test.value(context, lenient=True)) for test in branch.tests):
                branch.block.render(context, buffer)
                taken = True
                if not self.every:
                    break
        if not taken and self.otherwise:
            self.otherwise.render(context, buffer)


@dataclass
class Loop(DialectNode):
    token: Token
    name: str
    source: Term
    key: str  # Shared by loops over the same items, so that one can resume another.
    options: dict[str, Term]
    resumes: bool  # `offset: continue`
    reverse: bool
    block: BlockNode
    otherwise: BlockNode | None

    def write(self, context: Context, buffer: TextIO) -> None:
        lenient = not context.strict
        options = {name: term.value(context, lenient) for name, term in self.options.items()}
        items = self._select(context, self.source.value(context, lenient), options)
        if not items:
            if self.otherwise:
                self.otherwise.render(context, buffer)
        elif self.token.value == "tablerow":
            columns = to_integer(options.get("cols")) or len(items)
            row = TableRow(self.name, self._counted(context, items), len(items), columns)
            names: dict[str, Any] = {"tablerowloop": row}
            with context.extend(names):
                for item in row:
                    names[self.name] = item
                    buffer.write(f'<tr class="row{row.row}">' if row.col_first else "")
                    buffer.write(f'<td class="col{row.col}">')
                    self.block.render(context, buffer)
                    buffer.write("</td></tr>" if row.col_last or row.last else "</td>")
        else:
            self._repeat(context, buffer, items)

    def _repeat(self, context: Context, buffer: TextIO, items: list[Any]) -> None:
        loop = ForLoop(self.name, self._counted(context, items), len(items), context.parentloop())
        names: dict[str, Any] = {"forloop": loop}
        with context.loop(names, loop):
            for item in loop:
                names[self.name] = item
                try:
                    self.block.render(context, buffer)
                except ContinueLoop:
                    continue
                except BreakLoop:
                    break

    def _select(self, context: Context, value: Any, options: dict[str, Any]) -> list[Any]:
        if isinstance(value, Mapping):
            context.budget.spend(len(value))
            value = [list(pair) for pair in value.items()]
        elif not isinstance(value, list):
            value = [value] if value and isinstance(value, str) else []
        start = context.stopindex(self.key) if self.resumes else to_integer(options.get("offset"))
        items: list[Any] = value[max(start, 0) :]
        context.budget.spend(20 + len(items) // 32)
        if options.get("limit") is not None:
            items = items[: max(to_integer(options["limit"]), 0)]
        context.stopindex(self.key, start + len(items))
        return items[::-1] if self.reverse else items

    def _counted(self, context: Context, items: list[Any]) -> Iterator[Any]:
        # A pass costs by the body's length, which covers tags that spend nothing themselves.
        cost = 1 + (self.block.token.start_index - self.token.start_index) // SCANNED_PER_UNIT
        for item in items:
            context.budget.iterate()
            context.budget.spend(cost)
            yield item
