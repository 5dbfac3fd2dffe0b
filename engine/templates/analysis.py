"""Finds what a template reads, without rendering it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from liquid.ast import BlockNode, Node
from liquid.builtin.tags.capture_tag import CaptureNode
from liquid.builtin.tags.decrement_tag import DecrementNode
from liquid.builtin.tags.for_tag import BreakNode, ContinueNode
from liquid.builtin.tags.increment_tag import IncrementNode
from liquid.builtin.tags.liquid_tag import LiquidNode

from engine.templates.errors import TemplateError, line_of
from engine.templates.expressions import Path, Term
from engine.templates.nodes import Assign, Choice, Cycle, Loop, Output
from engine.templates.values import COMPUTED

Keys = tuple[str | int, ...]
_SETTERS = (Assign, CaptureNode, IncrementNode, DecrementNode)


@dataclass(frozen=True)
class Variable:
    """A read of the scope. `optional`: it may be absent, or its own value may guard it."""

    path: Keys
    line: int
    optional: bool


class Analysis:
    """Walks a template in order, collecting `variables`."""

    def __init__(self) -> None:
        self.variables: list[Variable] = []
        # Each local, with the path in the scope that it stands for, if it plainly does.
        self._locals: dict[str | int, Keys] = {}
        self._in_loop = False

    def walk(self, nodes: Iterable[Node], guards: frozenset[Keys] = frozenset()) -> None:
        """`guards` are the outputs whose fields decide whether `nodes` render."""
        for node in nodes:
            if isinstance(node, Output | Cycle):
                for term in node.terms if isinstance(node, Cycle) else [node.term]:
                    self.read(term, line_of(node.token), lenient=False, guards=guards)
            elif isinstance(node, Assign):
                self.read(node.term, line_of(node.token), lenient=True)
                self._locals[node.name] = self._alias(node.term)
            elif isinstance(node, Choice):
                self._choice(node, guards)
            elif isinstance(node, Loop):
                self._loop(node, guards)
            elif isinstance(node, BreakNode | ContinueNode) and not self._in_loop:
                message = f'"{node.token.value}" is outside any "for" loop. Remove it.'
                raise TemplateError(message, line_of(node.token))
            else:
                self.walk(_children(node), guards)
                if isinstance(node, _SETTERS):
                    self._locals[str(node.name)] = ()

    def read(
        self, term: Term, line: int | None, *, lenient: bool, guards: frozenset[Keys] = frozenset()
    ) -> None:
        for path, forgiven in term.paths(lenient):
            keys = path.static()
            if keys and keys[0] not in self._locals:
                optional = forgiven or _qualified(keys)[:2] in guards
                self.variables.append(Variable(keys, line or 1, optional))
            elif not COMPUTED.issuperset(keys[1:]) and (meant := self._meaning(path)):
                # A field read through a local still tells that the output must be structured.
                self.variables.append(Variable(meant, line or 1, optional=True))

    def _alias(self, term: Term) -> Keys:
        if isinstance(term, Path) and len(term.static()) == len(term.segments):
            return self._meaning(term)
        return ()

    def _meaning(self, path: Path) -> Keys:
        keys = path.static()
        if not keys or keys[0] not in self._locals:
            return keys
        stands_for = self._locals[keys[0]]
        return stands_for and stands_for + keys[1:]

    def _choice(self, node: Choice, guards: frozenset[Keys]) -> None:
        for branch in node.branches:
            for test in branch.tests:
                self.read(test, line_of(branch.token), lenient=True)
                tested = (_qualified(self._meaning(path)) for path, _ in test.paths(True))
                guards |= {keys[:2] for keys in tested if len(keys) > 2}
            self.walk([branch.block], guards)
        self.walk([node.otherwise] if node.otherwise else [], guards)

    def _loop(self, node: Loop, guards: frozenset[Keys]) -> None:
        for term in (node.source, *node.options.values()):
            self.read(term, line_of(node.token), lenient=False, guards=guards)
        source = self._alias(node.source)
        # A later pass sees what an earlier one assigned further down.
        for name in _assigned(node.block):
            self._locals.setdefault(name, ())
        item = (*source, 0) if len(_qualified(source)) > 1 else ()
        own: dict[str | int, Keys] = {node.name: item, f"{node.token.value}loop": ()}
        shadowed = {name: self._locals[name] for name in own if name in self._locals}
        self._locals.update(own)
        outer, self._in_loop = self._in_loop, self._in_loop or node.token.value == "for"
        self.walk([node.block], guards)
        self._in_loop = outer
        self._locals = {k: v for k, v in self._locals.items() if k not in own} | shadowed
        self.walk([node.otherwise] if node.otherwise else [], guards)


def _qualified(keys: Keys) -> Keys:
    """The same keys for `turn.notes` and `outputs.turn.notes`."""
    return keys if keys[:1] in ((), ("outputs",), ("inputs",)) else ("outputs", *keys)


def _children(node: Node) -> list[Node]:
    if isinstance(node, BlockNode):
        return node.nodes
    if isinstance(node, Choice):
        blocks = [*(branch.block for branch in node.branches), node.otherwise]
    elif isinstance(node, Loop):
        blocks = [node.block, node.otherwise]
    else:
        blocks = [node.block] if isinstance(node, CaptureNode | LiquidNode) else []
    return [block for block in blocks if block]


def _assigned(node: Node) -> Iterator[str]:
    if isinstance(node, _SETTERS):
        yield str(node.name)
    for child in _children(node):
        yield from _assigned(child)
