"""Plays one run: lets it work, puts each question to the person, and passes the answer on."""

import getpass
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rich.console import Console

from bots.terminal.asking import Asker, Cancel, NoAnswer
from bots.terminal.drawing import literal
from bots.terminal.surface import PLACE, Terminal
from bots.views.question import question_form
from bots.views.run import draw
from engine.approvals.rules import TERMINAL
from engine.conversation import Turn
from engine.machine.effects import Farewell, Notice, QuestionCard, RunCard
from engine.machine.questions.model import Question
from engine.machine.run import Run
from engine.people import Person
from engine.refusal import InvalidValues, Refused
from engine.skills.model import Skill
from state.relay import Relay


def _local_person() -> Person:
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        name = "you"
    return Person(surface=TERMINAL, id="local", name=name)


@dataclass
class Player:
    """`start` and `resume` raise Refused only if they have changed nothing."""

    _relay: Relay
    _drive: Callable[[str], Awaitable[None]]
    _terminal: Terminal
    _asker: Asker
    _errors: Console
    _person: Person = field(default_factory=_local_person)
    #: By id: each run as it was last seen, and its skill; they outlast an interruption.
    #: The first is the one that was asked for, and the others are its hand-overs.
    seen: dict[str, tuple[Skill, Run]] = field(default_factory=dict)
    #: By id: what a turn's model said last.
    replies: dict[str, str] = field(default_factory=dict)

    async def start(self, skill: Skill, given: Mapping[str, Any]) -> None:
        turn = None
        if skill.conversational:
            # A thread of its own, so that no command reads what another has said.
            thread = PLACE.model_copy(update={"thread": secrets.token_hex(8)})
            words = str(given.get(skill.inputs[0].name, ""))
            turn = Turn(
                thread=thread,
                asked_in=PLACE.conversation_key,
                at=time.time(),
                opening=words,
                is_caught_up=True,
            )
        run = await self._relay.start(skill, given, self._person, PLACE, turn=turn)
        await self._play_through(skill, run)

    async def resume(self, run_id: str, retry: bool, cancel: bool) -> None:
        run = await self._relay.read(run_id.strip().lower())
        if run.place.surface != TERMINAL:
            where = run.place.surface.capitalize()
            raise Refused(f"Run {run.id} was started in {where}, so answer it there.")
        skill = await self._relay.skill_of(run)
        if cancel:
            run = await self._relay.cancel(run.id, self._person)
        elif retry:
            run = await self._relay.retry(run.id, self._person)
        if run.thread and not run.turn:
            self._show(skill, run, RunCard())
        await self._play_through(skill, run)

    async def _play_through(self, skill: Skill, run: Run) -> None:
        await self._play_with_hand_overs(skill, run)
        if all(run.ended for _, run in self.seen.values()):
            self._report_unused()

    async def _play_with_hand_overs(self, skill: Skill, run: Run) -> None:
        """No worker serves the terminal's runs, so what a turn starts is played here too."""
        await self._play(skill, run)
        records = await self._relay.history(run.id) if run.turn else []
        started = []
        for record in records:
            if record.what == "reply" and not (record.within or record.detail["calls"]):
                self.replies[run.id] = record.detail["text"]
            elif record.what == "handed_over" and record.detail["run"] not in self.seen:
                other = await self._relay.read(record.detail["run"])
                self.seen[other.id] = await self._relay.skill_of(other), other
                started.append(other.id)
        before = run.id
        for id in started:
            if self.seen[before][1].ended:
                await self._play_with_hand_overs(*self.seen[id])
            before = id

    async def _play(self, skill: Skill, run: Run) -> None:
        while True:
            self.seen[run.id] = skill, run
            before = self._terminal.latest
            with self._terminal.working():
                await self._drive(run.id)
            run = await self._relay.read(run.id)
            self.seen[run.id] = skill, run
            if self._terminal.latest is before:
                self._remind(skill, run)
            if run.ended:
                return
            if run.question:
                scripted = bool(self._asker.unused)
                try:
                    run = await self._answer(run, run.question)
                except NoAnswer:
                    return
                except Refused as refused:
                    self._errors.print(literal(str(refused), "red"))
                    if scripted:
                        # The remaining --choose values were meant for other questions.
                        self.seen[run.id] = skill, await self._relay.read(run.id)
                        return

    async def _answer(self, run: Run, question: Question) -> Run:
        person = self._person
        if question.survey:
            # Nobody else can reach this run, so the keyboard answers for each in turn.
            person = question.survey.awaited[0]
            self._terminal.console.print(literal(f"Answering for {person.name}", "bold"))
        try:
            choice = self._asker.choice(question)
            if question.choices[choice].fields:
                return await self._fill_in(run, question, choice, person)
        except Cancel:
            return await self._relay.cancel(run.id, self._person)
        return await self._relay.answer(run.id, person, PLACE, question.number, choice, None)

    async def _fill_in(self, run: Run, question: Question, choice: int, person: Person) -> Run:
        """A refused form is asked again, starting from what was typed."""
        form, number = question_form(run, question, choice), question.number
        while True:
            scripted = bool(self._asker.unused)
            values = self._asker.values(form, question)
            is_edit = question.choices[choice].verb == "edit"
            if is_edit and not scripted and not self._asker.confirms(form.submit):
                return run
            try:
                return await self._relay.answer(run.id, person, PLACE, number, choice, values)
            except InvalidValues as refused:
                if scripted:
                    raise
                self._errors.print(literal(str(refused), "red"))
                form = replace(form, values=values)

    def _remind(self, skill: Skill, run: Run) -> None:
        """Shows again what another process printed."""
        if run.ended:
            farewell = Farewell(ended=run.ended, summary=run.summary, failure=run.failure)
            self._show(skill, run, farewell)
        elif run.question:
            self._show(skill, run, QuestionCard(question=run.question))

    def _show(self, skill: Skill, run: Run, notice: Notice) -> None:
        self._terminal.show(draw(skill, run, notice, self._terminal.prefix))

    def _report_unused(self) -> None:
        if self._asker.unused:
            unused = ", ".join(f'"{typed}"' for typed in self._asker.unused)
            self._errors.print(literal(f"No question was left for --choose {unused}.", "yellow"))
