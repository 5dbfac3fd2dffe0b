"""Drives the run machine by hand: one run, with its effects kept for inspection."""

import tempfile
from pathlib import Path

import yaml

from engine.machine import events, transitions
from engine.machine.effects import CallModel, Post, Record
from engine.models.types import Completion
from engine.people import Person, Place
from engine.rules import Rules
from engine.skills.loader import load_skill

ANA = Person(surface="slack", id="U1", name="Ana")
BO = Person(surface="slack", id="U2", name="Bo")
CHANNEL = Place(surface="slack", conversation="C1")
THREAD = Place(surface="slack", conversation="C1", thread="1.1")


def load(manifest):
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "demo")
        folder.mkdir()
        (folder / "skill.yaml").write_text(yaml.safe_dump({"name": "Demo", **manifest}))
        return load_skill(folder)


def skill_of(*steps, **keys):
    loaded = load({"steps": list(steps), **keys})
    assert loaded.skill, loaded.problems
    return loaded.skill


def llm(id, message="Go", **keys):
    return {"id": id, "type": "llm", "message": message, **keys}


def confirm(id, message="Sure?", **keys):
    return {"id": id, "type": "confirmation", "message": message, **keys}


def option(label, action="continue", goto=None):
    return {"label": label, "action": action} | ({"goto_step": goto} if goto else {})


class Bench:
    def __init__(self, skill, given=None, rules=None, placed=True):
        self.skill, self.rules, self.now = skill, rules or Rules(), 1_700_000_000.0
        self.run, effects = transitions.start(
            skill, "r1", given or {}, ANA, CHANNEL, self.now, self.rules
        )
        self.effects = list(effects)
        if placed:
            self.send(events.Placed(CHANNEL, THREAD))

    def send(self, event):
        self.run, effects = transitions.advance(self.skill, self.run, event, self.now, self.rules)
        self.effects += effects
        return effects

    def reply(self, text):
        completion = Completion(text=text, model="m", note=None, tokens=10)
        return self.send(events.ModelReplied(self.run.awaiting, completion))

    def fail(self, message="It broke."):
        return self.send(events.WorkFailed(self.run.awaiting, message))

    def choose(self, label, by=ANA, values=None, place=THREAD):
        question = self.run.question
        position = [choice.label for choice in question.choices].index(label)
        return self.send(events.Answered(by, place, question.number, position, values))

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
