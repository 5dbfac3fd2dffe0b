"""Making the model call that an llm step asks for, with its transcript, its files and its offer."""

import asyncio
from collections.abc import Mapping, Sequence

from engine import limits
from engine.conversation import Attachment, Unfetchable, conversation_of
from engine.machine import events
from engine.machine.effects import CallModel
from engine.machine.offering import offer_for
from engine.machine.run import Run
from engine.models import attachments
from engine.models.attachments import Opened
from engine.models.types import ModelError, Offer
from engine.tools.types import SignInNeeded, ToolError
from state import metrics
from state.relay import Relay
from state.workers.choices import OnOffer, standing
from state.workers.summaries import SHORT_HISTORY, sum_up

#: Bytes of a picture or PDF that no provider refuses. Bedrock's limit is the lowest.
_WIDELY_TAKEN = 3_750_000
_NOT_TAKEN = "The model does not take a file of that kind or size."

#: By the position of their message.
_Files = Mapping[int, Sequence[Opened]]


async def call_model(relay: Relay, run: Run, work: CallModel) -> events.Event:
    try:
        return await _answer(relay, run, work)
    except SignInNeeded as error:
        return events.AccountNeeded(work.id, error.server)
    except (ModelError, ToolError) as error:
        spend = error.spend if isinstance(error, ModelError) else None
        return events.WorkFailed(work.id, relay.secrets.scrub(str(error)), spend)


async def _answer(relay: Relay, run: Run, work: CallModel) -> events.Event:
    history, size = None, 0
    if work.history and run.transcript:
        history = (await relay.transcripts.read(run.transcript)).before(run.id)
        size = history.size(run.requester) if history.entries else 0
        if size > (budget := await relay.models.history_budget(work.request)):
            return await sum_up(relay, run, work, history, budget)
    offer = work.offer or Offer()
    if not work.offer and (work.tools or run.turn):
        earlier = history.attachments if history else ()
        offer = await offer_for(await standing(relay, run), OnOffer(relay, run), earlier)
    files: _Files = {
        at: await _open(relay, run, work, each) for at, each in work.attachments.items()
    }
    if files and work.id not in (await relay.read(run.id)).awaited:
        return events.WorkFailed(work.id, "The run was stopped while its files were fetched.")
    while True:
        messages = [
            attachments.attached(message, files[at]) if at in files else message
            for at, message in enumerate(work.request.messages)
        ]
        messages = history.put_before(messages, work.prompt, run.requester) if history else messages
        request = work.request.model_copy(update={"messages": messages, "tools": offer.definitions})
        try:
            with metrics.timed(metrics.MODEL_CALLS):
                completion = await relay.models.complete(request)
            break
        except ModelError as error:
            if error.may_be_content and (fewer := _with_less_media(files)):
                files = fewer
            elif error.is_too_long and history and _is_worth_summing_up(size, work, files):
                # The model's window is smaller than was thought.
                return await sum_up(relay, run, work, history, size // 2)
            else:
                raise
    absent = [note for note in relay.secrets.scrub(offer.absent) if await _is_new(relay, run, note)]
    offer = offer.model_copy(update={"absent": absent})
    if completion.note and not await _is_new(relay, run, completion.note):
        completion = completion.model_copy(update={"note": None})
    left_out = [file.left_out for each in files.values() for file in each if file.left_out]
    return events.ModelReplied(work.id, completion.scrubbed(relay.secrets, offer), offer, left_out)


async def _is_new(relay: Relay, run: Run, note: str) -> bool:
    """A conversation is told once of a trouble that lasts, and not at every turn."""
    if not (run.turn and run.thread) or note in run.notes:
        return True
    name = conversation_of(run.thread, run.turn.is_direct_in(run.thread))
    return await relay.transcripts.is_first_to_say(name, run.id, note)


def _is_worth_summing_up(size: int, work: CallModel, files: _Files) -> bool:
    """One person's huge message is no reason to take everyone's transcript apart."""
    texts = [message["content"] or "" for message in work.request.messages]
    texts += [file.text for each in files.values() for file in each]
    return size > max(SHORT_HISTORY, sum(map(len, texts)) // 4)


def _with_less_media(files: _Files) -> _Files | None:
    """Without the large pictures and PDFs, or else without any. None if there are none."""
    sizes = [len(file.content) for each in files.values() for file in each if file.media_type]
    if not sizes:
        return None
    most = _WIDELY_TAKEN if max(sizes) > _WIDELY_TAKEN else 0
    return {
        at: [_without_media(file) if len(file.content) > most else file for file in each]
        for at, each in files.items()
    }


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
