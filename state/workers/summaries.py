"""Summing up the oldest part of a transcript that is too long for its model."""

from engine import limits
from engine.machine import events
from engine.machine.effects import CallModel
from engine.machine.run import Run
from engine.models.history import History
from engine.models.types import ModelError, ModelRequest
from state import metrics
from state.relay import Relay

#: Characters of a transcript below which summing it up would not make a prompt fit.
SHORT_HISTORY = 2000


async def sum_up(
    relay: Relay, run: Run, work: CallModel, history: History, budget: int
) -> events.SummedUp:
    """A failure that can pass is raised. One that would come at every turn costs only that part."""
    assert run.transcript
    summary, messages = history.to_sum_up(run.requester, budget)
    if not messages:
        return events.SummedUp(work.id, summary)
    request = ModelRequest(model=work.request.model, mode=work.request.mode, messages=messages)
    try:
        with metrics.timed(metrics.MODEL_CALLS):
            completion = await relay.models.complete(request)
    except ModelError as error:
        if error.is_too_long and budget > SHORT_HISTORY:
            return await sum_up(relay, run, work, history, budget // 2)
        if not error.would_recur:
            raise
        summary.text = limits.shortened(summary.text, budget // 4)
        return events.SummedUp(
            work.id, summary, error.spend, refusal=relay.secrets.scrub(str(error))
        )
    is_first = not summary.text and await relay.transcripts.is_first_to_sum_up(
        run.transcript, run.id
    )
    summary.text = limits.shortened(relay.secrets.scrub(completion.text.strip()), budget // 4)
    return events.SummedUp(work.id, summary, completion.spend, is_first)
