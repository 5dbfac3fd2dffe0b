"""Reading a thread, or one message, as text for a skill's input."""

import asyncio
from datetime import UTC, datetime

from bots.slack import reading
from bots.slack.api import Api
from bots.slack.identity import Directory
from bots.slack.richtext import Json
from bots.surface import Busy, Said, SendError, Transcript, Unconfirmed
from bots.transcripts import transcript
from engine.people import Place

#: For one page: how often it is asked for, and the longest wait that Slack may ask of us.
_ATTEMPTS = 4
_LONGEST_WAIT = 60
_RETRY_SECONDS = 0.2


async def read(
    api: Api, directory: Directory, place: Place, message: str | None
) -> Transcript | None:
    """None if there is nothing to read, or Slack does not allow it."""
    if not (root := place.thread or message):
        return None
    only = {"oldest": message, "latest": message, "inclusive": True} if message else {}
    found, whole = await _fetch(api, {"channel": place.conversation, "ts": root, **only})
    us = directory.installation
    if message:
        messages = [found[message]] if message in found else []
    else:
        messages = [
            each
            for each in found.values()
            if each.get("user") != us.user and not (us.bot and each.get("bot_id") == us.bot)
        ]
    if not messages:
        return None
    said = await reading.transcript(directory, messages)
    dated = [
        Said(datetime.fromtimestamp(float(each["ts"]), UTC), *words)
        for each, words in zip(messages, said, strict=True)
    ]
    gap = (
        f"Slack did not give the rest of the thread: messages after {dated[-1].time} were left out."
    )
    return transcript(dated, None if whole else gap)


async def _fetch(api: Api, arguments: Json) -> tuple[dict[str, Json], bool]:
    """The messages by `ts`, oldest first, and whether that is all of them."""
    found: dict[str, Json] = {}
    cursor = None
    while True:
        try:
            messages, cursor = await _page(api, {**arguments, "cursor": cursor})
        except SendError as failure:
            if not found and isinstance(failure, Busy | Unconfirmed):
                raise
            return found, False
        found |= {message["ts"]: message for message in messages}
        if not cursor:
            return found, True


async def _page(api: Api, arguments: Json) -> tuple[list[Json], str | None]:
    """Retried here, since a caller that started again would meet the same rate limit."""
    attempts_left = _ATTEMPTS
    while True:
        try:
            page = await api.call("conversations.replies", limit=200, **arguments)
            return page["messages"] or [], (page["response_metadata"] or {}).get("next_cursor")
        except (Busy, Unconfirmed) as failure:
            attempts_left -= 1
            wait = failure.seconds if isinstance(failure, Busy) else _RETRY_SECONDS
            if not attempts_left or wait > _LONGEST_WAIT:
                raise
            await asyncio.sleep(wait)
