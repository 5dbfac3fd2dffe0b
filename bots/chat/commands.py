"""The chat commands. Each returns a private reply, or None when the thread will show the result."""

import re
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bots.chat.remember import remember
from bots.chat.request import Request
from bots.chat.usage import usage_view
from bots.views import listings
from bots.views.blocks import Action, Button, View, aside, say
from bots.views.question import question_card
from bots.views.run import excerpt, run_card
from engine.conversation import Turn
from engine.machine import chat_inputs
from engine.machine.events import Chosen
from engine.machine.run import Run, Status
from engine.people import Person, Place
from engine.refusal import Refused
from engine.skills import one_call
from engine.skills.arguments import parse_arguments
from engine.skills.model import Skill
from engine.suggest import suggest
from state.conversations import Floor
from state.relay import Relay
from state.runs import indexes

#: A command, or its first word, that was pasted as a quotation, as code or in bold.
_FORMATTED = re.compile(r"\A(?:> )?(?:(```|[`*])(.+?)\1(?!\S))?", re.DOTALL)
_NOT_USED = "I did not use the forwarded message: that command has no input left for it."
_NO_FILES = "I did not read the attached files: a command takes none. Paste the text instead."


@dataclass(frozen=True)
class Commands:
    relay: Relay
    request: Request
    #: What people type before a command on this surface.
    prefix: str
    #: Sends a picture of a skill's graph after the acknowledgement. None where there can be none.
    send_picture: Callable[[Skill], None] | None = None
    reads_threads: bool = False

    async def dispatch(self, text: str) -> View | None:
        word, rest = split_command(text)
        if (command := _COMMANDS.get(word.lower() or "list")) and not await self.yields(word):
            return self._noting_files(await command(self, rest))
        if word.startswith("#"):
            return await self.call(word[1:], rest)
        try:
            skill = await self.relay.skill(word)
        except Refused:
            if word.partition("@")[0] not in {loaded.id for loaded in await self.relay.skills()}:
                if pointer := await self._pointer():
                    return pointer
                if hint := suggest(word.lower(), _COMMANDS):
                    raise Refused(f'There is no skill or command "{word}".{hint}') from None
            raise
        return await self.start(skill, rest)

    async def yields(self, word: str) -> bool:
        """Whether this command gives way to a skill of the same name."""
        return word in _YIELDING and any(each.id == word for each in await self.relay.skills())

    async def lists(self, rest: str) -> bool:
        """Whether `list` takes these words."""
        return False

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
        tool = await self.relay.callable_tool(name, self.request.person)
        given = parse_arguments(one_call.inputs_of(tool), arguments)
        await self._start(one_call.skill_for(tool, given), given)
        return listings.message(_NOT_USED) if self.request.forwarded else None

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
            turn=turn,
            chosen=chosen,
        )

    async def tools(self, rest: str) -> View:
        toolbox = self.relay.toolbox
        tools = [tool for tool in await toolbox.tools() if rest.lower() in tool.name.lower()]
        return listings.tool_list(tools, self.relay.secrets.scrub(toolbox.troubles()))

    async def models(self, rest: str) -> View:
        return listings.model_list(self.relay.models.settings)

    async def run(self, rest: str) -> View | None:
        if not rest:
            return await self.skills("")
        name, arguments = _first_word(rest)
        return await self.start(await self.relay.skill(name), arguments)

    async def skills(self, rest: str) -> View:
        return listings.skill_list(await self.relay.skills(), self.prefix)

    async def help(self, rest: str) -> View:
        return listings.help_view(self.prefix)

    async def info(self, rest: str) -> View:
        if not rest:
            raise Refused(f"Name a skill: {self.prefix}info NAME")
        return listings.skill_info(await self.relay.skill(rest.strip("`*")))

    async def graph(self, rest: str) -> View | None:
        if not rest:
            raise Refused(f"Name a skill: {self.prefix}graph NAME")
        skill = await self.relay.skill(rest.strip("`*"))
        if self.send_picture is None:
            return listings.skill_graph(skill)
        self.send_picture(skill)
        return None

    async def runs(self, rest: str) -> View:
        runs = await self.relay.live_first(indexes.in_conversation(self.request.place))
        return listings.run_list("Runs here", runs, "Nothing has run in this conversation.")

    async def inbox(self, rest: str) -> View:
        return listings.inbox(await self.relay.inbox(self.request.person))

    async def home(self) -> View:
        aliases = self.relay.rules.roster.aliases(self.request.person)
        runs = await self.relay.live_first(*map(indexes.of_person, aliases))
        mine = listings.run_list("Your runs", runs, "You have started none.")
        views = await self.inbox(""), mine, await self.skills("")
        return View("skillrelay", tuple(block for view in views for block in view.body))

    async def show(self, run_id: str) -> View:
        """A private copy of the open question, with buttons that work like any other copy's."""
        run = await self.relay.read_as(run_id, self.request.person, self.request.place)
        if not run.question:
            return await self.status(run_id)
        return question_card(run, run.question, roster=self.relay.rules.roster)

    async def whoami(self, rest: str) -> View:
        roster = self.relay.rules.roster
        person = await self.relay.identities.complete(self.request.person, roster.groups)
        return listings.whoami(person, roster)

    async def remember(self, rest: str) -> View:
        return await remember(self.relay, self.request, *_first_word(rest), self.prefix)

    async def usage(self, rest: str) -> View:
        return await usage_view(self.relay, self.request.person, self.request.place)

    async def where(self, rest: str) -> View:
        return listings.where(self.request.place)

    async def status(self, rest: str) -> View:
        run = await self._meant(rest, "status", lambda run: True)
        card = run_card(await self.relay.skill_of(run), run, roster=self.relay.rules.roster)
        more = (say(run.failure.describe()),) if run.failure else ()
        # A private copy is never edited, so a button on it would outlive its use.
        # But a turn has no other card that could lead to its graph.
        offered = run.turn and self.relay.rules.live_graphs
        buttons = (Button("Graph", Action("graph", run.id)),) if offered else ()
        return replace(card, footer=card.footer + more, buttons=buttons)

    async def cancel(self, rest: str) -> View | None:
        words = rest.lower().split()
        force = words[-1:] == ["force"]
        act = partial(self.relay.cancel, force=force)
        run_id = " ".join(words[:-1] if force else words)
        run = await self._manage(run_id, "cancel", ("running", "waiting"), act)
        if run is None or run.thread == self.request.place:
            return None
        state = "is cancelled" if run.ended else "is cancelled, and ends once it has cleaned up"
        history = await self.relay.history(run.id) if force else ()
        undone = [step for r in history if r.what == "forced" for step in r.detail["undone"]]
        left = f" This clean-up is left undone: {', '.join(undone)}." if undone else ""
        return listings.message(f"{run.title} ({run.id}) {state}.{left}")

    async def stop(self) -> View | None:
        request = self.request
        live = await self.relay.runs(indexes.live(indexes.in_thread(request.place)))
        if (working := _working(live)) and not await self.relay.has_handled(request.key):
            await self.relay.cancel(working[0].id, request.person, request.place, request.key)
        return None

    async def retry(self, rest: str) -> View | None:
        run = await self._manage(rest, "retry", ("failed",), self.relay.retry)
        if run is None or run.thread == self.request.place:
            return None
        return listings.message(f"{run.title} ({run.id}) goes on from where it failed.")

    async def _manage(
        self,
        run_id: str,
        verb: str,
        statuses: tuple[Status, ...],
        act: Callable[[str, Person, Place, str], Awaitable[Run]],
    ) -> Run | None:
        """The run after the act, or None if this request is a repeat."""
        request = self.request
        if await self.relay.has_handled(request.key):
            return None
        meant = _as_id(run_id) or (await self._meant("", verb, lambda r: r.status in statuses)).id
        return await act(meant, request.person, request.place, request.key)

    async def _meant(self, run_id: str, verb: str, fits: Callable[[Run], bool]) -> Run:
        """The run that was named, or else the only one here that the command can be about."""
        person, place = self.request.person, self.request.place
        if run_id := run_id or self.request.about or "":
            return await self.relay.read_as(_as_id(run_id), person, place)
        index = indexes.in_thread(place)
        turns = await self.relay.runs(indexes.turns_in(place))
        turns = [run for run in turns if not place.thread or run.thread == place]
        # In Teams a new post is a thread of its own, and speaks of the whole channel.
        if not ((place.thread and turns) or await self.relay.runs(index, most=1)):
            index = indexes.in_conversation(place)
        live = await self.relay.runs(indexes.live(index))

        def likeliest(among: list[Run]) -> list[Run]:
            fitting = [run for run in among if fits(run)]
            fitting = [run for run in fitting if run.requester.key == person.key] or fitting
            return _working(fitting) or fitting

        runs = likeliest(live)
        if not runs:
            recent = sorted([*await self.relay.runs(index), *turns], key=lambda r: -r.started_at)
            # With none that fits, the latest gives the reason why not.
            runs = (likeliest(recent) or recent)[:1]
        if not runs:
            raise Refused(f"There is no run here. Name one: {self.prefix}{verb} RUN")
        if len(runs) > 1:
            listed = ", ".join(f"{run.id} ({run.title})" for run in runs)
            raise Refused(f"Say which run, as in {self.prefix}{verb} {runs[0].id}: {listed}.")
        return runs[0]

    async def _pointer(self) -> View | None:
        """For words that are no command, in a thread where a question is open."""
        if not self.request.place.thread:
            return None
        index = indexes.live(indexes.in_thread(self.request.place))
        for run in await self.relay.runs(index):
            if run.question:
                asked = excerpt(run.question.text)
                awaited = f"an answer to “{asked}”" if asked else "a decision."
                return listings.message(
                    f"{run.title} is waiting for {awaited}"
                    f" Use the buttons on that card; {self.prefix}help lists the commands."
                )
        return None


