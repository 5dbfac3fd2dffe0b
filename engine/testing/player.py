"""Plays one test: the real machine, with the script in place of models, tools, people and time."""

from collections.abc import Sequence

from engine.conversation import Attachment, Turn
from engine.machine import events
from engine.machine.effects import (
    CallModel,
    CallTool,
    Consult,
    FindPeople,
    PrepareCall,
    Proceed,
    Record,
    Retrieve,
    SearchOffer,
    StartSkill,
    Work,
)
from engine.machine.hold import Line
from engine.machine.transition import Transition
from engine.skills.inputs import not_found
from engine.skills.model import Skill
from engine.testing import answering, calling, choices, inquiries, replying
from engine.testing.differences import differences
from engine.testing.model import Answer, Outcome, Passage, SkillTest
from engine.testing.replying import Model
from engine.testing.script import Mismatch
from engine.testing.stage import Stage
from engine.testing.thread import Thread
from engine.testing.together import Together


class Player:
    def __init__(
        self,
        skill: Skill,
        test: SkillTest,
        thread: Thread | None = None,
        files: Sequence[Attachment] = (),
    ) -> None:
        """`files` are attached to the message, if the run is a turn."""
        self._stage, self._files = Stage(skill, test, thread or Thread()), files
        self._together = Together(self._stage)

    @property
    def records(self) -> list[Record]:
        return self._stage.records

    @property
    def now(self) -> float:
        return self._stage.now

    async def play(self, model: Model | None = None) -> list[Mismatch]:
        stage = self._stage
        try:
            self._begin()
            while await self._move(model):
                pass
        except Mismatch as mismatch:
            return [mismatch, *stage.strays]
        run, expect, world = stage.run, stage.test.expect, stage.world
        root = run.model_copy(update={"frames": run.frames[:1]})
        scope = Transition(stage.skill, root, self.now, world.rules).scope()
        found = [*differences(expect, run, self.records, scope, stage.observed, world.name_of)]
        found += [m for m in stage.script.unused() if not (model and m.where[0] == "replies")]
        found += await choices.unprovable(stage.skill, expect.not_offered, world)
        return found and [*found, *stage.strays]

    def _begin(self) -> None:
        stage = self._stage
        world, given = stage.world, stage.test.run
        for item in (item for item in stage.skill.inputs if item.type == "person"):
            if isinstance(name := world.inputs.get(item.name), str) and name:
                raise Mismatch(("inputs", item.name), f'The input "{item.name}" {not_found(name)}')
        started = events.Started(
            run_id=given.id,
            inputs=world.inputs,
            requester=world.requester,
            place=world.place,
            on_behalf_of=world.people.get(given.on_behalf_of or ""),
            owner=world.owner,
            is_direct=given.direct,
            turn=self._turn() if stage.skill.conversational else None,
        )
        stage.start(started)
        thread, heard = stage.thread, events.Heard()
        if stage.skill.has_history:
            heard, thread.overheard = events.Heard("test", thread.overheard), []
        stage.send(
            events.Placed(world.place, world.thread, given.link, events.Context(heard=heard))
        )

    def _turn(self) -> Turn:
        thread, world = self._stage.thread, self._stage.world
        if thread.opening is None:
            thread.opener = world.requester
            thread.opening = str(
                self._stage.test.inputs.get(self._stage.skill.inputs[0].name) or ""
            )
        return Turn(
            thread=world.thread,
            asked_in=world.place.conversation_key,
            at=self.now,
            attachments=list(self._files),
            opening=thread.opening,
            opener=thread.opener,
        )

    async def _move(self, model: Model | None) -> bool:
        """Supplies what the run waits for. False once there is nothing more to do."""
        stage = self._stage
        run, answer = stage.run, stage.script.next_answer
        if hold := next((hold for hold in run.holds if not hold.is_held), None):
            # No other run has it, or not for longer than this.
            stage.wait_until(stage.test.run.queued)
            stage.send(events.LineSeen(hold.ticket, Line()))
        elif await self._together.move(model):
            pass
        elif answer and self._is_time_for(answer):
            answering.give(stage)
        elif works := [stage.work[effect] for effect in run.awaited if effect in stage.work]:
            # Beside the calls that are under way together, whatever else there is comes first.
            await self._serve(min(works, key=lambda w: isinstance(w, CallModel | CallTool)), model)
        elif run.question and stage.test.expect.status != "waiting":
            raise answering.missing(run.question)
        elif run.question or run.wake_at is None:
            return False
        else:
            stage.tick()
        return True

    async def _serve(self, work: Work, model: Model | None) -> None:
        stage = self._stage
        match work:
            case CallModel():
                await replying.answer(stage, work, model)
            case SearchOffer():
                stage.send(await choices.search_offer(stage.tx, stage.world, work))
            case StartSkill():
                stage.send(choices.start_skill(stage.tx, stage.world, work))
            case Proceed():
                stage.send(events.Proceeded(work.id))
            case Retrieve():
                self._retrieve(work)
            case FindPeople():
                stage.send(inquiries.find_people(work, stage.tx, stage.test, stage.world))
            case Consult():
                calling.consult(stage, work)
            case PrepareCall():
                calling.prepare(stage, work)
            case CallTool():
                calling.call(stage, work)
            case _:
                raise AssertionError(f"A test asks no price, so nothing leads to {work}")

    def _is_time_for(self, answer: Answer) -> bool:
        stage, run, script = self._stage, self._stage.run, self._stage.script
        if run.ended:
            return answer.do in ("retry", "end")
        if run.question or not (answer.interrupts and answer.at):
            return run.question is not None or answer.do == "end"
        # Only one that has a time can interrupt a delay, a model or a tool.
        if run.sleep_until:
            return stage.started_at + answer.at < run.sleep_until
        work = stage.work.get(run.awaiting or 0)
        if run.lanes or not isinstance(work, CallModel | CallTool | PrepareCall):
            return False  # The rest takes no time.
        coming = script.peek("replies" if isinstance(work, CallModel) else "tools", stage.step)
        if isinstance(coming, Outcome) and not coming.why:
            return False  # `calling.call` lets a cancel in once the call has started.
        return script.is_due(answer) and not (coming and script.is_due(coming))

    def _retrieve(self, work: Retrieve) -> None:
        found = self._stage.script.retrieve()
        passages = {
            query.collection: [
                (Passage(text=passage) if isinstance(passage, str) else passage).model_dump()
                for passage in found.get(query.collection, ())[: query.limit]
            ]
            for query in work.queries
        }
        self._stage.send(events.Retrieved(work.id, passages))
