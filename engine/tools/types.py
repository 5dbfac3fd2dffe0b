"""What the machine and the tools say to each other."""

from typing import Any

from pydantic import BaseModel

CREATE_FILE = "skiller_createFile"
REPLACE_IN_FILE = "skiller_replaceInFile"


class Tool(BaseModel):
    #: The full name, <server>_<tool>.
    name: str
    description: str = ""
    parameters: dict[str, Any]
    #: By the operator's declaration alone.
    read_only: bool = False
    #: The server's name, if each call uses the requester's own account there.
    personal: str | None = None


class FileChange(BaseModel):
    """What a file tool's call would do to the file as it is now."""

    #: One sentence, such as "Creates notes/a.md."
    summary: str
    #: Unified-diff lines that hold the whole change, with no file header.
    diff: str
    #: The arguments whose values the diff already shows in full.
    covers: list[str] = []
    #: Names the file and its present content; None if there is no such file yet.
    basis: str | None = None
    #: The file that is really written, after any links. None in format 1.
    path: str | None = None


class Call(BaseModel):
    """One exact call, with arguments that fit the tool's schema."""

    tool: Tool
    arguments: dict[str, Any]
    change: FileChange | None = None
    #: Set as it is sent. It tells a server which sendings are repeats of one another.
    idempotency_key: str | None = None
    #: Whether nothing that it shows or returns may tell of a file's present content.
    blind: bool = False

    def exactly(self) -> dict[str, Any]:
        return {"tool": self.tool.name, "arguments": self.arguments}


class WrittenFile(BaseModel):
    #: Its path in the workspace.
    name: str
    content: str


class ToolResult(BaseModel):
    #: For a model, and the reason if it is an error.
    text: str
    #: For a tool step's output.
    value: Any = None
    is_error: bool = False
    file: WrittenFile | None = None
    #: The value was too long to keep, and is now the start of its text.
    is_cut: bool = False
    #: An MCP server's own reply, without secrets. Only a call through the gateway keeps it.
    reply: dict[str, Any] | None = None


class ToolError(Exception):
    """The call was certainly not sent. The text names the cause and the remedy."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        #: Seconds until another try is worthwhile, if an authorization server is away.
        self.retry_after = retry_after


class NoSuchTool(ToolError):
    """There is no such tool, or its server cannot be reached."""


class SignInNeeded(ToolError):
    """The person has no working account with this server."""

    def __init__(self, server: str, scopes: tuple[str, ...] | None = None) -> None:
        super().__init__(f'"{server}" needs a sign-in with your own account.')
        self.server = server
        #: What the server asks for, if the account works and only lacks a permission.
        self.scopes = scopes


class Outdated(ToolError):
    """The file has changed since the call was prepared."""


class OutcomeUnknown(Exception):
    """The call was sent, or may have been, and no result came back."""
