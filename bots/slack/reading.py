"""A Slack message as the words that people see, for a command and for a thread.

A message is first written in Slack's own markup, so that text and blocks share one last step:
looking up the names behind its ids.
"""

import asyncio
import html
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from bots.chat import words
from bots.chat.words import Typed
from bots.slack.identity import Directory
from bots.slack.render import SURFACE
from bots.slack.richtext import Json

_NAMES_AT_ONCE = 10
#: For all the names in a command, which Slack wants acknowledged within three seconds.
_COMMAND_SECONDS = 1.2
_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_ID = re.compile(r"<([@#]\w+)(?:\|[^<>]*)?>")
_GROUP = re.compile(r"<!subteam\^(\w+)\|[^<>]*>")
_ESCAPED_QUOTE = re.compile(r"^> ", re.MULTILINE)
#: Keys that hold a block's or an attachment's words and parts, in reading order. Any other key is
#: searched after them for further blocks, so that a kind that Slack adds later is read too.
_READ = (
    *("pretext", "author_name", "title", "rich_text_title", "caption", "label", "subtitle"),
    *("text", "body", "description", "details", "output", "alt_text", "fields", "elements"),
    *("blocks", "child_blocks", "rows", "tasks", "accessory", "actions", "footer"),
)
#: What shows only after a click, or only in place of the rest.
_UNSEEN = ("confirm", "placeholder", "option_groups", "fallback", "icon", "message_blocks")


async def command(directory: Directory, message: Json) -> Typed:
    """Of the attachments, only what the person put there counts, and no link's preview."""
    shared = [each for each in message.get("attachments") or () if each.get("is_share")]
    tables = [
        block
        for each in message.get("attachments") or ()
        if not (each.get("is_share") or each.get("from_url") or each.get("is_app_unfurl"))
        for block in each.get("blocks") or ()
        if block.get("type") == "table"
    ]
    text = "\n".join([_own(message), *_lines(tables)])
    us = re.escape(directory.installation.user)
    mention = re.compile(rf"<@{us}(\|[^<>]*)?>[:,]?\s?")
    whole, text = text, mention.sub("", text, count=1)
    # In the middle of a sentence, the bot's name is one of its words.
    prose = text if mention.match(whole.lstrip()) else whole
    forwarded = "\n".join(_lines(shared))
    names = await _names(directory, [prose, forwarded], _COMMAND_SECONDS)
    return Typed(
        _plain(text, names, in_command=True),
        _plain(forwarded, names, in_command=False),
        _plain(prose, names, in_command=True, has_labels=True),
    )


async def transcript(directory: Directory, messages: Sequence[Json]) -> list[tuple[str, str]]:
    """Each message's author and words."""
    pairs = [(_author(message), _whole(message)) for message in messages]
    names = await _names(directory, [text for pair in pairs for text in pair])
    return [
        (_plain(author, names, False).removeprefix("@"), _plain(body, names, False))
        for author, body in pairs
    ]


async def _names(
    directory: Directory, texts: Sequence[str], seconds: float | None = None
) -> dict[str, str]:
    """By `@` or `#` and an id, as far as Slack says in time."""
    turns = asyncio.Semaphore(_NAMES_AT_ONCE)
    names = {}

    async def add(target: str) -> None:
        look_up = directory.name if target[0] == "@" else directory.channel_name
        async with turns:
            if name := await look_up(target[1:]):
                names[target] = name

    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await asyncio.gather(*map(add, {id for text in texts for id in _ID.findall(text)}))
    return names


def _plain(
    markup: str, names: Mapping[str, str], in_command: bool, has_labels: bool = False
) -> str:
    def shown(found: re.Match[str]) -> str:
        target, label = found[1], found[2]
        name = _escape(names[target]) if target in names else label or target[1:]
        if target.startswith("@"):
            return words.person(name, f"{SURFACE}:{target[1:]}", in_command)
        if target.startswith("#"):
            return f"#{name}"
        if target.startswith("!"):
            return label or "@" + target[1:].removeprefix("subteam^")
        return words.link(target, label, in_command and not has_labels)

    text = _MARKUP.sub(shown, markup).replace("\xa0", " ")
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def _author(message: Json) -> str:
    if app := message.get("username") or (message.get("bot_profile") or {}).get("name"):
        return _escape(app)
    return f"<@{message['user']}>" if message.get("user") else "someone"


def _whole(message: Json) -> str:
    lines = [_own(message)]
    for attachment in message.get("attachments") or ():
        lines += list(_lines(attachment)) or list(_lines(attachment.get("fallback")))
    return "\n".join(filter(None, [*lines, *_files(message)]))


def _files(holder: Json) -> Iterator[str]:
    for file in holder.get("files") or ():
        yield _escape(f"(file: {file.get('title') or file.get('name') or 'unnamed'})")


def _own(message: Json) -> str:
    """The text and the blocks. Slack sends rich text a second time, flattened, as the text."""
    text, blocks = message.get("text") or "", message.get("blocks") or []
    shown = "\n".join(_lines(blocks))
    # Rich text has only a user group's id.
    for group in _GROUP.finditer(text):
        shown = shown.replace(f"<!subteam^{group[1]}>", group[0])
    is_rich = any(block.get("type") == "rich_text" for block in blocks)
    return shown if shown and (is_rich or text in shown) else "\n".join(filter(None, (text, shown)))


