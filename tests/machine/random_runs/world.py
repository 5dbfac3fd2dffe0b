"""A seed's world: a few runs that share a team, its rules, a thread, keys and a clock.

Things go wrong at random until the last run has started and had its time. Then nothing does any
more, and every run must come to its end.
"""

import random
from contextlib import suppress
from inspect import isawaitable
from unittest.mock import patch

from engine import limits
from engine.machine import effects, events
from engine.refusal import Refused
from engine.skills.conversational import equipped
from tests.machine.random_runs.library import library
from tests.machine.random_runs.lines import Lines
from tests.machine.random_runs.people import People
from tests.machine.random_runs.referee import Referee
from tests.machine.random_runs.room import Room
from tests.machine.random_runs.seat import Seat
from tests.machine.random_runs.team import Team
from tests.machine.random_runs.workers import Workers

#: Loading skills costs more than running them, so this many seeds in a row share theirs.
SEEDS_PER_LIBRARY = 5
_STARTS, _MOVES, _CALM_MOVES = 5, 150, 150


class World(Room):
    """`care` is the share of events that get the costly checks in `Seat`."""

    def __init__(self, seed, care, log=None):
        super().__init__(library(seed // SEEDS_PER_LIBRARY))
        self.rng, self.care, self.log, self.is_calm = random.Random(seed), care, log, False
        self.team = self.identities = Team(self.rng)
        self.lines, self.referee = Lines(self), Referee(self)
        self.people, self.workers = People(self), Workers(self)
        self.models, self.next_story = self.workers.model, None

    @property
    def rules(self):
        return self.team.rules

    async def start(self, skill, given, person, place, key, **more):
        if key not in self.seats:
            story, id = self.next_story, f"r{len(self.seats)}"
            asker = story.asker
            asker.via = list(dict.fromkeys([*asker.via, *["assistant"] * (skill.id == "notes")]))
            owed = () if asker.requester == "hook" else skill.prices
            started = events.Started(
                run_id=id, inputs=given, requester=person, place=place, owed=owed, **more
            )
            self.seats[key] = Seat(self, equipped(skill, self.rules.assistant), started, story)
            assert asker.may([skill.id]), "run_by did not stop a skill"
            traits = {"turn": skill.conversational, "token's run": asker.requester == "agent"}
            traits["scheduled run"] = started.occasion
            story.features |= {name for name, has in traits.items() if has}
        return self.seats[key].run

    async def play(self):
        rng = self.rng
        self._tell_team()
        small = {"CALLS_PER_CARD": 3, "UNATTENDED_STEPS": 25, "OFFERED": rng.choice([40, 3])}
        if rng.random() < 0.15:
            # So that anything can happen while the machine has paused for other runs.
            small["EVENT_WORK"] = 2 * limits.MOVE_WORK
        with patch.multiple(limits, **small):
            await self._storm()
            await self._calm()
        for seat in self.seats.values():
            self.referee.see_end(seat)

    @property
    def _busy(self):
        return [
            s for s in self.seats.values() if not s.run.ended or s.mail or s.jobs or s.run.holds
        ]

    async def _do(self, move, *given, **named):
        with suppress(Refused):
            if isawaitable(result := move(*given, **named)):
                await result

    async def _storm(self):
        rng, starts = self.rng, 0
        for _ in range(_MOVES):
            self.now += rng.choice([0, 0, 0.25, 1])
            busy = self._busy
            failed = [seat for seat in self.seats.values() if seat.run.status == "failed"]
            if failed and rng.random() < (0.04 if busy else 0.5):
                await self._do(self.people.retry, failed[-1])
            elif starts < _STARTS and (not busy or rng.random() < 0.04):
                starts += 1
                await self._do(self.people.begin)
            elif not busy:
                return
            elif rng.random() < self._unrest(seat := rng.choice(busy)):
                await self._do(self._upset(seat), seat)
            else:
                await self._move(seat)

    def _unrest(self, seat):
        """Most can go wrong between an approval and its call."""
        is_at_the_gate = any(isinstance(job, effects.CallTool) for job in seat.jobs.values())
        return 0.3 if is_at_the_gate else 0.1

    def _upset(self, seat):
        people, workers = self.people, self.workers
        is_covered = any(job.kind == "tool" and job.inquiry.scope for job in seat.jobs.values())
        moves = {
            self._reconfigure: 2,
            self._reorganise: 3,
            self._stall: 4,
            self._sleep: 1.5,
            self._break_view: 0.5,
            self._forget_callers: 5 * bool(seat.run.closing),
            people.cancel: 6 if seat.story.flights else 0.8,
            people.retry: 0.3,
            people.press_old: 1.5,
            people.end_standing: 8 if is_covered else 1,
            people.place: 0.3,
            workers.repeat_job: 2,
            workers.repeat_report: 2,
        }
        return self.rng.choices([*moves], moves.values())[0]

    async def _move(self, seat):
        """What it waits for, or one of those things."""
        run, rng = seat.run, self.rng
        if self.lines.woken and rng.random() < 0.7:
            self.lines.serve()
        elif not (run.thread or run.ended):
            self.people.place(seat)
        elif run.wake_at and run.wake_at <= self.now and rng.random() < 0.7:
            seat.send(events.Tick())
        elif seat.jobs and not (seat.mail and rng.random() < 0.3):
            await self.workers.take(seat)
        elif seat.mail and not (run.question and rng.random() < 0.7):
            await self.workers.deliver(seat)
        elif run.question:
            is_hopeless = run.question.choices and not self.people.awaited(seat)
            is_left = is_hopeless and rng.random() < 0.4
            await self._do(self._sleep if is_left else self.people.answer, seat)
        else:
            self._sleep(seat)

    def _sleep(self, seat):
        if seat.run.wake_at:
            self.now = max(self.now, seat.run.wake_at)
            seat.send(events.Tick())

    def _stall(self, _):
        self.now += self.rng.choice([30, 45, 70, 70, 150, 600, 4000])

    def _break_view(self, seat):
        run, rng = seat.run, self.rng
        lost = events.Undeliverable(run.questions or None, "Gone.", rng.random() < 0.3)
        seat.send(
            rng.choice([lost, events.SetAside("It kills its workers.", None, rng.random() < 0.5)])
        )

    def _forget_callers(self, seat):
        """As if format 1 had stored the run until now."""
        for frame in seat.run.closing.left:
            frame.callers = []
            seat.story.features.add("format 1 closing")

    def _tell_team(self):
        if self.log:
            self.log(self.team)

    def _reorganise(self, _):
        self.team.reorganise()
        self._tell_team()

    def _reconfigure(self, _):
        self.team.reconfigure()
        self._tell_team()
        # A click or a worker can get there before the review does.
        if self.rng.random() < 0.4:
            return
        writes, review = self.referee.writes, events.RulesChanged(self.team.directory())
        writes.grants = [grant for grant in writes.grants if grant.rule in self.team.policies]
        for seat in [*self.seats.values()]:
            if (seat.run.question or seat.run.standing_cards) and seat.send(review):
                assert not seat.send(review), "the same rules asked a second time"
            if (card := seat.run.question) and card.kind == "approval" and card.call:
                case = writes.case(seat.story, card.call.tool.name, card.call.arguments)
                assert not case.is_denied, f"a denied call is still asked about: {case}"

    async def _calm(self):
        """A skill can loop for ever, so at last its run is cancelled and its cards are left."""
        self.is_calm = True
        for move in range(20 * _CALM_MOVES):
            if not (busy := self._busy):
                return
            if move == _CALM_MOVES:
                for seat in busy:
                    await self._do(self.people.give_up, seat)
            else:
                await self._calm_move(busy, is_late=move > _CALM_MOVES)
        raise AssertionError(f"these never end: {[seat.run.id for seat in busy]}")

    async def _calm_move(self, busy, *, is_late):
        if self.lines.woken:
            return self.lines.serve()
        for seat in busy:
            run, card = seat.run, seat.run.question
            if not (run.thread or run.ended):
                return self.people.place(seat)
            if seat.mail or seat.jobs:
                return await (self.workers.deliver if seat.mail else self.workers.take)(seat)
            if card and not is_late and (not card.choices or self.people.awaited(seat)):
                with suppress(Refused):
                    return self.people.answer(seat, is_calm=True)
            if run.wake_at:
                return self._sleep(seat)
        waiting = [seat for seat in busy if any(hold.is_held for hold in seat.run.holds)]
        assert len(waiting) > 1, f"these are stuck: {[seat.run.id for seat in busy]}"
        return self.lines.break_circle(waiting)
