"""Checks that each template and `when` parses, and reads only names that exist by then."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from engine.skills.checks.report import Report
from engine.skills.checks.shapes import input_fault, output_fault
from engine.skills.model import Skill, Step
from engine.suggest import suggest, suggest_or_list
from engine.templates import TemplateError, Variable, condition_variables, variables
from engine.templates.dates import zone_faults
from engine.templates.scope import ADDED_NAMES, CALLER_NAMES, ITEM, SCOPE_NAMES
from engine.yaml_reader import KeyPath

_RUN_FIELDS = ("id", "requester", "conversation", "surface", "link")
_ALWAYS_FALSE = {"false", "nil", "null", "0", '""', "''", "not true", "!true"}


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def texts_in(value: Any, at: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield at, value
    elif isinstance(value, dict | list | tuple):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(child, (*at, key))


def templates_of(step: Step) -> Iterator[tuple[KeyPath, str]]:
    """Every template of a step, with its path below the step."""
    for key in ("for_each", "instructions", "message", "params", "inputs", "notify", "people"):
        yield from texts_in(getattr(step, key), (key,))
    yield from texts_in(dict(step.attach or ()), ("attach",))
    yield from texts_in(step.duration, ("for",))
    for at, stage in step.stages:
        yield from texts_in(stage.approvers, (*at, "approvers"))
        yield from texts_in(stage.message, (*at, "message"))
        if stage.escalate:
            yield from texts_in(stage.escalate.approvers, (*at, "escalate", "approvers"))


def is_item(variable: Variable, step: Step, at: KeyPath) -> bool:
    """Whether a variable in the step's template at this path reads the entry of its `for_each`."""
    if variable.path[0] != ITEM or step.for_each is None or at[0] == "for_each":
        return False
    # The approval of a start, or of a proposed result, is about the whole list.
    of_calls = step.tools and not step.needs_approval and step.run_mode != "propose"
    return at[0] != "approval" or step.facts.is_call or bool(of_calls)


def _spelt_out(skill: Skill, variable: Variable) -> tuple[Any, ...]:
    """The variable's path, with a skill step's other names replaced by the usual ones."""
    root, *rest = variable.path
    if isinstance(root, str) and root in CALLER_NAMES:
        own = [item.name for item in skill.inputs] + [step.output for step in skill.steps]
        root = root if root in own else CALLER_NAMES[root]
    return (root, *rest)


def below_output(skill: Skill, variable: Variable, output: str) -> tuple[Any, ...] | None:
    """The rest of the variable's path if it starts at this output, by its full or bare name."""
    path = _spelt_out(skill, variable)
    if path[:2] == ("outputs", output):
        return path[2:]
    if path[:1] != (output,) or output in SCOPE_NAMES:
        return None
    return None if any(item.name == output for item in skill.inputs) else path[1:]


def check_references(skill: Skill, report: Report) -> None:
    names = _Names(skill)
    _check_early(skill.title or "", ("title",), names, report)
    for position, wanted in enumerate(skill.memory):
        _check_early(wanted.query, ("memory", position, "query"), names, report)
    if skill.concurrency:
        _check_key(skill.concurrency.key, names, report)
    for position, step in enumerate(skill.steps):
        at = ("steps", position)
        reach = names.reach[position]
        for path, source in templates_of(step):
            for variable in _parsed(variables, source, (*at, *path), report):
                if is_item(variable, step, path):
                    continue
                if fault := names.fault(variable, reach, step):
                    report.error((*at, *path), fault, variable.line)
                elif doubt := names.doubt(variable):
                    report.warn((*at, *path), doubt, variable.line)
        if step.when is not None:
            _check_when(skill, step, (*at, "when"), names, reach, report)
    # `to` is rendered permissively, so an unknown name there is only suspicious.
    for key, complain in (("summary", report.error), ("data", report.error), ("to", report.warn)):
        for path, source in texts_in(getattr(skill.output, key), ("output", key)):
            for variable in _parsed(variables, source, path, report):
                if fault := names.fault(variable, len(skill.steps)):
                    complain(path, fault, variable.line)
                elif doubt := names.doubt(variable):
                    report.warn(path, doubt, variable.line)


def _check_early(source: str, at: KeyPath, names: "_Names", report: Report) -> None:
    """A template that is rendered before memory is retrieved."""
    for variable in _parsed(variables, source, at, report):
        reads_memory = variable.path[0] == "memory" and "memory" not in names.inputs
        if fault := names.fault(variable, len(names.reach)):
            report.error(at, fault, variable.line)
        elif reads_memory or names.fault(variable, 0):
            report.error(at, f"The {at[-1]} is made before any step runs. Read only inputs.")


def _check_key(key: str, names: "_Names", report: Report) -> None:
    at = ("concurrency", "key")
    if not key.strip():
        report.error(at, 'The key is blank. Write one, such as "{{ inputs.service }}".')
    elif not is_template(key) and key.strip().startswith(("inputs.", "run.")):
        report.warn(at, f'Every run has this same key. Write "{{{{ {key.strip()} }}}}".')
    for variable in _parsed(variables, key, at, report):
        root, path = variable.path[0], variable.path[:2]
        if fault := names.fault(variable, len(names.reach)):
            report.error(at, fault, variable.line)
        elif root in names.inputs and root not in SCOPE_NAMES:
            continue
        elif root not in ("inputs", "run", "skill") or names.fault(variable, 0):
            report.error(at, 'The key is made before any step runs. Read only inputs and "run".')
        elif path in (("run", "id"), ("run", "link")):
            report.warn(at, f"No two runs share run.{path[1]}, so none ever waits. Leave it out.")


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
        elif fault := names.fault(variable, reach, step):
            report.error(at, fault)
        elif doubt := names.doubt(variable):
            report.warn(at, doubt)


