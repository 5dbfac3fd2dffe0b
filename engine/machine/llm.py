"""The llm step."""

import json
from typing import Any

from engine import limits
from engine.machine import calls, flow, tool_loop
from engine.machine.effects import CallModel, Remark, Result
from engine.machine.events import ModelReplied
from engine.machine.run import Visit
from engine.machine.turn import StepFailure, Turn
from engine.models.types import ModelRequest
from engine.replies import ReplyProblem, read_reply
from engine.skills.model import Skill, Step
from engine.skills.reads import reads_of, shows_whole
from engine.tools.types import CREATE_FILE


def move(turn: Turn, visit: Visit) -> None:
    if not visit.calls:
        _call_model(turn, visit)
    elif result := visit.calls[0].result:
        tool_loop.tell_model(turn, visit, result)
    else:
        calls.move(turn, visit.calls[0])


def _call_model(turn: Turn, visit: Visit) -> None:
    skill, step = turn.skill, turn.step
    if not visit.messages:
        prompt = turn.render(step.message or "", "prompt")
        visit.messages = [{"role": "user", "content": prompt}]
        turn.record("prompt", text=prompt)
    if visit.requests == limits.MODEL_REQUESTS:
        raise StepFailure(
            f"The model was still calling tools after {limits.MODEL_REQUESTS} requests, which is "
            "the limit. Retry to let it go on, or narrow the prompt."
        )
    visit.requests += 1
    mode = step.tool_mode or ("required" if len(step.tools) == 1 else "auto")
    request = ModelRequest(
        model=skill.model_for(step),
        messages=list(visit.messages),
        must_call=mode == "required" and len(visit.messages) == 1,
    )
    tools = dict(map(skill.tool_for, step.tools))
    turn.work(CallModel(id=turn.next_id(), request=request, tools=tools))


def take_reply(turn: Turn, visit: Visit, event: ModelReplied) -> None:
    run, step, completion = turn.run, turn.step, event.completion
    run.usage.model_calls += 1
    run.usage.tokens += completion.tokens
    turn.record("reply", **completion.model_dump(include={"text", "model", "tokens", "calls"}))
    for note in (completion.note, *event.absent):
        if note and note not in run.notes:
            run.notes.append(note)
            turn.post(Remark(text=note))
    if completion.calls:
        tool_loop.take_calls(visit, completion, event.offered)
        return
    if failure := visit.failed_call:
        visit.failed_call = None
        turn.post(Result(step=step.id, text=completion.text))
        raise StepFailure(failure)
    try:
        value = read_reply(
            completion.text, reads_of(turn.skill, step.output) if step.output else ()
        )
    except ReplyProblem as problem:
        _ask_again(visit, completion.text, problem)
        return
    shown = _to_show(turn, completion.text, value)
    flow.complete_step(turn, value)
    if shown.strip():
        turn.post(Result(step=step.id, text=shown))


def _ask_again(visit: Visit, reply: str, problem: ReplyProblem) -> None:
    if visit.asked_again:
        visit.asked_again = False
        if visit.messages[-1]["role"] == "user":
            del visit.messages[-2:]
        raise StepFailure(
            f"The model was asked twice and neither reply could be used. {problem} "
            "Retry, or have the prompt spell out the JSON that it wants."
        )
    visit.asked_again = True
    visit.messages += [
        {"role": "assistant", "content": reply or "(nothing)"},
        {"role": "user", "content": f"{problem} Reply again with one JSON value and nothing else."},
    ]


def _to_show(turn: Turn, reply: str, value: Any) -> str:
    """Nothing for data, or for text that the next question or the summary is about to show."""
    skill, output = turn.skill, turn.step.output
    later = skill.steps[turn.frame.index + 1 :]
    if isinstance(value, dict | list):
        if later or skill.output.summary:
            return ""
        # The run's only result is shown even though it is data.
        return f"```json\n{json.dumps(value, indent=2, ensure_ascii=False)}\n```"
    question = next((step for step in later if _shown_by(skill, step) is not None), None)
    if question and (question.when or question.requires):
        return reply
    following = _shown_by(skill, question) if question else skill.output.summary
    return "" if output and shows_whole(skill, following, output) else reply


def _shown_by(skill: Skill, step: Step) -> str | None:
    """The template that the step puts before people: a question, or a file's content."""
    if step.tool and skill.tool_for(step.tool)[0] == CREATE_FILE:
        return str(step.params.get("content", ""))
    return step.message if step.type == "confirmation" else None
