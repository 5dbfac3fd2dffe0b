"""Where a REST call's arguments go, so that each stays data."""

import json
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from engine.tools.http_settings import PLACEHOLDER, HttpTool
from engine.tools.types import ToolError

MAX_URL = 8_000


def request_for(declared: HttpTool, arguments: dict[str, Any]) -> dict[str, Any]:
    """The request, as httpx's keyword arguments."""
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
        pairs += [f"{_escaped(name)}={_escaped(text)}" for name, text in _fields(rest)]
    url += f"?{'&'.join(pairs)}" if pairs else ""
    if len(url) > MAX_URL:
        raise ToolError(f"The arguments make a URL of over {MAX_URL:,} characters. Shorten them.")
    request = {"method": declared.method, "url": url, "headers": dict(declared.headers)}
    try:
        return request | _body(declared, rest) if has_body else request
    except UnicodeEncodeError as error:
        raise ToolError(
            f'"{error.object[error.start]}" cannot be written in {declared.body_type[1]}, the '
            "charset of the tool's Content-Type. Leave it out."
        ) from None


def _body(declared: HttpTool, arguments: dict[str, Any]) -> dict[str, Any]:
    kind, charset = declared.body_type
    others = {n: value for n, value in declared.headers.items() if n.lower() != "content-type"}
    values = list(arguments.values())
    if kind == "application/x-www-form-urlencoded":
        return {"content": urlencode(_fields(arguments), encoding=charset, errors="strict")}
    if kind == "multipart/form-data":
        # httpx writes the header, which must name the boundary.
        parts = [(name, (None, text.encode(charset))) for name, text in _fields(arguments)]
        return {"files": parts, "headers": others}
    if "json" not in kind and len(values) == 1 and isinstance(values[0], str):
        return {"content": values[0].encode(charset)}
    if "json" in kind or kind == "text/plain":
        text = json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))
        label = {"Content-Type": kind} if others == declared.headers else {}
        return {"content": text.encode(charset), "headers": declared.headers | label}
    if values:
        raise ToolError(f"A body of type {kind} is sent as it is. Give it as one text argument.")
    return {}


def _fields(arguments: dict[str, Any]) -> list[tuple[str, str]]:
    """For a query or a form, where a list repeats its name and null is left out."""
    return [
        (name, _as_text(item))
        for name, value in arguments.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]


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
    return quote(_as_text(value), safe="")


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
