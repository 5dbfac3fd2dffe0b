"""A thread's status: a session's, with Slack's Stop, if the app is an agent, or else one line.

Any replica may be told of a change, so what a thread should show is kept in Redis.
"""

import asyncio
import time
import warnings
from collections.abc import Awaitable, Callable
from typing import cast

import structlog

from bots.slack.api import Api, error_code
from bots.surface import Busy, SendError, is_transient
from bots.views.blocks import View
from engine.conversation import Activity
from engine.people import Place
from state.commit.jobs import spawn
from state.marks import Marks

log = structlog.get_logger()
# An app that is no agent has nothing else, and the operator can do nothing about the warning.
warnings.filterwarnings("ignore", "assistant.threads.setStatus is deprecated")

_SESSION, _LINE = "agents.sessions.setStatus", "assistant.threads.setStatus"
_WORDS = {
    _SESSION: {"working": "processing", "waiting": "suspended", "idle": "active"},
    _LINE: {"working": "is working…", "waiting": "", "idle": ""},
}
#: How often "working" is said again. Slack drops a line after two minutes.
RENEWAL_SECONDS = 50.0
#: How often that is done with no word from the turn, as during a slow tool call.
_UNPROMPTED_RENEWALS = 15
_LACKING = {"not_agent_app", "not_authorized", "feature_disabled", "missing_scope"}
_LACKING |= {"unknown_method", "method_deprecated", "not_allowed_token_type"}
_REMEMBERED_SECONDS = 3600
_ATTEMPTS = 8
_RETRY_SECONDS = 1.0


class Statuses:
    def __init__(self, api: Api, marks: Marks) -> None:
        self._api, self._marks = api, marks
        #: Until when each method is taken to be one that the app or its workspace lacks.
        self._lacking = dict.fromkeys(_WORDS, 0.0)
        self._tasks: set[asyncio.Task[None]] = set()
        self._renewing: dict[str, asyncio.Task[None]] = {}

    async def show(self, thread: Place, activity: Activity) -> None:
        """What Slack does not take at once is sent again in the background."""
        if thread.thread and self._method:
            is_stored = await self._marks.put(_wanted(thread), activity, _REMEMBERED_SECONDS)
            if is_stored or activity == "working":
                await self._send_if_due(thread, activity)
            else:
                spawn(self._tasks, self._end_later(thread, activity))

    async def posted(self, thread: Place) -> None:
        """A post clears the line, so the next "working" is no repeat."""
        if thread.thread and self._method == _LINE:
            await self._marks.take(_shown(thread))

    async def stopping(
        self, thread: Place, stop: Callable[[], Awaitable[View | None]]
    ) -> View | None:
        """After its Stop, Slack waits for a status. One that the turn gives meanwhile stands."""
        before = await self._marks.take(_wanted(thread)) or "idle"
        await self._marks.take(_shown(thread))
        after = before
        try:
            if (refusal := await stop()) is None and before == "working":
                after = "idle"
            return refusal
        finally:
            if not await self._marks.add(_wanted(thread), after, _REMEMBERED_SECONDS):
                spawn(self._tasks, self._send_if_due(thread, cast(Activity, after)))

    async def aclose(self) -> None:
        tasks = [*self._tasks, *self._renewing.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    @property
    def _method(self) -> str | None:
        return next((m for m, until in self._lacking.items() if until <= time.monotonic()), None)

    async def _end_later(self, thread: Place, activity: Activity) -> None:
        """While Redis holds "working", that would be taken for the latest and shown again."""
        for attempt in range(_ATTEMPTS):
            if await self._marks.put(_wanted(thread), activity, _REMEMBERED_SECONDS):
                break
            await asyncio.sleep(_RETRY_SECONDS * 2.0**attempt)
        await self._send_if_due(thread, activity)

    async def _send_if_due(self, thread: Place, activity: Activity) -> None:
        if activity != "working":
            await self._marks.take(_shown(thread))
        elif await self._marks.add(_shown(thread), activity, RENEWAL_SECONDS):
            return
        tried = asyncio.Event()
        spawn(self._tasks, self._settle(thread, activity, tried))
        await tried.wait()

    async def _settle(self, thread: Place, activity: Activity, tried: asyncio.Event) -> None:
        """Until Slack has the latest status, since a slow call can land after a later one."""
        for attempt in range(_ATTEMPTS):
            try:
                if wait := await self._send(thread, activity, attempt):
                    tried.set()
                    await asyncio.sleep(wait)
                latest = cast(Activity, await self._marks.get(_wanted(thread)) or activity)
            finally:
                tried.set()
            if latest == activity and not wait:
                break
            activity = latest
        key = thread.thread_key
        if activity == "working" and self._method == _LINE and key not in self._renewing:
            self._renewing[key] = asyncio.create_task(self._renew(thread))

    async def _send(self, thread: Place, activity: Activity, attempt: int) -> float:
        """How long to wait before it is tried again, or 0 if it need not be."""
        while method := self._method:
            try:
                await self._api.call(
                    method,
                    channel_id=thread.conversation,
                    thread_ts=thread.thread,
                    status=_WORDS[method][activity],
                )
                break
            except SendError as failure:
                if is_transient(failure):
                    backoff = _RETRY_SECONDS * 2.0**attempt
                    return failure.seconds if isinstance(failure, Busy) else backoff
                log.info("Slack did not show a status", method=method, cause=error_code(failure))
                if error_code(failure) not in _LACKING:
                    break
                self._lacking[method] = time.monotonic() + _REMEMBERED_SECONDS
        return 0

    async def _renew(self, thread: Place) -> None:
        try:
            for _ in range(_UNPROMPTED_RENEWALS):
                await asyncio.sleep(RENEWAL_SECONDS * 1.1)
                if await self._marks.get(_wanted(thread)) != "working":
                    return
                await self._send_if_due(thread, "working")
        finally:
            del self._renewing[thread.thread_key]


def _wanted(thread: Place) -> str:
    return f"status:{thread.thread_key}"


def _shown(thread: Place) -> str:
    """Stands for as long as "working" need not be said again."""
    return f"status-shown:{thread.thread_key}"
