"""Several items of a `for_each` under way at once.

The machine still works on one item at a time, the visit's own. The others are set aside as lanes,
and an event for one of those brings it back first, so each call passes the same gate.

- Only calls to the tool or the model overlap. At most one item is on its way to that.
- A question or a failure waits until no other item is under way, and nothing starts meanwhile.
"""

from engine import limits
from engine.machine.effects import Remark
from engine.machine.parts import copy_of
from engine.machine.questions.model import Settlement
from engine.machine.transition import Transition
from engine.machine.visit import Item, Lane, Setback, Visit

_REASON_CHARACTERS = 300


def turn_to(tx: Transition, effect: int) -> None:
    """Take up the item that this effect's result is for."""
    visit, is_write = tx.frame.visit, effect in tx.run.sendings
    for lane in visit.lanes if visit else ():
        if lane.effect == effect or (is_write and lane.calls and effect in lane.calls[0].effects):
            reason = "Another item's result has come, so it is asked again."
            tx.close_question(Settlement(how="withdrawn", reason=reason))
            _set_aside(tx)
            _take_up(tx, lane)
            return


def has_move(tx: Transition) -> bool:
    """Whether the run can go on now. If so, the item that can is the visit's own."""
    run, visit = tx.run, tx.frame.visit
    if not (visit and visit.items and tx.step.parallel > 1) or visit.done:
        return not run.awaiting
    if visit.item is None and run.awaiting:
        return False
    _set_aside(tx)
    is_stopped = bool(run.closing and not tx.cleaning)
    for lane in visit.lanes:
        # An unknown outcome is still asked about, for which its approvers may be looked up.
        if is_stopped and not (lane.effect in run.sendings or _is_unknown(lane)):
            lane.effect = None
    busy = [lane for lane in visit.lanes if lane.effect]
    if ready := _next(tx, visit, busy, is_stopped):
        _take_up(tx, ready)
        visit.is_held = False
    elif not is_stopped and _has_room(tx, visit):
        position = visit.finished + len(visit.early) + len(visit.lanes)
        visit.item, visit.calls = position, [copy_of(each) for each in visit.ahead[:1]]
        del visit.ahead[:1]
    elif busy:
        _take_up(tx, busy[0])
    return not run.awaiting


def _next(tx: Transition, visit: Visit, busy: list[Lane], is_stopped: bool) -> Lane | None:
    idle = [lane for lane in visit.lanes if not lane.effect]
    for lane in idle:
        result = lane.calls[0].result if lane.calls and not lane.setback else None
        if result and not (is_stopped and result.is_error):
            return lane
    unknown = [lane for lane in idle if _is_unknown(lane)]
    failed = sorted((lane for lane in idle if lane.setback), key=_gravity, reverse=True)
    if is_stopped or unknown or is_halted(tx):
        return None if busy else next(iter(unknown if is_stopped else unknown + failed), None)
    if not all(_is_calling(tx, lane) for lane in busy):
        return None
    free = (lane for lane in idle if not (busy and lane.is_held))
    # One that is preparing the calls after it has a call in hand that has no lane yet.
    return min(free, key=lambda lane: not lane.focus, default=None)


def _is_unknown(lane: Lane) -> bool:
    return bool(lane.calls and lane.calls[0].unknown)


def _gravity(lane: Lane) -> tuple[bool, bool, int]:
    """No `retry_policy` may repeat a failed write because another item's failure came first."""
    assert lane.setback
    return lane.setback.ends_run, not lane.setback.repeatable, lane.attempt


def _is_calling(tx: Transition, lane: Lane) -> bool:
    is_sending = bool(lane.calls and lane.effect in lane.calls[0].effects)
    return is_sending or lane.effect in tx.run.model_calls


def _has_room(tx: Transition, visit: Visit) -> bool:
    under_way = len(visit.lanes)
    return (
        under_way < tx.step.parallel
        and len(visit.early) < limits.ITEMS_AHEAD
        and visit.finished + len(visit.early) + under_way < len(visit.items or ())
        and all(_is_calling(tx, lane) and not lane.setback for lane in visit.lanes)
    )


def _set_aside(tx: Transition) -> None:
    visit = tx.visit
    if visit.item is not None:
        state = {name: getattr(visit, name) for name in Item.model_fields}
        visit.lanes.append(Lane.model_construct(effect=tx.run.awaiting, **state))
        visit.lanes.sort(key=lambda lane: lane.item or 0)
    _load(tx, Lane())


def _take_up(tx: Transition, lane: Lane) -> None:
    tx.visit.lanes = [other for other in tx.visit.lanes if other is not lane]
    _load(tx, lane)


def _load(tx: Transition, lane: Lane) -> None:
    for name in Item.model_fields:
        setattr(tx.visit, name, getattr(lane, name))
    tx.await_result(lane.effect)


def is_halted(tx: Transition) -> bool:
    """Whether another item has failed, so that this one must not start."""
    return any(lane.setback for lane in tx.run.lanes)


def holds_back(tx: Transition) -> bool:
    """Whether this item's question must wait for the others under way. It is then asked anew."""
    if is_held := any(lane.effect for lane in tx.run.lanes):
        tx.visit.is_held = True
    return is_held


def put_off(tx: Transition, setback: Setback) -> bool:
    """Whether this item's failure is kept until the others are settled."""
    run = tx.run
    others = [lane for lane in run.lanes if lane.effect or not setback.ends_run]
    if not others or tx.visit.item is None:
        return False
    if run.awaiting not in run.sendings:
        tx.await_result(None)
    tx.visit.setback = setback
    tx.record("item_failed", message=setback.message)
    return True


def tell_failures(tx: Transition) -> None:
    """Those of the other items. Each has used an attempt, and is tried again with the step."""
    lines = []
    for lane in tx.run.lanes:
        if lane.setback and lane.item is not None:
            reason = limits.shortened(lane.setback.message, _REASON_CHARACTERS)
            lines.append(f'Item {lane.item + 1} of step "{tx.step.id}" failed. {reason}')
            lane.setback, lane.attempt = None, lane.attempt + 1
    if lines:
        tx.post(Remark(text="\n".join(lines)))
