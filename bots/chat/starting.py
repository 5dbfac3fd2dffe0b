"""Starting a skill, a tool call or a turn of a conversation."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bots.chat.calling import Calling
from bots.views import listings
from bots.views.blocks import View, aside
from engine.conversation import Turn
from engine.machine import chat_inputs
from engine.machine.events import Chosen
from engine.refusal import Refused
from engine.skills import one_call
from engine.skills.arguments import parse_arguments
from engine.skills.model import Skill
from engine.tools.types import SignInNeeded
from state.conversations import Floor

_NOT_USED = "I did not use the forwarded message: that command has no input left for it."
_NO_FILES = "I did not read the attached files: a command takes none. Paste the text instead."


class Starting(Calling):
    async def start(self, skill: Skill, arguments: str = "") -> View | None:
        if skill.conversational:
            return await self.converse(skill, arguments)
        request = self.request
        sources = chat_inputs.wanted(skill, {})
        in_thread = self.reads_threads and request.place.thread and not request.starts_thread
        has = {"thread": in_thread, "message": request.forwarded}
        read = [name for name, source in sources.items() if has[source]]
        given = parse_arguments(skill.inputs, arguments, read)
        notes = []
        if request.forwarded:
            if name := _takes_forwarded(skill, given, sources, read):
                given[name] = request.forwarded
            elif not read:  # It is part of the thread that is read.
                notes.append(_NOT_USED)
        await self._start(skill, given)
        if skill.visibility == "private":
            notes.append(f"{skill.name} is private, so it runs in our direct messages.")
        return self._noting_files(listings.message(" ".join(notes)) if notes else None)

    async def call(self, name: str, arguments: str) -> View | None:
        try:
            tool = await self.callable_tool(name)
        except SignInNeeded as need:
            why = f"#{name} needs your own {need.server} account. Afterwards, send it again."
            return await self.connect(need.server, why)
        given = parse_arguments(one_call.inputs_of(tool), arguments)
        await self.check_not_denied(tool, given)
        await self._start(one_call.skill_for(tool, given), given)
        return self._noting_files(listings.message(_NOT_USED) if self.request.forwarded else None)

    async def converse(self, skill: Skill, words: str, floor: Floor | None = None) -> View | None:
        """One turn. With a `floor`, the skill was not named, and goes on where it left off."""
        request, said, floor = self.request, self.request.said, floor or Floor()
        files = said.attachments if said else ()
        words = "\n\n".join(filter(None, (words.strip(), request.forwarded)))
        words = words or ", ".join(f"({file.name})" for file in files)
        goes_on = floor.skill == skill.id
        is_follow_up = bool(said and not said.is_addressed and floor.is_unbroken)
        turn = Turn(
            thread=said.thread if said else None,
            link=said.link if said else None,
            asked_in=request.place.conversation_key,
            is_direct=request.is_direct,
            message=said.id if said else None,
            at=said.at if said else time.time(),
            attachments=list(files),
            opening=floor.opening if goes_on else words,
            opener=floor.opener if goes_on else None,
            is_caught_up=bool(said and said.starts_thread) or (goes_on and is_follow_up),
        )
        given = {skill.inputs[0].name: words} if words else {}
        await self._start(skill, given, turn, Chosen(via=floor.via if goes_on else ()))
        return None

    async def mute(self, rest: str, is_muted: bool = True) -> View:
        thread = self.request.said.thread if self.request.said else self.request.place
        if self.request.is_direct or not thread.thread:
            raise Refused("That is for a channel's thread. Mention me with it there.")
        await self.relay.conversations.mute(thread, is_muted)
        if is_muted:
            return listings.message(
                "In this thread I now answer only mentions. unmute undoes that."
            )
        return listings.message("In this thread I again answer follow-ups without a mention.")

    def _noting_files(self, reply: View | None) -> View | None:
        if not (self.request.said and self.request.said.attachments):
            return reply
        if reply is None:
            return listings.message(_NO_FILES)
        return replace(reply, footer=(*reply.footer, aside(_NO_FILES)))

    async def _start(
        self,
        skill: Skill,
        given: Mapping[str, Any],
        turn: Turn | None = None,
        chosen: Chosen | None = None,
    ) -> None:
        request = self.request
        await self.relay.start(
            skill,
            given,
            request.person,
            request.place,
            request.key,
            request.handle,
            request.message,
            starts_thread=request.starts_thread,
            is_direct=request.is_direct,
            turn=turn,
            chosen=chosen,
        )


def _takes_forwarded(
    skill: Skill, given: Mapping[str, Any], sources: Mapping[str, str], read: list[str]
) -> str | None:
    """The input that wants a message, or else the first text that the run would ask for."""
    free = [i for i in skill.inputs if i.name not in given and i.type == "string" and not i.enum]
    wanting = [item for item in free if sources.get(item.name) == "message"]
    missing = [i for i in free if i.required and i.default is None and i.name not in read]
    return next((item.name for item in wanting + missing), None)
