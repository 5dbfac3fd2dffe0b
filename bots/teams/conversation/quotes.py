"""What a reply quotes, for a model. Only the words of those who may use the bot are passed on."""

import asyncio
from contextlib import suppress

from bots.chat import words
from bots.surface import SendError
from bots.teams.activities import Account, Incoming
from bots.teams.directory import Directory
from bots.teams.reading import Quote
from engine.approvals.rules import Rules
from engine.machine import access

#: Of the five seconds that Teams waits. A command needs no quote, so it never fails for one.
_LOOKUP_SECONDS = 1
_UNREAD = "(in reply to a message that you cannot read; if it matters, ask to have it pasted)"


async def quoted(activity: Incoming, directory: Directory, rules: Rules) -> list[str]:
    async def author(id: str) -> str | None:
        if activity.is_us(Account(id=id)):
            return "you"
        if id.startswith("28:"):
            return "an app"
        with suppress(SendError, TimeoutError):
            async with asyncio.timeout(_LOOKUP_SECONDS):
                person = await directory.member(activity, id)
            return person.name if access.is_admitted(person, rules) else None
        return None

    async def read(quote: Quote) -> str:
        if not (quote.author and quote.text and (name := await author(quote.author))):
            return _UNREAD
        return f"(in reply to a message from {name}, which begins)\n{words.quote(quote.text)}"

    return await asyncio.gather(*map(read, activity.quotes))
