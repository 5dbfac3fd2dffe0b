"""What comes before a skill's first step: its inputs, its price and its memory."""

from typing import Any

from engine.approvals import gate
from engine.machine import credits, events
from engine.machine.effects import Query, Retrieve
from engine.machine.questions import asking
from engine.machine.run import Frame
from engine.machine.transition import RunFailure, Turn
from engine.refusal import Refused
from engine.skills import inputs
from engine.skills.model import Skill


def open_frame(skill: Skill, given: dict[str, Any], can_ask: bool) -> Frame:
    """A program is refused what a person would be asked for."""
    values, to_ask = inputs.prepare(skill.inputs, given)
    lacking = [field.name for field in to_ask if field.name not in values]
    if lacking and not can_ask:
        raise Refused(" ".join(f'The input "{name}" is required.' for name in lacking))
    return Frame(inputs=values, missing=[field.name for field in to_ask] if can_ask else [])


def is_prepared(turn: Turn) -> bool:
    frame = turn.frame
    return not (frame.missing or turn.run.owed or (turn.skill.memory and frame.memory is None))


def prepare(turn: Turn) -> None:
    """Ask for the next thing that must come before the first step."""
    if turn.frame.missing:
        asking.ask_for_inputs(turn)
    elif turn.run.owed:
        credits.collect(turn)
    else:
        turn.work(Retrieve(id=turn.next_id(), queries=_queries(turn)))


def _queries(turn: Turn) -> list[Query]:
    skill, queries = turn.skill, []
    for wanted in skill.memory:
        turn.check_permitted("memory", wanted.collection)
        if reason := gate.why_not_read(wanted.collection, turn.chain, turn.rules):
            raise RunFailure(reason)
        text = turn.render(wanted.query, "memory query")
        queries.append(Query(collection=wanted.collection, text=text, limit=wanted.limit))
    return queries


def retrieved(turn: Turn, event: events.Retrieved) -> None:
    if turn.accept(event.effect):
        turn.frame.memory = dict(event.passages)
        turn.record("retrieved", passages=turn.frame.memory)
