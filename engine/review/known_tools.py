"""The tools that there are, as far as is known: some servers have not said what they offer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine.review.patterns import overlap
from engine.skills.terms import is_pattern, matches
from engine.tools.candidates import declared
from engine.tools.http_settings import HttpTool
from engine.tools.settings import McpServer
from engine.tools.types import Tool


@dataclass(frozen=True)
class KnownTools:
    #: With their arguments.
    listed: Sequence[Tool]
    #: Each is taken to offer any name.
    unlisted: Mapping[str, McpServer]

    @classmethod
    def declared(
        cls, servers: Mapping[str, McpServer], http_tools: Mapping[str, HttpTool]
    ) -> "KnownTools":
        """With no server contacted."""
        return cls(list({t.name: t for t in declared(http_tools).values()}.values()), servers)

    def matching(self, pattern: str) -> list[Tool]:
        """By full name. An unlisted server's are one tool, whose name may be a pattern."""
        found = [tool for tool in self.listed if matches(tool.name, [pattern])]
        plain = re.sub(r"\[(\w)[^\]]*\]", r"\1", pattern)
        for server in self.unlisted:
            if name := overlap(f"{server}_*", plain):
                found.append(self._supposed(server, name.removeprefix(f"{server}_")))
        return found

    def named(self, name: str) -> list[Tool]:
        """By a full name, or else a bare one, which no personal tool has."""
        if is_pattern(name):
            return []
        bare = [tool for tool in self.listed if tool.name.endswith(f"_{name}")]
        shared = [server for server, each in self.unlisted.items() if not each.is_personal]
        return self.matching(name) or bare or [self._supposed(server, name) for server in shared]

    def has(self, name: str) -> bool:
        return bool(self.matching(name) if is_pattern(name) else self.named(name))

    def _supposed(self, server: str, bare: str) -> Tool:
        settings = self.unlisted[server]
        return Tool(
            name=f"{server}_{bare}",
            parameters={},
            read_only=settings.reads_only(bare),
            personal=server if settings.is_personal else None,
        )
