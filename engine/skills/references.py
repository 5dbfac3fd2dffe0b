"""Checks that each template and `when` parses, and reads only names that exist by then."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from engine.scope import ADDED_NAMES, SCOPE_NAMES
from engine.skills.model import Skill, Step
from engine.skills.report import Report
from engine.suggest import suggest, suggest_or_list
from engine.templates import TemplateError, Variable, condition_variables, variables
from engine.yaml_reader import KeyPath

_RUN_FIELDS = ("id", "requester", "conversation", "surface", "link")
_ALWAYS_FALSE = {"false", "nil", "null", "0", '""', "''", "not true", "!true"}


def texts_in(value: Any, at: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield at, value
    elif isinstance(value, dict | list | tuple):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(child, (*at, key))


def templates_of(step: Step) -> Iterator[tuple[KeyPath, str]]:
    """Every template of a step, with its path below the step."""
    for key in ("message", "params"):
        yield from texts_in(getattr(step, key), (key,))
    for at, stage in step.stages:
        yield from texts_in(stage.approvers, (*at, "approvers"))
        yield from texts_in(stage.message, (*at, "message"))
        if stage.escalate:
            yield from texts_in(stage.escalate.approvers, (*at, "escalate", "approvers"))


def below_output(skill: Skill, variable: Variable, output: str) -> tuple[Any, ...] | None:
    """The rest of the variable's path if it starts at this output, by its full or bare name."""
    path = tuple(variable.path)
    if path[:2] == ("outputs", output):
        return path[2:]
    if path[:1] != (output,) or output in SCOPE_NAMES:
        return None
    return None if any(item.name == output for item in skill.inputs) else path[1:]


def check_references(skill: Skill, report: Report) -> None:
    names = _Names(skill)
    for variable in _parsed(variables, skill.title or "", ("title",), report):
        if fault := names.fault(variable, len(skill.steps)):
            report.error(("title",), fault, variable.line)
        elif names.fault(variable, 0):
            report.error(("title",), "The title is made before any step runs. Read only inputs.")
    for position, step in enumerate(skill.steps):
        at = ("steps", position)
        reach = names.reach[position]
        for path, source in templates_of(step):
            for variable in _parsed(variables, source, (*at, *path), report):
                if fault := names.fault(variable, reach):
                    report.error((*at, *path), fault, variable.line)
        if step.when is not None:
            _check_when(skill, step, (*at, "when"), names, reach, report)
    # `to` is rendered permissively, so an unknown name there is only suspicious.
    for key, complain in (("summary", report.error), ("to", report.warn)):
        source = getattr(skill.output, key) or ""
        for variable in _parsed(variables, source, ("output", key), report):
            if fault := names.fault(variable, len(skill.steps)):
                complain(("output", key), fault, variable.line)


def _check_when(
    skill: Skill, step: Step, at: KeyPath, names: "_Names", reach: int, report: Report
) -> None:
    condition = (step.when or "").strip()
    node = report.document.node(*at)
    if not condition or (node and not node.style and condition.lower() == "false"):
        report.error(at, '"when" needs a condition, such as inputs.urgent. Write one or remove it.')
        return
    if condition in _ALWAYS_FALSE:
        report.warn(at, '"when" is always false, so the step never runs.')
    for variable in _parsed(condition_variables, condition, at, report):
        if step.output and below_output(skill, variable, step.output) is not None:
            message = f'"when" reads the step\'s own output "{step.output}". Test an earlier one.'
            report.error(at, message)
        elif fault := names.fault(variable, reach):
            report.error(at, fault)


def _parsed(
    parse: Callable[[str], Iterable[Variable]], source: str, at: KeyPath, report: Report
) -> Iterable[Variable]:
    try:
        return parse(source)
    except TemplateError as error:
        report.error(at, str(error), error.line)
        return ()


class _Names:
    def __init__(self, skill: Skill) -> None:
        self._steps = skill.steps
        self._inputs = [item.name for item in skill.inputs]
        self._stored_at = {step.output: i for i, step in enumerate(skill.steps) if step.output}
        # A step sees the outputs of the steps before its reach: its own position, or a loop's end.
        self.reach = list(range(len(skill.steps)))
        positions = self._positions = {step.id: i for i, step in enumerate(skill.steps)}
        for end, step in enumerate(skill.steps):
            start = min((positions[t] for t in step.goto_steps if t in positions), default=end + 1)
            self.reach[start : end + 1] = [end + 1] * (end + 1 - start)

    def fault(self, variable: Variable, reach: int) -> str | None:
        root, name = (*variable.path, None, None)[:2]
        if root not in ("inputs", "outputs"):
            if root in SCOPE_NAMES or root in self._inputs or not isinstance(root, str):
                return None
            if root in ADDED_NAMES and root not in self._stored_at:
                return self._added_fault(root, name, reach)
            known = [*sorted(SCOPE_NAMES | ADDED_NAMES), *self._inputs, *self._stored_at]
            return self._output_fault(root, reach, "input or output", known)
        if not isinstance(name, str) or name == "size":
            return None
        if root == "outputs":
            return self._output_fault(name, reach, "output", list(self._stored_at))
        if name in self._inputs:
            return None
        hint = suggest(name, self._inputs) or ' Declare it under "inputs".'
        return f'There is no input "{name}".{hint}'

    def _added_fault(self, root: str, name: object, reach: int) -> str | None:
        if not isinstance(name, str) or name == "size":
            return None
        if root == "run":
            hint = suggest_or_list(name, _RUN_FIELDS)
            return None if name in _RUN_FIELDS else f'"run" has no field "{name}".{hint}'
        if name not in self._positions:
            hint = suggest_or_list(name, self._positions)
            return f'"approvals" goes by step id, and there is no step "{name}".{hint}'
        if self._positions[name] >= reach:
            return f'"approvals.{name}" does not exist yet. Read it after the step "{name}".'
        return None

    def _output_fault(self, name: str, reach: int, kind: str, known: list[str]) -> str | None:
        if name in self._stored_at:
            if self._stored_at[name] < reach:
                return None
            owner = self._steps[self._stored_at[name]].id
            return f'The output "{name}" does not exist yet. Read it after the step "{owner}".'
        if step := next((step for step in self._steps if step.id == name), None):
            remedy = f'Read its output "{step.output}".' if step.output else 'Give it an "output".'
            return f'"{name}" is a step, not an output. {remedy}'
        hint = suggest(name, known) or suggest_or_list(name, self._visible(kind, reach))
        return f'There is no {kind} "{name}".{hint}'

    def _visible(self, kind: str, reach: int) -> list[str]:
        outputs = [name for name, position in self._stored_at.items() if position < reach]
        return outputs if kind == "output" else self._inputs + outputs
