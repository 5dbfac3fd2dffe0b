"""Microsoft Graph's routes for a channel's messages."""

import json
from datetime import UTC, datetime

from aiohttp import web

from tests.fakes.teams import limits
from tests.fakes.teams.tenant import APP, BOT, TEAM_GROUP, Refusal

_ROOT = "/graph/v1.0/teams/{group}/channels/{conversation}/messages/{id}"


def root(teams, call):
    return _described(teams, _thread(teams, call)[0])


def reply(teams, call):
    for message in _thread(teams, call)[1:]:
        if message.id == call.path.rpartition("/")[2]:
            return _described(teams, message)
    raise Refusal("NotFound")


def replies(teams, call):
    """The newest first."""
    found = _thread(teams, call)[:0:-1]
    start, size = int(call.query.get("$skiptoken", 0)), int(call.query.get("$top", 20))
    if size > 50 or call.query.keys() - {"$top", "$skiptoken"}:
        raise teams.refuse("BadArgument", f"Graph does not take {call.query}")
    page = {"value": [_described(teams, message) for message in found[start : start + size]]}
    if start + size < len(found):
        page["@odata.nextLink"] = f"{teams.url}{call.path}?$top={size}&$skiptoken={start + size}"
    return page


def hosted(teams, call):
    *_, id, _, picture, _ = call.path.split("/")
    for message in _thread(teams, call):
        if message.id == id and picture in message.pictures:
            return web.Response(body=message.pictures[picture], content_type="image/png")
    raise Refusal("NotFound")


def posts(teams, call):
    _permit(teams, call)
    first = [m for m in teams.messages if m.conversation == call.conversation and not m.only_for]
    return {"value": [_described(teams, m) for m in first[::-1][: int(call.query["$top"])]]}


ROUTES = [
    ("GET", _ROOT.removesuffix("/{id}"), "posts", posts),
    ("GET", _ROOT + "/hostedContents/{picture}/$value", "hosted", hosted),
    ("GET", _ROOT + "/replies/{reply}/hostedContents/{picture}/$value", "hosted", hosted),
    ("GET", _ROOT, "root", root),
    ("GET", _ROOT + "/replies", "replies", replies),
    ("GET", _ROOT + "/replies/{reply}", "reply", reply),
]


def _permit(teams, call):
    if call.token not in teams.graph_tokens:
        raise teams.refuse(401, "The token is not one for Graph.")
    if not teams.may_read:
        raise Refusal("Forbidden", "Missing role permissions on the request.")


def _thread(teams, call):
    _permit(teams, call)
    thread = f"{call.conversation};messageid={call.id}"
    found = [m for m in teams.messages if m.thread == thread and not m.only_for]
    if not found or f"/teams/{TEAM_GROUP}/" not in call.path:
        raise Refusal("NotFound")
    return found


def _described(teams, message):
    if person := teams.member(message.sender):
        user = {"id": person.object_id, "displayName": person.name, "tenantId": person.tenant}
        sender = {"user": user}
    else:
        id = APP if message.sender == BOT else message.sender
        sender = {"user": None, "application": {"id": id, "displayName": id}}
    card = {"contentType": limits.CARD, "content": json.dumps(message.card), "name": None}
    return {
        "id": message.id,
        "messageType": "message",
        "createdDateTime": datetime.fromtimestamp(message.at, UTC).isoformat(),
        "deletedDateTime": None,
        "subject": None,
        "from": sender,
        "body": {"contentType": "text", "content": message.text},
        "mentions": [],
        "attachments": [card] if message.card else [],
    } | (message.body or {})
