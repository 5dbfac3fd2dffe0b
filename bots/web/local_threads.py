"""One thread as a person of the local chat reads it: a run's, or a conversation."""

from dataclasses import dataclass

from bots.views import listings
from bots.views.blocks import View
from bots.views.question import question_card
from bots.views.run import cancel_button, run_card
from bots.web.local_reader import Reader, is_working, thread_of
from bots.web.local_surface import MESSAGES_KEPT, PLACE, thread_holding
from bots.web.local_views import Json, described, described_button
from engine.machine import access
from engine.machine.run import Run
from engine.people import Place

_PRUNED = f"Earlier messages are gone: the local chat keeps the latest {MESSAGES_KEPT:,}."
_PRIVATE = "This run is private, so the rest of its thread is for its requester alone."


@dataclass(frozen=True)
class OnShow:
    """What a page's address stands for. With neither part, it is the start page."""

    run: Run | None = None
    #: None unless the person can read it and write in it.
    thread: Place | None = None

    @property
    def is_conversation(self) -> bool:
        """A run that has opened a thread of its own is none, whatever is said there later."""
        run = self.run
        return bool(self.thread and (not run or run.turn or run.place.thread))


class Threads(Reader):
    async def on_show(self, run_id: str | None, thread_id: str | None) -> OnShow | None:
        """None if there is no such thing for this person."""
        if run_id:
            run = await self.run(run_id)
            return OnShow(run, self.open_thread(run)) if run else None
        if not thread_id:
            return OnShow()
        turns = await self.turns()
        threads = [thread_holding(m) for m in await self.messages() if m["run"] in turns]
        threads += filter(None, (self.open_thread(run) for run in await self.live() if run.turn))
        return next((OnShow(thread=t) for t in threads if t.thread == thread_id), None)

    async def live_in(self, shown: OnShow) -> list[Run]:
        """Oldest first."""
        return [
            run
            for run in reversed(await self.live())
            if (shown.run and run.id == shown.run.id)
            or (shown.thread and self.open_thread(run) == shown.thread)
        ]

    async def thread(self, shown: OnShow) -> Json:
        """The start page has the messages that belong to no run."""
        run, live = shown.run, await self.live_in(shown)
        stored = await self._messages_of(shown, {each.id for each in (*live, run) if each})
        if not (run or shown.thread):
            return {"messages": [_message(message, None) for message in stored]}
        graphs = await self._graphs(stored)
        messages = [_message(message, graphs.get(message["id"])) for message in stored]
        whole = shown.thread or (run and thread_of(run))
        if whole and not any(str(message["id"]) == whole.thread for message in stored):
            messages = await self._made_whole(run, live, messages)
        in_view = list(graphs.values())
        if run and self.may_see_graph(run):
            in_view = [run.id, *in_view] if run.turn else [run.id]
        # The turns behind the one at work are only messages so far.
        queued = [each.id for each in live if is_working(each)][1:]
        return {
            "id": shown.thread and shown.thread.thread,
            "is_conversation": shown.is_conversation,
            "run": run and await self.row(run),
            "messages": messages,
            "live": [await self._standing(each) for each in live if each.id not in queued],
            "graph": in_view[-1] if in_view else None,
        }

    async def _messages_of(self, shown: OnShow, runs: set[str]) -> list[Json]:
        readable = await self.messages()
        runs |= {m["run"] for m in readable if thread_holding(m) == shown.thread}
        runs = runs if shown.run or shown.thread else {""}
        # The copies of one post share its key. The last is the one that was sent for an approver.
        return list({m["key"] or m["id"]: m for m in readable if m["run"] in runs}.values())

    async def _graphs(self, stored: list[Json]) -> dict[int, str]:
        """For each run's first message, the run, if its graph is open to this person."""
        turns, graphs = await self.turns(), {}
        for run_id, first in {m["run"]: m for m in reversed(stored)}.items():
            if "author" in first and run_id in turns:
                # Reading each of a long conversation's turns would be slow.
                is_open = first["author"]["id"] == self.person.id
            else:
                is_open = bool((run := await self.run(run_id)) and self.may_see_graph(run))
            if is_open:
                graphs[first["id"]] = run_id
        return dict(sorted(graphs.items()))

    async def _standing(self, run: Run) -> Json:
        may_manage = access.is_party(run, self.person, self.relay.rules)
        buttons = cancel_button(run) if may_manage else ()
        return await self.row(run) | {"buttons": [*map(described_button, buttons)]}

    async def _made_whole(
        self, run: Run | None, live: list[Run], messages: list[Json]
    ) -> list[Json]:
        """A thread whose start is pruned or private gets its cards from the runs themselves."""
        roster = self.relay.rules.roster
        is_shut_out = run and run.requester.key != self.person.key and _is_direct(run)
        whole = [_drawn("gap", listings.message(_PRIVATE if is_shut_out else _PRUNED)), *messages]
        if run and not run.turn:
            card = run_card(await self.relay.skill_of(run), run, roster=roster)
            whole.insert(0, _drawn("run", card))
        offered = {action for message in messages for action in _actions(message)}
        for each in live:
            if question := each.question:
                view = question_card(each, question, roster=roster)
                asked = _drawn(f"question-{each.id}-{question.number}", view)
                if not _actions(asked) & offered:
                    whole.append(asked)
        return whole


def _is_direct(run: Run) -> bool:
    return run.private or run.place.conversation != PLACE.conversation


def _message(stored: Json, graph: str | None) -> Json:
    shown: Json = {
        name: stored[name] for name in ("id", "view", "author", "text") if name in stored
    }
    if "author" in stored:
        shown |= {"at": stored["at"], "files": [file["name"] for file in stored["files"]]}
    return shown | {"graph": graph}


def _drawn(id: str, view: View) -> Json:
    return {"id": id, "view": described(view)}


def _actions(message: Json) -> set[str]:
    """Those that answer a question."""
    buttons = message["view"]["buttons"] if "view" in message else ()
    return {button["action"] for button in buttons if button["action"].startswith("answer:")}
