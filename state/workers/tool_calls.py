"""The only code that calls tools. Each call first passes the gate in the machine."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any

from redis.exceptions import OutOfMemoryError, RedisError

from engine.durations import describe
from engine.limits import shortened
from engine.machine import events
from engine.machine.effects import CallTool, PrepareCall
from engine.machine.run import Run
from engine.secrets import Secrets
from engine.tools.toolbox import Toolbox
from engine.tools.types import (
    Call,
    NoSuchTool,
    OutcomeUnknown,
    Outdated,
    SignInNeeded,
    ToolError,
    ToolResult,
)
from state.commit.jobs import spawn

#: How many more time-outs to listen for the result of a write that has timed out.
_LISTEN = 10

Report = Callable[[events.Event], Awaitable[Run]]


def check_no_secret(arguments: Any, secrets: Secrets) -> None:
    if secrets.scrub(arguments) != arguments:
        raise ToolError("Its arguments hold one of the configuration's secrets. Take it out.")


async def prepared(
    toolbox: Toolbox, secrets: Secrets, name: str, arguments: Any, *, blind: bool
) -> Call:
    """A call that may be stored and shown."""
    call = await toolbox.prepare(name, arguments, blind=blind)
    check_no_secret(call.arguments, secrets)
    if call.change:
        call.change.diff = secrets.scrub(call.change.diff)
    return call


class ToolWork:
    def __init__(self, toolbox: Toolbox, secrets: Secrets, fresh: float) -> None:
        """`fresh` is how many seconds the gate's answer holds before a write must ask again."""
        self._fresh = fresh
        self._toolbox = toolbox
        self._secrets = secrets
        self._listening: set[asyncio.Task[None]] = set()

    async def read(self, name: str, arguments: Any) -> Any:
        """For a lookup of the operator's, which no run's gate is asked about."""
        call = await self._toolbox.prepare(name, arguments)
        if not call.tool.read_only or call.tool.personal:
            raise ToolError(f"{name} must be read-only, and use no person's own account.")
        try:
            result = await asyncio.wait_for(self._toolbox.send(call), self._toolbox.timeout)
        except (OutcomeUnknown, TimeoutError) as error:
            raise ToolError(f"{name} gave no result. {error}") from None
        if result.is_error:
            raise ToolError(f"{name} said: {shortened(result.text, 300)}")
        return result.value

    async def prepare(self, work: PrepareCall, toolbox: Toolbox) -> events.Event:
        try:
            call = await prepared(
                toolbox, self._secrets, work.name, work.arguments, blind=work.blind
            )
        except ToolError as error:
            return self._refused(work.id, error)
        return events.CallPrepared(work.id, call)

    async def call(
        self,
        work: CallTool,
        toolbox: Toolbox,
        people: events.People,
        findings: events.Findings,
        report: Report,
    ) -> events.Event:
        token = secrets.token_hex(8)
        try:
            tool = await toolbox.find(work.call.tool.name)
            # This costs a listing of the server's tools, and a read loses nothing by failing.
            if not (tool.read_only and work.call.tool.read_only):
                await toolbox.ready(work.call)
        except ToolError as error:
            return self._refused(work.id, error)
        starting = events.CallStarting(work.id, token, tool.read_only, people, findings)
        try:
            run = await self._ask_gate(starting, report)
        except OutOfMemoryError:
            raise
        except RedisError:
            # The start may be committed, and only this worker knows that nothing was sent.
            text = f"{tool.name} was not sent, since Redis did not confirm its start."
            return events.CallRefused(work.id, token, text, "absent", again=True)
        if not run.may_send(work.id, token):
            return events.WorkFailed(work.id, "The call may not be sent.")
        sending = run.sendings.get(work.id)
        if sending and sending.lost:
            text = f"{tool.name} was not sent: the process that was about to send it was held up."
            return events.CallRefused(work.id, token, text, "outdated")
        timeout = work.timeout or toolbox.timeout
        task = asyncio.create_task(self._send(toolbox, work, token, run.is_relayed))
        try:
            await asyncio.wait([task], timeout=timeout)
        except asyncio.CancelledError:
            task.cancel()
            raise
        if task.done():
            return task.result()
        if sending:
            spawn(self._listening, self._listen(task, report))
        else:
            task.cancel()
        return events.WorkFailed(work.id, f"{tool.name} did not answer within {describe(timeout)}.")

    async def _ask_gate(self, starting: events.CallStarting, report: Report) -> Run:
        """The run as it was a moment ago, however long this process or Redis has been frozen.

        During a freeze, someone may have found the write undone and had it run again.
        """
        while True:
            # Not the monotonic clock, which stands still while a machine sleeps.
            asked = time.time()
            run = await report(starting)
            if starting.effect not in run.sendings or time.time() - asked < self._fresh:
                return run

    async def _send(
        self, toolbox: Toolbox, work: CallTool, token: str, is_relayed: bool
    ) -> events.Event:
        effect = work.id
        try:
            result = await toolbox.send(work.call)
        except ToolError as error:
            return self._refused(effect, error, token)
        except OutcomeUnknown as error:
            return events.WorkFailed(effect, self._secrets.scrub(str(error)))
        scrubbed = self._secrets.scrub(result.model_dump(exclude=None if is_relayed else {"reply"}))
        return events.CallReturned(effect, ToolResult.model_validate(scrubbed))

    async def _listen(self, task: asyncio.Task[events.Event], report: Report) -> None:
        done, _ = await asyncio.wait([task], timeout=self._toolbox.timeout * _LISTEN)
        task.cancel()
        if done:
            await report(task.result())

    def _refused(self, effect: int, error: ToolError, token: str = "") -> events.CallRefused:
        message = self._secrets.scrub(str(error))
        if isinstance(error, SignInNeeded):
            return events.CallRefused(effect, token, message, "absent", error.server)
        if isinstance(error, Outdated):
            return events.CallRefused(effect, token, message, "outdated")
        why: events.Why = "absent" if isinstance(error, NoSuchTool) else "invalid"
        return events.CallRefused(effect, token, message, why)