_COMMANDS: dict[str, Callable[[Commands, str], Awaitable[View | None]]] = {
    "run": Commands.run,
    "list": Commands.skills,
    "help": Commands.help,
    "info": Commands.info,
    "graph": Commands.graph,
    "tools": Commands.tools,
    "models": Commands.models,
    "runs": Commands.runs,
    "inbox": Commands.inbox,
    "whoami": Commands.whoami,
    "usage": Commands.usage,
    "where": Commands.where,
    "remember": Commands.remember,
    "status": Commands.status,
    "cancel": Commands.cancel,
    "retry": Commands.retry,
    "mute": Commands.mute,
    "unmute": partial(Commands.mute, is_muted=False),
}
NAMES = tuple(_COMMANDS)
#: A skill may have had one of these as its id before there was such a command.
_YIELDING = ("mute", "unmute")


def _working(newest_first: list[Run]) -> list[Run]:
    """Of the turns that are running, the oldest is at work and the others wait for it."""
    return [run for run in newest_first if run.turn and run.status == "running"][-1:]


def _as_id(text: str) -> str:
    return text.strip("`").lower()


def _takes_forwarded(
    skill: Skill, given: Mapping[str, Any], sources: Mapping[str, str], read: list[str]
) -> str | None:
    """The input that wants a message, or else the first text that the run would ask for."""
    free = [i for i in skill.inputs if i.name not in given and i.type == "string" and not i.enum]
    wanting = [item for item in free if sources.get(item.name) == "message"]
    missing = [i for i in free if i.required and i.default is None and i.name not in read]
    return next((item.name for item in wanting + missing), None)


def split_command(text: str) -> tuple[str, str]:
    word, rest = _first_word(text)
    return _first_word(rest) if word.lower() in ("skill", "/skill") else (word, rest)


def _first_word(text: str) -> tuple[str, str]:
    text = _FORMATTED.sub(r"\2", text.strip())
    word, rest = [*text.split(maxsplit=1), "", ""][:2]
    return word, rest.strip()
