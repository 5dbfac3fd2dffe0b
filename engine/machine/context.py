"""Inputs that come from the chat, and the title that inputs go into."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from engine.machine.turn import StepFailure, Turn
from engine.skills.inputs import convert, fault
from engine.skills.model import Skill

_TITLE_CHARACTERS = 140


def wanted(skill: Skill, given: Mapping[str, Any]) -> dict[str, str]:
    """The inputs to read from the thread or the message. An argument or a default comes first."""
    return {
        item.name: item.chat_source
        for item in skill.inputs
        if (not skill.permissions or item.chat_source in skill.permissions.context)
        if item.chat_source and given.get(item.name) in (None, "") and item.default is None
    }


def supply(turn: Turn, texts: Mapping[str, str]) -> None:
    """`texts` has what could be read, by source. Any other input is asked for as usual."""
    frame, supplied = turn.frame, {}
    for item in turn.skill.inputs:
        value = convert(item, texts.get(turn.run.context.get(item.name, "")))
        if value not in (None, "") and not fault(item, value):
            supplied[item.name] = value
    turn.run.context = {}
    if supplied:
        frame.inputs |= supplied
        frame.missing = [name for name in frame.missing if name not in supplied]
        turn.record("context", values=supplied)
        retitle(turn)


def retitle(turn: Turn) -> None:
    if turn.skill.title and not (turn.frame.missing or turn.frame.ref):
        # A title is not worth failing a run for: the skill's name stands in.
        with suppress(StepFailure):
            title = " ".join(turn.render(turn.skill.title, "title").split())
            short = title if len(title) <= _TITLE_CHARACTERS else title[:_TITLE_CHARACTERS] + "…"
            turn.run.title = short or turn.run.title
