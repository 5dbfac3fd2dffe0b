"""Plays the items of a `parallel` step, which are under way together.

Each call takes its entry as it is asked for, in the list's order. What happens next is whatever has
the earliest time. At one time, calls start before any result comes, and failures come first, so
that an untimed failure finds the others under way and lets no further item start.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from math import inf

from engine.machine.effects import CallModel, CallTool, PrepareCall
from engine.testing import answering, calling, replying
from engine.testing.model import Outcome, Reply
from engine.testing.replying import Model
from engine.testing.stage import Stage
from engine.tools.types import CREATE_FILE


class _Deed(IntEnum):
    """In the order in which they happen, if their time is the same."""

    START = 0
    PREPARE = 1
    INTERRUPT = 2
    FAIL = 3
    RETURN = 4


@dataclass(frozen=True, order=True)
class _Move:
    #: Since the run's start. Infinite if the script has nothing for it.
    at: float
    deed: _Deed
    item: int
    step: str = field(compare=False)
    work: PrepareCall | CallTool | CallModel = field(compare=False)


class Together:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        #: By effect: the step and the item of each tool call that is sent and has no result.
        self._sent: dict[int, tuple[str, int]] = {}
        #: The time of the latest move, as the script spells it.
        self._at = 0.0

    async def move(self, model: Model | None) -> bool:
        """False if no such item is waiting for the script."""
        stage = self._stage
        if not (moves := self._moves(model)):
            return False
        move, is_awaited = min(moves), any(each.deed > _Deed.INTERRUPT for each in moves)
        # Once an item has failed and nothing is under way, the gate only holds the rest back.
        is_over = not is_awaited and any(lane.setback for lane in stage.run.lanes)
        if self._is_interrupted(move, is_over):
            answering.give(stage)
            return True
        if move.at < inf and not is_over:
            self._at = move.at
            stage.wait_until(move.at)
        # A deadline may have passed meanwhile. The entry is then for the next attempt.
        if move.work.id in (*stage.run.awaited, *stage.run.sendings):
            await self._make(move, model)
        return True

    def _moves(self, model: Model | None) -> list[_Move]:
        stage, run = self._stage, self._stage.run
        visit, live = run.frames[-1].visit, (*run.awaited, *run.sendings)
        self._sent = {effect: whose for effect, whose in self._sent.items() if effect in live}
        items = [(lane.item, lane.effect) for lane in run.lanes]
        items += [(visit.item, run.awaiting)] if visit else []
        calls = {e: (stage.step, n + 1) for n, e in items if e and n is not None} | self._sent
        moves = []
        for effect, (step, item) in sorted(calls.items(), key=lambda call: call[1]):
            work = stage.work.get(effect)
            if not isinstance(work, PrepareCall | CallTool | CallModel):
                return []  # It takes no time, and is served as in any other step.
            at, deed = self._next_for(work, step, item, model)
            moves.append(_Move(max(at, self._at), deed, item, step, work))
        return moves

    def _next_for(
        self, work: PrepareCall | CallTool | CallModel, step: str, item: int, model: Model | None
    ) -> tuple[float, _Deed]:
        if isinstance(work, PrepareCall):
            if refusal := self._refusal(work, step, item):
                return refusal.at or 0, _Deed.FAIL
            # Once prepared, it would have to be sent before any question is asked.
            return 0 if self._stage.script.has_call_before_answer(
                step, item
            ) else inf, _Deed.PREPARE
        is_model = isinstance(work, CallModel)
        entry = self._stage.script.reserve("replies" if is_model else "tools", step, item=item)
        is_sent = is_model or work.id in self._sent
        if not isinstance(entry, Reply | Outcome):
            needs_none = work.call.tool.name == CREATE_FILE if isinstance(work, CallTool) else model
            return 0 if needs_none else inf, _Deed.RETURN if is_sent else _Deed.START
        if isinstance(entry, Outcome) and not is_sent:
            return entry.starts or 0, _Deed.START
        return entry.at or 0, _Deed.FAIL if entry.is_failure else _Deed.RETURN

    def _is_interrupted(self, move: _Move, is_over: bool) -> bool:
        script = self._stage.script
        answer = script.next_answer
        if not (answer and answer.interrupts):
            return False
        is_for_this_step = answer.during == move.step
        if not (answer.at or is_for_this_step):
            return False
        if is_over or move.deed == _Deed.PREPARE:
            return is_for_this_step and (is_over or move.at == inf) and script.is_due(answer)
        is_earlier = (max(answer.at or 0, self._at), _Deed.INTERRUPT) < (move.at, move.deed)
        return is_earlier and (move.at < inf or script.is_due(answer))

    async def _make(self, move: _Move, model: Model | None) -> None:
        stage, work, step, item = self._stage, move.work, move.step, move.item
        if isinstance(work, CallModel):
            await replying.answer(stage, work, model, item)
        elif isinstance(work, PrepareCall) and (refusal := self._refusal(work, step, item)):
            stage.script.take("tools", step, item=item)
            calling.finish(stage, work, refusal)
        elif isinstance(work, PrepareCall):
            calling.prepare(stage, work, may_refuse=False)
        elif self._sent.pop(work.id, None):
            calling.finish(stage, work, calling.take_outcome(stage, work, step, item))
        elif calling.start(stage, work):
            self._sent[work.id] = step, item

    def _refusal(self, work: PrepareCall, step: str, item: int) -> Outcome | None:
        """One that has no `starts` comes as the call is prepared, before any card is drawn."""
        run = self._stage.run
        lanes = (lane.focus for lane in run.lanes if lane.effect == work.id)
        is_ahead = next(lanes, self._stage.tx.visit.focus)
        entry = None if is_ahead else self._stage.script.peek("tools", step, item=item)
        if isinstance(entry, Outcome) and entry.why in ("absent", "invalid") and not entry.starts:
            return entry
        return None
