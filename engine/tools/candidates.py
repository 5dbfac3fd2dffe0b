"""What a tool's name may turn out to mean, as far as can be told without contacting a server."""

from collections.abc import Mapping

from engine.tools.files import FILE_TOOLS
from engine.tools.http_settings import HttpTool
from engine.tools.settings import McpServer
from engine.tools.types import Tool


def declared(http_tools: Mapping[str, HttpTool]) -> dict[str, Tool]:
    """The tools whose arguments are known, by each of their names."""
    built_in = {n: tool for tool in FILE_TOOLS for n in (tool.name, tool.name.partition("_")[2])}
    return {name: tool.as_tool(name) for name, tool in http_tools.items()} | built_in


def candidates(
    name: str, servers: Mapping[str, McpServer], http_tools: Mapping[str, HttpTool]
) -> list[Tool]:
    """In the toolbox's order: declared, full, then bare. A server is taken to offer any name."""
    if tool := declared(http_tools).get(name):
        return [tool]
    shared = [server for server in servers if not servers[server].is_personal]
    meanings = [(s, name.removeprefix(f"{s}_")) for s in servers if name.startswith(f"{s}_")]
    return [
        Tool(name=f"{server}_{bare}", parameters={}, read_only=servers[server].reads_only(bare))
        for server, bare in meanings or [(server, name) for server in shared]
    ]
