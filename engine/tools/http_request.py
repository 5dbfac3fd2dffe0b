"""Where a REST call's arguments go, so that each stays data."""

import json
from typing import Any
from urllib.parse import parse_qsl, quote

from engine.tools.http_settings import PLACEHOLDER, HttpTool
from engine.tools.types import ToolError

MAX_URL = 8_000


def request_for(declared: HttpTool, arguments: dict[str, Any]) -> tuple[str, dict[str, Any] | None]:
    """The escaped URL and the JSON body, if the method has one."""
    path, _, query = declared.url.partition("?")
    filled = declared.placeholders
    rest = {name: value for name, value in arguments.items() if name not in filled}
    # Many servers read the query and the body as one, and let the last value win.
    for name, _ in parse_qsl(query, keep_blank_values=True):
        if name in rest:
            raise ToolError(f'"{name}" is set by the tool\'s URL. Leave it out.')
    url = "/".join(_segment(part, arguments) for part in path.split("/"))
    pairs = [_fill(query, arguments)] if query else []
    has_body = declared.method not in ("GET", "DELETE")
    if not has_body:
        pairs += [
            f"{_escaped(name)}={_escaped(item)}"
            for name, value in rest.items()
            for item in (value if isinstance(value, list) else [value])
            if item is not None
        ]
    url += f"?{'&'.join(pairs)}" if pairs else ""
    if len(url) > MAX_URL:
        raise ToolError(f"The arguments make a URL of over {MAX_URL:,} characters. Shorten them.")
    return url, rest if has_body else None


def _segment(template: str, arguments: dict[str, Any]) -> str:
    segment = _fill(template, arguments)
    for name in PLACEHOLDER.findall(template):
        # No escaping helps: servers read %2e%2e as "..", and /users/ is every user.
        if arguments[name] == "" or segment in (".", ".."):
            fault = 'is part of the URL\'s path, so it cannot be empty, "." or ".."'
            raise ToolError(f'"{name}" {fault}.')
    return segment


def _fill(template: str, arguments: dict[str, Any]) -> str:
    for name in PLACEHOLDER.findall(template):
        if not isinstance(arguments.get(name), str | int | float):
            raise ToolError(f'"{name}" is part of the URL, so it must be text or a number.')
    return PLACEHOLDER.sub(lambda found: _escaped(arguments[found[1]]), template)


def _escaped(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return quote(text, safe="")