def _lines(node: Any) -> Iterator[str]:
    match node:
        case str():
            yield from filter(None, [node])
        case list():
            for child in node:
                yield from _lines(child)
        case {"type": "rich_text", "elements": list(parts)}:
            yield "\n".join(_rich(part).removesuffix("\n") for part in parts)
        case {"type": "raw_text" | "raw_number" | "markdown"}:
            yield _escape(str(node.get("text", node.get("value", ""))))
        case {"type": "table" | "data_table", "rows": list(rows)}:
            yield from _lines(node.get("caption"))
            yield from (words.row(" ".join(_lines(cell)) for cell in row) for row in rows)
        case {"is_share": True} | {"is_msg_unfurl": True}:
            yield _forwarded(node)
        case {"url": str(url), "text": label}:  # a link button, a menu's link or a source
            yield _link(url, " ".join(_lines(label)))
        case {"type": "button" | "workflow_button" | "icon_button" | "feedback_buttons"}:
            pass
        case {"options": list(options)}:
            yield from _lines([node.get("initial_option"), node.get("initial_options")])
            yield from _lines([option for option in options if option.get("url")])
        case {"title": str(title), "value": value} if title:
            yield f"{title}: {value}"
        case {"label": str(label), "value": int(value) | float(value)}:
            yield _escape(f"{label}: {value}")
        case {"value": str(value)} if "type" not in node and "text" not in node:  # a bare field
            yield value
        case {"name": str(series), "data": list(points)}:
            yield f"{_escape(series)}: {', '.join(_lines(points))}"
        case {"title": str(title), "status": str(status)}:
            yield from _parts(node | {"title": _escape(f"{title} ({status})")})
        case {"title": title, "title_link": str(url)} | {"title": title, "title_url": str(url)}:
            yield from _parts(node | {"title": _link(url, " ".join(_lines(title)))})
        case dict():
            yield from _parts(node)


def _parts(node: Json) -> Iterator[str]:
    yield from _lines([node.get(key) for key in _READ])
    for key, value in node.items():
        if key not in _READ and key not in _UNSEEN:
            held = value if isinstance(value, list) else [value]
            yield from _lines([part for part in held if isinstance(part, dict)])


def _forwarded(attachment: Json) -> str:
    """It has the original's blocks under `message_blocks`, and its flat text as `text`."""
    originals = [each.get("message") or {} for each in attachment.get("message_blocks") or ()]
    blocks = [block for each in originals for block in each.get("blocks") or ()]
    body = _whole(attachment | {"blocks": blocks or attachment.get("blocks")})
    return _marked(words.forwarded(body, _escape(attachment.get("author_name") or "")))


def _rich(part: Json) -> str:
    held = part.get("elements") or []
    match part.get("type"):
        case "rich_text_list":
            first = part.get("offset", 0) + 1 if part.get("style") == "ordered" else None
            return "\n".join(
                words.item(_rich(each), first and first + index, part.get("indent", 0))
                for index, each in enumerate(held)
            )
        case "rich_text_preformatted":
            return words.code_block("".join(map(_leaf, held)))
        case "rich_text_quote":
            return _marked(words.quote(_inline(held)))
    return _inline(held)


def _inline(leaves: list[Json]) -> str:
    runs = groupby(leaves, lambda leaf: bool((leaf.get("style") or {}).get("code")))
    texts = ((is_code, "".join(map(_leaf, run))) for is_code, run in runs)
    return "".join(words.code(text) if is_code else text for is_code, text in texts)


def _leaf(leaf: Json) -> str:
    match leaf:
        case {"type": "emoji", "unicode": str(points)} if points:
            return "".join(chr(int(point, 16)) for point in points.split("-"))
        case {"type": "emoji", "name": name}:
            return f":{name}:"
        case {"type": "date", "timestamp": seconds}:
            return _escape(leaf.get("fallback") or _moment(seconds))
        case {"url": str(url)}:
            return _link(url, _escape(leaf.get("text") or leaf.get("label") or ""))
        case {"text": str(text)} | {"type": "color", "value": str(text)}:
            return _escape(text)
        case {"user_id": user}:
            return f"<@{user}>"
        case {"usergroup_id": group}:
            return f"<!subteam^{group}>"
        case {"type": "channel", "channel_id": channel}:
            return f"<#{channel}>"
        case {"range": audience}:
            return f"<!{audience}>"
    return _escape(f"({leaf.get('label') or leaf.get('type')})")


def _moment(seconds: int | str) -> str:
    try:
        return f"{datetime.fromtimestamp(int(seconds), UTC):%Y-%m-%d %H:%M:%S} UTC"
    except (ValueError, OverflowError, OSError):  # as when an app gives milliseconds
        return f"(date: {seconds})"


def _link(url: str, label: str) -> str:
    """`label` is markup, as an app wrote it, and could hold a bracket that would end the link."""
    label = label.replace("<", "&lt;").replace(">", "&gt;")
    return f"<{_escape(url).replace('|', '%7C')}|{label}>"


def _marked(quoted: str) -> str:
    return _ESCAPED_QUOTE.sub("&gt; ", quoted)


def _escape(text: str) -> str:
    return html.escape(text, quote=False)
