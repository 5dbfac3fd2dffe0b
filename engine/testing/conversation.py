"""Plays a test's messages in one thread. Each is a run, as in chat."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from engine.conversation import Entry
from engine.machine.effects import Record
from engine.skills.model import Skill
from engine.testing.model import Message, SkillTest, Someone
from engine.testing.player import Player
from engine.testing.replying import Model
from engine.testing.script import Mismatch, unknown_names
from engine.testing.thread import Thread
from engine.testing.world import World

#: The content of a file beside the test. Raises ValueError, with why there is none.
ReadFile = Callable[[str], bytes]


class Conversation:
    def __init__(self, skill: Skill, test: SkillTest, read_file: ReadFile) -> None:
        named = [name for m in test.messages for name in (m.sender, *(a.by for a in m.answers))]
        people = {name: Someone() for name in named if name} | test.people
        self._skill, self._read_file = skill, read_file
        self._test = test.model_copy(update={"people": people, "messages": ()})
        self._messages, self._thread = test.messages, Thread()
        self._time = test.run.start_time
        self.records: list[Record] = []

    async def play(self, model: Model | None = None) -> list[Mismatch]:
        """It stops at the first message that goes wrong, since the rest build on it."""
        if not self._skill.conversational:
            fault = '"messages" needs a conversational skill. Use "inputs" and "expect".'
            return [Mismatch(("messages",), fault)]
        for number, message in enumerate(self._messages):
            try:
                found = await self._take(number, message, model)
            except Mismatch as mismatch:
                found = [mismatch]
            if found:
                return [Mismatch(("messages", number, *m.where), str(m)) for m in found]
        return []

    async def _take(self, number: int, message: Message, model: Model | None) -> list[Mismatch]:
        skill, thread, given = self._skill, self._thread, self._test.run
        sender, files = message.sender or given.requester, thread.attach(self._files(message))
        if message.aside is not None:
            person = World(skill, self._test).people[sender]
            said = Entry(kind="words", text=message.aside, name=person.name, person=person.key)
            thread.overheard.append(said.model_copy(update={"attachments": files}))
            return []
        run = {"id": f"{given.id}-{number + 1}", "requester": sender, "start_time": self._time}
        keys = {
            "inputs": {skill.inputs[0].name: message.says} if message.says else {},
            "replies": self._by_step("replies", message.replies),
            "tools": self._by_step("tools", message.tools),
            "answers": message.answers,
            "expect": message.expect,
            "run": given.model_copy(update=run),
        }
        test = self._test.model_copy(update=keys)
        player = Player(skill, test, thread, files)
        found = list(unknown_names(skill, test)) or await player.play(model)
        self.records += player.records
        self._time = int(player.now * 1000)
        return found

    def _files(self, message: Message) -> dict[str, bytes]:
        if isinstance(message.attachments, dict):
            return {name: text.encode() for name, text in message.attachments.items()}
        try:
            return {name: self._read_file(name) for name in message.attachments}
        except ValueError as error:
            raise Mismatch(("attachments",), str(error)) from None

    def _by_step(self, key: str, entries: Mapping[str, Any] | Sequence[Any]) -> Mapping[str, Any]:
        """A bare list is for the skill's one llm step."""
        if isinstance(entries, Mapping):
            return entries
        steps = [step.id for step in self._skill.steps if step.facts.asks_model]
        if entries and len(steps) != 1:
            fault = f'The skill has {len(steps)} llm steps, so give "{key}" by step id'
            raise Mismatch((key,), f"{fault}, as in {{{self._skill.steps[0].id}: […]}}.")
        return {steps[0]: entries} if entries else {}
