"""A model's calls that reach no tool: a search, a skill to start, and files to read."""

import posixpath
from typing import Any

from engine import limits
from engine.machine.effects import SearchOffer, StartSkill
from engine.machine.events import Served
from engine.machine.transition import Transition
from engine.machine.visit import PendingCall
from engine.models.types import BuiltIn
from engine.skills.model import Skill
from engine.suggest import suggest
from engine.tools.types import ToolResult

_PATHS_NAMED = 100


def describe(kind: BuiltIn, skill: Skill, hidden: int) -> tuple[str, dict[str, Any]]:
    """Its description and its parameters. `hidden` counts what only a search finds."""
    paths = ", ".join(sorted(skill.files)[:_PATHS_NAMED])
    description, arguments = {
        "search_tools": (
            f"Searches {hidden} more tools and skills that you can use, and gives their names and "
            "schemas. Search before you say that you cannot do something.",
            {"query": "A few words for what you want to do."},
        ),
        "call_tool": (
            "Calls a tool or a skill that a search has found.",
            {"name": "Its name.", "arguments": "Its arguments, as the text of a JSON object."},
        ),
        "read_skill_file": (
            "Reads a file that came with your instructions. You cannot run a script. "
            f"The files include: {paths}",
            {"path": "The file's path."},
        ),
        "open_attachment": (
            "Shows you again a file that was attached earlier in the conversation.",
            {"id": "The id that follows the file's name."},
        ),
    }[kind]
    properties = {name: {"type": "string", "description": text} for name, text in arguments.items()}
    return description, {"type": "object", "properties": properties, "required": [*arguments]}


def move(tx: Transition, pending: PendingCall) -> None:
    arguments = pending.arguments
    if pending.kind == "skill":
        tx.work(StartSkill(id=tx.next_id(), skill=pending.name, inputs=arguments))
    elif pending.kind == "search_tools":
        tx.work(SearchOffer(id=tx.next_id(), query=str(arguments.get("query", ""))))
    elif pending.kind == "read_skill_file":
        _settle(tx, pending, _read(tx.skill, str(arguments.get("path", ""))))
    else:
        _settle(tx, pending, _open(tx, str(arguments.get("id", ""))))


def served(tx: Transition, event: Served) -> None:
    if not (tx.accept(event.effect) and (pending := tx.pending_call)):
        return
    if event.run_id:
        tx.record("handed_over", skill=pending.name, run=event.run_id)
    _settle(tx, pending, event.result)


def _settle(tx: Transition, pending: PendingCall, result: ToolResult) -> None:
    pending.result = result
    called = {"tool": pending.name, "arguments": pending.arguments}
    tx.record("served", **called, is_error=result.is_error, result=result.text)


def _read(skill: Skill, path: str) -> ToolResult:
    """From the pinned content, so no path can lead anywhere else."""
    if (text := skill.files.get(posixpath.normpath(path))) is not None:
        return ToolResult(text=text or "The file is empty.")
    hint = suggest(path, skill.files)
    return ToolResult(text=f'The skill has no text file "{path}".{hint}', is_error=True)


def _open(tx: Transition, id: str) -> ToolResult:
    known = tx.visit.offer.attachments if tx.visit.offer else {}
    named = [each for each in known.values() if id in (each.id, each.name)]
    if not named:
        listed = ", ".join(f"{each.id} ({each.name})" for each in known.values())
        return ToolResult(text=f'No file has the id "{id}". Use one of: {listed}.', is_error=True)
    # Bedrock refuses a request that has one document twice.
    shown = [f for files in tx.visit.attachments.values() for f in files[: limits.ATTACHMENTS]]
    if named[-1] in (*shown, *tx.visit.opened):
        return ToolResult(text="It is with this request already, or you were told why it is not.")
    tx.visit.opened.append(named[-1])
    return ToolResult(text="It follows.")
