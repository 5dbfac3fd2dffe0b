"""Which tools a person has, and which calls they may type as `#TOOL`."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from bots.chat.accounts import SigningIn
from engine.approvals import gate
from engine.approvals.judging import is_always_denied, judge
from engine.machine import access
from engine.refusal import Refused
from engine.tools.types import Call, SignInNeeded, Tool, ToolError

_TOOL_WAIT = 0.5
#: A person's own connection to a server is made only when it is first needed.
_OWN_WAIT = 1.5


class Calling(SigningIn):
    def usable(self, tools: list[Tool], word: str) -> list[Tool]:
        """Without those that a policy denies to every skill and every call."""
        rules, tools = self.relay.rules, [t for t in tools if word.lower() in t.name.lower()]
        return [t for t in tools if not is_always_denied(t.name, t.read_only, [""], rules)]

    async def callable_tool(self, name: str) -> Tool:
        """One that the person may call on its own, with no skill. May raise `SignInNeeded`."""
        relay, person, toolbox = self.relay, self.request.person, await self.toolbox()
        is_own = name.startswith(tuple(f"{server}_" for server in relay.accounts.servers))
        tool, need = None, None
        try:
            tool = await toolbox.find(name, wait=_OWN_WAIT if is_own else _TOOL_WAIT)
        except SignInNeeded as error:
            # Nobody is sent to sign in for a call that would then be refused.
            tool, need = Tool(name=name, parameters={}), error
        except (ToolError, TimeoutError) as error:
            if is_own and isinstance(error, TimeoutError):
                raise Refused(f"The server of #{name} is slow to connect. Try again.") from None
        # The gate would refuse these too, but only by failing a run in front of everyone.
        if tool and is_always_denied(tool.name, tool.read_only, [f"#{tool.name}"], relay.rules):
            await self._check_call(Call(tool=tool, arguments={}))
        if not (tool and access.is_callable(tool, relay.rules)):
            raise Refused(
                f"#{name} cannot be called from chat. Use #createFile, #replaceInFile, or a tool "
                "that a run_by rule names."
            )
        chain = [f"#{tool.name}"]
        if gate.run_by(chain, relay.rules, tool):
            person = await relay.identities.complete(person, relay.rules.principals)
            if reason := access.why_not_run(person, chain, relay.rules, tool):
                raise Refused(reason)
        if need:
            raise need
        return tool

    async def check_not_denied(self, tool: Tool, given: Mapping[str, Any]) -> None:
        """Arguments that do not fit, or are still to be asked for, are left to the run."""
        if any(r.deny and r.names(tool.name, tool.read_only) for r in self.relay.rules.policies):
            with suppress(ToolError):
                toolbox = await self.toolbox()
                await self._check_call(await toolbox.prepare(tool.name, dict(given), blind=True))

    async def _check_call(self, call: Call) -> None:
        person = await self.relay.identities.complete(self.request.person, ())
        if denial := judge(call, [f"#{call.tool.name}"], person, self.relay.rules).denial:
            raise Refused(denial)
