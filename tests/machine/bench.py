"""Drives the run machine by hand: one run, with its effects kept for inspection."""

import io
import json
import tempfile
from pathlib import Path

import yaml
from rich.console import Console

from bots.terminal.drawing import draw
from bots.views.run import run_card
from engine.approvals.rules import Rules
from engine.machine import events, reducer
from engine.machine.effects import (
    CallModel,
    CallTool,
    Edit,
    Post,
    PrepareCall,
    Proceed,
    Record,
    RunCard,
)
from engine.models.types import Completion, Offer, Spend, ToolCall
from engine.people import Person, Place
from engine.skills.loader import load_skill
from engine.tools.types import Call, Tool, ToolResult

ANA = Person(surface="slack", id="U1", name="Ana")
BO = Person(surface="slack", id="U2", name="Bo")
CHANNEL = Place(surface="slack", conversation="C1")
THREAD = Place(surface="slack", conversation="C1", thread="1.1")
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}


def load(manifest):
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "demo")
        folder.mkdir()
        text = yaml.dump({"name": "Demo", **manifest}, Dumper=yaml.CSafeDumper)
        (folder / "skill.yaml").write_text(text)
        (folder / "example.md").write_text("Like {{ this }}")
        return load_skill(folder)


def skill_of(*steps, called=(), **keys):
    loaded = load({"steps": list(steps), **keys})
    assert loaded.skill, loaded.problems
    return loaded.skill.calling({s.id: s for child in called for s in child.with_called})


def llm(id, message="Go", **keys):
    return {"id": id, "type": "llm", "message": message, **keys}


def confirm(id, message="Sure?", **keys):
    return {"id": id, "type": "confirmation", "message": message, **keys}


def tool(id, name="put", params=None, **keys):
    return {"id": id, "type": "tool", "tool": name, "params": params or {"n": 1}, **keys}


def call(id, ref="kid", **keys):
    return {"id": id, "type": "skill", "ref": ref, **keys}


def option(label, action="continue", goto=None):
    return {"label": label, "action": action} | ({"goto_step": goto} if goto else {})


def words(view):
    """All that a view says, with its folds open."""
    console = Console(file=io.StringIO(), soft_wrap=True)
    for block in (*view.body, *view.footer):
        console.print(draw(block, formatted=False))
    return console.file.getvalue()


class Bench:
    def __init__(self, skill, given=None, rules=None, placed=True, by=ANA, **keys):
        self.skill, self.rules, self.now = skill, rules or Rules(), 1_700_000_000.0
        asked = events.Started(run_id="r1", inputs=given or {}, requester=by, place=CHANNEL, **keys)
        self.run, effects = reducer.start(skill, asked, self.now, self.rules)
        self.effects, self.sent = list(effects), []
        if placed:
            self.send(events.Placed(CHANNEL, THREAD))

    def send(self, event):
        before, card, text = self.run, run_card(self.skill, self.run), self.run.model_dump_json()
        self.run, effects = reducer.advance(self.skill, self.run, event, self.now, self.rules)
        assert before.model_dump_json() == text, "a part was changed in place"
        if self.run.thread and not self.run.turn and card != run_card(self.skill, self.run):
            assert any(isinstance(e, Edit) and e.card == RunCard() for e in effects), "stale card"
        self.effects += effects
        return effects

    def reply(self, text):
        completion = Completion(
            text=text, model="m", spend=Spend(model="m", tokens=10, credits=0.01)
        )
        return self.send(events.ModelReplied(self.run.awaiting, completion, self.offer))

    def fail(self, message="It broke."):
        return self.send(events.WorkFailed(self.run.awaiting, message))

    def choose(self, label, by=ANA, values=None, place=THREAD):
        question = self.run.question
        position = [choice.label for choice in question.choices].index(label)
        return self.send(events.Answered(by, place, question.number, position, values))

    @property
    def work(self):
        """The effect that the run awaits."""
        return next((e for e in self.effects if vars(e).get("id", 0) == self.run.awaiting), None)

    @property
    def offer(self):
        return Offer(names={name: name for name in getattr(self.work, "tools", ())})

    def ask_for(self, *calls):
        """The model replies with these (tool, arguments)."""
        calls = [
            ToolCall(id=f"c{n}", name=name, arguments=json.dumps(arguments))
            for n, (name, arguments) in enumerate(calls)
        ]
        completion = Completion(text="", model="m", calls=calls)
        self.send(events.ModelReplied(self.run.awaiting, completion, self.offer))

    def prepare(self):
        work = self.work
        tool = Tool(name=work.name, parameters=SCHEMA, read_only=work.name.startswith("get"))
        self.send(events.CallPrepared(work.id, Call(tool=tool, arguments=work.arguments)))

    def begin(self, work=None, token="t"):
        """What a worker does before it sends. Whether it may."""
        work = work or self.work
        self.send(events.CallStarting(work.id, token, work.call.tool.read_only))
        if allowed := self.run.may_send(work.id, token):
            self.sent.append(work.call.exactly())
        return allowed

    def finish(self, effect=None, text="done", is_error=False):
        result = ToolResult(text=text, value=text, is_error=is_error)
        self.send(events.CallReturned(effect or self.run.awaiting, result))

    def settle(self):
        """Perform tool work until the run needs something else."""
        while isinstance(self.work, PrepareCall | CallTool | Proceed):
            if isinstance(self.work, Proceed):
                self.send(events.Proceeded(self.work.id))
            elif isinstance(self.work, PrepareCall):
                self.prepare()
            elif self.begin():
                self.finish()
        return self

    @property
    def labels(self):
        return [choice.label for choice in self.run.question.choices]

    def wait(self, seconds):
        self.now += seconds
        return self.send(events.Tick())

    @property
    def outputs(self):
        return self.run.frames[0].outputs

    @property
    def requests(self):
        return [effect.request for effect in self.effects if isinstance(effect, CallModel)]

    def posted(self, kind):
        return [e.notice for e in self.effects if isinstance(e, Post) and e.notice.kind == kind]

    def recorded(self, what):
        return [e for e in self.effects if isinstance(e, Record) and e.what == what]
