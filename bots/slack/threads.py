"""Reading a thread, or one message: as text for a skill's input, or for a conversation."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from bots.slack import events, files, reading
from bots.slack.api import Api
from bots.slack.identity import Directory
from bots.slack.richtext import Json
from bots.surface import Busy, Messages, Said, SendError, Transcript, Unconfirmed
from bots.transcripts import transcript
from engine.people import Person, Place

#: For one page: how often it is asked for, and the longest wait that Slack may ask of us.
_ATTEMPTS = 4
_LONGEST_WAIT = 60
_RETRY_SECONDS = 0.2
_PEOPLE_AT_ONCE = 10


class _Author(NamedTuple):
    user: str | None
    app: str | None
    #: Their own workspace, if the message names it.
    team: str | None


async def read(
    api: Api, directory: Directory, place: Place, message: str | None
) -> Transcript | None:
    """None if there is nothing to read, or Slack does not allow it."""
    if not (root := place.thread or message):
        return None
    only = {"oldest": message, "latest": message, "inclusive": True} if message else {}
    found, whole = await _fetch(api, {"channel": place.conversation, "ts": root, **only})
    if message:
        wanted = [found[message]] if message in found else []
    else:
        wanted = [m for m in found.values() if not events.is_ours(m, directory.installation)]
    if not wanted:
        return None
    said = await _said(directory, wanted)
    return transcript(said, None if whole else _gap(wanted[-1]))


async def messages(
    api: Api, directory: Directory, thread: Place, since: float | None
) -> Messages | None:
    """None if Slack does not allow it."""
    oldest = f"{since:.6f}" if since else None
    found, whole = await _fetch(
        api, {"channel": thread.conversation, "ts": thread.thread, "oldest": oldest}
    )
    if not (found or whole):
        return None
    us, turns = directory.installation, asyncio.Semaphore(_PEOPLE_AT_ONCE)
    # Slack gives the root whatever its age.
    new = (m for m in found.values() if events.is_written(m) and float(m["ts"]) > (since or 0))
    parts = [part for each in new for part in _parts(each)]
    wanted = [message for message, _ in parts]

    async def identify(author: _Author) -> Person | None:
        async with turns:
            return await _sender(directory, thread.conversation, author)

    posters = {_author(each) for each in wanted if not events.is_ours(each, us)}
    authors = list(posters | {quoted for _, quoted in parts if quoted})
    senders = dict(zip(authors, await asyncio.gather(*map(identify, authors)), strict=True))

    def sender(message: Json, quoted: _Author | None) -> Person | None:
        poster = senders.get(_author(message))
        return _passing_on(poster, senders[quoted]) if quoted else poster

    said = [
        replace(
            words,
            id=each["ts"],
            sender=sender(each, quoted),
            is_ours=events.is_ours(each, us) and not quoted,
            attachments=files.attachments(each),
        )
        for (each, quoted), words in zip(parts, await _said(directory, wanted), strict=True)
    ]
    return Messages(said, None if whole else _gap([*found.values()][-1]))


def _parts(message: Json) -> list[tuple[Json, _Author | None]]:
    """The message, and apart from it each person's message that it forwards or previews."""
    own: list[Json] = []
    parts: list[tuple[Json, _Author | None]] = []
    for each in message.get("attachments") or ():
        user = each.get("author_id") or ""
        if (each.get("is_share") or each.get("is_msg_unfurl")) and user.startswith(("U", "W")):
            alone = {"text": "", "blocks": [], "files": [], "attachments": [each]}
            parts.append((message | alone, _author({"user": user})))
        else:
            own.append(each)
    is_bare = parts and not (own or any(map(message.get, ("text", "blocks", "files"))))
    return parts if is_bare else [(message | {"attachments": own}, None), *parts]


def _passing_on(poster: Person | None, author: Person | None) -> Person | None:
    """The poster, as one who is admitted only if both are."""
    if not (poster and author) or len({poster.outside, author.outside} - {None}) > 1:
        return None
    facts = {"outside": poster.outside or author.outside, "guest": poster.guest or author.guest}
    return poster.model_copy(update=facts)


def _author(message: Json) -> _Author:
    profile = message.get("bot_profile") or {}
    team = message.get("user_team") or message.get("team") or profile.get("team_id")
    if (user := message.get("user")) == "USLACKBOT":
        return _Author(None, user, team)
    return _Author(user, message.get("bot_id"), team)


async def _sender(directory: Directory, channel: str, author: _Author) -> Person | None:
    """What a person posts through an app is that person's."""
    if author.user and (person := await directory.author(author.user, author.team)):
        return person
    return await directory.app(author.app, author.team, channel) if author.app else None


async def _said(directory: Directory, found: Sequence[Json]) -> list[Said]:
    words = await reading.transcript(directory, found)
    return [Said(_time(each), *pair) for each, pair in zip(found, words, strict=True)]


def _time(message: Json) -> datetime:
    return datetime.fromtimestamp(float(message["ts"]), UTC)


def _gap(last: Json) -> str:
    time = Said(_time(last), "", "").time
    return f"Slack did not give the rest of the thread: messages after {time} were left out."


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
