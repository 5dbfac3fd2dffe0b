"""The only code that calls tools. Each call first passes the gate in the machine."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable

from engine.durations import describe
from engine.machine import events
from engine.machine.effects import CallTool, PrepareCall
from engine.machine.run import Run
from engine.secrets import Secrets
from engine.tools.toolbox import Toolbox
from engine.tools.types import Call, NoSuchTool, OutcomeUnknown, Outdated, ToolError, ToolResult
from state.commit.jobs import spawn

#: How many more time-outs to listen for the result of a write that has timed out.
_LISTEN = 10

Report = Callable[[events.Event], Awaitable[Run]]


class ToolWork:
    def __init__(self, toolbox: Toolbox, secrets: Secrets, fresh: float) -> None:
        """`fresh` is how many seconds the gate's answer holds before a write must ask again."""
        self._fresh = fresh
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
        starting = events.CallStarting(work.id, token, tool.read_only, people)
        run = await self._ask_gate(starting, report)
        if not run.may_send(work.id, token):
            return events.WorkFailed(work.id, "The call may not be sent.")
        sending = run.sendings.get(work.id)
        if sending and sending.lost:
            text = f"{tool.name} was not sent: the process that was about to send it was held up."
            return events.CallRefused(work.id, token, text, "outdated")
        timeout = work.timeout or toolbox.timeout
        task = asyncio.create_task(self._send(work.id, work.call, token))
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
