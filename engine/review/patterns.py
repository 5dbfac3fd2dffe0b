"""What a pattern among a step's tools may match, as far as can be told with no server."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from engine.skills.terms import is_listed
from engine.tools.candidates import declared
from engine.tools.http_settings import HttpTool
from engine.tools.settings import McpServer
from engine.tools.types import Tool


def may_match(
    pattern: str, servers: Mapping[str, McpServer], http_tools: Mapping[str, HttpTool]
) -> list[Tool]:
    """The declared tools that it matches, and for each server, one that is named by a pattern."""
    known = {tool.name: tool for tool in declared(http_tools).values()}
    found = [tool for name, tool in known.items() if is_listed(name, [pattern])]
    for server, settings in servers.items():
        if name := overlap(pattern, f"{server}_*"):
            read_only = settings.reads_only(name.removeprefix(f"{server}_"))
            found.append(Tool(name=name, parameters={}, read_only=read_only))
    return found


def parts_of(pattern: str, others: Iterable[str]) -> list[str]:
    """Narrower patterns or names: one for each of the others that has a part of this one."""
    return list(dict.fromkeys(filter(None, (overlap(pattern, other) for other in others))))


@lru_cache(maxsize=4096)
def overlap(one: str, other: str) -> str | None:
    """A name or a pattern that both match, if there is any. It need not cover all that both do."""
    if not (one and other):
        return None if (one + other).strip("*") else ""
    ways = []
    if one[0] == other[0] == "*":
        ways = [("*", one[1:], other), ("*", one, other[1:])]
    elif one[0] == "*":
        ways = [(other[0], one, other[1:]), ("", one[1:], other)]
    elif other[0] == "*":
        ways = [(one[0], one[1:], other), ("", one, other[1:])]
    elif other[0] in (one[0], "?"):
        ways = [(one[0], one[1:], other[1:])]
    for start, *rest in ways:
        if (end := overlap(*rest)) is not None:
            return (start + end).replace("**", "*")
    return None
