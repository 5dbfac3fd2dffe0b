"""One token's MCP server: a tool for each of its skills, and two for their runs."""

import hashlib
import json
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server
from pydantic import Field

from bots.api.calls import Answer, ApiCaller, Denied, Envelope, Start, Wait, denying
from engine.models.types import tool_name
from engine.skills.input_schema import input_schema
from engine.skills.model import Skill

_READ, _ANSWER = "skillrelay_read_run", "skillrelay_answer"
_VERSION = version("skillrelay")
_INSTRUCTIONS = (
    "A skill's tool starts a run and returns its envelope, whose data is the result. If its "
    f"status is running, call {_READ}; do not start it again. If it is waiting at a confirmation, "
    f"call {_ANSWER}. Only people can answer an approval, in chat: call {_READ} with until=end."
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


def server_for(caller: ApiCaller) -> Server[Any]:
    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        skills = [skill for skill in await caller.skills() if skill.id not in (_READ, _ANSWER)]
        return types.ListToolsResult(tools=[*map(_tool, skills), *_RUN_TOOLS])

    async def call_tool(
        context: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            with denying():
                envelope = await _call(caller, params.name, params.arguments or {})
        except Denied as denied:
            return types.CallToolResult(content=[_text(str(denied))], is_error=True)
        return types.CallToolResult(
            content=[_text(json.dumps(envelope, ensure_ascii=False))],
            structured_content=envelope,
            is_error=envelope["status"] == "failed",
        )

    return Server(
        "skillrelay",
        version=_VERSION,
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def _call(caller: ApiCaller, name: str, arguments: dict[str, Any]) -> Envelope:
    if name == _READ:
        read = _Read.model_validate(arguments)
        return await caller.read(read.run_id, read)
    if name == _ANSWER:
        answer = _Answer.model_validate(arguments)
        return await caller.answer(answer.run_id, answer, Wait())
    id = next((skill.id for skill in await caller.skills() if _name(skill) == name), name)
    return await caller.start(Start(skill=id, inputs=arguments), Wait())


def _name(skill: Skill) -> str:
    """A name that any model accepts. Some clients drop every tool if one name is not."""
    if (name := tool_name(skill.id)) == skill.id:
        return name
    return f"{name[:57]}_{hashlib.sha256(skill.id.encode()).hexdigest()[:6]}"


def _tool(skill: Skill) -> types.Tool:
    return types.Tool(
        name=_name(skill),
        title=skill.name,
        description=skill.description or skill.name,
        input_schema=input_schema(skill),
    )


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text)
