"""The llm step."""

import json
from itertools import takewhile
from typing import Any

from engine import limits
from engine.approvals.rules import LOCAL, OWN_RUNS_ONLY
from engine.machine import credits, flow, turns
from engine.machine.effects import AtWork, CallModel, Doing, Remark, Result, Transcribe
from engine.machine.events import ModelReplied, SummedUp
from engine.machine.steps import built_ins, calls, tool_loop
from engine.machine.transition import StepFailure, Transition
from engine.machine.visit import Visit
from engine.models.types import Completion, ModelRequest
from engine.replies import Read, ReplyProblem, parse_reply, read_reply
from engine.schemas.fitting import mismatches
from engine.skills.model import Skill, Step
from engine.skills.reads import reads_of, shows_whole
from engine.skills.step_parts import Example
from engine.tools.types import CREATE_FILE


def move(tx: Transition, visit: Visit) -> None:
    if not visit.calls:
        _call_model(tx, visit)
    elif result := visit.calls[0].result:
        tool_loop.tell_model(tx, visit, result)
    elif tool_loop.repeats_a_write(visit):
        tool_loop.refuse_repeat(visit.calls[0])
    elif visit.calls[0].kind == "tool":
        calls.move(tx, visit.calls[0])
    else:
        built_ins.move(tx, visit.calls[0])


def _call_model(tx: Transition, visit: Visit) -> None:
    skill, step = tx.skill, tx.step
    if not visit.messages:
        _open(tx, visit)
    if visit.requests >= tx.rules.model_requests:
        raise StepFailure(
            f"The model had not finished after {visit.requests} requests, which is the limit. "
            "Retry to let it go on, narrow the prompt, or raise models.max_requests."
        )
    credits.check_limit(tx)
    visit.requests += 1
    if len(visit.messages) > visit.opening and visit.messages[-1]["role"] == "user":
        tx.record("correction", text=visit.messages[-1]["content"])
    if visit.opened:
        visit.attachments[len(visit.messages)], visit.opened = visit.opened, []
        visit.messages.append({"role": "user", "content": "Here is what you asked to open."})
    request = ModelRequest(
        model=skill.model_for(step),
        mode=skill.mode_for(step),
        messages=list(visit.messages),
        must_call=step.must_call,
        json_schema=step.output_schema,
        timeout=step.timeout,
    )
    tx.work(
        CallModel(
            id=tx.next_id(),
            request=request,
            tools=dict(map(skill.tool_for, step.tools)),
            offer=visit.offer,
            history=step.history,
            prompt=max(0, visit.opening - 1),
            attachments=dict(visit.attachments),
        )
    )
    tx.run.model_calls[tx.run.effects] = skill.id
    # The terminal and the local chat have a spinner, and nobody reads a token's thread.
    if tx.run.at_work is None and tx.run.place.surface not in {LOCAL, *OWN_RUNS_ONLY}:
        tx.run.silent_until = tx.run.silent_until or tx.now + limits.MODEL_SILENCE


def _open(tx: Transition, visit: Visit) -> None:
    step, turn = tx.step, tx.turn
    prompt, instructions = tx.render(step.message or "", "prompt"), step.instructions or ""
    shown: dict[str, Any] = {}
    if tx.skill.is_from_markdown:
        instructions = instructions.replace("$ARGUMENTS", turns.opening(tx.run))
    else:
        instructions = tx.render(instructions, "instructions") if instructions else ""
        shown = {"instructions": instructions} if instructions else {}
    system = [{"role": "system", "content": instructions}] if instructions.strip() else []
    visit.messages = [*system, *examples_of(step), {"role": "user", "content": prompt}]
    visit.opening, visit.offer, visit.owes_call = len(visit.messages), None, step.must_call
    files = turn.attachments if turn and (step.history or not tx.skill.has_history) else []
    visit.attachments = {visit.opening - 1: list(files)} if files else {}
    if visit.items:
        tx.count_step()
    tx.record("prompt", text=prompt, **shown)


def take_summary(tx: Transition, event: SummedUp) -> None:
    """The same request is then made again."""
    credits.charge(tx, event.effect, event.spend)
    if not tx.accept(event.effect):
        return
    tx.visit.requests -= 1
    tx.count_step()
    tx.effects.append(Transcribe(summary=event.summary))
    tx.record("summed_up", text=event.summary.text)
    if event.refusal:
        text = "I could not sum up the oldest part of this long conversation, and go on without it."
        tx.post(Remark(text=f"{text} {event.refusal}"))
    if event.is_first:
        text = "This conversation is long, so from now on I keep only a summary of its oldest part."
        tx.post(Remark(text=text))


def break_silence(tx: Transition) -> None:
    """Never twice in a row: each such line costs an edit, of which platforms allow few."""
    run = tx.run
    if not (run.awaiting in run.model_calls and run.silent_until and run.silent_until <= tx.now):
        return
    if run.turn:
        # A thread's status lapses unless it is renewed.
        tx.post(Doing(activity="working"))
        run.silent_until = tx.now + limits.MODEL_SILENCE
    else:
        notice = AtWork(number=run.effects, what=tx.step.description or tx.step.name)
        tx.post(notice)
        run.silent_until, run.at_work = None, notice.number


