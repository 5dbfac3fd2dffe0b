"""A test's stand-in for the model: its scripted replies, or a real model's."""

import json
from collections.abc import Awaitable, Callable

from engine.machine import events
from engine.machine.effects import CallModel
from engine.machine.offering import offer_for
from engine.models.types import Completion, Offer, Spend, ToolCall
from engine.testing import choices
from engine.testing.differences import difference
from engine.testing.model import Reply
from engine.testing.script import Mismatch, for_item
from engine.testing.stage import Stage
from engine.testing.writing import as_text

#: Answers a model call in place of the test's replies.
Model = Callable[[CallModel, Offer], Awaitable[events.Event]]


async def answer(
    stage: Stage, work: CallModel, model: Model | None, item: int | None = None
) -> None:
    """`item` counts from 1, and is given where several are under way together."""
    await (_ask(stage, work, model, item) if model else _reply(stage, work, item))


async def _in_full(stage: Stage, work: CallModel) -> tuple[CallModel, Offer]:
    """With the transcript and the files, as a worker would send it."""
    earlier = stage.thread.history(stage.run).attachments if work.history else ()
    offer = work.offer or await offer_for(stage.tx, stage.world, earlier)
    messages = stage.thread.messages(work, stage.run)
    stage.observed.request(messages, offer)
    request = work.request.model_copy(update={"messages": messages})
    return work.model_copy(update={"request": request}), offer


async def _ask(stage: Stage, work: CallModel, model: Model, item: int | None) -> None:
    step = stage.step
    if scripted := stage.script.peek("replies", step, item=item):
        # Only its time counts, which the other entries' times rest on.
        stage.script.take("replies", step, item=item)
        stage.wait_until(scripted.at)
    event = await model(*await _in_full(stage, work))
    if isinstance(event, events.WorkFailed) and event.spend is None:
        # Or a skill's `on_error` could pass the test for a model that never answered.
        raise Mismatch(("replies", step), event.message)
    stage.send(event)


async def _reply(stage: Stage, work: CallModel, item: int | None) -> None:
    step = stage.step
    reply = stage.script.peek("replies", step, item=item)
    earlier = [r for r in reversed(stage.records) if r.detail.get("item") == item]
    if not isinstance(reply, Reply):
        last = next(r for r in earlier if r.what in ("prompt", "reply"))
        again = " It is asked again after its last reply." if last.what == "reply" else ""
        fault = f'A reply is missing: step "{step}" calls the model{for_item(item)}.'
        raise Mismatch(("replies", step), f"{fault}{again} Add one.")
    where = stage.script.take("replies", step, item=item)
    prompt = next(r for r in earlier if r.what == "prompt").detail["text"]
    if reply.prompt not in (None, prompt):
        raise Mismatch((*where, "prompt"), difference("The prompt", reply.prompt, prompt))
    _, offer = await _in_full(stage, work)
    stage.wait_until(reply.at)
    credits = reply.tokens / 1000 if reply.credits is None else reply.credits
    spend = Spend(model="script", tokens=reply.tokens, credits=credits)
    if reply.fail is not None:
        stage.send(events.WorkFailed(work.id, reply.fail, spend if reply.tokens else None))
        return
    calls = []
    for n, call in enumerate(reply.calls):
        name = choices.as_offered(call.tool, work, offer, stage.world)
        calls.append(ToolCall(id=f"call-{n}", name=name, arguments=as_text(call.arguments)))
        if not offer.has(name):
            stage.strays.append(Mismatch((*where, "calls", n), choices.not_offered(name)))
    text = reply.text if reply.data is None else json.dumps(reply.data, ensure_ascii=False)
    completion = Completion(text=text, model="script", spend=spend, calls=calls)
    stage.send(events.ModelReplied(work.id, completion, offer))
