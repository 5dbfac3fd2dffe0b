"""A test's stand-in for the worker that prepares and sends tool calls."""

from engine.approvals.lookups import NobodyFound
from engine.approvals.surprises import file_meant
from engine.machine import events
from engine.machine.effects import CallTool, Consult, PrepareCall
from engine.schemas.fitting import Misfit
from engine.testing import answering, inquiries
from engine.testing.model import Outcome
from engine.testing.script import Mismatch, for_item
from engine.testing.stage import Stage
from engine.testing.writing import as_text
from engine.tools.types import CREATE_FILE, REPLACE_IN_FILE, FileChange, ToolResult

_TOKEN = "test"


def consult(stage: Stage, work: Consult) -> None:
    if findings := _inquire(stage, work):
        stage.send(events.Consulted(work.id, findings))


def _inquire(stage: Stage, work: Consult | CallTool) -> events.Findings | None:
    """None if a lookup fails. If so, the run has been told."""
    try:
        return inquiries.answer(work.inquiry, stage.test, stage.thread, stage.started_at, stage.now)
    except NobodyFound as error:
        stage.send(events.WorkFailed(work.id, str(error), final=True))
        return None


def prepare(stage: Stage, work: PrepareCall, *, may_refuse: bool = True) -> None:
    visit = stage.run.frames[-1].visit
    # A call that is prepared ahead of its turn must not take an earlier one's outcome.
    if may_refuse and not (visit and visit.focus) and _refuses(stage, work):
        return
    try:
        prepared = stage.world.call(work.name, work.arguments)
    except Misfit as error:
        stage.send(events.CallRefused(work.id, "", str(error), "invalid"))
        return
    if prepared.tool.name == REPLACE_IN_FILE:
        # As with a real file, whoever edits such a call must then approve what it changes.
        path = file_meant(prepared, stage.world.rules.workspace)[0]
        prepared.change = FileChange(summary="", diff="", path=path)
    stage.send(events.CallPrepared(work.id, prepared))


def _refuses(stage: Stage, work: PrepareCall | CallTool) -> bool:
    """Whether the script has this call go unsent. If so, the run has been told."""
    outcome = stage.script.peek("tools", stage.step)
    if not (isinstance(outcome, Outcome) and outcome.why and stage.script.is_due(outcome)):
        return False
    if outcome.why == "outdated" and isinstance(work, PrepareCall):
        return False
    stage.script.take("tools", stage.step)
    finish(stage, work, outcome)
    return True


def call(stage: Stage, work: CallTool) -> None:
    """From its start to its result, for a call that is alone under way."""
    step = stage.step
    if not start(stage, work, may_refuse=True):
        return
    outcome, answer = take_outcome(stage, work, step), stage.script.next_answer
    if answer and answer.interrupts and answer.at and outcome.at and answer.at < outcome.at:
        answering.give(stage)
    finish(stage, work, outcome)


def start(stage: Stage, work: CallTool, *, may_refuse: bool = False) -> bool:
    """Whether the gate lets it be sent."""
    if not (findings := _inquire(stage, work)) or (may_refuse and _refuses(stage, work)):
        return False
    stage.send(events.CallStarting(work.id, _TOKEN, work.call.tool.read_only, findings=findings))
    return stage.run.may_send(work.id, _TOKEN)


def take_outcome(stage: Stage, work: CallTool, step: str, item: int | None = None) -> Outcome:
    outcome, name = stage.script.peek("tools", step, item=item), work.call.tool.name
    if isinstance(outcome, Outcome):
        stage.script.take("tools", step, item=item)
        return outcome
    if name == CREATE_FILE:
        return Outcome(text=f"Created file at {work.call.arguments['filePath']}")
    message = f'A result is missing: step "{step}" calls {name}{for_item(item)}. Add one.'
    raise Mismatch(("tools", step), message)


def finish(stage: Stage, work: PrepareCall | CallTool, outcome: Outcome) -> None:
    stage.wait_until(outcome.at)
    if why := outcome.why:
        stage.send(events.CallRefused(work.id, _TOKEN, getattr(outcome, why), why))
    elif outcome.lost is not None:
        stage.send(events.WorkFailed(work.id, outcome.lost))
    elif outcome.fail is not None:
        stage.send(events.CallReturned(work.id, ToolResult(text=outcome.fail, is_error=True)))
    else:
        value = outcome.text if outcome.data is None else outcome.data
        text = as_text(value) if outcome.text is None else outcome.text
        stage.send(events.CallReturned(work.id, ToolResult(text=text, value=value)))
