"""One token's MCP server: its skills, the tools that it may call, and two tools for their runs."""

import hashlib
import json
import re
import time
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import X_MCP_HEADER_KEY
from pydantic import Field

from bots.api.calls import Answer, ApiCaller, Denied, Envelope, Start, Wait, denying
from bots.api.mcp import results
from engine.machine.envelope import envelope
from engine.machine.run import Run
from engine.models.types import tool_name
from engine.refusal import Refused
from engine.schemas.dialects import without
from engine.skills.input_schema import input_schema
from engine.skills.model import Skill
from engine.suggest import suggest
from engine.tools.types import Tool
from state.gateway import NotOffered
from state.runs.relayed import is_fleeting

#: By a request's id: the ended run whose result is on its way to the agent.
Owed = dict[str, Run]

#: Seconds for which a call of a tool waits for its result. Clients give up near 60.
WAIT = 25.0
_READ, _ANSWER = _RESERVED = results.READ, "skillrelay_answer"
_VERSION = version("skillrelay")
_RESPELT = re.compile(r".*_[0-9a-f]{6}")
_INSTRUCTIONS = (
    "A skill's tool starts a run and returns its envelope, whose data is the result. If its "
    f"status is running, call {_READ}; do not start it again. If it is waiting at a confirmation, "
    f"call {_ANSWER}. Only people can answer an approval, in chat: call {_READ} with until=end."
)
_ABOUT_TOOLS = (
    " Any other tool returns its own result. If it says that nothing is done yet, people are being "
    "asked: repeat exactly the same call to wait for them. Changing it would make a second request."
)


class _Read(Wait):
    run_id: str = Field(description="The envelope's run_id.")


class _Answer(Answer):
    run_id: str = Field(description="The envelope's run_id.")


_RUN_TOOLS = [
    types.Tool(
        name=_READ,
        description="Read a run that you started, once it asks a question or ends.",
        input_schema=_Read.model_json_schema(),
        annotations=types.ToolAnnotations(read_only_hint=True),
    ),
    types.Tool(
        name=_ANSWER,
        description="Answer the confirmation that your run waits at. This cannot approve anything.",
        input_schema=_Answer.model_json_schema(),
    ),
]


def server_for(caller: ApiCaller, owed: Owed) -> Server[Any]:
    """The transport takes a run out of `owed` once it has written the reply with its result."""

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        try:
            with denying():
                skills = [each for each in await caller.skills() if each.id not in _RESERVED]
                tools = await caller.gateway.tools()
        except Denied as denied:
            raise MCPError(types.INTERNAL_ERROR, str(denied)) from None
        taken = {*_RESERVED, *(_name(skill.id) for skill in skills)}
        relayed = [_relayed(tool) for tool in tools if _name(tool.name) not in taken]
        return types.ListToolsResult(tools=[*map(_tool, skills), *relayed, *_RUN_TOOLS])

    async def call_tool(
        context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            with denying():
                result, run = await _call(caller, params.name, params.arguments or {})
        except Denied as denied:
            return results.error(str(denied))
        if run and run.ended and not is_fleeting(run):
            owed[str(context.request_id)] = run
        return results.in_version(result, context.protocol_version)

    return Server(
        "skillrelay",
        version=_VERSION,
        instructions=_INSTRUCTIONS + _ABOUT_TOOLS * bool(caller.token.tools),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        # No argument is asked for as a header. To find that out, the SDK would list every tool.
        get_tool_input_schema=lambda name: None,
    )


async def _call(
    caller: ApiCaller, name: str, arguments: dict[str, Any]
) -> tuple[types.CallToolResult, Run | None]:
    """With the run, if it is a call of one tool."""
    if name == _READ:
        return await _read(caller, _Read.model_validate(arguments))
    if name == _ANSWER:
        answer = _Answer.model_validate(arguments)
        return _enveloped(await caller.answer(answer.run_id, answer, Wait())), None
    skills = await caller.skills()
    id = next((skill.id for skill in skills if name in (_name(skill.id), skill.id)), None)
    began, may_be_tool = time.monotonic(), id is None and caller.token.tools
    name = await _full_name(caller, name) if may_be_tool else name
    if may_be_tool and not await _is_broken_skill(caller, name):
        try:
            run = await caller.gateway.call(name, arguments)
        except NotOffered as refusal:
            if not ("@" in name and caller.token.skills):
                known = [*(s.id for s in skills), *(t.name for t in await caller.gateway.tools())]
                raise Refused(f"{refusal}{suggest(name, [*map(_name, known)])}") from None
        else:
            left = max(0, WAIT - (time.monotonic() - began))
            run = await caller.waited_for(run, Wait(wait=left, until="end"))
            return await results.result_of(caller.relay, run), run
    return _enveloped(await caller.start(Start(skill=id or name, inputs=arguments), Wait())), None


async def _full_name(caller: ApiCaller, name: str) -> str:
    """Only a name that `_name` may have made waits for the list of tools."""
    tools = await caller.gateway.tools() if _RESPELT.fullmatch(name) else []
    return next((tool.name for tool in tools if _name(tool.name) == name), name)


async def _is_broken_skill(caller: ApiCaller, name: str) -> bool:
    """It still wins, or its inputs would go to the tool of the same name."""
    loaded = await caller.relay.skills() if caller.token.grants(name) else []
    return any(each.id == name and not each.skill for each in loaded)


async def _read(caller: ApiCaller, read: _Read) -> tuple[types.CallToolResult, Run | None]:
    run = await caller.relay.read_as(read.run_id, caller.person, caller.place)
    skill, run = await caller.relay.skill_of(run), await caller.waited_for(run, read)
    result = _enveloped(envelope(skill, run))
    if not run.is_relayed:
        return result, None
    own = await results.result_of(caller.relay, run)
    result.content += own.content
    result.is_error = bool(run.ended and own.is_error)
    return result, run


def _enveloped(envelope: Envelope) -> types.CallToolResult:
    return types.CallToolResult(
        content=[results.text(json.dumps(envelope, ensure_ascii=False))],
        structured_content=envelope,
        is_error=envelope["status"] == "failed",
    )


def _name(own: str) -> str:
    """A name that any model accepts. Some clients drop every tool if one name is not."""
    if (name := tool_name(own)) == own:
        return name
    return f"{name[:57]}_{hashlib.sha256(own.encode()).hexdigest()[:6]}"


def _tool(skill: Skill) -> types.Tool:
    return types.Tool(
        name=_name(skill.id),
        title=skill.name,
        description=skill.description or skill.name,
        input_schema=input_schema(skill),
    )


def _relayed(tool: Tool) -> types.Tool:
    return types.Tool(
        name=_name(tool.name),
        description=tool.description,
        # That keyword is for calls to the tool's server. A client drops a tool with a bad one.
        input_schema={"type": "object"} | without(X_MCP_HEADER_KEY, tool.parameters),
        annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
    )
