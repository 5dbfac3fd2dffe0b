"""Clean-up: which `always` steps are pending, and what a closing run still does.

While `Run.closing` is set, the run is over but for those steps. They run in order, from the
innermost frame outward, and one's failure does not stop the next.
"""

from itertools import dropwhile, pairwise
from typing import Any

from engine.approvals.rules import KEPT_APART
from engine.machine.effects import Dispatch, Remark
from engine.machine.run import Closing, Failure, Frame, Sending, Shelved, StepState
from engine.machine.transition import Transition
from engine.machine.visit import Ballot
from engine.people import listing
from engine.refusal import Refused
from engine.skills.model import Step
from engine.skills.terms import stages_of


def pending_clean_ups(tx: Transition, frame: Frame) -> list[Step]:
    """The `always` steps that have not run, and whose dependencies are met."""
    if tx.skill_of(frame).concurrency and not frame.has_begun:
        return []  # It has not begun, and another run may be at work under its key.
    return [
        step
        for step in tx.skill_of(frame).steps
        if step.always and step.id not in frame.steps and not unmet(step, frame)
    ]


def unmet(step: Step, frame: Frame) -> str | None:
    """Which of a step's dependencies is not met, if any."""
    for needed in () if step.id in frame.owed else step.dependencies:
        if step.always and needed.status != "failed" and needed.step in frame.written:
            continue
        state = frame.steps.get(needed.step)
        wanted = ("completed", "failed") if needed.status == "any" else (needed.status,)
        if state is None or state.status not in wanted:
            verb = {"completed": "complete", "failed": "fail", "any": "run"}[needed.status]
            return f'step "{needed.step}" did not {verb}'
    return None


def note_write(tx: Transition) -> None:
    """From now on there is something to clean up, even if the step or its callers stop short.

    A clean-up's write counts only for the skills below it, which may have clean-ups of their own.
    """
    for frame, step in reversed(list(zip(tx.run.frames, tx.steps, strict=True))):
        if frame.visit and step.always:
            return
        if step.id not in frame.written:
            frame.written.append(step.id)


def shelve(frame: Frame, step: Step, children: list[Frame]) -> None:
    """Keep a clean-up's progress, so that Retry repeats none of its finished writes."""
    assert frame.visit
    forget_votes([frame, *children])
    frame.shelved[step.id] = Shelved(visit=frame.visit, children=children)


def forget_votes(frames: list[Frame]) -> None:
    for visit in filter(None, (frame.visit for frame in frames)):
        visit.ballot = Ballot()
        for pending in visit.open_calls():
            pending.ballot = Ballot()


def keep_finished_items(frame: Frame, step: Step) -> None:
    """As the output of a `for_each` that stops short, unless they had yet to be approved."""
    visit = frame.visit
    if not (visit and visit.items and step.output) or step.proposes_result:
        return
    if visit.finished or visit.early:
        frame.set_output(step.output, visit.so_far if step.parallel > 1 else visit.results)


def _skips_nulls(tx: Transition) -> bool:
    has_gaps = any(step.leaves_gaps for skill in tx.root.with_called for step in skill.steps)
    policies = (stage.each for rule in tx.rules.policies for stage in stages_of(rule.approval))
    return has_gaps or any(policies)


def without_gaps(tx: Transition, items: list[Any]) -> list[Any]:
    """A clean-up has nothing to undo for an item that was rejected or left unfinished."""
    if not (tx.cleaning and None in items and _skips_nulls(tx)):
        return items
    skipped = listing([str(n) for n, item in enumerate(items, 1) if item is None])
    tx.post(Remark(text=f'Step "{tx.step.id}" skips the items that have no result: {skipped}.'))
    return [item for item in items if item is not None]


