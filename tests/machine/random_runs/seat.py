"""One run, with its jobs and the reports that are on their way to it."""

import re

from bots.views.run import run_card
from engine.machine import effects, events, reducer
from engine.machine.run import Run
from state.commit.change import Change
from state.runs import parts


class Seat:
    def __init__(self, world, skill, started, story):
        self.world, self.skill, self.story = world, skill, story
        #: By effect: the work that no worker has taken.
        self.jobs = {}
        #: Reports that have yet to arrive, and the work and the reports that could come again.
        self.mail, self.old_jobs, self.old_mail = [], [], []
        self.events = 0
        self._commit(started, None, *reducer.start(skill, started, world.now, world.rules))

    @property
    def path(self):
        """The step under way, after those that called its skill."""
        frames = self.run.frames
        steps = (self.skill.called[f.ref].steps if f.ref else self.skill.steps for f in frames)
        pairs = zip(steps, frames, strict=True)
        return [each[f.index].id if f.index < len(each) else "output.to" for each, f in pairs]

    def send(self, event):
        world, before = self.world, self.run
        self.events += 1
        if world.log:
            world.log(f"{world.now - 4e9:.2f} {before.id} {_brief(event)}")
        if world.rng.random() < world.care:
            run, made = self._advance_with_care(event)
        else:
            run, made = reducer.advance(self.skill, before, event, world.now, world.rules)
        # Without effects, only a job's own commit stores the run.
        self._commit(event, before, run if made or hasattr(event, "effect") else before, made)
        return made

    def _commit(self, event, before, run, made):
        self.world.lines.update(before, run)
        self.run = run
        for each in made if self.world.log else ():
            if isinstance(each, effects.Record | effects.Work):
                self.world.log(f"    {run.id} {_brief(each)}")
        self.jobs |= {each.id: each for each in made if isinstance(each, effects.Work)}
        self.world.commit(made)
        self.world.referee.see(self, None if before is None else event, before, made)

    def _advance_with_care(self, event):
        """The costly checks. The run goes on from what the store would have read back."""
        world, before, text = self.world, self.run, self.run.model_dump_json()
        run, made = reducer.advance(self.skill, before, event, world.now, world.rules)
        assert before.model_dump_json() == text, "the run was changed in place"
        again = reducer.advance(self.skill, _reloaded(before), event, world.now, world.rules)
        assert again == (run, made), "it goes another way once it has been stored"
        is_expected = getattr(event, "effect", None) in (
            *before.awaited,
            *before.model_calls,
            *before.sendings,
        )
        may_change = made or is_expected or isinstance(event, events.RulesChanged)
        assert may_change or run == before, "it changed without an effect"
        if (
            run.thread
            and not run.turn
            and run_card(self.skill, before) != run_card(self.skill, run)
        ):
            cards = (each.card for each in made if isinstance(each, effects.Edit))
            assert effects.RunCard() in cards, "its card is stale"
        self.story.features.add("store and load")
        return again


def _brief(shown):
    if isinstance(shown, effects.Record):
        return f"{shown.what} {'/'.join([*shown.within, shown.step or ''])} {shown.detail}"[:240]
    if isinstance(shown, effects.CallTool):
        return f"CallTool(id={shown.id}, {shown.call.exactly()})"
    return re.sub(r"(Person|Place)\(surface='(\w+)', \w+='(\w+)'.*?\)", r"\2:\3", repr(shown))[:200]


def _reloaded(run):
    change = Change()
    parts.write(change, run, [])
    fields = {}
    for _, _, *pairs in change.commands:
        fields |= zip(pairs[::2], pairs[1::2], strict=True)
    return Run.model_validate_json(fields["json"], context=parts.Reader({}, fields))
