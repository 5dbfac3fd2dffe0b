"""Calls to the Bot Connector: one attempt each, with every failure as a `SendError`."""

import random
from functools import partial
from typing import Any
from urllib.parse import quote

import structlog
from botbuilder.core import BotAdapter, TurnContext  # type: ignore[import-untyped]
from botbuilder.schema import Activity, ConversationAccount, ResourceResponse  # type: ignore[import-untyped]

from bots.surface import (
    PAGE_ATTEMPTS,
    Busy,
    Rejected,
    SendError,
    SignedOut,
    Unconfirmed,
    Unreachable,
    patiently,
)
from bots.teams.credentials import TeamsSetupError
from bots.teams.http import RETRY_SECONDS, Http, Json, Reply, compact
from bots.teams.login import Login
from engine.people import Place
from state.pauses import Pauses

log = structlog.get_logger()

#: Between a channel's id and the id of a thread's first message.
THREAD_MARK = ";messageid="
PAGE_SIZE = 500
_ADD_ME = "I can't post in that conversation. Add my app to it, or send me the command in a chat."
_WRITES_BLOCKED = "MessageWritesBlocked"
_FORBIDDEN = {
    "ConversationBlockedByUser": "I am blocked there, by the person or the channel's moderation.",
    _WRITES_BLOCKED: "I have been blocked or removed there. Unblock my app, or add it again.",
    "BotDisabledByAdmin": "A Teams administrator has turned me off.",
    "ForbiddenOperationException": "I can't message that person until they add my app.",
}


class Missing(Unreachable):
    """The conversation, thread, message or member is not there."""


class Forbidden(Unreachable):
    """The bot is not in the conversation, or may not message the person."""


class Invalid(Rejected):
    """Teams finds fault with the request itself."""


class Connector(BotAdapter):  # type: ignore[misc]
    """In place of the SDK's CloudAdapter, which blocks the event loop while it logs in.

    Every `service_url` given to it must be one that a verified token named.
    """

    def __init__(self, http: Http, login: Login, pauses: Pauses) -> None:
        super().__init__()
        self._http = http
        self._login = login
        self._pauses = pauses

    def turn(self, service_url: str, conversation: str) -> TurnContext:
        account = ConversationAccount(id=conversation)
        return TurnContext(self, Activity(service_url=service_url, conversation=account))

    async def send_activities(
        self, context: TurnContext, activities: list[Activity]
    ) -> list[ResourceResponse]:
        replies = [await self._write(context, "POST", activity) for activity in activities]
        return [ResourceResponse(id=reply.get("id") or None) for reply in replies]

    async def update_activity(self, context: TurnContext, activity: Activity) -> None:
        await self._write(context, "PUT", activity, activity.id)

    async def delete_activity(self, context: TurnContext, reference: Any) -> None:
        raise NotImplementedError("The SDK demands this method, but the bot deletes nothing.")

    async def send_targeted(self, service_url: str, conversation: str, body: Json) -> str | None:
        """A service that does not know targeted messages shows this one to everyone."""
        path = _path(conversation, "activities") + "?isTargetedActivity=true"
        reply = await self._call("POST", service_url, path, _send_limit(conversation), body)
        return reply.get("id") or None

    async def send_typing(self, service_url: str, conversation: str) -> None:
        """Not while messages wait. If it is throttled itself, no message waits for that."""
        if not await self._pauses.left(f"teams:{_send_limit(conversation)}"):
            path, limit = _path(conversation, "activities"), f"typing:{_send_limit(conversation)}"
            await self._call("POST", service_url, path, limit, {"type": "typing"})

    async def group_id(self, service_url: str, team: str) -> str:
        """What Microsoft Graph calls this team."""
        reply = await self._call("GET", service_url, _path(team), f"read:{team}", kind="teams")
        if not reply.get("aadGroupId"):
            raise Unreachable("Teams did not say which team this channel is in.")
        return str(reply["aadGroupId"])

    async def member(self, service_url: str, conversation: str, user: str) -> Json:
        path = _path(conversation, "members", user)
        return await self._call("GET", service_url, path, f"read:{conversation}")

    async def members(self, service_url: str, conversation: str) -> list[Json]:
        first = path = _path(conversation, "pagedmembers") + f"?pageSize={PAGE_SIZE}"
        members: list[Json] = []
        while True:
            read = partial(self._call, "GET", service_url, path, f"read:{conversation}")
            page = await patiently(read, 1 if path == first else PAGE_ATTEMPTS)
            members += page.get("members") or ()
            if not (more := page.get("continuationToken")):
                return members
            path = f"{first}&continuationToken={quote(more, safe='')}"

    async def open_chat(self, service_url: str, tenant: str, bot: str, user: str) -> str:
        # The SDK's ConversationParameters misspells the tenant's key.
        body = {
            "bot": {"id": bot},
            "members": [{"id": user}],
            "channelData": {"tenant": {"id": tenant}},
        }
        reply = await self._call("POST", service_url, "", f"open:{user}", body)
        if not reply.get("id"):
            raise Unreachable("Teams did not open a chat with that person.")
        return str(reply["id"])

    async def _write(
        self, context: TurnContext, method: str, activity: Activity, *message: str
    ) -> Json:
        where = context.activity
        path = _path(where.conversation.id, "activities", *message)
        limit = _send_limit(where.conversation.id)
        return await self._call(method, where.service_url, path, limit, activity.serialize())

    async def _call(
        self,
        method: str,
        service_url: str,
        path: str,
        limit: str,
        body: Json | None = None,
        kind: str = "conversations",
    ) -> Json:
        if seconds := await self._pauses.left(f"teams:{limit}"):
            raise Busy(seconds)
        url = f"{service_url}/v3/{kind}{path}"
        reply = await self._request(method, url, body)
        if reply.status == 401:  # Once more, with a new token.
            reply = await self._request(method, url, body)
        if 200 <= reply.status < 300:
            return reply.body
        failure = _failure(reply, is_post=method == "POST" and "/activities" in path)
        if isinstance(failure, Busy):
            await self._pauses.begin(f"teams:{limit}", failure.seconds)
        raise failure

    async def _request(self, method: str, url: str, body: Json | None) -> Reply:
        try:
            token = await self._login.token()
        except TeamsSetupError as error:
            log.warning(str(error))
            raise SignedOut(RETRY_SECONDS) from error
        headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json; charset=utf-8",
        }
        data = None if body is None else compact(body).encode(errors="replace")
        reply = await self._http.request(method, url, headers=headers, data=data)
        if reply.status == 401:
            self._login.discard(token)
        return reply


