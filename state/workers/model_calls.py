"""Making the model call that an llm step asks for."""

from engine.machine import events
from engine.machine.effects import CallModel
from engine.models.offer import offer_tools
from engine.models.types import ModelError
from engine.tools.types import ToolError
from state import metrics
from state.relay import Relay


async def call_model(relay: Relay, work: CallModel) -> events.Event:
    try:
        offer = work.offer or await offer_tools(relay.toolbox, work.tools)
        request = work.request.model_copy(update={"tools": offer.definitions})
        with metrics.timed(metrics.MODEL_CALLS):
            completion = await relay.models.complete(request)
    except (ModelError, ToolError) as error:
        spend = error.spend if isinstance(error, ModelError) else None
        return events.WorkFailed(work.id, relay.secrets.scrub(str(error)), spend)
    offer = offer.model_copy(update={"absent": relay.secrets.scrub(offer.absent)})
    return events.ModelReplied(work.id, completion.scrubbed(relay.secrets, offer), offer)
