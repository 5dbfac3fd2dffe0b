"""Commands about one run, and which run they mean."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from bots.chat.context import Context
from bots.views import listings
from bots.views.blocks import Action, Button, View, say
from bots.views.question import question_card
from bots.views.run import run_card
from engine.machine.run import Run, Status
from engine.people import Person, Place
from engine.refusal import Refused
from state.runs import indexes


class Managing(Context):
    async def show(self, run_id: str) -> View:
        """A private copy of the open question, with buttons that work like any other copy's."""
        run = await self.relay.read_as(run_id, self.request.person, self.request.place)
        if not run.question:
            return await self.status(run_id)
        return question_card(run, run.question, roster=self.relay.rules.roster)

    async def status(self, rest: str) -> View:
        run = await self._meant(rest, "status", lambda run: True)
        card = run_card(await self.relay.skill_of(run), run, roster=self.relay.rules.roster)
        more = (say(run.failure.describe()),) if run.failure else ()
        # A private copy is never edited, so a button on it would outlive its use.
        # But a turn has no other card that could lead to its graph.
        offered = run.turn and self.relay.rules.live_graphs
        buttons = (Button("Graph", Action("graph", run.id)),) if offered else ()
        return replace(card, footer=card.footer + more, buttons=buttons)

    async def cancel(self, rest: str) -> View | None:
        words = rest.lower().split()
        force = words[-1:] == ["force"]
        act = partial(self.relay.cancel, force=force)
        run_id = " ".join(words[:-1] if force else words)
        run = await self._manage(run_id, "cancel", ("running", "waiting"), act)
        if run is None or run.thread == self.request.place:
            return None
        state = "is cancelled" if run.ended else "is cancelled, and ends once it has cleaned up"
        history = await self.relay.history(run.id) if force else ()
        undone = [step for r in history if r.what == "forced" for step in r.detail["undone"]]
        left = f" This clean-up is left undone: {', '.join(undone)}." if undone else ""
        return listings.message(f"{run.title} ({run.id}) {state}.{left}")

    async def stop(self) -> View | None:
        request = self.request
        live = await self.relay.runs(indexes.live(indexes.in_thread(request.place)))
        if (working := _working(live)) and not await self.relay.has_handled(request.key):
            await self.relay.cancel(working[0].id, request.person, request.place, request.key)
        return None

    async def retry(self, rest: str) -> View | None:
        run = await self._manage(rest, "retry", ("failed",), self.relay.retry)
        if run is None or run.thread == self.request.place:
            return None
        return listings.message(f"{run.title} ({run.id}) goes on from where it failed.")

    async def _manage(
        self,
        run_id: str,
        verb: str,
        statuses: tuple[Status, ...],
        act: Callable[[str, Person, Place, str], Awaitable[Run]],
    ) -> Run | None:
        """The run after the act, or None if this request is a repeat."""
        request = self.request
        if await self.relay.has_handled(request.key):
            return None
        meant = _as_id(run_id) or (await self._meant("", verb, lambda r: r.status in statuses)).id
        return await act(meant, request.person, request.place, request.key)

    async def _meant(self, run_id: str, verb: str, fits: Callable[[Run], bool]) -> Run:
        """The run that was named, or else the only one here that the command can be about."""
        person, place = self.request.person, self.request.place
        if run_id := run_id or self.request.about or "":
            return await self.relay.read_as(_as_id(run_id), person, place)
        index = indexes.in_thread(place)
        turns = await self.relay.runs(indexes.turns_in(place))
        turns = [run for run in turns if not place.thread or run.thread == place]
        # In Teams a new post is a thread of its own, and speaks of the whole channel.
        if not ((place.thread and turns) or await self.relay.runs(index, most=1)):
            index = indexes.in_conversation(place)
        live = await self.relay.runs(indexes.live(index))

        def likeliest(among: list[Run]) -> list[Run]:
            fitting = [run for run in among if fits(run)]
            fitting = [run for run in fitting if run.requester.key == person.key] or fitting
            return _working(fitting) or fitting

        runs = likeliest(live)
        if not runs:
            recent = sorted([*await self.relay.runs(index), *turns], key=lambda r: -r.started_at)
            # With none that fits, the latest gives the reason why not.
            runs = (likeliest(recent) or recent)[:1]
        if not runs:
            raise Refused(f"There is no run here. Name one: {self.prefix}{verb} RUN")
        if len(runs) > 1:
            listed = ", ".join(f"{run.id} ({run.title})" for run in runs)
            raise Refused(f"Say which run, as in {self.prefix}{verb} {runs[0].id}: {listed}.")
        return runs[0]


def _working(newest_first: list[Run]) -> list[Run]:
    """Of the turns that are running, the oldest is at work and the others wait for it."""
    return [run for run in newest_first if run.turn and run.status == "running"][-1:]


def _as_id(text: str) -> str:
    return text.strip("`").lower()
