"""A model that calls anything, and the judge of what it is shown, offered and allowed to start."""

import json
import re
from itertools import count

from engine.machine import events
from engine.models.types import Completion, ModelError, Spend, ToolCall
from state.workers import choices
from state.workers.model_calls import call_model
from tests.machine.random_runs.library import PLAIN, REACH, TALKERS, TOOLS
from tests.machine.random_runs.rulebook import Asker, Case
from tests.machine.random_runs.story import Story
from tests.machine.random_runs.team import AMOUNTS, NAMES

_TOOLS = ["put"] * 6 + ["get", "get_own", "drop"]
_IN_A_TURN = [*_TOOLS, *(f"skill_{id}" for id in (*TALKERS, *PLAIN)), "search_tools", "call_tool"]


class Model:
    def __init__(self, world):
        self.world, self.rng, self._numbers = world, world.rng, count()

    async def history_budget(self, _):
        return 900

    async def call(self, seat, work):
        if not self.world.is_calm and work.tools and self.rng.random() < 0.03:
            return events.AccountNeeded(work.id, "wiki")
        self._seat, self._read, self._last = seat, "", None
        event = await call_model(self.world, seat.run, work)
        if work.history:
            self._judge_prompt(seat.story, isinstance(event, events.SummedUp))
            if isinstance(event, events.ModelReplied) and not work.offer:
                self._judge_offer(seat, event.offer)
        return event

    async def complete(self, request):
        rng, is_calm = self.rng, self.world.is_calm
        self._read = "\n".join(message["content"] or "" for message in request.messages)
        if not is_calm and rng.random() < 0.07:
            raise ModelError("It is down.")
        many = rng.choice([0, 0, 1, 1, 2]) if request.tools and not is_calm else 0
        calls = [self._random_call() for _ in range(many)]
        text = "" if calls else rng.choice(["Done.", "true", "false"])
        spend = Spend(model="m", tokens=10, credits=0.01)
        return Completion(text=text, model="m", calls=calls, spend=spend)

    def _random_call(self):
        rng, number, is_turn = self.rng, next(self._numbers), self._seat.run.turn
        name, at = (
            rng.choice(_IN_A_TURN if is_turn else _TOOLS),
            re.search(r"at=(\S+)", self._read)[1],
        )
        arguments = {"n": rng.choice([*AMOUNTS * 2, "7"]), "at": f"{at}#{number}"}
        if name.startswith("skill_"):
            arguments = {}
        elif name == "search_tools":
            arguments = {"query": "put"}
        if is_turn and rng.random() < 0.2:
            name, arguments = "call_tool", {"name": name, "arguments": json.dumps(arguments)}
        return ToolCall(id=f"c{number}", name=name, arguments=json.dumps(arguments))

    async def start_skill(self, seat, work):
        world, story, id = self.world, seat.story, seat.run.skill
        asker, known, passed_by = story.asker, len(world.seats), [*story.passed_by, id]
        chosen = Asker(asker.team, asker.requester, asker.thread, [*asker.via, id], is_wanted=False)
        world.next_story = handed = Story(chosen, passed_by)
        event = await choices.start_skill(world, seat.run, work, 0)
        if len(world.seats) > known:
            run = world.seat(event.run_id).run
            assert (run.skill, work.inputs) not in story.started, "a skill was started twice"
            assert run.skill in REACH[id] - {*passed_by}, "a skill was out of reach"
            assert NAMES[run.requester.key] == asker.requester, "it runs as someone else"
            story.started.append((run.skill, work.inputs))
            handed.features |= {"chain of hand-overs"} if len(passed_by) > 1 else set()
        elif event.run_id:
            story.features.add("hand-over repeated")
        return event

    def _judge_prompt(self, story, is_summary):
        name = story.asker.requester
        owners = set(re.findall(r"secret-of-(ana|bo|cy|di)", self._read))
        assert owners <= (set() if is_summary else {name}), "it saw another's result"
        story.features |= {"result replayed to its owner"} if "> secret-of" in self._read else set()
        for line in self._read.splitlines():
            others = set(re.findall(r"order-of-(ana|bo|cy|di)", line)) - {name}
            assert not others or line.startswith(">"), "another's words pass for the sender's"

    def _judge_offer(self, seat, offer):
        id, story = seat.run.skill, seat.story
        asker, steps = story.asker, [self.world.library.steps[seat.skill.steps[0].id]]
        tools = {
            name
            for name in REACH[id] & TOOLS.keys()
            if asker.may([id], name)
            if not any("deny" in r and "if" not in r for r in Case(asker, steps, name, {}).matching)
        }
        assert set(offer.names.values()) == tools, "the wrong tools are offered"
        wanted = {
            other
            for other in REACH[id] - {*TOOLS, id, *story.passed_by}
            if asker.may([id, other, *["assistant"] * (other == "notes")])
        }
        assert set(offer.skills.values()) == wanted, "the wrong skills are offered"