def conversation_id(place: Place) -> str:
    return place.conversation + (THREAD_MARK + place.thread if place.thread else "")


def retry_seconds(reply: Reply) -> float:
    wait = reply.headers.get("Retry-After", "")
    return (max(1.0, float(wait)) if wait.isdecimal() else RETRY_SECONDS) + random.uniform(0, 0.25)


def _send_limit(conversation: str) -> str:
    """All the threads of a channel share one."""
    return f"send:{conversation.partition(THREAD_MARK)[0]}"


def _path(*parts: str) -> str:
    return "".join(f"/{quote(part, safe='')}" for part in parts)


def _code(reply: Reply) -> str:
    # This one refusal has a body of its own, whose message is JSON in a string.
    if _WRITES_BLOCKED in str(reply.body.get("message")):
        return _WRITES_BLOCKED
    error = reply.body.get("error")
    return str((isinstance(error, dict) and error.get("code")) or f"HTTP {reply.status}")


def _failure(reply: Reply, *, is_post: bool) -> SendError:
    code = _code(reply)
    said = f"(Teams said: {code})"
    match reply.status:
        case 429 | 412:
            return Busy(retry_seconds(reply))
        case 500 if is_post:
            pass  # Microsoft says not to retry it. Any other call is harmless to repeat.
        case 500 | 502 | 503 | 504:
            return Unconfirmed("Teams had a fault of its own. Try again in a moment.")
        case 401:
            return Unreachable(
                f"Teams refuses the bot's token. The operator can run `skillrelay doctor`. {said}"
            )
        case 403:
            return Forbidden(f"{_FORBIDDEN.get(code, _ADD_ME)} {said}")
        case 404:
            return Missing(f"That conversation or message is gone. Start again in another. {said}")
    refusal = Invalid if reply.status == 400 else Rejected
    return refusal(f"Teams refused the message ({code}). If it does so again, tell the operator.")
