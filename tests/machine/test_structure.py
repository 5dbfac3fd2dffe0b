"""Rules of the machine's design that no type checker holds."""

import ast
from pathlib import Path
from typing import get_args

from engine.machine import stepping
from engine.machine.questions.model import Settlement
from engine.machine.records import RECORDS
from engine.machine.run import StepStatus
from engine.skills.step_types import STEP_TYPES, TypeName

ROOT = Path(__file__).parents[2]


def nodes(folder):
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            yield file.name, node


def test_only_a_transition_sets_what_a_run_waits_for():
    setters = {
        file
        for file, node in nodes("engine/machine")
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if node.attr in ("status", "question", "awaiting", "sleep_until")
    }
    assert setters == {"transition.py"}


def test_the_table_of_records_has_just_those_that_the_machine_writes():
    written = {
        what.value
        for _, node in nodes("engine/machine")
        if isinstance(node, ast.Call)
        for method, position in (("record", 0), ("record_at", 1))
        if getattr(node.func, "attr", "") == method
        if isinstance(what := node.args[position], ast.Constant)
    }
    written |= set(get_args(Settlement.model_fields["how"].annotation))
    written |= {f"step_{status}" for status in get_args(StepStatus) if status != "active"}
    assert written == RECORDS.keys()


def test_each_step_type_has_its_facts_and_its_move():
    assert set(get_args(TypeName)) == STEP_TYPES.keys() == stepping._MOVES.keys()
