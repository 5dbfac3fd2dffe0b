"""Typed words as the answer to a thread's open question."""

import asyncio
import math
from contextlib import suppress

import regex

from bots.chat.request import Request
from bots.delivery.sending import read_copies
from engine.machine import access
from engine.machine.effects import card_of
from engine.machine.questions.model import Question
from engine.machine.run import Run
from engine.mentions import MENTION
from engine.people import Person, Place
from engine.refusal import Refused
from engine.skills.inputs import read_form
from engine.skills.model import Input
from state.conversations import Floor
from state.relay import Relay
from state.runs import indexes

#: Seconds for which a card may be on screen before its post is recorded.
_RECORDING_SECONDS = 1
_RECORDING_PAUSE = 0.02
#: What nobody types when they copy a label: emoji, quotes, a dash between words, a final stop.
_ORNAMENT = regex.compile(
    r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\uFE0F\u200D'‘’\"“”`]|:[a-z_]+:"
    r"|\s[-–—]+\s|[–—]|[.,!]+(?!\S)"
)


async def asking(relay: Relay, thread: Place) -> Run | None:
    """The run whose question is the thread's only open one, if words can answer that."""
    index = indexes.in_thread(thread) if thread.thread else indexes.in_conversation(thread)
    live = await relay.runs(indexes.live(index))
    match [run for run in live if run.question and run.thread == thread]:
        case [run] if run.question and run.question.is_open_to_words:
            return run
    return None


def is_their_turn(run: Run, person: Person, floor: Floor) -> bool:
    """With no mention, only the requester answers, and only if nobody else has written since."""
    assert run.question
    return person.key == run.requester.key and floor.others_at < run.question.asked_at


async def answer(relay: Relay, request: Request, run: Run, text: str) -> bool:
    """Whether the words were an answer to the run's question."""
    said, person, question = request.said, request.person, run.question
    assert said and question
    if said.at < question.asked_at or not (meant := _meant(question, text)):
        return False
    if not access.may_vote(run, question, await relay.identified(person, run), relay.rules.roster):
        return False
    # Words that were typed again because nothing seemed to happen are for the question before.
    if said.at < await _shown_at(relay, run, question):
        return False
    try:
        await relay.answer(
            run.id, person, request.place, question.number, *meant, typed_in=request.key
        )
    except Refused:
        if not await relay.has_handled(request.key):  # by another delivery, in the meantime
            raise
    return True


async def _shown_at(relay: Relay, run: Run, question: Question) -> float:
    with suppress(TimeoutError):
        async with asyncio.timeout(_RECORDING_SECONDS):
            while not (copies := read_copies(await relay.card(run.id, card_of(question.number)))):
                await asyncio.sleep(_RECORDING_PAUSE)
            return copies[0].at
    return math.inf


def _meant(question: Question, text: str) -> tuple[int, dict[str, str] | None] | None:
    """The choice that the words make, with its form's values."""
    choices, text = list(enumerate(question.choices)), text.strip()
    for spelling in (str.strip, _plain):
        typed = spelling(text).casefold()
        named = [n for n, choice in choices if spelling(choice.label).casefold() == typed]
        if typed and len(named) == 1:
            fields = question.choices[named[0]].fields
            return named[0], {} if fields and not any(f.required for f in fields) else None
    match [(n, choice.fields) for n, choice in choices if choice.tone != "danger"]:
        # "No, wait" must not choose an option just because that has room for a comment.
        case [(n, [field])] if text and (field.required or question.kind == "inputs"):
            # One word is an attempt at a number, and earns the reason why it is none.
            if len(text.split()) == 1 or _fits(field, text):
                return n, {field.name: text}
    return None


def _fits(field: Input, text: str) -> bool:
    if field.type == "person":
        return bool(MENTION.fullmatch(text))
    try:
        read_form([field], {field.name: text})
    except Refused:
        return False
    return True


def _plain(text: str) -> str:
    return "".join(_ORNAMENT.sub(" ", text).split())
