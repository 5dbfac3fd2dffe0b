"""Workers that fail, die, report late and repeat their work. The real ones serve where they can."""

from engine.approvals.lookups import NobodyFound
from engine.machine import effects, events
from engine.tools.types import Call, ToolError, ToolResult
from state.workers import choices
from state.workers.inquiries import inquire, show_lapses
from state.workers.people import find_people
from tests.machine.random_runs.library import TOOLS
from tests.machine.random_runs.model import Model
from tests.machine.random_runs.rulebook import place_of
from tests.machine.random_runs.team import NAMES


class Workers:
    def __init__(self, world):
        self.world, self.rng, self.model = world, world.rng, Model(world)

    def _happens(self, chance):
        return not self.world.is_calm and self.rng.random() < chance

    async def read(self, _, arguments):
        """The lookup's tool."""
        if manager := self.world.team.managers[NAMES[f"slack:{arguments['id']}"]]:
            return manager
        raise ToolError("It is down.")

    async def take(self, seat):
        work = seat.jobs[id := self.rng.choice([*seat.jobs])]
        if id not in seat.run.awaited:
            reports = [events.WorkFailed(id, "It is not wanted any more.")]
        elif self._happens(0.005):
            reports = [events.SetAside("It kills its workers.", id, self.rng.random() < 0.6)]
        else:
            reports = await self._perform(seat, work)
        del seat.jobs[id]
        seat.old_jobs.append(work)
        seat.mail += reports
        # A write takes its time, and so leaves room for others.
        if not self._happens(0.6 if id in seat.story.flights else 0.08):
            await self.deliver(seat, -len(reports))

    async def repeat_job(self, seat):
        """Another worker takes over a job, whether or not the first has reported."""
        kinds = effects.CallTool | effects.StartSkill
        if old := [work for work in seat.old_jobs[-4:] if isinstance(work, kinds)]:
            work = self.rng.choice(old)
            if isinstance(work, effects.CallTool) or work.id in seat.run.awaited:
                seat.story.features.add("repeated job")
                seat.mail += await self._perform(seat, work)

    async def deliver(self, seat, position=None):
        if not seat.mail:
            return
        event = seat.mail.pop(self.rng.randrange(len(seat.mail)) if position is None else position)
        seat.old_mail.append(event)
        made = seat.send(event)
        if any(
            "The edit was not applied" in str(getattr(e, "notice", ""))
            for e in made
            if isinstance(event, events.CallRefused)
        ):
            work = next(work for work in seat.old_jobs if work.id == event.effect)
            seat.story.deeds[place_of(work.arguments)].editors.pop()
        await show_lapses(self.world, event, seat.run)

    def repeat_report(self, seat):
        if seat.old_mail:
            seat.story.features.add("repeated event")
            seat.send(self.rng.choice(seat.old_mail[-5:]))

    async def _perform(self, seat, work):
        """The reports that it gives rise to, in order."""
        id, world = work.id, self.world
        match work:
            case effects.Proceed():
                return [events.Proceeded(id)]
            case effects.CallModel():
                return [await self.model.call(seat, work)]
            case effects.SearchOffer():
                return [await choices.search_offer(world, seat.run, work)]
            case effects.StartSkill():
                return [await self.model.start_skill(seat, work)]
            case effects.Purchase():
                poor = events.WorkFailed(id, "The balance is too low.", final=True)
                return [poor if self._happens(0.1) else events.Purchased(id, work.prices)]
            case effects.Retrieve():
                return [events.Retrieved(id, {"docs": [{"text": "So.", "source": "a.md"}]})]
            case effects.FindPeople():
                return [await find_people(world, self, seat.run, work, 0)]
        if not isinstance(work, effects.Consult) and self._happens(0.05):
            return [
                self.rng.choice([self._refusal(id, "")] * 3 + [events.WorkFailed(id, "Broke.")])
            ]
        if isinstance(work, effects.PrepareCall):
            return [events.CallPrepared(id, Call(tool=TOOLS[work.name], arguments=work.arguments))]
        try:
            findings, people = await inquire(world, self, seat.run, work.inquiry)
        except NobodyFound as error:
            seat.story.features.add("lookup failed")
            return [events.WorkFailed(id, str(error), final=True)]
        if isinstance(work, effects.Consult):
            return [events.Consulted(id, findings, people)]
        return await self._send(seat, work, people, findings)

    def _refusal(self, effect, token):
        why, server = self.rng.choice([("absent", None), ("outdated", None), ("absent", "wiki")])
        return events.CallRefused(effect, token, "No.", why, server)

    async def _send(self, seat, work, people, findings):
        id, token, world = work.id, str(self.rng.random()), self.world
        made = seat.send(
            event := events.CallStarting(id, token, work.call.tool.read_only, people, findings)
        )
        if is_let_through := seat.run.may_send(id, token):
            world.referee.writes.judge(seat, work, token, made)
        await show_lapses(world, event, seat.run)
        if not is_let_through:
            return [events.WorkFailed(id, "The call may not be sent.")]
        item = place_of(work.call.arguments).rpartition(":")[2]
        result = ToolResult(
            text=f"secret-of-{seat.story.asker.requester}",
            value=int(item) if item.isdigit() else None,
            is_error=self._happens(0.1),
        )
        outcome = (
            self._refusal(id, token) if self._happens(0.05) else events.CallReturned(id, result)
        )
        if self._happens(0.1):
            # It timed out, and may yet report.
            return [events.WorkFailed(id, "No answer."), outcome][: self.rng.choice([1, 2])]
        return [outcome]
