"""The llm step."""

import json
from typing import Any

from engine.machine import flow
from engine.machine.effects import CallModel, Remark, Result
from engine.machine.run import Visit
from engine.machine.turn import StepFailure, Turn
from engine.models.types import Completion, ModelRequest
from engine.replies import ReplyProblem, read_reply
from engine.skills.reads import reads_of, shows_whole


def call_model(turn: Turn, visit: Visit) -> None:
    if not visit.messages:
        prompt = turn.render(turn.step.message or "", "prompt")
        visit.messages = [{"role": "user", "content": prompt}]
        turn.record("prompt", text=prompt)
    request = ModelRequest(model=turn.skill.model_for(turn.step), messages=list(visit.messages))
    turn.run.awaiting = turn.next_id()
    turn.effects.append(CallModel(id=turn.run.awaiting, request=request))


def take_reply(turn: Turn, visit: Visit, completion: Completion) -> None:
    run, step = turn.run, turn.step
    run.usage.model_calls += 1
    run.usage.tokens += completion.tokens
    turn.record("reply", text=completion.text, model=completion.model, tokens=completion.tokens)
    if completion.note and completion.note not in run.notes:
        run.notes.append(completion.note)
        turn.post(Remark(text=completion.note))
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
    question = next((step for step in later if step.type == "confirmation"), None)
    if question and (question.when or question.requires):
        return reply
    following = question.message if question else skill.output.summary
    return "" if output and shows_whole(skill, following, output) else reply
