"""Inputs that come from the chat, and the title that inputs go into."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from engine.machine.transition import StepFailure, Transition
from engine.skills.inputs import convert, fault
from engine.skills.model import Skill

_TITLE_CHARACTERS = 140


def wanted(skill: Skill, given: Mapping[str, Any]) -> dict[str, str]:
    """The inputs to read from the thread or the message, with their sources.

    A child's are read at the start too, or it would read the run's own messages.
    """
    return _sources(skill, given) | _of_children(skill)


def _sources(skill: Skill, given: Mapping[str, Any]) -> dict[str, str]:
    """An argument or a default comes first."""
    return {
        item.name: item.chat_source
        for item in skill.inputs
        if (not skill.permissions or item.chat_source in skill.permissions.context)
        if item.chat_source and given.get(item.name) in (None, "") and item.default is None
    }


def _of_children(root: Skill) -> dict[str, str]:
    return {
        f"{step.ref}/{name}": source
        for skill in root.with_called
        for step in skill.steps
        if step.ref
        for name, source in _sources(root.called[step.ref], step.inputs).items()
    }


def _values(skill: Skill, sources: Mapping[str, str], texts: Mapping[str, str]) -> dict[str, Any]:
    """`texts` has what could be read, by source. Any other input is asked for as usual."""
    return {
        item.name: value
        for item in skill.inputs
        if (value := convert(item, texts.get(sources.get(item.name, "")))) not in (None, "")
        if not fault(item, value)
    }


def for_child(tx: Transition, child: Skill) -> dict[str, Any]:
    return _values(child, _sources(child, tx.step.inputs), tx.run.chat)


def supply(tx: Transition, texts: Mapping[str, str]) -> None:
    run, frame = tx.run, tx.frame
    supplied = _values(tx.skill, run.context, texts)
    run.context = {}
    if kept := {s: texts[s] for s in _of_children(tx.root).values() if s in texts}:
        run.chat = kept
    if supplied:
        frame.inputs |= supplied
        frame.missing = [name for name in frame.missing if name not in supplied]
        tx.record("context", values=supplied)
        retitle(tx)


def retitle(tx: Transition) -> None:
    if tx.skill.title and not (tx.frame.missing or tx.frame.ref):
        # A title is not worth failing a run for: the skill's name stands in.
        with suppress(StepFailure):
            title = " ".join(tx.render(tx.skill.title, "title").split())
            short = title if len(title) <= _TITLE_CHARACTERS else title[:_TITLE_CHARACTERS] + "…"
            tx.run.title = short or tx.run.title
