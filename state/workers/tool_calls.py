"""The only code that calls tools. Each call first passes the gate in the machine."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable

import structlog

from engine.durations import describe
from engine.machine import events
from engine.machine.effects import CallTool, PrepareCall
from engine.machine.run import Run
from engine.secrets import Secrets
from engine.tools.toolbox import Toolbox
from engine.tools.types import Call, NoSuchTool, OutcomeUnknown, Outdated, ToolError, ToolResult
from state.commit.jobs import spawn

log = structlog.get_logger()

#: How many more time-outs to listen for the result of a write that has timed out.
_LISTEN = 10

Report = Callable[[events.Event], Awaitable[Run]]


class ToolWork:
    def __init__(self, toolbox: Toolbox, secrets: Secrets, grace: float) -> None:
        """`grace` is how long a write that is sent may keep a stopping process."""
        self._grace = grace
        self._toolbox = toolbox
        self._secrets = secrets
        self._listening: set[asyncio.Task[None]] = set()

    async def prepare(self, work: PrepareCall) -> events.Event:
        try:
            call = await self._toolbox.prepare(work.name, work.arguments, blind=work.blind)
        except ToolError as error:
            return self._refused(work.id, error)
        if self._secrets.scrub(call.arguments) != call.arguments:
            error_text = "Its arguments hold one of the configuration's secrets. Take it out."
            return self._refused(work.id, ToolError(error_text))
        if call.change:
            call.change.diff = self._secrets.scrub(call.change.diff)
        return events.CallPrepared(work.id, call)

    async def call(self, work: CallTool, people: events.People, report: Report) -> events.Event:
        toolbox, token = self._toolbox, secrets.token_hex(8)
        try:
            tool = await toolbox.find(work.call.tool.name)
            await toolbox.ready(work.call)
        except ToolError as error:
            return self._refused(work.id, error)
        run = await report(events.CallStarting(work.id, token, tool.read_only, people))
        if not run.may_send(work.id, token):
            return events.WorkFailed(work.id, "The call may not be sent.")
        timeout = work.timeout or toolbox.timeout
        task = asyncio.create_task(self._send(work.id, work.call, token))
        try:
            return await self._result(task, timeout, run.id if work.id in run.sendings else None)
        except TimeoutError:
            if work.id in run.sendings:
                spawn(self._listening, self._listen(task, report))
            else:
                task.cancel()
            text = f"{tool.name} did not answer within {describe(timeout)}."
            return events.WorkFailed(work.id, text)

    async def _result(
        self, task: asyncio.Task[events.Event], timeout: float, writing: str | None
    ) -> events.Event:
        """Returns the call's result. A write, whose run is `writing`, holds up a shutdown."""
        deadline, stopping = time.monotonic() + timeout, False
        while True:
            try:
                return await asyncio.wait_for(asyncio.shield(task), deadline - time.monotonic())
            except asyncio.CancelledError:
                if not writing or task.cancelled():
                    raise
                if not stopping:
                    log.info("waiting for a write before stopping", run_id=writing)
                    deadline, stopping = min(deadline, time.monotonic() + self._grace), True

    async def _send(self, effect: int, call: Call, token: str) -> events.Event:
        try:
            result = await self._toolbox.send(call)
        except ToolError as error:
            return self._refused(effect, error, token)
        except OutcomeUnknown as error:
            return events.WorkFailed(effect, self._secrets.scrub(str(error)))
        scrubbed = self._secrets.scrub(result.model_dump())
        return events.CallReturned(effect, ToolResult.model_validate(scrubbed))

    async def _listen(self, task: asyncio.Task[events.Event], report: Report) -> None:
        done, _ = await asyncio.wait([task], timeout=self._toolbox.timeout * _LISTEN)
        task.cancel()
        if done:
            await report(task.result())

    def _refused(self, effect: int, error: ToolError, token: str = "") -> events.CallRefused:
        message = self._secrets.scrub(str(error))
        if isinstance(error, Outdated):
            return events.CallRefused(effect, token, message, "outdated")
        why: events.Why = "absent" if isinstance(error, NoSuchTool) else "invalid"
        return events.CallRefused(effect, token, message, why)
