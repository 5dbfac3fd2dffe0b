"""The state of one rendering: its scope, its mode and its budget."""

from collections.abc import Mapping
from io import StringIO
from typing import Any, TextIO

from liquid import BoundTemplate, RenderContext
from liquid.builtin.tags.for_tag import ForLoop
from liquid.builtin.tags.tablerow_tag import TableRow

from engine.templates.limits import COPIED_PER_UNIT, Budget, check_characters
from engine.templates.scope import NOW
from engine.templates.values import MISSING

_LOOP_FIELDS = ("length", "index", "index0", "rindex", "rindex0", "first", "last")
_ROW_FIELDS = (*_LOOP_FIELDS, "row", "col", "col0", "col_first", "col_last")


class Context(RenderContext):
    def __init__(
        self, template: BoundTemplate, scope: Mapping[str, Any], budget: Budget, *, strict: bool
    ) -> None:
        super().__init__(template, globals=scope)
        self.strict = strict
        #: Whether a comparison that makes no sense is an error, and not just false.
        self.is_exacting = False
        self.budget = budget
        self.now: int = scope.get(NOW, 0)
        # The names that filters such as `where_exp` give to the item in hand.
        self.items: dict[str, Any] = {}

    def lookup(self, name: Any) -> Any:
        if not isinstance(name, str) or name == NOW:
            return MISSING
        if name in self.items:
            return self.items[name]
        # python-liquid's own chain ends in `now` and `today`, which read the clock.
        for namespace in self.scope._maps:
            if name in namespace and (namespace is self.globals or isinstance(namespace, dict)):
                return _plain(namespace[name])
        return MISSING

    def assign(self, key: str, val: Any) -> None:
        self.budget.spend(1 + len(self.locals) // 4)  # Each assignment weighs every local.
        super().assign(key, val)

    def get_buffer(self, buf: TextIO | None = None) -> StringIO:
        return _Buffer(self.budget)


class _Buffer(StringIO):
    def __init__(self, budget: Budget) -> None:
        super().__init__(newline="")
        self._budget = budget
        self._length = 0

    def write(self, text: str) -> int:
        self._length += len(text)
        check_characters(self._length)
        self._budget.spend(len(text) // COPIED_PER_UNIT)
        return super().write(text)


def _plain(value: Any) -> Any:
    """Loop objects as data: iterating over python-liquid's own would advance the loop."""
    if type(value) is TableRow:
        return {name: value[name] for name in _ROW_FIELDS}
    if type(value) is ForLoop:
        parent = _plain(value.parentloop) if type(value.parentloop) is ForLoop else None
        return {"parentloop": parent, **{name: value[name] for name in _LOOP_FIELDS}}
    return value
