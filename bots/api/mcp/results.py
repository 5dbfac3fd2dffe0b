"""What an agent is told about its call of a tool through the gateway."""

import json
from typing import Any

from mcp import types
from pydantic import TypeAdapter, ValidationError

from engine.approvals.tally import Need
from engine.machine import access
from engine.machine.run import Run
from engine.people import listing
from engine.skills.one_call import ARGUMENTS, STEP
from engine.tools.mcp_results import text_of
from engine.tools.types import ToolResult
from state.relay import Relay
from state.runs import relayed

READ = "skillrelay_read_run"
_BLOCK = TypeAdapter[types.ContentBlock](types.ContentBlock)
#: The first protocol version with each kind of content that the earliest lacks.
_SINCE = {"audio": "2025-03-26", "resource_link": "2025-06-18"}


def text(words: str) -> types.TextContent:
    return types.TextContent(type="text", text=words)


def error(words: str) -> types.CallToolResult:
    return types.CallToolResult(content=[text(words)], is_error=True)


async def result_of(relay: Relay, run: Run) -> types.CallToolResult:
    if not run.ended:
        return error(_not_yet(run))
    own = run.relayed
    result = _as_given(own) if own else error(_stopped(run))
    if edit := await _edit(relay, run):
        result.content.insert(0, text(edit))
    if result.is_error and relayed.was_sent(run):
        result.content.append(text(f"Repeating this call needs a new approval. (Run {run.id})"))
    return result


def in_version(result: types.CallToolResult, version: str) -> types.CallToolResult:
    """The SDK would send a client content that its version lacks, and it would refuse it all."""
    for at, part in enumerate(result.content):
        if version < _SINCE.get(part.type, ""):
            result.content[at] = text(text_of(part.model_dump(by_alias=True)))
    return result


def _as_given(result: ToolResult) -> types.CallToolResult:
    if result.reply is None:
        content, data = [result.text], result.value if isinstance(result.value, dict) else None
    else:
        content, data = result.reply["content"], result.reply.get("structuredContent")
    given = types.CallToolResult(content=[*map(_block, content)], is_error=result.is_error)
    if data is not None:
        given.structured_content = data
    return given


def _block(part: Any) -> types.ContentBlock:
    """A client refuses a whole result over one part that is malformed, so that becomes text."""
    try:
        return _BLOCK.validate_python(part)
    except ValidationError:
        return text(part if isinstance(part, str) else json.dumps(part, ensure_ascii=False))


def _not_yet(run: Run) -> str:
    question, read = run.question, f'call {READ} with run_id "{run.id}" and until "end"'
    if relayed.is_fleeting(run):
        return f"There is no result yet: the tool is still at work. To get it, {read}."
    needs = access.worth_naming(question.poll.needs) if question and question.poll else []
    who = listing(list(dict.fromkeys(_awaited(need, run) for need in needs)))
    if question is None and relayed.was_sent(run):
        state = "There is no result yet: the call has been sent, and is under way."
    elif question is None:
        state = "Nothing is done yet: the call is being checked."
    elif question.kind == "outcome":
        state = (
            "The call was sent and no result came, so it may or may not have happened. "
            f"Being asked in chat to find out: {who}."
        )
    elif question.kind == "approval":
        state = (
            f"Nothing is done yet: this call needs approval. Being asked in chat: {who}. "
            "Once approved, it is sent even if you have left."
        )
    else:
        state = f"Nothing is done yet: {question.text} The link is in their direct messages."
    return (
        f"{state} For the result of run {run.id}, repeat exactly the same call, which asks nobody "
        f"again and sends nothing twice, or {read}."
    )


def _awaited(need: Need, run: Run) -> str:
    voted = {voter.key for voter in need.voters}
    left = tuple(name for name in need.approvers if name not in voted)
    return access.describe(need.model_copy(update={"approvers": left}), run.acting)


def _stopped(run: Run) -> str:
    assert run.ended
    who = run.ended.by.name if run.ended.by else "Someone"
    reason = run.frames[0].approvals.get(STEP, {}).get("reason")
    if run.failure:
        why = run.failure.message
    elif run.ended.reason == "rejected":
        why = f"{who} sent this call back: {reason}" if reason else f"{who} rejected this call."
    elif run.ended.reason == "cancelled":
        why = f"{who} cancelled this call."
    else:
        why = "Nobody answered in time."
    if relayed.was_sent(run):
        return f"The call was sent, and may have happened. {why}"
    return f"Nothing was done in run {run.id}. {why}"


async def _edit(relay: Relay, run: Run) -> str | None:
    final = relayed.final_arguments(run)
    if not run.questions or final == run.frames[0].inputs[ARGUMENTS]:
        return None
    edits = [record for record in await relay.history(run.id) if record.what == "edited"]
    names = listing(list(dict.fromkeys(person.name for edit in edits for person in edit.by)))
    changed = json.dumps(final, ensure_ascii=False)
    return f"{names} changed this call's arguments to {changed}" if edits else None