def _parsed(
    parse: Callable[[str], Iterable[Variable]], source: str, at: KeyPath, report: Report
) -> Iterable[Variable]:
    for fault in zone_faults(source):
        report.warn(at, fault)
    try:
        return parse(source)
    except TemplateError as error:
        report.error(at, str(error), error.line)
        return ()


class _Names:
    def __init__(self, skill: Skill) -> None:
        self._skill = skill
        self.inputs = [item.name for item in skill.inputs]
        self._stored_at = {step.output: i for i, step in enumerate(skill.steps) if step.output}
        # A step sees the outputs of the steps before its reach: its own position, or a loop's end.
        self.reach = list(range(len(skill.steps)))
        positions = self._positions = {step.id: i for i, step in enumerate(skill.steps)}
        for end, step in enumerate(skill.steps):
            start = min((positions[t] for t in step.goto_steps if t in positions), default=end + 1)
            self.reach[start : end + 1] = [end + 1] * (end + 1 - start)

    def fault(self, variable: Variable, reach: int, step: Step | None = None) -> str | None:
        return self._name_fault(variable, reach, step) or self._field_fault(variable)

    def doubt(self, variable: Variable) -> str | None:
        """What is wrong with a read that has no fault, but is too old a slip to refuse."""
        root, name, field = (*variable.path, None, None)[:3]
        if (root, field) != ("approvals", "items") or root in (*self.inputs, *self._stored_at):
            return None
        step = next((step for step in self._skill.steps if step.id == name), None)
        if step is None or (step.facts.is_call and step.for_each is not None):
            return None
        return f'Only a tool step with "for_each" has "items". Read approvals.{name} itself.'

    def _field_fault(self, variable: Variable) -> str | None:
        path = _spelt_out(self._skill, variable)
        if path[0] not in SCOPE_NAMES:
            path = ("inputs" if path[0] in self.inputs else "outputs", *path)
        root, name = (*path, None)[:2]
        if root == "inputs" and name in self.inputs:
            return input_fault(self._skill.inputs[self.inputs.index(name)], path[2:])
        if root == "outputs" and name in self._stored_at:
            return output_fault(self._skill.steps[self._stored_at[name]], path[2:])
        return None

    def _name_fault(self, variable: Variable, reach: int, step: Step | None) -> str | None:
        root, name, field = (*_spelt_out(self._skill, variable), None, None)[:3]
        if root != variable.path[0] and not (step and step.ref):
            return f'"{variable.path[0]}" exists only in a step of type skill. Read "{root}".'
        if root not in ("inputs", "outputs"):
            if root in SCOPE_NAMES or root in self.inputs or not isinstance(root, str):
                return None
            if root in ADDED_NAMES and root not in self._stored_at:
                return self._added_fault(root, name, field, reach)
            if root == ITEM and root not in self._stored_at:
                return (
                    '"item" exists only in the message, params and inputs of a step with '
                    '"for_each", in its people, notify and attach, and in the approval of its '
                    "calls."
                )
            known = [*sorted(SCOPE_NAMES | ADDED_NAMES), *self.inputs, *self._stored_at]
            return self._output_fault(root, reach, "input or output", known)
        if not isinstance(name, str) or name == "size":
            return None
        if root == "outputs":
            return self._output_fault(name, reach, "output", list(self._stored_at))
        if name in self.inputs:
            return None
        hint = suggest(name, self.inputs) or ' Declare it under "inputs".'
        return f'There is no input "{name}".{hint}'

    def _added_fault(self, root: str, name: object, field: object, reach: int) -> str | None:
        if not isinstance(name, str) or name == "size":
            return None
        if root == "run":
            hint = suggest_or_list(name, _RUN_FIELDS)
            return None if name in _RUN_FIELDS else f'"run" has no field "{name}".{hint}'
        if root == "memory":
            declared = [wanted.collection for wanted in self._skill.memory]
            hint = suggest(name, declared) or ' Declare it under "memory".'
            return None if name in declared else f'The skill retrieves no "{name}".{hint}'
        if name not in self._positions:
            hint = suggest_or_list(name, self._positions)
            return f'"{root}" goes by step id, and there is no step "{name}".{hint}'
        if self._positions[name] >= reach:
            return f'"{root}.{name}" does not exist yet. Read it after the step "{name}".'
        if root == "errors" and isinstance(field, str) and field not in ("message", "size"):
            return f'An error has no field "{field}". Read errors.{name}.message.'
        return None

    def _output_fault(self, name: str, reach: int, kind: str, known: list[str]) -> str | None:
        if name in self._stored_at:
            if self._stored_at[name] < reach:
                return None
            owner = self._skill.steps[self._stored_at[name]].id
            return f'The output "{name}" does not exist yet. Read it after the step "{owner}".'
        if step := next((step for step in self._skill.steps if step.id == name), None):
            remedy = f'Read its output "{step.output}".' if step.output else 'Give it an "output".'
            return f'"{name}" is a step, not an output. {remedy}'
        stored = [output for output, position in self._stored_at.items() if position < reach]
        visible = stored if kind == "output" else self.inputs + stored
        hint = suggest(name, known) or suggest_or_list(name, visible)
        return f'There is no {kind} "{name}".{hint}'
