"""One run of the real machine for the sample cards, with no worker or platform."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from bots.views.blocks import Form, View
from bots.views.question import question_form
from bots.views.run import draw
from engine.approvals.roster import Accounts, Roster
from engine.approvals.rules import API, Rules
from engine.machine import events, reducer
from engine.machine.effects import (
    CallTool,
    Consult,
    Edit,
    Keep,
    Notice,
    Post,
    PrepareCall,
    QuestionCard,
)
from engine.models.types import Completion
from engine.people import Person, Place
from engine.skills.model import Skill
from engine.tools.diff import unified
from engine.tools.types import CREATE_FILE, Call, FileChange, Tool, ToolResult, WrittenFile

#: 2026-03-02 12:00 UTC.
_START = 1_772_452_800.0
RUNBOOK = "# Restarts\n\nTell #ops first.\nDrain the node.\nWait 5 minutes.\nRestart it.\n"
_FILES = {"runbooks/restart.md": RUNBOOK}


class Play:
    """One run, with this in place of its workers."""

    def __init__(
        self,
        skill: Skill,
        inputs: Mapping[str, str],
        people: Mapping[str, Person],
        prefix: str,
        chosen: events.Chosen | None = None,
        rules: Rules | None = None,
    ) -> None:
        """If the rules have a token, it starts the run."""
        self._skill, self._people, self._prefix, self._now = skill, people, prefix, _START
        requester, owner, rules = people["sam"], None, rules or Rules()
        for name in rules.tokens:
            owner = requester.model_copy(update={"name": "sam"})
            requester = Person(surface=API, id=name, name=name)
        linked = {alias: Accounts(email=person.email) for alias, person in people.items()}
        self._rules = replace(rules, roster=Roster(people=linked))
        self._place = Place(surface=requester.surface, conversation="sample", thread="1")
        started = events.Started(
            run_id=f"{skill.id.strip('#').partition('_')[0]}q7k2m4x6w3ab"[:12],
            inputs=inputs,
            requester=requester,
            owner=owner,
            place=self._place,
            chosen=chosen or events.Chosen(),
        )
        self.run, effects = reducer.start(skill, started, self._now, self._rules)
        self._effects = list(effects)
        self.send(events.Placed(self._place, self._place))

    def send(self, event: events.Event) -> Self:
        self.run, effects = reducer.advance(self._skill, self.run, event, self._now, self._rules)
        self._effects += effects
        if isinstance(work := self._work, PrepareCall):
            self.send(events.CallPrepared(work.id, _prepared(work.name, work.arguments)))
        elif isinstance(work, Consult):
            self.send(events.Consulted(work.id, self._findings))
        return self

    @property
    def _findings(self) -> events.Findings:
        kept = [effect.standing for effect in self._effects if isinstance(effect, Keep)]
        return events.Findings(standing=kept)

    @property
    def _work(self) -> object:
        awaited = self.run.awaiting
        return next((e for e in self._effects if awaited and getattr(e, "id", 0) == awaited), None)

    def choose(self, label: str, by: str = "sam", values: Mapping[str, str] | None = None) -> Self:
        number, position = self.run.questions, self._position(label)
        return self.send(events.Answered(self._people[by], self._place, number, position, values))

    def cancel(self, by: str) -> Self:
        return self.send(events.Cancelled(self._people[by]))

    def wait(self, seconds: float) -> Self:
        self._now += seconds
        return self.send(events.Tick())

    def reply(self, text: str) -> Self:
        completion = Completion(text=text, model="sample")
        return self.send(events.ModelReplied(self.run.awaiting or 0, completion))

    def fail(self, message: str) -> Self:
        return self.send(events.WorkFailed(self.run.awaiting or 0, message))

    def lack_account(self, server: str) -> Self:
        effect = self.run.awaiting or 0
        return self.send(events.CallRefused(effect, "sample", "", "invalid", sign_in=server))

    def send_call(self, lost: bool = False) -> Self:
        """Every call that is approved."""
        while isinstance(work := self._work, CallTool):
            self.send(events.CallStarting(work.id, "sample", False, findings=self._findings))
            if lost:
                return self.fail("The server closed the connection before it answered.")
            file, given = None, work.call.arguments
            if work.call.change:
                file = WrittenFile(name=given["filePath"], content=given["content"])
            self.send(events.CallReturned(work.id, ToolResult(text="Done.", file=file)))
        return self

    def show(self, notice: Notice, *called: str) -> View:
        people = [self._people[alias] for alias in called]
        roster = self._rules.roster
        return draw(self._skill, self.run, notice, self._prefix, people, graph=True, roster=roster)

    def latest(self, kind: type[Notice], *called: str) -> View:
        posted = (effect.notice for effect in reversed(self._effects) if isinstance(effect, Post))
        return self.show(next(notice for notice in posted if isinstance(notice, kind)), *called)

    def card(self, *called: str) -> View:
        assert self.run.question
        return self.show(QuestionCard(question=self.run.question), *called)

    def settled(self) -> View:
        edited = (effect.card for effect in reversed(self._effects) if isinstance(effect, Edit))
        return self.show(next(card for card in edited if isinstance(card, QuestionCard)))

    def form(
        self,
        label: str,
        typed: Mapping[str, str] | None = None,
        errors: Mapping[str, str] | None = None,
    ) -> Form:
        assert self.run.question
        return question_form(self.run, self.run.question, self._position(label), typed, errors)

    def _position(self, label: str) -> int:
        assert self.run.question
        return [choice.label for choice in self.run.question.choices].index(label)


def _prepared(name: str, arguments: dict[str, Any]) -> Call:
    schema: dict[str, Any] = {"properties": {key: {} for key in arguments}}
    personal = "wiki" if name.startswith("wiki_") else None
    call = Call(tool=Tool(name=name, parameters=schema, personal=personal), arguments=arguments)
    if name == CREATE_FILE:
        path = arguments["filePath"]
        old = _FILES.get(path)
        diff, whole = unified(old or "", arguments["content"])
        call.change = FileChange(
            summary=f"{'Overwrites' if old else 'Creates'} {path}.",
            diff=diff,
            covers=["content"] if whole else [],
            basis=old and "sample",
        )
    return call
