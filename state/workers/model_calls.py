"""Making the model call that an llm step asks for, with its transcript, its files and its offer."""

import asyncio
from collections.abc import Mapping, Sequence

from engine import limits
from engine.conversation import Attachment, Summary, Unfetchable
from engine.machine import events
from engine.machine.effects import CallModel
from engine.machine.offering import offer_for
from engine.machine.run import Run
from engine.models import attachments
from engine.models.attachments import Opened
from engine.models.history import History
from engine.models.types import Completion, ModelError, ModelRequest, Offer
from engine.tools.types import ToolError
from state import metrics
from state.relay import Relay
from state.workers.choices import OnOffer, standing

#: Characters of a transcript below which summing it up would not make a prompt fit.
_SHORT_HISTORY = 2000
_NOT_TAKEN = "The model does not take a file of that kind or size."

#: By the position of their message.
_Files = Mapping[int, Sequence[Opened]]


async def call_model(relay: Relay, run: Run, work: CallModel) -> events.Event:
    try:
        return await _answer(relay, run, work)
    except (ModelError, ToolError) as error:
        spend = error.spend if isinstance(error, ModelError) else None
        return events.WorkFailed(work.id, relay.secrets.scrub(str(error)), spend)


async def _answer(relay: Relay, run: Run, work: CallModel) -> events.Event:
    if not (work.history and run.transcript):
        return await _reply(relay, run, work, None)
    history = (await relay.transcripts.read(run.transcript)).before(run.id)
    size, budget = history.size(run.requester), await relay.models.history_budget(work.request)
    if size > budget and history.entries:
        return await _sum_up(relay, run, work, history, budget)
    try:
        return await _reply(relay, run, work, history)
    except ModelError as error:
        if not (error.is_too_long and history.entries and size > _SHORT_HISTORY):
            raise
    # The model's window is smaller than was thought.
    return await _sum_up(relay, run, work, history, size // 2)


async def _sum_up(
    relay: Relay, run: Run, work: CallModel, history: History, budget: int
) -> events.Event:
    summary, messages = history.to_sum_up(run.requester, budget)
    if not messages:
        return events.SummedUp(work.id, summary)
    asked = work.request
    request = ModelRequest(model=asked.model, mode=asked.mode, messages=messages)
    completion = await _complete(relay, request)
    text = limits.shortened(relay.secrets.scrub(completion.text.strip()), budget // 4)
    return events.SummedUp(work.id, Summary(**dict(summary) | {"text": text}), completion.spend)


async def _reply(relay: Relay, run: Run, work: CallModel, history: History | None) -> events.Event:
    offer = work.offer or Offer()
    if not work.offer and (work.tools or run.turn):
        earlier = history.attachments if history else ()
        offer = await offer_for(await standing(relay, run), OnOffer(relay), earlier)
    files = {at: await _open(relay, run, work, each) for at, each in work.attachments.items()}
    if files and (await relay.read(run.id)).awaiting != work.id:
        return events.WorkFailed(work.id, "The run was stopped while its files were fetched.")

    def request(files: _Files) -> ModelRequest:
        messages = [
            attachments.attached(message, files[at]) if at in files else message
            for at, message in enumerate(work.request.messages)
        ]
        messages = history.put_before(messages, work.prompt, run.requester) if history else messages
        return work.request.model_copy(update={"messages": messages, "tools": offer.definitions})

    try:
        completion = await _complete(relay, request(files))
    except ModelError as error:
        if not (error.may_be_content and any(f.media_type for fs in files.values() for f in fs)):
            raise
        files = {at: [_without_media(file) for file in each] for at, each in files.items()}
        completion = await _complete(relay, request(files))
    offer = offer.model_copy(update={"absent": relay.secrets.scrub(offer.absent)})
    left_out = [file.left_out for each in files.values() for file in each if file.left_out]
    return events.ModelReplied(work.id, completion.scrubbed(relay.secrets, offer), offer, left_out)


async def _complete(relay: Relay, request: ModelRequest) -> Completion:
    with metrics.timed(metrics.MODEL_CALLS):
        return await relay.models.complete(request)


async def _open(
    relay: Relay, run: Run, work: CallModel, wanted: Sequence[Attachment]
) -> list[Opened]:
    async def one(attachment: Attachment) -> Opened:
        scrub = relay.secrets.scrub
        try:
            content = await relay.attachments.content(run.id, attachment)
        except Unfetchable as error:
            return attachments.left_out(attachment.name, scrub(str(error)))
        most = relay.rules.result_for_model
        file = await asyncio.to_thread(attachments.opened, attachment.name, content, most, scrub)
        refused = _without_media(file)
        # What the model refused earlier in this turn is not offered to it again.
        if file.media_type and refused.left_out not in run.notes:
            return file if await relay.models.may_take(work.request, file.media_type) else refused
        return refused

    most = limits.ATTACHMENTS
    files = list(await asyncio.gather(*map(one, wanted[:most])))
    if names := ", ".join(each.name for each in wanted[most:]):
        files.append(Opened("", left_out=f"I read {most} files at a time, and left out: {names}."))
    return files


def _without_media(file: Opened) -> Opened:
    return attachments.left_out(file.name, _NOT_TAKEN) if file.media_type else file
