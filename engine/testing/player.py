"""Plays one test: the real machine, with the script in place of models, tools, people and time."""

import json
from collections.abc import Awaitable, Callable, Sequence

from engine.approvals.lookups import NobodyFound
from engine.approvals.surprises import file_meant
from engine.conversation import Attachment, Turn
from engine.machine import events, reducer
from engine.machine.effects import (
    CallModel,
    CallTool,
    Consult,
    Effect,
    Farewell,
    Keep,
    Post,
    PrepareCall,
    Proceed,
    Record,
    Result,
    Retrieve,
    SearchOffer,
    StartSkill,
    Transcribe,
    Work,
)
from engine.machine.offering import offer_for
from engine.machine.questions.model import Question
from engine.machine.transition import Transition
from engine.models.types import Completion, Offer, Spend, ToolCall
from engine.refusal import Refused
from engine.schemas.fitting import Misfit
from engine.skills.conversational import equipped
from engine.skills.model import Skill
from engine.suggest import suggest_or_list
from engine.testing import choices, inquiries
from engine.testing.differences import Observed, difference, differences
from engine.testing.model import Answer, Entry, Outcome, Passage, Reply, SkillTest
from engine.testing.script import Mismatch, Script
from engine.testing.thread import Thread
from engine.testing.world import World
from engine.tools.types import CREATE_FILE, REPLACE_IN_FILE, FileChange, ToolResult
from engine.yaml_reader import KeyPath

#: Answers a model call in place of the test's replies.
Model = Callable[[CallModel, Offer], Awaitable[events.Event]]
_INTERRUPTIONS = ("cancel", "end")


