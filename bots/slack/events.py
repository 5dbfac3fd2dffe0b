"""What a message event is to the bot. Every message of its channels comes by, so this is cheap."""

import re
from typing import Literal

from bots.slack.identity import Installation
from bots.slack.richtext import Json

_TYPED = (None, "file_share", "thread_broadcast")
_MENTION = re.compile(r"<(?:@(\w+)|!(?:subteam\^\w+|here|channel|everyone))(?:\|[^<>]*)?>")


def bearing(event: Json, us: Installation) -> Literal["addressed", "overheard"] | None:
    """None if it is nothing to the bot."""
    if event.get("edited") or not is_written(event) or is_ours(event, us):
        return None
    is_direct = event.get("channel_type") == "im"
    if is_by_person(event):
        if is_direct or event["type"] == "app_mention":
            return "addressed"
        if us.user in _MENTION.findall(event.get("text") or ""):
            # In a channel it comes as `app_mention` too, and an app may have that event alone.
            return "addressed" if event.get("channel_type") == "mpim" else None
    in_thread = event.get("thread_ts") not in (None, event.get("ts"))
    return "overheard" if in_thread and event["type"] == "message" and not is_direct else None


def is_written(message: Json) -> bool:
    """By a person or an app, as a notice of a join, an edit or a deletion is not."""
    return message.get("subtype") in (*_TYPED, "bot_message", "me_message")


def is_by_person(message: Json) -> bool:
    return (
        message.get("subtype") in _TYPED
        and message.get("user") not in (None, "USLACKBOT")
        and not message.get("bot_id")
    )


def is_ours(message: Json, us: Installation) -> bool:
    return message.get("user") == us.user or bool(us.bot and message.get("bot_id") == us.bot)


def mentions_others(text: str, us: Installation) -> bool:
    return any(mentioned != us.user for mentioned in _MENTION.findall(text))
