"""A sample of every kind of card and form, drawn from runs that the real machine plays."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import yaml

from bots.views import listings
from bots.views.blocks import Form, View
from bots.views.question import question_form
from bots.views.run import draw
from bots.views.skills import skill_list
from engine.approvals.roster import Accounts, Roster
from engine.approvals.rules import Rules
from engine.machine import events, reducer
from engine.machine.effects import (
    AtWork,
    CallTool,
    Edit,
    Farewell,
    Notice,
    Nudge,
    Post,
    PrepareCall,
    QuestionCard,
    Result,
    RunCard,
    Written,
)
from engine.models.types import Completion
from engine.people import Person, Place
from engine.skills.loader import Loaded
from engine.skills.model import Skill
from engine.tools.diff import unified
from engine.tools.types import CREATE_FILE, Call, FileChange, Tool, ToolResult, WrittenFile

#: 2026-03-02 12:00 UTC.
_START = 1_772_452_800.0
_NAMES = {"sam": "Sam Ortiz", "rhea": "Rhea Kapoor", "omar": "Omar Haddad", "lin": "Lin Wei"}
_RUNBOOK = "# Restarts\n\nTell #ops first.\nDrain the node.\nWait 5 minutes.\nRestart it.\n"
_FILES = {"runbooks/restart.md": _RUNBOOK}
_RELEASE = {
    "version": "2.4",
    "changes": "Search finds archived orders\nExports no longer time out",
    "channel": "stable",
    "regions": "eu, us",
    "share": "",
    "announce": "true",
}
_NOTES = """## What is new in 2.4

- **Search** finds archived orders.
- Exports no longer time out. See [the guide](https://docs.example.com/exports).

| Region | Starts | Users | Owner |
|---|---|---|---|
| eu | Monday | 12,400 | Rhea |
| us | Tuesday | 31,950 | Omar |
| asia | Thursday | 8,020 | Lin |

To go back, run `shop rollback 2.3`.
"""


def samples(surface: str, prefix: str = "/skill ") -> dict[str, View | Form]:
    """By name. The people in them are made up, and are on `surface`."""
    written = yaml.safe_load(Path(__file__).with_name("sample_skills.yaml").read_bytes())
    skills = {id: Skill.model_validate({"id": id, **keys}) for id, keys in written.items()}
    people = {
        alias: Person(
            surface=surface, id=f"U0{alias.upper()}", name=name, email=f"{alias}@example.com"
        )
        for alias, name in _NAMES.items()
    }

    def play(skill: str, **inputs: str) -> _Play:
        return _Play(skills[skill], inputs, people, prefix)

    found: dict[str, View | Form] = {}

    refund = play("refund")
    waiting = refund.run
    found["approval"] = refund.card("rhea", "omar", "lin")
    found["edit form"] = refund.form("Edit")
    found["run card, waiting"] = refund.show(RunCard())
    found["approval with a vote"] = refund.choose("Approve", "rhea").card("rhea", "omar", "lin")
    found["reminder"] = refund.wait(3600).latest(Nudge, "omar", "lin")
    found["approval, approved"] = refund.choose("Approve", "omar").settled()
    found["write done"] = refund.send_call().latest(Written)
    found["summary"] = refund.latest(Farewell)
    found["run card, completed"] = refund.show(RunCard())
    found["approval, rejected"] = play("refund").choose("Reject", "lin").settled()
    found["approval, expired"] = play("refund").wait(5 * 3600).settled()

    edited = play("refund").choose("Edit", "rhea", {"amount": "120"})
    found["approval after an edit"] = edited.card("omar", "lin")

    short = play("notes", path="notes/ideas.md", text="# Ideas\n\n- Ask before restarts.\n")
    found["approval of a new file"] = short.card()
    found["file written"] = short.choose("Approve").send_call().latest(Written)
    changed = _RUNBOOK.replace("5 minutes", "until its jobs have ended")
    found["approval of a diff"] = play("notes", path="runbooks/restart.md", text=changed).card()
    rows = "".join(f"{n},2026-03-02,order {1000 + n},{n * 7 % 300}.00 EUR\n" for n in range(500))
    found["approval of 500 lines"] = play("notes", path="exports/orders.csv", text=rows).card()

    access = play("access")
    found["approval of several calls"] = access.card()
    found["run card, paused"] = access.choose("Approve").send_call().show(RunCard())
    found["approval of a clean-up"] = access.cancel("sam").card()
    found["run card, cleaning up"] = access.show(RunCard())
    found["outcome unknown"] = access.choose("Approve").send_call(lost=True).card()

    release = play("release")
    found["inputs"] = release.card()
    found["form"] = release.form("Fill in")
    errors = {"version": "Write it like 2.4."}
    found["form with an error"] = release.form("Fill in", _RELEASE | {"version": "two"}, errors)
    found["inputs, answered"] = release.choose("Fill in", values=_RELEASE).settled()
    found["run card, running"] = release.show(RunCard())
    found["model at work"] = release.wait(10).latest(AtWork)
    found["failure"] = release.fail("The model did not answer within 120 s.").latest(Farewell)
    found["run card, failed"] = release.show(RunCard())
    release.send(events.Retried(people["sam"]))
    found["confirmation"] = release.reply(_NOTES).card()
    found["table"] = release.show(Result(step="draft", text=_NOTES))
    found["inbox"] = listings.inbox([waiting, release.run])
    found["cancelled"] = release.cancel("sam").latest(Farewell)
    found["run card, cancelled"] = release.show(RunCard())

    turn = play("helpdesk", words="What is in 2.4?")
    found["reply of a turn"] = turn.reply(_NOTES).latest(Result)
    chosen = _Play(skills["release"], {}, people, prefix, events.Chosen(("helpdesk",), "owed"))
    found["skill that a model chose"] = chosen.choose("Fill in", values=_RELEASE).card()
    found["skill that a model chose, started"] = chosen.choose("Run").settled()

    loaded = [
        Loaded(id=id, folder=Path(id), skill=skill, problems=[]) for id, skill in skills.items()
    ]
    found["list"] = skill_list(loaded, prefix)
    found["info"] = listings.skill_info(skills["release"])
    found["runs"] = listings.run_list("Runs here", [waiting, short.run, release.run], "")
    found["help"] = listings.help_view(prefix)
    return found


class _Play:
    """One run, with this in place of its workers."""

    def __init__(
        self,
        skill: Skill,
        inputs: Mapping[str, str],
        people: Mapping[str, Person],
        prefix: str,
        chosen: events.Chosen | None = None,
    ) -> None:
        self._skill, self._people, self._prefix, self._now = skill, people, prefix, _START
        requester = people["sam"]
        linked = {alias: Accounts(email=person.email) for alias, person in people.items()}
        self._rules = Rules(roster=Roster(people=linked))
        self._place = Place(surface=requester.surface, conversation="sample", thread="1")
        started = events.Started(
            run_id=f"{skill.id}q7k2m4x6w3ab"[:12],
            inputs=inputs,
            requester=requester,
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
        return self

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

    def send_call(self, lost: bool = False) -> Self:
        """Every call that is approved."""
        while isinstance(work := self._work, CallTool):
            self.send(events.CallStarting(work.id, "sample", False))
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
    call = Call(tool=Tool(name=name, parameters={}), arguments=arguments)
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
