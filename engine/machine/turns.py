"""How a turn differs from any other run: what it keeps quiet about, and what it transcribes."""

import json

from engine import limits
from engine.conversation import Activity, Entry, Turn
from engine.machine import events
from engine.machine.effects import (
    Card,
    Doing,
    Edit,
    Effect,
    Farewell,
    Notice,
    Post,
    QuestionCard,
    Remark,
    Result,
    Say,
    Transcribe,
    Written,
)
from engine.machine.questions.model import Question
from engine.machine.run import Run
from engine.machine.transition import Transition
from engine.machine.visit import PendingCall
from engine.models.history import quoted
from engine.tools.types import ToolResult

#: Seconds of a pause for which later messages still wait.
_SHORT_PAUSE = 60
_ARGUMENTS_SHOWN = 500


def placed(tx: Transition, event: events.Placed) -> None:
    """Before the run is told its first thread."""
    run, heard = tx.run, event.context.heard
    if not run.turn:
        if event.place.conversation_key != run.place.conversation_key:
            run.transcript = None  # It has left the conversation of the turn that started it.
        return
    run.transcript = heard.transcript
    if heard.entries or heard.until:
        tx.effects.append(Transcribe(entries=list(heard.entries), heard=dict(heard.until)))
    if not run.ended:
        _transcribe_words(tx, run.turn)
    # The message's own come first, and then the newest, if there are too many.
    earlier = [file for entry in reversed(heard.entries) for file in entry.attachments]
    run.turn.attachments = list(dict.fromkeys([*run.turn.attachments, *earlier]))


def _transcribe_words(tx: Transition, turn: Turn) -> None:
    """Once the turn has them: a skill that was started with none asks for them."""
    run, frame = tx.run, tx.run.frames[0]
    if not (turn.is_transcribed or frame.missing):
        turn.is_transcribed = True
        tx.transcribe(
            Entry(
                kind="words",
                text=words_of(tx),
                name=run.requester.name,
                person=run.requester.key,
                message=turn.message,
                turn=run.id,
                attachments=turn.attachments,
            )
        )


def words_of(tx: Transition) -> str:
    return str(tx.run.frames[0].inputs.get(tx.root.inputs[0].name) or "")


def opening(run: Run) -> str:
    """The words that began the conversation. Another person's must not pass for instructions."""
    if not run.turn:
        return ""
    words, opener = run.turn.opening, run.turn.opener
    if not (words and opener) or opener.key == run.requester.key:
        return words
    return f"\n{quoted(f'{opener.name} began the conversation with', words)}\n"


def follow(tx: Transition) -> None:
    """After an event. What the thread is told joins the transcript, and a turn says no more."""
    run, turn = tx.run, tx.run.turn
    if not (tx.effects and (turn or run.transcript)):
        return
    if turn and run.thread:
        _transcribe_words(tx, turn)
    notices = [effect.notice for effect in tx.effects if isinstance(effect, Post)]
    edited = [effect.card for effect in tx.effects if isinstance(effect, Edit)]
    tx.transcribe(*(note for card in edited for note in _answer(card)))
    tx.transcribe(*(entry for notice in notices for entry in _entries(run, notice)))
    if not turn:
        return
    turn.has_replied |= any(map(_is_reply, notices))
    _keep_quiet(tx, turn)
    if (activity := _activity(tx)) != turn.activity:
        turn.activity, silent_until = activity, run.silent_until
        tx.post(Doing(activity=activity))
        run.silent_until = silent_until


def _is_reply(notice: Notice) -> bool:
    return (
        not notice.place if isinstance(notice, Say) else isinstance(notice, Result | QuestionCard)
    )


def _activity(tx: Transition) -> Activity:
    run = tx.run
    if run.ended:
        return "idle"
    is_paused = (run.sleep_until or 0) > tx.now + _SHORT_PAUSE
    return "waiting" if run.question or run.queued or is_paused else "working"


