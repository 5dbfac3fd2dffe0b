"""What is kept beside a call through the gateway, in the same commit as its run."""

import hashlib
import json
from typing import Any

from engine.machine.effects import Edit, Effect, Farewell, Post, RunCard
from engine.machine.run import Run
from engine.skills.one_call import ARGUMENTS, STEP
from state import keys
from state.commit.change import Change

#: Seconds after its end for which a run is joined, and for which a failed write is remembered.
JOINED = 86400
#: Seconds for which a fleeting run is kept.
FLEETING = 600


def name_of(token: str, skill: str, arguments: Any) -> str:
    """The same for a call and its repeats."""
    call = json.loads(json.dumps([token, skill, arguments]), parse_float=_number)
    return hashlib.sha256(json.dumps(call, sort_keys=True).encode()).hexdigest()


def _number(text: str) -> int | float:
    """A model writes 100 one time and 100.0 the next."""
    number = float(text)
    return int(number) if number.is_integer() else number


def name_for(run: Run) -> str:
    return name_of(run.requester.id, run.skill, run.frames[0].inputs.get(ARGUMENTS))


def final_arguments(run: Run) -> Any:
    """After any edit by an approver."""
    frame = run.frames[0]
    return frame.approvals.get(STEP, {}).get("params") or frame.inputs.get(ARGUMENTS)


def was_sent(run: Run) -> bool:
    """Whether a write of its has gone out, whatever became of that."""
    pending = run.pending_call
    return bool(run.frames[0].written or run.sendings or (pending and pending.sent))


def _is_let_through(run: Run) -> bool:
    return bool(run.pending_call and run.awaiting in run.pending_call.effects)


def is_fleeting(run: Run) -> bool:
    """Whether it asks nobody and changes nothing, as most reads. Such a run is never joined."""
    if not run.is_relayed or run.questions or was_sent(run):
        return False
    call = run.pending_call.call if run.pending_call else None
    return bool(run.ended or (call and call.tool.read_only and _is_let_through(run)))


def holds_card(run: Run) -> bool:
    """Whether it has an open card, or is on its way to one."""
    return run.is_relayed and not (run.ended or _is_let_through(run))


def is_unseen(run: Run, effect: Effect) -> bool:
    """An agent has no thread, and showing these to nobody would double the commits of a read."""
    shown = effect.notice if isinstance(effect, Post) else None
    shown_again = effect.card if isinstance(effect, Edit) else None
    return run.is_relayed and isinstance(shown or shown_again, RunCard | Farewell)


def update(change: Change, before: Run | None, run: Run) -> None:
    stage = _stage(run)
    if not run.is_relayed or stage == _stage(before):
        return
    name = name_for(run)
    key = keys.relayed(name)
    if stage == "live":
        change.add("SET", key, run.id, "NX")
        change.add_if(["GET", key], run.id, ["PERSIST", key])
    elif stage == "ended":
        change.add_if(["GET", key], run.id, ["EXPIRE", key, str(JOINED)])
        if run.status == "completed":
            # Not for a run that was retried beside a later one: the agent will not hear of it.
            change.add_if(["GET", key], run.id, ["DEL", keys.relayed_failure(name)])
        elif was_sent(run):
            # The agent is told of an edit, and may try the edited call next.
            for each in {name, name_of(run.requester.id, run.skill, final_arguments(run))}:
                change.add("SET", keys.relayed_failure(each), run.id, "EX", JOINED)
    else:
        release(change, name, run.id)


def release(change: Change, name: str, run_id: str) -> None:
    """From now on the same call is a new request."""
    change.add_if(["GET", keys.relayed(name)], run_id, ["DEL", keys.relayed(name)])


def _stage(run: Run | None) -> str | None:
    return None if run is None or is_fleeting(run) else "ended" if run.ended else "live"