def report_failure(tx: Transition, failure: Failure, *, is_clean_up: bool = False) -> None:
    """To `notify_failures`. It gets the cause only if nobody may be there to read it elsewhere."""
    run, name = tx.run, tx.rules.notify_failures
    if not name or run.requester.surface in KEPT_APART:
        return
    if run.is_relayed and not (run.questions or (tx.pending_call and tx.pending_call.sent)):
        # The agent is told of its failed reads and denied calls, which can be thousands.
        return
    what = "The clean-up of" if is_clean_up else "A run of"
    text = f"{what} {run.skill} failed (run {run.id}, started by {run.requester.name})."
    if (is_clean_up or run.occasion or not tx.is_attended) and not run.private:
        text += f" {failure.describe()}"
    elif failure.step:
        text += f' It was at step "{failure.step}".'
    tx.post(Dispatch(to=name, place=tx.rules.destinations[name], text=text))


def left_undone(tx: Transition) -> list[str]:
    """The ids of the `always` steps that have not succeeded and were, or may yet be, due."""
    run = tx.run
    return [
        step.id
        for frame in (*run.frames, *(run.closing.left if run.closing else ()))
        if frame.visits
        for step in tx.skill_of(frame).steps
        if step.always and _may_be_due(step, frame)
    ]


def _may_be_due(step: Step, frame: Frame) -> bool:
    if state := frame.steps.get(step.id):
        return state.status in ("active", "failed")
    # What it depends on may be a write under way, or an earlier clean-up.
    waited_for = (frame.steps.get(needed.step) for needed in step.dependencies)
    return not unmet(step, frame) or any(s and s.status == "active" for s in waited_for)


def any_pending(tx: Transition, frames: list[Frame]) -> bool:
    return any(pending_clean_ups(tx, frame) for frame in frames)


def is_declared(tx: Transition) -> bool:
    return any(step.always for frame in tx.run.frames for step in tx.skill_of(frame).steps)


def will_clean_up_after(tx: Transition, sending: Sending) -> bool:
    """Whether a write that was not waited for is covered by a clean-up that is yet to start.

    A step that stopped short has left it out of its output, whatever else that step wrote.
    """
    for frame in tx.run.frames:
        state = frame.steps.get(sending.step)
        if state and state.status in ("active", "completed") and sending.step in frame.written:
            later = dropwhile(lambda step: step.id != sending.step, tx.skill_of(frame).steps)
            return not any(step.always and step.id in frame.steps for step in later)
    return False


def report_late_write(tx: Transition, sending: Sending) -> None:
    """A write has succeeded too late to make a clean-up owed."""
    clean_up = [step.id for skill in tx.root.with_called for step in skill.steps if step.always]
    if clean_up and sending.step not in clean_up:
        message = (
            f"The result of {sending.tool} came after its step was over, so the clean-up may have "
            "missed it. Check it by hand."
        )
        tx.post(Remark(text=message, alert=True))
        report_failure(tx, Failure(step=sending.step, message=message), is_clean_up=True)


def report_no_result(tx: Transition) -> None:
    """Someone says that an item's write happened. Its null looks like that of one never sent."""
    if tx.visit.items and not tx.cleaning and is_declared(tx) and _skips_nulls(tx):
        message = (
            f'Item {tx.visit.position + 1} of step "{tx.step.id}" happened but has no result, so '
            "a clean-up that goes through the results misses it. Check it by hand."
        )
        tx.post(Remark(text=message, alert=True))
        report_failure(tx, Failure(step=tx.step.id, message=message), is_clean_up=True)


def would_lose_clean_up(tx: Transition, depth: int) -> bool:
    """Whether moving past the step at this depth would drop a child's clean-up."""
    children = tx.run.frames[depth + 1 :]
    pairs = zip(children, tx.steps[depth + 1 :], strict=True)
    return any_pending(tx, children) or any(frame.visit and step.always for frame, step in pairs)


def goes_on(tx: Transition) -> bool:
    """In a closing run: whether the visit under way is a clean-up, or a write to be settled."""
    visit, pending = tx.frame.visit, tx.pending_call
    if tx.cleaning or (pending and pending.unknown):
        return True
    if not visit or not tx.step.facts.is_call:
        return False
    return visit.done or bool(pending and pending.result and not pending.result.is_error)


