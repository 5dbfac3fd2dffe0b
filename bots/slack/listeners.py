"""Which handler each of Slack's requests goes to, and what its acknowledgement says."""

import logging
import re
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from pydantic import BaseModel
from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.error import BoltUnhandledRequestError

from bots.chat.request import NotConfirmed
from bots.slack import events, modals
from bots.slack.api import Api
from bots.slack.identity import Installation
from bots.slack.payloads import (
    Click,
    Command,
    HomeOpened,
    Message,
    Overheard,
    Shortcut,
    Stopped,
    Submission,
)
from bots.slack.receive import Receiver, Unavailable
from bots.slack.richtext import Json

log = structlog.get_logger()
_Payload = TypeVar("_Payload", bound=BaseModel)

_ANYTHING = re.compile("")


def bolt_app(api: Api, us: Installation, receiver: Receiver) -> AsyncApp:
    """An app that trusts its requests: whoever dispatches one has verified it."""
    authorized = AuthorizeResult(
        enterprise_id=us.enterprise,
        team_id=us.team,
        bot_user_id=us.user,
        bot_id=us.bot,
        bot_token=api.client.token,
    )

    # Left to itself, Bolt calls auth.test during a request, and drops the request if that fails.
    async def authorize() -> AuthorizeResult:
        return authorized

    # Bolt warns of settings that are deliberate here, and its listeners' errors are logged below.
    quiet = logging.getLogger(f"{__name__}.bolt")
    quiet.setLevel(logging.ERROR)
    app = AsyncApp(
        name="skillrelay",
        logger=quiet,
        client=api.client,
        authorize=authorize,
        process_before_response=True,
        request_verification_enabled=False,
        raise_error_for_unhandled_request=True,
    )
    # Bolt tries them in turn, so the commonest is first.
    app.action(re.compile("^press"))(_listener(Click, receiver.click))
    app.command(_ANYTHING)(_listener(Command, receiver.command))
    app.view(modals.CALLBACK_ID)(_listener(Submission, receiver.submission))
    app.message_shortcut("run_skill")(_listener(Shortcut, receiver.shortcut))
    messages = {
        "addressed": _listener(Message, receiver.message, part="event"),
        "overheard": _listener(Overheard, receiver.overheard, part="event"),
    }

    @app.event(re.compile("^(app_mention|message)$"))
    async def message(body: Json) -> BoltResponse:
        bearing = events.bearing(body["event"], us)
        return await messages[bearing](body) if bearing else BoltResponse(status=200)

    app.event("agent_session_stopped")(_listener(Stopped, receiver.stopped, part="event"))
    app.event("app_home_opened")(_listener(HomeOpened, receiver.home_opened, part="event"))

    # A listener answers for its own failures, so what arrives here is about the request.
    @app.error
    async def unread(error: Exception) -> BoltResponse:
        return BoltResponse(status=200 if isinstance(error, BoltUnhandledRequestError) else 400)

    return app


def _listener(
    shape: type[_Payload],
    handle: Callable[[_Payload], Awaitable[Json | None]],
    part: str | None = None,
) -> Callable[..., Awaitable[BoltResponse]]:
    async def listen(body: Json) -> BoltResponse:
        try:
            payload = shape.model_validate(body[part] if part else body)
        except ValueError:
            return BoltResponse(status=400)
        try:
            return BoltResponse(status=200, body=await handle(payload) or "")
        except (Unavailable, NotConfirmed):
            return BoltResponse(status=503)
        except Exception:
            log.exception("A Slack request failed", kind=shape.__name__)
            return BoltResponse(status=500)

    return listen
