"""What the toolbox needs from each source of tools."""

from abc import ABC, abstractmethod

from engine.tools.types import Call, FileChange, Tool, ToolResult


class Provider(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        #: By full name, as last listed, so also while in trouble. None if never listed.
        self.tools: dict[str, Tool] | None = None
        #: Why its tools cannot be called just now, with the remedy.
        self.trouble: str | None = None
        #: That trouble's `ToolError.retry_after`.
        self.retry_after: float | None = None

    def full_name(self, bare_name: str) -> str:
        return f"{self.name}_{bare_name}"

    def may_offer(self, full_name: str) -> bool:
        return full_name.startswith(f"{self.name}_")

    def start(self) -> None:
        """Connects in the background, and stays connected."""
        return

    async def close(self) -> None:
        return

    async def refresh(self) -> None:
        """Brings `tools` and `trouble` up to date. Safe to cancel."""
        return

    def unlisted(self, full_name: str) -> Tool | None:
        """What a name of its own means that no provider lists. It may raise why it cannot say."""
        return None

    async def preview(self, call: Call) -> FileChange | None:
        return None

    @abstractmethod
    async def ready(self, call: Call) -> None: ...

    @abstractmethod
    async def send(self, call: Call) -> ToolResult: ...
