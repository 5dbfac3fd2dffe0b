"""What one person of the local chat may read: the list of runs, and a run's thread."""

import sys
from contextlib import suppress
from dataclasses import dataclass

from bots.views import listings
from bots.views.blocks import View
from bots.views.question import question_card
from bots.views.run import cancel_button, run_card
from bots.web.local_surface import MESSAGES_KEPT, PLACE, LocalSurface, conversation_of, direct_to
from bots.web.local_views import Json, described, described_button
from engine.approvals.rules import LOCAL
from engine.machine import access
from engine.machine.run import Run
from engine.people import Person, Place
from state.relay import Relay
from state.runs import indexes
from state.runs.store import NoSuchRun

_LATEST_RUNS = 50
_ABOUT_CHARACTERS = 80
_PRUNED = f"Earlier messages are gone: the local chat keeps the latest {MESSAGES_KEPT:,}."
_PRIVATE = "This run is private, so the rest of its thread is for its requester alone."


@dataclass(frozen=True)
class Reader:
    _relay: Relay
    _surface: LocalSurface
    _person: Person

    async def run(self, run_id: str) -> Run | None:
        """None unless it is there for this person. The data folder may hold real runs too."""
        with suppress(NoSuchRun):
            run = await self._relay.read(run_id)
            return run if self._may_see(run) else None
        return None

    def place(self, run: Run | None) -> Place:
        """Where this person meets the run. Nobody meets one that is not theirs to see."""
        if run is None:
            return direct_to(self._person)
        if run.requester.key == self._person.key:
            return run.place
        is_public = not run.private or PLACE.conversation_key in run.destinations
        return PLACE if is_public else direct_to(self._person)

    async def runs(self) -> list[Json]:
        """Every run that has not ended, and the latest that have. Newest first."""
        # Format 1 kept private runs in the channel, and a run is there until its card is posted.
        places = PLACE, *map(direct_to, self._surface.people.values())
        names = [indexes.in_conversation(place) for place in places]
        live = await self._relay.runs(*map(indexes.live, names), most=sys.maxsize)
        latest = await self._relay.runs(*names, most=len(live) + _LATEST_RUNS)
        runs = {run.id: run for run in (*live, *latest)}
        return [await self._row(run) for run in runs.values() if self._may_see(run)]

    async def thread(self, run_id: str) -> Json | None:
        """With no id, the messages that belong to no run."""
        if not run_id:
            return {"messages": [*map(_message, await self._messages(""))]}
        if not (run := await self.run(run_id)):
            return None
        stored = await self._messages(run.id)
        messages = [*map(_message, stored)]
        if run.thread and not any(str(message["id"]) == run.thread.thread for message in stored):
            messages = await self._made_whole(run, messages)
        may_manage = access.is_party(run, self._person, self._relay.rules)
        buttons = [*map(described_button, cancel_button(run) if may_manage else ())]
        return {"run": await self._row(run), "messages": messages, "buttons": buttons}

    def _may_see(self, run: Run) -> bool:
        is_local = run.requester.surface == LOCAL
        return is_local and access.may_see(run, self._person, self.place(run), self._relay.rules)

    async def _messages(self, run_id: str) -> list[Json]:
        readable = PLACE.conversation, direct_to(self._person).conversation
        # The copies of one post share its key. The last is the one that was sent for an approver.
        found = {
            message["key"] or message["id"]: message
            for message in await self._surface.messages()
            if message["run"] == run_id and conversation_of(message) in readable
        }
        return list(found.values())

    async def _made_whole(self, run: Run, messages: list[Json]) -> list[Json]:
        """A thread whose start is pruned or private gets its cards from the run itself."""
        is_shut_out = run.private and run.requester.key != self._person.key
        whole = [
            _drawn(
                "run",
                run_card(await self._relay.skill_of(run), run, roster=self._relay.rules.roster),
            ),
            _drawn("gap", listings.message(_PRIVATE if is_shut_out else _PRUNED)),
            *messages,
        ]
        if run.question:
            view = question_card(run, run.question, roster=self._relay.rules.roster)
            card = _drawn(f"question-{run.question.number}", view)
            if not _actions(card) & {action for m in messages for action in _actions(m)}:
                whole.append(card)
        return whole

    async def _row(self, run: Run) -> Json:
        skill = await self._relay.skill_of(run)
        inputs = run.frames[0].inputs
        given = (inputs.get(f.name) for f in skill.inputs if inputs.get(f.name) != f.default)
        texts = (value for value in given if isinstance(value, str))
        return {
            "id": run.id,
            "title": run.title,
            # It tells apart the runs of a skill that gives them no title.
            "about": next(texts, "")[:_ABOUT_CHARACTERS] if run.title == skill.name else "",
            "requester": run.requester.name,
            "started_at": run.started_at,
            "private": run.private,
            "status": run.status,
            "asks": run.question and run.question.kind,
            "awaited": [person.brief() for person in self._awaited(run)],
            "paused_until": run.sleep_until,
            "model_at_work": run.awaiting in run.model_calls,
        }

    def _awaited(self, run: Run) -> list[Person]:
        """As in `inbox`, a question that is open to anyone waits first of all for its requester."""
        question, roster = run.question, self._relay.rules.roster
        if question is None:
            return []
        able = [
            p for p in self._surface.people.values() if access.is_awaited(run, question, p, roster)
        ]
        named = [p for p in able if access.may_vote(run, question, p, roster, by_name=True)]
        return named or [p for p in able if p.key == run.requester.key] or able


def _message(stored: Json) -> Json:
    return {"id": stored["id"], "view": stored["view"]}


def _drawn(id: str, view: View) -> Json:
    return {"id": id, "view": described(view)}


def _actions(message: Json) -> set[str]:
    """Those that answer a question."""
    actions = (button["action"] for button in message["view"]["buttons"])
    return {action for action in actions if action.startswith("answer:")}
