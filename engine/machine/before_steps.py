"""What comes before a skill's first step: its inputs, a go-ahead, its key, price and memory."""

from typing import Any

from engine.approvals import gate
from engine.machine import credits, events, holds, naming
from engine.machine.effects import Query, Retrieve
from engine.machine.questions import asking
from engine.machine.questions.model import Choice, Question
from engine.machine.run import Frame
from engine.machine.transition import RunFailure, Transition
from engine.refusal import Refused
from engine.skills import inputs
from engine.skills.model import Skill

_START = [Choice(label="Run", tone="primary"), Choice(label="Cancel", verb="reject", tone="danger")]


def open_frame(skill: Skill, given: dict[str, Any], can_ask: bool) -> Frame:
    """A program is refused what a person would be asked for."""
    values, to_ask = inputs.prepare(skill.inputs, given)
    lacking = [field.name for field in to_ask if field.name not in values]
    if lacking and not can_ask:
        raise Refused(" ".join(f'The input "{name}" is required.' for name in lacking))
    return Frame(inputs=values, missing=[field.name for field in to_ask] if can_ask else [])


def is_ready(tx: Transition) -> bool:
    lacks_memory = tx.skill.memory and tx.frame.memory is None
    lacks_inputs = tx.frame.missing or naming.unknown_inputs(tx)
    is_owed = tx.run.go_ahead == "owed" or tx.run.owed
    return not (lacks_inputs or is_owed or lacks_memory) and holds.has_keys(tx)


def prepare(tx: Transition) -> None:
    """Ask for the next thing that must come before the first step."""
    if tx.frame.missing:
        asking.ask_for_inputs(tx)
    elif naming.unknown_inputs(tx):
        naming.look_up_inputs(tx)
    elif tx.run.go_ahead == "owed":
        given = {name: value for name, value in tx.frame.inputs.items() if value is not None}
        asking.ask(tx, "start", tx.skill.description, _START, inputs=given)
    elif not holds.has_keys(tx):
        holds.wait_for_key(tx)
    elif tx.run.owed:
        credits.collect(tx)
    else:
        tx.work(Retrieve(id=tx.next_id(), queries=_queries(tx)))


def take_go_ahead(tx: Transition, question: Question, answer: events.Answered) -> None:
    if asking.is_agreed(tx, question, answer):
        tx.go_ahead()


def _queries(tx: Transition) -> list[Query]:
    skill, queries = tx.skill, []
    for wanted in skill.memory:
        tx.check_permitted("memory", wanted.collection)
        if reason := gate.why_not_read(wanted.collection, tx.chain, tx.rules):
            raise RunFailure(reason)
        text = tx.render(wanted.query, "memory query")
        queries.append(Query(collection=wanted.collection, text=text, limit=wanted.limit))
    return queries


def retrieved(tx: Transition, event: events.Retrieved) -> None:
    if tx.accept(event.effect):
        tx.frame.memory = dict(event.passages)
        tx.record("retrieved", passages=tx.frame.memory)