def take_reply(tx: Transition, visit: Visit, event: ModelReplied) -> None:
    run, step, completion = tx.run, tx.step, event.completion
    tokens = completion.spend.tokens if completion.spend else 0
    tx.record("reply", tokens=tokens, **completion.model_dump(include={"text", "model", "calls"}))
    for note in (completion.note, *event.offer.absent, *event.left_out):
        if note and note not in run.notes:
            run.notes.append(note)
            tx.post(Remark(text=note))
    visit.offer = event.offer if step.tools or event.offer.definitions else None
    if completion.calls:
        tool_loop.take_calls(visit, completion, event.offer)
        return
    if visit.owes_call and (offered := tool_loop.described(event.offer)):
        tools = " or ".join(offered)
        _ask_again(
            visit,
            completion,
            f"Nothing has been done yet. Call {tools} now, as a tool call and not as text.",
            f"The step must call {tools}, and the model did not, though it was asked twice. "
            "Retry, use a model that can call tools, or set the step's tool_mode to auto.",
        )
        return
    if tx.turn and tool_loop.only_acts_out(completion.text, event.offer):
        _ask_again(
            visit,
            completion,
            "That was only text, so no tool ran, and any result in it is made up. "
            "Make a real tool call, or answer in plain words.",
            "The model twice wrote a tool's call or result as text, so nothing was done. Retry, "
            "or have the operator check with `skillrelay doctor` that it can call tools.",
        )
        return
    if failure := visit.failed_call:
        repeatable, visit.failed_call, visit.failed_write = not visit.failed_write, None, False
        if completion.text.strip():
            tx.post(Result(step=step.id, text=completion.text))
        raise StepFailure(failure, repeatable=repeatable)
    if step.output_schema is not None:
        _check_schema(tx, visit, completion, step.output_schema)
    try:
        value = _read(tx, completion.text)
    except ReplyProblem as problem:
        _ask_again(
            visit,
            completion,
            f"{problem} Reply again with one JSON value and nothing else.",
            f"The model was asked twice and neither reply could be used. {problem} "
            "Retry, or have the prompt spell out the JSON that it wants.",
        )
        return
    shown = _to_show(tx, completion.text, value)
    flow.produce(tx, value)
    if shown.strip():
        tx.post(Result(step=step.id, text=shown))


def examples_of(step: Step) -> list[dict[str, Any]]:
    """The messages that go before each of its prompts."""
    return [message for example in step.examples for message in _as_messages(example)]


def _as_messages(example: Example) -> list[dict[str, Any]]:
    tags = f" ({', '.join(example.tags)})" if example.tags else ""
    about = f"Example{tags}: {example.notes or ''}".rstrip() if tags or example.notes else ""
    if about and example.role == "assistant":
        # Or the model would take the remark for part of the reply to imitate.
        return [{"role": "user", "content": about}, {"role": "assistant", "content": example.text}]
    return [{"role": example.role, "content": f"{about}\n\n{example.text}".strip()}]


def _read(tx: Transition, reply: str) -> Any:
    step = tx.step
    if step.output_schema is not None:
        return _by_schema(reply, step.output_schema)
    reads = reads_of(tx.skill, step.output) if step.output else ()
    if tx.visit.items is not None:
        # The skill reads into the list of replies, and this is one of them.
        reads = tuple(Read(r.path[1:], r.optional) for r in reads if r.path[1:])
    return read_reply(reply, reads)


def _by_schema(reply: str, schema: dict[str, Any]) -> Any:
    wants_text = schema.get("type") == "string"
    value = parse_reply(reply, reads_fields=not wants_text)
    return reply if wants_text and not isinstance(value, str) else value


def _check_schema(
    tx: Transition, visit: Visit, completion: Completion, schema: dict[str, Any]
) -> None:
    reply = completion.text
    faults = " ".join(mismatches(_by_schema(reply, schema), schema))
    tx.record("schema_checked", skill=tx.skill.id, model=completion.model, matches=not faults)
    if faults:
        # For the next attempt, if there is one.
        visit.messages += [
            completion.as_message(),
            {"role": "user", "content": f"That does not match the schema. {faults} Reply again."},
        ]
        raise StepFailure(f"The model's reply does not match output_schema. {faults}")


def _ask_again(visit: Visit, completion: Completion, demand: str, failure: str) -> None:
    if visit.asked_again:
        visit.asked_again = False
        if visit.messages[-1]["role"] == "user":
            del visit.messages[-2:]
        raise StepFailure(failure)
    visit.asked_again = True
    visit.messages += [completion.as_message(), {"role": "user", "content": demand}]


def _to_show(tx: Transition, reply: str, value: Any) -> str:
    """Nothing for data, or for text that a message, a question or the summary is about to show."""
    skill, output = tx.skill, tx.step.output
    if tx.step.run_mode == "propose":
        return ""
    later = skill.steps[tx.frame.index + 1 :]
    if isinstance(value, dict | list):
        if later or skill.output.summary or tx.frame.ref:
            return ""
        # The run's only result is shown even though it is data.
        return f"```json\n{json.dumps(value, indent=2, ensure_ascii=False)}\n```"
    before = takewhile(lambda step: _shown_by(skill, step) is None, later)
    if output and any(
        _is_said(step) and shows_whole(skill, step.message, output) for step in before
    ):
        return ""
    question = next((step for step in later if _shown_by(skill, step) is not None), None)
    if question and (question.when or question.dependencies):
        return reply
    following = _shown_by(skill, question) if question else skill.output.summary
    if tx.frame.ref and not question:
        # A child's result is its caller's to show.
        return "" if output else reply
    return "" if output and shows_whole(skill, following, output) else reply


def _is_said(step: Step) -> bool:
    """Whether it is a message that the thread is sure to get."""
    is_sure = not (step.when or step.dependencies or step.approval) and step.for_each is None
    return step.type == "message" and not step.to and is_sure


def _shown_by(skill: Skill, step: Step) -> str | None:
    """The template that the step puts before people: a question, or a file's content."""
    if step.tool and skill.tool_for(step.tool)[0] == CREATE_FILE:
        return str(step.params.get("content", ""))
    return step.message if step.facts.is_question else None
