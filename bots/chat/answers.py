"""Typed words as the answer to a thread's open question."""

import regex

from bots.chat.request import Request
from engine.machine import access
from engine.machine.questions.model import Question
from engine.machine.run import Run
from state.conversations import Floor
from state.relay import Relay, run_id_for
from state.runs import indexes

#: By how much a platform's clock may be behind ours.
_SKEW_SECONDS = 2
#: What nobody types when they copy a label: emoji, quotes, a dash between words, a final stop.
_ORNAMENT = regex.compile(
    r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\uFE0F\u200D'‘’\"“”`]|:[a-z_]+:"
    r"|\s[-–—]+\s|[–—]|[.,!]+(?!\S)"
)


async def took(relay: Relay, request: Request, text: str, floor: Floor) -> bool:
    """Whether the words are dealt with: as an answer, or by their message's first delivery."""
    said, person = request.said, request.person
    assert said
    thread = said.thread
    index = indexes.in_thread(thread) if thread.thread else indexes.in_conversation(thread)
    live = await relay.runs(indexes.live(index))
    # After the runs are read, or a second delivery could answer the question that followed.
    if await relay.has_handled(request.key) or await relay.has_run(run_id_for(request.key)):
        return True
    asking = [run for run in live if run.question and run.thread == thread]
    if len(asking) != 1 or not (question := asking[0].question):
        return False
    run = asking[0]
    is_later = said.at > question.asked_at - _SKEW_SECONDS
    is_meant = said.is_addressed or _is_their_turn(run, question, request, floor)
    if not (question.is_open_to_words and is_later and is_meant):
        return False
    if not (answer := _answer(question, text)):
        return False
    voter = await relay.identified(person, run)
    if not access.may_vote(run, question, voter, relay.rules.roster) and question.poll:
        return False
    if question.kind == "inputs" and not relay.rules.roster.same(voter, run.requester):
        return False
    await relay.answer(
        run.id, person, request.place, question.number, *answer, typed_in=request.key
    )
    return True


def _is_their_turn(run: Run, question: Question, request: Request, floor: Floor) -> bool:
    """With no mention, only the requester answers, and only if nobody else has written since."""
    return request.person.key == run.requester.key and floor.others_at < question.asked_at


def _answer(question: Question, text: str) -> tuple[int, dict[str, str] | None] | None:
    """The choice that the words make, with its form's values."""
    choices = list(enumerate(question.choices))
    for spelling in (str.strip, _plain):
        typed = spelling(text).casefold()
        named = [n for n, choice in choices if spelling(choice.label).casefold() == typed]
        if typed and len(named) == 1:
            fields = question.choices[named[0]].fields
            return named[0], {} if fields and not any(f.required for f in fields) else None
    onward = [(n, choice) for n, choice in choices if choice.tone != "danger"]
    if text.strip() and len(onward) == 1 and len(fields := onward[0][1].fields) == 1:
        return onward[0][0], {fields[0].name: text.strip()}
    return None


def _plain(text: str) -> str:
    return "".join(_ORNAMENT.sub(" ", text).split())