def reopen(tx: Transition, closing: Closing) -> None:
    """Retry after a clean-up: its failed steps, but not the run that they have undone."""
    if closing.unfinished is None:
        raise Refused("Its clean-up has run, so it cannot go on from there. Start it again.")
    closing.unfinished = None
    if not all(frame.callers for frame in closing.left):
        _find_callers(tx, closing)
    for frame in (*tx.run.frames, *closing.left):
        for step_id in frame.shelved:
            frame.steps.pop(step_id, None)


def _find_callers(tx: Transition, closing: Closing) -> None:
    """Format 1 kept none. Each frame that it left is the child of the one that it left next.

    That does not hold if a clean-up's child was left too, and a guess could lift an approval.
    """
    for frame in (*tx.run.frames, *closing.left):
        started = (s for s in tx.skill_of(frame).steps if s.always and s.id in frame.visits)
        if any(_leads_to_clean_up(tx, step) for step in started):
            raise Refused("Its clean-up cannot be taken up again. Check it by hand.")
    at_work = next((n for n, frame in enumerate(tx.run.frames) if frame.visit), len(tx.run.frames))
    callers: list[int] = []
    for caller, child in pairwise([*tx.run.frames[: at_work + 1], *reversed(closing.left)]):
        steps = enumerate(tx.skill_of(caller).steps)
        callers.append(max(n for n, step in steps if not step.always and step.id in caller.steps))
        child.callers = [*callers]


def _leads_to_clean_up(tx: Transition, step: Step) -> bool:
    inner = tx.root.called[step.ref].steps if step.ref else ()
    return any(each.always or _leads_to_clean_up(tx, each) for each in inner)


def leave_child(tx: Transition, closing: Closing) -> None:
    child = tx.run.frames.pop()
    child.callers = [caller.index for caller in tx.run.frames]
    closing.left.append(child)


def return_to_child(tx: Transition, closing: Closing) -> bool:
    """After Retry: go back into a child that was left with clean-up undone, in it or below it."""
    here = [caller.index for caller in tx.run.frames[:-1]]
    due = [frame.callers for frame in closing.left if pending_clean_ups(tx, frame)]
    for n, child in enumerate(closing.left):
        path = child.callers
        is_due = pending_clean_ups(tx, child) or any(each[:-1][: len(path)] == path for each in due)
        if path and path[:-1] == here and is_due:
            # Back to the calling step, whose `impact_level` the gate reads for the child's writes.
            tx.frame.index = path[-1]
            tx.run.frames.append(closing.left.pop(n))
            return True
    return False


def abandon_visits(tx: Transition, failure: Failure | None = None) -> None:
    """Give up what is under way in a closing run. `failure` is why, if a step has failed."""
    # A caller's record ends all that is under way below it, so it comes last.
    for depth, frame in reversed(list(enumerate(tx.run.frames))):
        step = tx.steps[depth]
        if frame.visit:
            _give_up(tx, depth, failure)
        if frame.visit and step.id in frame.written:
            # A clean-up would undo the earlier visit's write in place of this one's.
            frame.outputs.pop(step.output or "", None)
        keep_finished_items(frame, step)
        frame.visit, frame.missing, frame.memory = None, [], frame.memory or {}


def _give_up(tx: Transition, depth: int, failure: Failure | None) -> None:
    states, step, closing = tx.run.frames[depth].steps, tx.steps[depth], tx.run.closing
    assert closing
    if states[step.id].status == "active":
        states[step.id] = StepState(status="failed" if step.always else "skipped")
    if states[step.id].status == "failed":
        tx.record_at(depth, "step_failed", message=failure and failure.message)
    else:
        ending = closing.ending
        by = [ending.by] if ending.by else []
        tx.record_at(depth, "step_stopped", by=by, reason=ending.reason, message=ending.why)
