"""The chat commands. Each returns a private reply, or None when the thread will show the result."""

from collections.abc import Awaitable, Callable
from functools import partial

from bots.chat.looking import Looking
from bots.chat.managing import Managing
from bots.chat.remember import remember
from bots.chat.splitting import first_word, split_command
from bots.chat.starting import Starting
from bots.views import listings
from bots.views.blocks import View
from bots.views.run import excerpt
from engine.refusal import Refused
from engine.suggest import nearest, suggest
from state.runs import indexes


class Commands(Starting, Managing, Looking):
    async def dispatch(self, text: str) -> View | None:
        word, rest = split_command(text)
        if not word and (unread := self._noting_files(None)):
            return unread
        if (command := _COMMANDS.get(word.lower() or "list")) and not await self.yields(word):
            reply = await command(self, rest)
            # What `run` starts may take the files, and says so itself if it does not.
            return reply if command is Commands.run and rest else self._noting_files(reply)
        if word.startswith("#"):
            return await self.call(word[1:], rest)
        try:
            skill = await self.relay.skill(word)
        except Refused:
            ids = [loaded.id for loaded in await self.relay.skills()]
            if word.partition("@")[0] not in ids:
                if pointer := await self._pointer():
                    return pointer
                if nearest(word, [*_COMMANDS, *ids]) in _COMMANDS:
                    hint = suggest(word, _COMMANDS)
                    raise Refused(f'There is no skill or command "{word}".{hint}') from None
            raise
        return await self.start(skill, rest)

    async def yields(self, word: str) -> bool:
        """Whether this command gives way to a skill of the same name."""
        return word in _YIELDING and any(each.id == word for each in await self.relay.skills())

    async def run(self, rest: str) -> View | None:
        if not rest:
            return await self.skills("")
        name, arguments = first_word(rest)
        return await self.start(await self.relay.skill(name), arguments)

    async def remember(self, rest: str) -> View:
        return await remember(self.relay, self.request, *first_word(rest), self.prefix)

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
    "signout": Commands.signout,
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
_YIELDING = ("mute", "unmute", "signout")
