"""Comparing a finished run with what its test expects."""

import json
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from typing import Any

from engine.limits import shortened
from engine.machine.effects import Record
from engine.machine.run import Run
from engine.templates import TemplateError, condition_variables, evaluate, holds
from engine.testing.model import Expect, Write
from engine.testing.script import Mismatch
from engine.testing.writing import to_yaml

_SHOWN = 300


def step_of(record: Record) -> str:
    return "/".join([*record.within, record.step or ""])


def path_of(records: Sequence[Record]) -> list[str]:
    return [step_of(record) for record in records if record.what == "step_started"]


def writes_of(records: Sequence[Record]) -> list[dict[str, Any]]:
    """Without those that were committed as started and then certainly not sent."""
    writes: list[dict[str, Any]] = []
    for record in records:
        detail = record.detail
        if record.what == "write_started":
            writes.append({"tool": detail["tool"], "arguments": detail["arguments"]})
        elif record.what == "write_not_sent":
            del writes[max(n for n, write in enumerate(writes) if write["tool"] == detail["tool"])]
    return writes


def difference(what: str, expected: Any, actual: Any) -> str:
    before, after = (
        (value if isinstance(value, str) else to_yaml(value, sort=True)).split("\n")
        for value in (expected, actual)
    )
    lines = list(unified_diff(before, after, lineterm=""))[2:]
    shown = ["…" if line.startswith("@@") else line for line in lines[1:]]
    shown = shown or [f"-{expected!r}", f"+{actual!r}"]
    return "\n".join([f"{what} differs (- expected, + actual):", *shown]).rstrip()


def differences(
    expect: Expect, run: Run, records: Sequence[Record], scope: dict[str, Any]
) -> Iterator[Mismatch]:
    error = run.failure.describe() if run.failure else None
    if run.status != expect.status:
        why = error or (run.question and f"It asks: {run.question.text}") or ""
        message = f"The status is {run.status}, not {expect.status}. {why}"
        yield Mismatch(("expect", "status"), message.rstrip())
    writes = writes_of(records)
    compared: dict[str, tuple[Any, Any]] = {
        "path": (expect.path, path_of(records)),
        "writes": _comparable(expect.writes or (), writes),
        "data": (expect.data, run.data),
        "summary": (expect.summary, run.summary),
    }
    for key, (expected, actual) in compared.items():
        if key in expect.model_fields_set and _exactly(expected) != _exactly(actual):
            yield Mismatch(("expect", key), difference(f'"{key}"', expected, actual))
    prompts: dict[str, list[str]] = {}
    for record in records:
        if record.what == "prompt":
            prompts.setdefault(step_of(record), []).append(record.detail["text"])
    scope = scope | {"data": run.data, "summary": run.summary, "error": error}
    scope |= {"writes": writes, "prompts": prompts, "ended": run.ended and run.ended.reason}
    for position, condition in enumerate(expect.that):
        if not holds(condition, scope):
            lines = [f"This is false: {condition}", *_values_read(condition, scope)]
            yield Mismatch(("expect", "that", position), "\n".join(lines))


def _exactly(value: Any) -> str:
    """Python takes True for 1."""
    return json.dumps(value, sort_keys=True)


def _comparable(
    expected: Sequence[Write | str], writes: list[dict[str, Any]]
) -> tuple[list[Any], list[Any]]:
    """A write that is expected by its tool alone is compared by that alone."""
    wanted = [
        w if isinstance(w, str) else w.tool if w.arguments is None else w.model_dump()
        for w in expected
    ]
    brief = {position for position, write in enumerate(wanted) if isinstance(write, str)}
    return wanted, [write["tool"] if n in brief else write for n, write in enumerate(writes)]


def _values_read(condition: str, scope: dict[str, Any]) -> Iterator[str]:
    for root, *keys in dict.fromkeys(v.path for v in condition_variables(condition)):
        name = str(root) + "".join(
            f".{key}" if str(key).isidentifier() else f"[{key!r}]" for key in keys
        )
        try:
            shown = json.dumps(evaluate(f"{{{{ {name} }}}}", scope), ensure_ascii=False)
        except TemplateError:
            shown = "not defined"
        yield f"{name} is {shortened(shown, _SHOWN)}"