class Player:
    def __init__(
        self,
        skill: Skill,
        test: SkillTest,
        thread: Thread | None = None,
        files: Sequence[Attachment] = (),
    ) -> None:
        """`files` are attached to the message, if the run is a turn."""
        self._world, self._script = World(skill, test), Script(test)
        self._skill, self._test = equipped(skill, self._world.rules.assistant), test
        self._thread, self._files, self._observed = thread or Thread(), files, Observed()
        self._world.thread = self._thread.place = self._thread.place or self._world.thread
        #: Scripted calls of what was not offered. A test may mean them, so they only explain.
        self._strays: list[Mismatch] = []
        # Mid-millisecond, so that no rounding moves a timestamp.
        self._start = self.now = (test.run.start_time + 0.5) / 1000
        self._work: dict[int, Work] = {}
        self.records: list[Record] = []

    async def play(self, model: Model | None = None) -> list[Mismatch]:
        try:
            self._begin()
            while await self._move(model):
                pass
        except Mismatch as mismatch:
            return [mismatch, *self._strays]
        run = self._run
        root = run.model_copy(update={"frames": run.frames[:1]})
        scope = Transition(self._skill, root, self.now, self._world.rules).scope()
        unused = [m for m in self._script.unused() if not (model and m.where[0] == "replies")]
        found = [*differences(self._test.expect, run, self.records, scope, self._observed), *unused]
        found += await choices.unprovable(self._skill, self._test.expect.not_offered, self._world)
        return found and [*found, *self._strays]

    def _begin(self) -> None:
        world, given = self._world, self._test.run
        started = events.Started(
            run_id=given.id,
            inputs=self._test.inputs,
            requester=world.requester,
            place=world.place,
            on_behalf_of=world.people.get(given.on_behalf_of or ""),
            owner=world.owner,
            is_direct=given.direct,
            turn=self._turn() if self._skill.conversational else None,
        )
        try:
            self._run, effects = reducer.start(self._skill, started, self.now, world.rules)
        except Refused as refusal:
            raise Mismatch(("inputs",), f"The run was refused. {refusal}") from None
        self._keep(effects)
        thread, heard = self._thread, events.Heard()
        if self._skill.has_history:
            heard, thread.overheard = events.Heard("test", thread.overheard), []
        context = events.Context(heard=heard)
        self._send(events.Placed(world.place, world.thread, given.link, context))

    def _turn(self) -> Turn:
        thread, world = self._thread, self._world
        if thread.opening is None:
            thread.opener = world.requester
            thread.opening = str(self._test.inputs.get(self._skill.inputs[0].name) or "")
        return Turn(
            thread=world.thread,
            asked_in=world.place.conversation_key,
            at=self.now,
            attachments=list(self._files),
            opening=thread.opening,
            opener=thread.opener,
        )

    def _send(self, event: events.Event) -> None:
        rules = self._world.rules
        self._run, effects = reducer.advance(self._skill, self._run, event, self.now, rules)
        self._keep(effects)

    def _keep(self, effects: Sequence[Effect]) -> None:
        for effect in effects:
            match effect:
                case Record():
                    self.records.append(effect)
                case Keep():
                    inquiries.keep(self._thread, effect)
                case Transcribe():
                    self._thread.transcribe(effect.entries)
                case Post(notice=Result(text=text) | Farewell(summary=str(text))):
                    self._observed.said.append(text)
        self._work |= {effect.id: effect for effect in effects if isinstance(effect, Work)}

    async def _move(self, model: Model | None) -> bool:
        """Supplies what the run waits for. False once there is nothing more to do."""
        run, answer = self._run, self._script.peek("answers")
        assert answer is None or isinstance(answer, Answer)
        work = self._work.get(run.awaiting or 0)
        if answer and self._is_time_for(answer):
            self._answer(answer, self._script.take("answers"))
        elif isinstance(work, CallModel) and model:
            await self._ask(model, work)
        elif isinstance(work, CallModel):
            await self._reply(work)
        elif isinstance(work, SearchOffer):
            self._send(await choices.search_offer(self._standing, self._world, work))
        elif isinstance(work, StartSkill):
            self._send(choices.start_skill(self._standing, self._world, work))
        elif isinstance(work, Proceed):
            self._send(events.Proceeded(work.id))
        elif isinstance(work, Retrieve):
            self._retrieve(work)
        elif isinstance(work, Consult):
            if findings := self._inquire(work):
                self._send(events.Consulted(work.id, findings))
        elif isinstance(work, PrepareCall):
            self._prepare(work)
        elif isinstance(work, CallTool):
            self._call(work)
        elif run.question and self._test.expect.status != "waiting":
            raise Mismatch(("answers",), f"An answer is missing. {_describe(run.question)}")
        elif run.question or run.wake_at is None:
            return False
        else:
            self._tick()
        return True

    def _is_time_for(self, answer: Answer) -> bool:
        run = self._run
        if run.ended:
            return answer.do in ("retry", "end")
        if run.question or answer.do not in _INTERRUPTIONS or not answer.at:
            return run.question is not None or answer.do == "end"
        # Only one that has a time can interrupt a delay, a model or a tool.
        if run.sleep_until:
            return self._start + answer.at < run.sleep_until
        work = self._work.get(run.awaiting or 0)
        queue = "replies" if isinstance(work, CallModel) else "tools"
        coming = self._script.peek(queue, self._step)
        if isinstance(work, Retrieve | Proceed | SearchOffer | StartSkill | Consult) or (
            isinstance(coming, Outcome) and coming.is_of_a_sending
        ):
            # Those take no time, and `_call` lets a cancel in once the call has started.
            return False
        return self._script.is_due(answer) and not (coming and self._script.is_due(coming))

    @property
    def _standing(self) -> Transition:
        return Transition(self._skill, self._run, self.now, self._world.rules)

    @property
    def _step(self) -> str:
        return "/".join(step.id for step in self._standing.steps)

    def _tick(self) -> None:
        self.now = max(self.now, self._run.wake_at or 0)
        self._send(events.Tick())

    def _wait_for(self, entry: Entry) -> None:
        """Moves the clock to the entry's time, through every timer on the way."""
        until = self._start + (entry.at or 0)
        while self._run.wake_at is not None and self._run.wake_at <= until:
            self._tick()
        self.now = max(self.now, until)

    def _retrieve(self, work: Retrieve) -> None:
        found = self._script.retrieve()
        passages = {
            query.collection: [
                (Passage(text=passage) if isinstance(passage, str) else passage).model_dump()
                for passage in found.get(query.collection, ())[: query.limit]
            ]
            for query in work.queries
        }
        self._send(events.Retrieved(work.id, passages))

    async def _in_full(self, work: CallModel) -> tuple[CallModel, Offer]:
        """With the transcript and the files, as a worker would send it."""
        earlier = self._thread.history(self._run).attachments if work.history else ()
        offer = work.offer or await offer_for(self._standing, self._world, earlier)
        messages = self._thread.messages(work, self._run)
        self._observed.request(messages, offer)
        request = work.request.model_copy(update={"messages": messages})
        return work.model_copy(update={"request": request}), offer

    async def _ask(self, model: Model, work: CallModel) -> None:
        step = self._step
        if scripted := self._script.peek("replies", step):
            # Only its time counts, which the other entries' times rest on.
            self._script.take("replies", step)
            self._wait_for(scripted)
        event = await model(*await self._in_full(work))
        if isinstance(event, events.WorkFailed) and event.spend is None:
            # Or a skill's `on_error` could pass the test for a model that never answered.
            raise Mismatch(("replies", step), event.message)
        self._send(event)

    async def _reply(self, work: CallModel) -> None:
        step = self._step
        reply = self._script.peek("replies", step)
        if not isinstance(reply, Reply):
            last = next(r for r in reversed(self.records) if r.what in ("prompt", "reply"))
            again = " It is asked again after its last reply." if last.what == "reply" else ""
            message = f'A reply is missing: step "{step}" calls the model.{again} Add one.'
            raise Mismatch(("replies", step), message)
        where = self._script.take("replies", step)
        prompt = next(r for r in reversed(self.records) if r.what == "prompt").detail["text"]
        if reply.prompt not in (None, prompt):
            raise Mismatch((*where, "prompt"), difference("The prompt", reply.prompt, prompt))
        _, offer = await self._in_full(work)
        self._wait_for(reply)
        credits = reply.tokens / 1000 if reply.credits is None else reply.credits
        spend = Spend(model="script", tokens=reply.tokens, credits=credits)
        if reply.fail is not None:
            self._send(events.WorkFailed(work.id, reply.fail, spend if reply.tokens else None))
            return
        calls = []
        for n, call in enumerate(reply.calls):
            name = choices.as_offered(call.tool, work, offer, self._world)
            calls.append(ToolCall(id=f"call-{n}", name=name, arguments=_as_text(call.arguments)))
            if not offer.has(name):
                self._strays.append(Mismatch((*where, "calls", n), choices.not_offered(name)))
        text = reply.text if reply.data is None else json.dumps(reply.data, ensure_ascii=False)
        completion = Completion(text=text, model="script", spend=spend, calls=calls)
        self._send(events.ModelReplied(work.id, completion, offer))

    def _refuses(self, work: Work) -> bool:
        """Whether the script has this call go unsent. If so, the run has been told."""
        outcome = self._script.peek("tools", self._step)
        reasons: tuple[events.Why, ...] = ("absent", "invalid", "outdated")
        for why in reasons[: 2 if isinstance(work, PrepareCall) else 3]:
            if outcome and getattr(outcome, why) is not None and self._script.is_due(outcome):
                self._script.take("tools", self._step)
                self._wait_for(outcome)
                self._send(events.CallRefused(work.id, "", getattr(outcome, why), why))
                return True
        return False

    def _prepare(self, work: PrepareCall) -> None:
        visit = self._run.frames[-1].visit
        # A call that is prepared ahead of its turn must not take an earlier one's outcome.
        if not (visit and visit.focus) and self._refuses(work):
            return
        try:
            call = self._world.call(work.name, work.arguments)
        except Misfit as error:
            self._send(events.CallRefused(work.id, "", str(error), "invalid"))
            return
        if call.tool.name == REPLACE_IN_FILE:
            # As with a real file, whoever edits such a call must then approve what it changes.
            call.change = FileChange(
                summary="", diff="", path=file_meant(call, self._world.rules.workspace)[0]
            )
        self._send(events.CallPrepared(work.id, call))

    def _inquire(self, work: Consult | CallTool) -> events.Findings | None:
        """None if a lookup fails. If so, the run has been told."""
        try:
            return inquiries.answer(work.inquiry, self._test, self._thread, self._start, self.now)
        except NobodyFound as error:
            self._send(events.WorkFailed(work.id, str(error), final=True))
            return None

    def _call(self, work: CallTool) -> None:
        if not (findings := self._inquire(work)) or self._refuses(work):
            return
        step, call = self._step, work.call
        self._send(events.CallStarting(work.id, "test", call.tool.read_only, findings=findings))
        if not self._run.may_send(work.id, "test"):
            return
        outcome = self._script.peek("tools", step)
        if isinstance(outcome, Outcome):
            self._script.take("tools", step)
        elif call.tool.name == CREATE_FILE:
            outcome = Outcome(text=f"Created file at {call.arguments['filePath']}")
        else:
            message = f'A result is missing: step "{step}" calls {call.tool.name}. Add one.'
            raise Mismatch(("tools", step), message)
        answer = self._script.peek("answers")
        is_earlier = answer and answer.at and outcome.at and answer.at < outcome.at
        if isinstance(answer, Answer) and answer.do in _INTERRUPTIONS and is_earlier:
            self._answer(answer, self._script.take("answers"))
        self._wait_for(outcome)
        if outcome.lost is not None:
            self._send(events.WorkFailed(work.id, outcome.lost))
        elif outcome.fail is not None:
            self._send(events.CallReturned(work.id, ToolResult(text=outcome.fail, is_error=True)))
        else:
            value = outcome.text if outcome.data is None else outcome.data
            text = _as_text(value) if outcome.text is None else outcome.text
            self._send(events.CallReturned(work.id, ToolResult(text=text, value=value)))

    def _answer(self, answer: Answer, where: KeyPath) -> None:
        question = self._run.question
        if question and answer.question not in (None, question.text):
            message = difference("The question", answer.question, question.text)
            raise Mismatch((*where, "question"), message)
        if answer.do == "expire":
            while question and self._is_open(question):
                self._tick()
            return
        self._wait_for(answer)
        if question and not (answer.do or self._is_open(question)):
            raise Mismatch(where, "The question expired before this answer's time.")
        try:
            self._send(self._deed(answer, where))
        except Refused as refusal:
            if answer.refused is None or answer.refused not in str(refusal):
                raise Mismatch(where, f"This answer was refused. {refusal}") from None
        else:
            if answer.refused is not None:
                raise Mismatch((*where, "refused"), "This answer was accepted, not refused.")

    def _is_open(self, question: Question) -> bool:
        return bool(self._run.question and self._run.question.number == question.number)

    def _deed(self, answer: Answer, where: KeyPath) -> events.Event:
        person = self._world.people[answer.by or self._test.run.requester]
        if answer.do == "end":
            if not self._run.standing_cards:
                raise Mismatch(
                    where, "This run has given no standing approval that could be ended."
                )
            return events.StandingEnded(person, max(self._run.standing_cards))
        if answer.do:
            return events.Cancelled(person) if answer.do == "cancel" else events.Retried(person)
        question = self._run.question
        assert question
        labels = [choice.label for choice in question.choices]
        label = labels[0] if answer.choose is None and len(labels) == 1 else answer.choose
        if label not in labels:
            fault = f'There is no option "{label}".' if label else 'This answer needs "choose".'
            raise Mismatch(where, f"{fault} {_describe(question)}")
        position = labels.index(label)
        fields = [field.name for field in question.choices[position].fields]
        for name in answer.fields or ():
            if name not in fields:
                hint = suggest_or_list(name, fields)
                raise Mismatch((*where, "fields", name), f'“{label}” has no field "{name}".{hint}')
        values = (answer.fields or {}) if fields else None
        return events.Answered(person, self._world.thread, question.number, position, values)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _describe(question: Question) -> str:
    who = f'Step "{question.step}"' if question.step else "The run"
    asks = f"for approval of {question.call.tool.name}" if question.call else f"“{question.text}”"
    return f"{who} asks {asks}, with the options: {', '.join(c.label for c in question.choices)}."
