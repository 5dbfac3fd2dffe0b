"""The `table` and `csv` filters. Whatever a cell holds, it is shown and never acted on."""

import ast
import csv
import io
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from engine.limits import shortened
from engine.templates.context import Context
from engine.templates.limits import SCANNED_PER_UNIT, Budget, check_characters
from engine.templates.values import to_integer, to_text

_MARKUP = re.compile(r"[\\`*\[\]<~|]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_LINE_BREAK = re.compile(r"\r\n?|\n")
# Spreadsheets in East Asian locales take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")
#: Characters of a printed list that take a unit of work to read.
_PARSED_PER_UNIT = 2


def table(context: Context, value: Any, limit: Any = None, columns: Any = None) -> str:
    rows = _rows(value, context.budget)
    shown = rows if limit is None else rows[: max(to_integer(limit), 0)]
    names = _names(rows, columns, context.budget)
    if not (rows and names):
        return "No rows."
    head, *body = (
        f"| {' | '.join(map(_as_markdown, cells))} |"
        for cells in (names, *_cells(shown, names, context.budget))
    )
    note = f"The first {len(shown):,} of {len(rows):,} rows.\n\n" if len(shown) < len(rows) else ""
    # The line breaks keep the words around it out of the table.
    return "\n".join(["", head, "|---" * len(names) + "|", *body, "", note])


def csv_text(context: Context, value: Any, columns: Any = None) -> str:
    rows = _rows(value, context.budget)
    names = _names(rows, columns, context.budget)
    return "".join(map(csv_line, (names, *_cells(rows, names, context.budget)))) if names else ""


def csv_line(cells: Iterable[str | float | None]) -> str:
    """A record with its line ending. An apostrophe goes before what could start a formula."""
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{cell}" if isinstance(cell, str) and _is_formula(cell) else cell for cell in cells
    )
    return line.getvalue()


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NEGATIVE.fullmatch(text)


def _as_markdown(text: str) -> str:
    return _LINE_BREAK.sub("&#10;", _MARKUP.sub(r"\\\g<0>", text))


def _rows(value: Any, budget: Budget) -> list[Mapping[str, Any]]:
    if isinstance(value, str):
        value = _read(value, budget)
    items = value if isinstance(value, list) else [] if value is None else [value]
    budget.spend(len(items))
    return [
        item if isinstance(item, Mapping) else {} if item is None else {"value": item}
        for item in items
    ]


def _read(text: str, budget: Budget) -> Any:
    """Servers that are written in Python often print their rows, in place of giving JSON."""
    budget.spend(len(text) // _PARSED_PER_UNIT)
    if text.lstrip().startswith("["):
        with suppress(ValueError):
            return json.loads(text)
        with suppress(ValueError, SyntaxError, TypeError, MemoryError):
            return json.loads(json.dumps(ast.literal_eval(text.strip()), default=bytes.hex))
    quoted = shortened(text, 100) if len(text) <= 200 else f"{text[:100]} … {text[-60:]}"
    raise ValueError(f'it takes a list of objects, and was given the text "{quoted}"')


def _names(rows: list[Mapping[str, Any]], columns: Any, budget: Budget) -> list[str]:
    budget.spend(sum(map(len, rows)) // 4)
    found = dict.fromkeys(name for row in rows for name in row)
    if columns is None:
        return list(found)
    wanted = columns if isinstance(columns, list) else to_text(columns, budget).split(",")
    names = [to_text(name, budget).strip() for name in wanted]
    for name in names:
        if found and name not in found:
            raise ValueError(f'no row has "{name}". They have {shortened(", ".join(found), 200)}')
    return names


def _cells(rows: list[Mapping[str, Any]], names: list[str], budget: Budget) -> list[list[str]]:
    size, cells = 0, []
    for row in rows:
        cells.append([to_text(row.get(name), budget) for name in names])
        length = sum(map(len, cells[-1])) + len(names)
        check_characters(size := size + length)
        budget.spend(3 * len(names) + length // SCANNED_PER_UNIT)
    return cells
