"""Dialogs, which the Playground lacks. Each is shown as a message instead.

The Playground sends an Action.Submit as a message. The bot gets the invoke that Teams would send.
"""

from urllib.parse import quote

import aiohttp
from yarl import URL

from bots.teams.http import Json
from bots.teams.render import CARD_TYPE

_OPENS = {"msteams": {"type": "task/fetch"}}


def playable(node: Json) -> Json:
    """An `object_hook` for what the bot sends.

    In the Playground a button that opens a dialog does nothing, and full width draws a warning.
    """
    if node.get("type") == "AdaptiveCard":
        node.get("msteams", {}).pop("width", None)
    if not _OPENS.items() <= node.items():
        return node
    return {key: node[key] for key in node.keys() - _OPENS.keys()} | {"opensDialog": True}


class Dialogs:
    def __init__(self, playground: aiohttp.ClientSession) -> None:
        self._playground = playground
        #: The invoke that opened each, by the id of the message that shows it.
        self._open: dict[str, Json] = {}

    def invoke(self, activity: Json) -> Json | None:
        """None unless the activity opens or submits a dialog."""
        match activity:
            case {"type": "message", "value": {"opensDialog": True, **rest}}:
                name, data = "task/fetch", rest | {"type": "task/fetch"}
            case {"type": "message", "value": dict(typed), "replyToId": id} if id in self._open:
                # Only the person who opened a dialog could submit it.
                name, data, opened = "task/submit", typed, self._open[id]
                activity = activity | {"from": opened["from"], "replyToId": opened["replyToId"]}
            case _:
                return None
        return activity | {"type": "invoke", "name": name, "value": {"data": data}}

    async def show(self, activity: Json, invoke: Json, task: Json | None) -> None:
        """The bot's answer: in a new message, or in place of the dialog that was submitted."""
        path = f"/_connector/v3/conversations/{quote(invoke['conversation']['id'])}/activities"
        method = "POST"
        if invoke["name"] == "task/submit":
            method, path = "PUT", f"{path}/{quote(activity['replyToId'])}"
        elif not task:
            return
        card = {"contentType": CARD_TYPE, "content": _card(invoke["from"]["name"], task)}
        message = {"type": "message", "attachments": [card]}
        async with self._playground.request(method, URL(path, encoded=True), json=message) as sent:
            sent.raise_for_status()
            self._open.setdefault((await sent.json())["id"], invoke)


def _card(person: str, task: Json | None) -> Json:
    label = _line(f"Dialog for {person}" if task else f"{person} sent a dialog.", isSubtle=True)
    match task:
        case {"type": "continue", "value": {"title": title, "card": {"content": dict(card)}}}:
            return card | {"body": [label, _line(title, weight="Bolder"), *card["body"]]}
        case {"type": "message", "value": str(words)}:
            body = [label, _line(words)]
        case _:
            body = [label]
    return {"type": "AdaptiveCard", "version": "1.5", "body": body}


def _line(text: str, **style: object) -> Json:
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}
