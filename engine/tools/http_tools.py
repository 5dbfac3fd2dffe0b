"""The REST calls that the operator has declared, and what each failure says about a call."""

import asyncio
import re
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from engine.imports import imported
from engine.limits import OUTPUT_SIZE, shortened
from engine.secrets import Secrets
from engine.tools.http_request import request_for
from engine.tools.http_settings import HttpTool
from engine.tools.provider import Provider
from engine.tools.results import decoded, failure, quoted, success
from engine.tools.types import Call, OutcomeUnknown, ToolError, ToolResult

if TYPE_CHECKING:
    from ssl import SSLContext

    import httpx

CONNECT_SECONDS = 10
#: Room for a whole result in any script.
MAX_BYTES = 4 * OUTPUT_SIZE
MAX_REASON = 500
_TEXTUAL = re.compile(r"text/|[^;]*(json|[/+]xml)\s*(;|$)", re.IGNORECASE)


class HttpTools(Provider):
    def __init__(self, declared: Mapping[str, HttpTool]) -> None:
        super().__init__("http_tools")
        self._declared = declared
        self._secrets = Secrets(text for tool in declared.values() for text in tool.secrets())
        self.tools = {name: tool.as_tool(name) for name, tool in declared.items()}

    def full_name(self, bare_name: str) -> str:
        return bare_name

    def may_offer(self, full_name: str) -> bool:
        return full_name in self._declared

    async def preview(self, call: Call) -> None:
        """Nobody is asked to approve a call that could not be sent."""
        request_for(self._declared[call.tool.name], call.arguments)

    async def ready(self, call: Call) -> None:
        await self.preview(call)

    async def send(self, call: Call) -> ToolResult:
        # Messages name the tool and never its URL, which for a webhook is the secret.
        name = call.tool.name
        httpx = await imported("httpx")
        await imported("httpcore")  # or the client would, in its thread
        client = await asyncio.to_thread(_client)
        declared = self._declared[name]
        request = request_for(declared, call.arguments)
        if declared.idempotency_header and call.idempotency_key:
            request["headers"][declared.idempotency_header] = call.idempotency_key
        content = bytearray()
        try:
            async with client, client.stream(**request) as reply:
                async for chunk in reply.aiter_bytes():
                    content += chunk
                    if len(content) > MAX_BYTES:
                        break
        except (
            httpx.InvalidURL,
            httpx.ConnectError,
            httpx.ConnectTimeout,
            httpx.ProxyError,
        ) as error:
            raise ToolError(
                f"{name} was not sent: no connection could be made ({self._reason(error)}). "
                'Check that its server works, and its "url" in "http_tools".'
            ) from None
        except httpx.HTTPError as error:
            raise OutcomeUnknown(f"{name} gave no result: {self._reason(error)}.") from None
        return await asyncio.to_thread(self._result, name, reply, content)

    def _result(self, name: str, reply: "httpx.Response", content: bytearray) -> ToolResult:
        # Before any cut of ours, which could leave half of a secret that nothing would recognise.
        text = self._secrets.scrub(decoded(content[:MAX_BYTES], reply.charset_encoding))
        whole = len(content) <= MAX_BYTES
        kind = reply.headers.get("content-type", "no type given")
        if "\0" in text and not _TEXTUAL.match(kind):
            text, whole = f"[file left out: {kind}]", True
        result = success(text, text, self._secrets, whole=whole)
        code, status = reply.status_code, f"HTTP {reply.status_code}"
        if reply.is_success:
            return result if text.strip() else ToolResult(text=status, value=result.value)
        said = shortened(" ".join(result.text.split()), MAX_REASON)
        answer = f"{name} answered {status}" + (f": {said}" if said else ".")
        # A gateway answers 408, or 502 and up, also when the server behind it has acted or still
        # may. With 303 a server points to the outcome, whatever that is.
        if code in (303, 408) or code >= 502:
            raise OutcomeUnknown(answer)
        if reply.is_redirect:
            return failure(
                f"{name} answered with a redirect ({status}), which is not followed. "
                'Write the final address as its "url" in "http_tools".'
            )
        return failure(answer)

    def _reason(self, error: Exception) -> str:
        reason = quoted(str(error), self._secrets)
        return reason or type(error).__name__


@cache
def _certificates() -> "SSLContext":
    """Reading them takes many times as long as the rest of a call."""
    import httpx

    return httpx.create_ssl_context()


def _client() -> "httpx.AsyncClient":
    """One for each call. It carries no cookie over, and no connection that may have gone stale."""
    # Reading the certificates would hold up the event loop.
    import httpx

    return httpx.AsyncClient(
        # A small compressed reply could unpack to far more than MAX_BYTES at once.
        headers={"Accept-Encoding": "identity", "User-Agent": "skillrelay"},
        timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
        follow_redirects=False,
        verify=_certificates(),
    )
