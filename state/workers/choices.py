"""Serving a model's choices that reach no tool: a search of what is on offer, or a skill."""

import asyncio
import json
import time
from dataclasses import dataclass

from engine.machine import events, offering, turns
from engine.machine.effects import SearchOffer, StartSkill
from engine.machine.run import Run
from engine.machine.transition import Transition
from engine.models.search import search
from engine.refusal import Refused
from engine.review.go_ahead import needs_go_ahead
from engine.skills.conversational import equipped
from engine.skills.model import Skill
from engine.tools.types import Tool, ToolError, ToolResult
from state.identities import patiently
from state.relay import Relay


@dataclass(frozen=True)
class OnOffer:
    """The deployment's tools and skills, as `offering` wants them."""

    _relay: Relay
    _run: Run

    async def find(self, name: str) -> Tool:
        return await self._relay.tools_of(self._run).find(name)

    async def tools(self) -> list[Tool]:
        return await self._relay.tools_of(self._run).tools()

    async def skills(self) -> list[Skill]:
        return [loaded.skill for loaded in await self._relay.skills() if loaded.skill]


async def standing(relay: Relay, run: Run) -> Transition:
    """To read the run as the machine does. Nothing is changed through it."""
    return Transition(await relay.skill_of(run), run, time.time(), relay.rules)


async def search_offer(relay: Relay, run: Run, work: SearchOffer) -> events.Event:
    tx = await standing(relay, run)
    try:
        choices = await offering.choices_for(tx, OnOffer(relay, run))
    except ToolError as error:
        return _refused(relay, work.id, error)
    offer = tx.visit.offer
    names = [name for name in (*choices.tools, *choices.skills) if offer and offer.has(name)]
    text = await asyncio.to_thread(lambda: search([*map(choices.define, names)], work.query))
    return events.Served(work.id, ToolResult(text=relay.secrets.scrub(text)))


async def start_skill(relay: Relay, run: Run, work: StartSkill, backoff: float) -> events.Event:
    tx = await standing(relay, run)
    try:
        started = await patiently(lambda: _start(relay, tx, work), backoff)
    except Refused as refusal:
        return _refused(relay, work.id, refusal)
    waits = f", and waits for {run.requester.name} to press Run" * (started.go_ahead == "owed")
    return events.Served(work.id, ToolResult(text=offering.STARTED.format(waits)), started.id)


async def _start(relay: Relay, tx: Transition, work: StartSkill) -> Run:
    run, turn = tx.run, tx.run.turn
    assert turn and run.thread
    skill = equipped(await relay.skill(work.skill), relay.rules.assistant)
    if reason := offering.why_not_start(tx, skill):
        raise Refused(reason)
    is_owed = await needs_go_ahead(skill, relay.rules, OnOffer(relay, run))
    chosen = events.Chosen(
        via=[*run.via, run.skill],
        go_ahead="owed" if is_owed else "unasked",
        transcript=run.transcript,
        is_private=run.private,
    )
    words = turns.words_of(tx)
    inputs = {skill.inputs[0].name: words} if skill.conversational else work.inputs
    return await relay.start(
        skill,
        inputs,
        run.requester,
        run.thread,
        # Neither a crash, nor Retry, nor a model that repeats itself starts a second.
        json.dumps([run.id, skill.id, inputs], sort_keys=True),
        message=run.message or turn.message,
        turn=turn.handed_over(run.id, run.skill, run.thread, run.link, words),
        chosen=chosen,
        is_direct=run.is_direct,
    )


def _refused(relay: Relay, effect: int, error: Exception) -> events.Served:
    return events.Served(effect, ToolResult(text=relay.secrets.scrub(str(error)), is_error=True))
