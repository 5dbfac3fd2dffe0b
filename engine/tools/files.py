"""The built-in tools that create a file and replace text in one."""

import asyncio
import contextlib
import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from engine.tools.diff import unified
from engine.tools.provider import Provider
from engine.tools.types import (
    CREATE_FILE,
    REPLACE_IN_FILE,
    Call,
    FileChange,
    Outdated,
    Tool,
    ToolError,
    ToolResult,
    WrittenFile,
)
from engine.tools.workspace import MAX_BYTES, Place, Workspace


def _takes(**descriptions: str) -> dict[str, Any]:
    described = {"filePath": "The file's path, relative to the workspace.", **descriptions}
    return {
        "type": "object",
        "properties": {name: {"type": "string", "description": d} for name, d in described.items()},
        "required": list(described),
        "additionalProperties": False,
    }


FILE_TOOLS = [
    Tool(
        name=CREATE_FILE,
        description="Writes a text file, making its folders and overwriting any file of that name.",
        parameters=_takes(content="The file's whole text."),
    ),
    Tool(
        name=REPLACE_IN_FILE,
        description="Replaces every occurrence of some text in a file.",
        parameters=_takes(
            search="The exact text to find.", replace="The text to put in its place."
        ),
    ),
]


class FileTools(Provider):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("skiller")
        self.tools = {tool.name: tool for tool in FILE_TOOLS}
        self._workspace = workspace

    async def preview(self, call: Call) -> FileChange:
        return await asyncio.to_thread(self._preview, call)

    async def ready(self, call: Call) -> None:
        await asyncio.to_thread(self._unchanged, call)

    async def send(self, call: Call) -> ToolResult:
        return await asyncio.to_thread(self._write, call)

    def _look(self, call: Call) -> tuple[Place, bytes | None]:
        with _explained(call):
            place = self._workspace.locate(call.arguments["filePath"])
            return place, place.read()

    def _preview(self, call: Call) -> FileChange:
        place, old = self._look(call)
        summary, basis = _summary(call, place, old), _basis(place, old)
        creates, is_open = call.tool.name == CREATE_FILE, place.inside and not call.blind
        if not creates and not is_open:
            # Even whether the search matches would tell of the content.
            return FileChange(summary=summary, diff="", basis=basis, path=place.name)
        new, _ = _outcome(call, place, old)
        diff, whole = unified((is_open and _decoded(old)) or "", new)
        covers = ["content"] if creates and whole and diff else []
        return FileChange(summary=summary, diff=diff, covers=covers, basis=basis, path=place.name)

    def _unchanged(self, call: Call) -> tuple[Place, bytes | None]:
        place, old = self._look(call)
        # For a file that does not exist yet, only the summary says where it would be.
        now = (_summary(call, place, old), _basis(place, old))
        if call.change is None or (call.change.summary, call.change.basis) != now:
            raise _outdated(place)
        return place, old

    def _write(self, call: Call) -> ToolResult:
        place, old = self._unchanged(call)
        new, text = _outcome(call, place, old)
        with _explained(call):
            if not place.replace(old, new.encode()):
                raise _outdated(place)
        is_shown = place.inside and (call.tool.name == CREATE_FILE or not call.blind)
        file = WrittenFile(name=place.name, content=new) if is_shown else None
        return ToolResult(text=text, value=text, file=file)


@contextlib.contextmanager
def _explained(call: Call) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(
            f'"{call.arguments["filePath"]}" cannot be written: {error.strerror}. '
            "Check the path, and the workspace's permissions and free space."
        ) from None


def _outdated(place: Place) -> Outdated:
    return Outdated(f'"{place.name}" has changed since this change was worked out. Try again.')


def _basis(place: Place, old: bytes | None) -> str | None:
    return None if old is None else hashlib.sha256(f"{place.name}\0".encode() + old).hexdigest()


def _decoded(content: bytes | None) -> str | None:
    try:
        return None if content is None else content.decode()
    except UnicodeDecodeError:
        return None


def _summary(call: Call, place: Place, old: bytes | None) -> str:
    creates = call.tool.name == CREATE_FILE
    verb = "Changes" if not creates else "Creates" if old is None else "Overwrites"
    if not place.inside:
        note = ", outside the workspace" + ("" if old is None else "; its old content is not shown")
    elif old is not None and call.blind:
        note = "; its old content is not shown"
    elif old is not None and _decoded(old) is None:
        note = ", whose old content is not UTF-8 text and is not shown"
    elif creates and _decoded(old) == call.arguments["content"]:
        note = " with the same content"
    else:
        note = ""
    return f"{verb} {place.name}{note}."


def _outcome(call: Call, place: Place, old: bytes | None) -> tuple[str, str]:
    """The file's new content, and the words of the result."""
    if call.tool.name == CREATE_FILE:
        new, said = call.arguments["content"], f"Created file at {place.name}"
    elif old is None:
        raise ToolError(f'There is no file "{place.name}". Check the path, or create it first.')
    elif (text := _decoded(old)) is None:
        raise ToolError(f'"{place.name}" is not UTF-8 text. Save it as UTF-8 first.')
    else:
        new, count = _replaced(text, call.arguments["search"], call.arguments["replace"])
        if not count:
            raise ToolError(
                f'The search text is not in "{place.name}". It must match exactly, spaces included.'
            )
        said = f"Replaced {count} occurrence(s) of search string in {place.name}"
    _check_size(len(new.encode()))
    return new, said


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ToolError(f"The file would be over {MAX_BYTES:,} bytes. Write less to each file.")


def _replaced(text: str, search: str, replacement: str) -> tuple[str, int]:
    """LF and CRLF match each other, and new lines end as the line that they are put in does."""
    if not search:
        raise ToolError('"search" is empty. Give the text to replace.')
    flat, search, plain = (part.replace("\r\n", "\n") for part in (text, search, replacement))
    count = flat.count(search)
    _check_size(len(flat) + count * (len(plain) - len(search)))
    breaks = [match.start() for match in re.finditer("\n", flat)]
    # The places in `flat` before which `text` has a CR.
    crs = [match.start() - n for n, match in enumerate(re.finditer("\r\n", text))]
    crlf, windows = set(crs), plain.replace("\n", "\r\n")
    pieces, end, copied = [], 0, 0
    for _ in range(count):
        start = flat.index(search, end)
        end = start + len(search)
        if breaks:
            line_end = breaks[min(bisect_left(breaks, start), len(breaks) - 1)]
            replacement = windows if line_end in crlf else plain
        pieces += [text[copied : start + bisect_left(crs, start)], replacement]
        copied = end + bisect_left(crs, end)
    return "".join([*pieces, text[copied:]]), count
