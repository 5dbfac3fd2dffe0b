"""What a Teams client shows for the bot's answer to a click, or to a dialog."""

from tests.fakes.teams import limits
from tests.fakes.teams.tenant import Message

_SIZES = ("small", "medium", "large")


def shown(teams, invoke, body):
    match invoke.get("name"):
        case "adaptiveCard/action":
            content = _at_the_card(teams, body)
        case "task/submit" if not body:
            return None
        case "task/fetch" | "task/submit":
            content = _in_the_dialog(teams, body) | {"is_dialog": True}
        case _:
            return None
    return Message(invoke["conversation"]["id"], invoke.get("replyToId", ""), **content)


def _at_the_card(teams, body):
    match body:
        case {"statusCode": 200, "type": limits.CARD, "value": dict(card)}:
            return teams.content(card=card, whole=body)
        case {
            "statusCode": 200,
            "type": "application/vnd.microsoft.activity.message",
            "value": str(text),
        } | {
            "statusCode": 400 | 500,
            "type": "application/vnd.microsoft.error",
            "value": {"code": str(), "message": str(text)},
        }:
            return teams.content(text, whole=body)
    raise teams.refuse("BadArgument", f"Not an answer to a click: {body!r}")


def _in_the_dialog(teams, body):
    match body:
        case {"task": {"type": "message", "value": str(text)}}:
            return teams.content(text, whole=body)
        case {
            "task": {
                "type": "continue",
                "value": {"card": {"contentType": limits.CARD, "content": dict(card)}} as task,
            }
        } if all(isinstance(task[k], int) or task[k] in _SIZES for k in ("width", "height")):
            return teams.content(card=card, whole=body, in_dialog=True)
    raise teams.refuse("BadArgument", f"Not an answer to a dialog: {body!r}")
