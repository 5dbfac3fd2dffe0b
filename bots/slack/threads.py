"""Reading a thread, or one message, as text for a skill's input."""

import asyncio
import html
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from bots.slack.api import Api
from bots.slack.identity import Directory
from bots.slack.payloads import readable
from bots.slack.richtext import Json
from bots.surface import Busy, SendError, Transcript, Unconfirmed
from engine.people import Place

_MAX_CHARACTERS = 400_000
#: For one page: how often it is asked for, and the longest wait that Slack may ask of us.
_ATTEMPTS = 4
_LONGEST_WAIT = 60
_RETRY_SECONDS = 0.2
_NAMES_AT_ONCE = 10
_MENTION = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")
#: Where blocks and attachments keep words, in reading order.
_WORDS = ("pretext", "author_name", "title", "title_link", "text", "value", "alt_text")
_PARTS = ("fields", "elements", "rows", "blocks", "footer")
_INLINE = ("rich_text_section", "rich_text_quote", "rich_text_preformatted")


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
    bodies = [_body(each) for each in messages]
    users = {each["user"] for each in messages if each.get("user") and not _app(each)}
    names = await _names(directory, users | set(_MENTION.findall("\n".join(bodies))))
    entries = [_entry(each, body, names) for each, body in zip(messages, bodies, strict=True)]
    kept = _within_limit(entries)
    gaps = []
    if dropped := len(entries) - len(kept):
        gaps.append(
            f"The thread is too long to read whole: {dropped:,} of its {len(entries):,} messages, "
            f"from {_time(messages[1])} to {_time(messages[dropped])}, were left out."
        )
    if not whole:
        gaps.append(
            f"Slack did not give the rest of the thread: messages after {_time(messages[-1])} "
            "were left out."
        )
    return Transcript("\n\n".join(kept), " ".join(gaps) or None)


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


async def _names(directory: Directory, users: set[str]) -> dict[str, str]:
    turns = asyncio.Semaphore(_NAMES_AT_ONCE)

    async def named(user: str) -> tuple[str, str]:
        async with turns:
            return user, await directory.name(user)

    return dict(await asyncio.gather(*map(named, users)))


def _within_limit(entries: list[str]) -> list[str]:
    """The first, and as many of the newest as fit."""
    size, start = sum(len(entry) + 2 for entry in entries), 1
    while size > _MAX_CHARACTERS and start < len(entries):
        size -= len(entries[start]) + 2
        start += 1
    return [entries[0], *entries[start:]]


def _entry(message: Json, body: str, names: Mapping[str, str]) -> str:
    author = _app(message) or names.get(message.get("user", ""), "someone")
    text = readable(_MENTION.sub(lambda user: f"@{_escape(names[user[1]])}", body))
    # Indented, so that no line of a message can pass for another person's message.
    return f"[{_time(message)}] {author}: " + "\n  ".join(text.splitlines())


def _app(message: Json) -> str | None:
    return message.get("username") or (message.get("bot_profile") or {}).get("name")


def _time(message: Json) -> str:
    return f"{datetime.fromtimestamp(float(message['ts']), UTC):%Y-%m-%d %H:%M:%S} UTC"


def _body(message: Json) -> str:
    """In Slack's markup."""
    text, blocks = message.get("text") or "", message.get("blocks") or []
    # What a person types comes twice: as text, and as rich text.
    if text and not message.get("bot_id"):
        blocks = [block for block in blocks if block.get("type") != "rich_text"]
    shown = list(_lines(blocks))
    lines = shown if text in "\n".join(shown) else [text, *shown]
    for attachment in message.get("attachments") or ():
        lines += list(_lines(attachment)) or list(_lines(attachment.get("fallback")))
    for file in message.get("files") or ():
        lines.append(_escape(f"(file: {file.get('title') or file.get('name') or 'unnamed'})"))
    return "\n".join(lines)


def _lines(node: object) -> Iterator[str]:
    match node:
        case str() if node:
            yield node
        case list():
            for child in node:
                yield from _lines(child)
        case {"type": "actions"}:
            pass
        case {"type": kind, "elements": list(leaves)} if kind in _INLINE:
            yield "".join(map(_leaf, leaves))
        case {"title": str(title), "value": value}:
            yield f"{title}: {value}"
        case dict():
            yield from _lines([node.get(key) for key in (*_WORDS, *_PARTS)])


def _leaf(leaf: Json) -> str:
    match leaf:
        case {"user_id": user}:
            return f"<@{user}>"
        case {"url": url, "type": "link"}:
            return f"<{_escape(url)}|{_escape(leaf.get('text') or url)}>"
        case {"type": "emoji", "name": name}:
            return f":{name}:"
    return _escape(leaf.get("text") or leaf.get("channel_id") or leaf.get("range") or "")


def _escape(text: str) -> str:
    return html.escape(text, quote=False)