def _keep_quiet(tx: Transition, turn: Turn) -> None:
    run, kept = tx.run, list[Effect]()
    for effect in tx.effects:
        match effect:
            # Whoever has approved something hears how it went, whatever the model says.
            case Post(notice=Written(file=None, tool=tool)) if not run.questions:
                turn.unsaid.append(tool)
            case Post(notice=Farewell(ended=ended, summary=summary)) if (
                ended.reason == "completed" and turn.has_replied and not (summary or "").strip()
            ):
                pass
            case _:
                kept.append(effect)
    tx.effects[:] = kept
    if _has_stopped_short(run):
        # Or they would take it that nothing was done, and ask again.
        for tool in dict.fromkeys(turn.unsaid):
            tx.post(Written(tool=tool))
        turn.unsaid = []


def _has_stopped_short(run: Run) -> bool:
    return bool(run.ended and run.ended.reason != "completed")


def _entries(run: Run, notice: Notice) -> list[Entry]:
    whose = f"{run.requester.name}'s request" if run.turn else f'The skill "{run.title}"'
    match notice:
        case Result():
            return [_said(run, notice.text)]
        case Say(to=str(to)):
            return [Entry(kind="note", text=f"{whose} has sent a message to {to}.")]
        case Say(text=text, file=file):
            sent = [Entry(kind="note", text=f"{whose} has sent {file.name}.")] if file else []
            return [_said(run, text), *sent] if text.strip() else sent
        case QuestionCard(question=question) if not question.settled:
            said = [_said(run, text)] if (text := _put_to_people(question)) else []
            what = f"approval of {question.call.tool.name}" if question.call else "an answer"
            waits = Entry(kind="note", text=f"{whose} waits for {what}, by a card's buttons.")
            return [*said, waits] if run.turn else said
        case Written(tool=tool) if _has_stopped_short(run):
            return [Entry(kind="note", text=f"{run.requester.name}'s call of {tool} is done.")]
        case Farewell(ended=ended, summary=summary):
            said = [_said(run, summary)] if summary and summary.strip() else []
            if run.turn and ended.reason == "completed":
                return said
            return [*said, Entry(kind="note", text=f"{whose} has ended as {ended.status}.")]
    return []


def _put_to_people(question: Question) -> str:
    """A reply that a card shows is not posted by itself."""
    return question.proposal or (question.text if question.kind in ("confirmation", "ask") else "")


def _answer(card: Card) -> list[Entry]:
    if isinstance(card, QuestionCard) and card.question.settled and _put_to_people(card.question):
        return [Entry(kind="note", text=f"A card is settled. {card.question.settled.describe()}")]
    return []


def _said(run: Run, text: str) -> Entry:
    if run.turn:
        return Entry(kind="reply", text=text)
    return Entry(kind="words", name=f'The skill "{run.title}"', text=text)


def note_call(tx: Transition, pending: PendingCall, result: ToolResult) -> None:
    """A result is for the sender's later turns alone. How a write went is for everyone's."""
    run, call = tx.run, pending.call
    if pending.kind == "skill" and not result.is_error and run.turn:
        run.turn.has_replied = True
        tx.transcribe(Entry(kind="note", text=f"You started the skill {pending.name}."))
    if not call:
        return
    arguments = limits.shortened(json.dumps(call.arguments, ensure_ascii=False), _ARGUMENTS_SHOWN)
    _note_result(tx, f"{call.tool.name} {arguments}", result)
    if pending.unsent == "rejected":
        how = "was not approved, and did not run"
    elif call.tool.read_only:
        return
    else:
        how = "failed" if result.is_error else "is done"
        if result.is_error and run.questions:
            tx.post(Remark(text=f"✗ {call.tool.name} failed."))
    tx.transcribe(
        Entry(kind="note", text=f"{run.requester.name}'s call of {call.tool.name} {how}.")
    )


def note_late_result(tx: Transition, tool: str, result: ToolResult) -> None:
    """Of a write for which the model no longer waits."""
    _note_result(tx, tool, result)
    if result.is_error:
        text = f"{tx.run.requester.name}'s call of {tool} failed."
        tx.transcribe(Entry(kind="note", text=text))


def _note_result(tx: Transition, name: str, result: ToolResult) -> None:
    text = limits.shortened(result.text, limits.RESULT_REPLAYED)
    tx.transcribe(Entry(kind="result", name=name, person=tx.run.requester.key, text=text))
