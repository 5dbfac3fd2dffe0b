"""The pages' static files, and the headers that every response to a browser carries."""

from pathlib import Path

from aiohttp import web

STATIC = Path(__file__).parent / "static"

#: 'wasm-unsafe-eval' lets the layout library start its WebAssembly. It allows no script's eval.
_POLICY = (
    "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; frame-src 'self'; frame-ancestors 'self'; base-uri 'none'; "
    "form-action 'none'"
)
HEADERS = {
    "Content-Security-Policy": _POLICY,
    # A page's address holds its token.
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def page(name: str, status: int = 200) -> web.Response:
    """An HTML file from the static folder. Nothing is ever substituted into one."""
    text = (STATIC / name).read_text(encoding="utf-8")
    return web.Response(text=text, status=status, content_type="text/html", headers=HEADERS)


def routes() -> list[web.RouteDef]:
    """`/static/NAME` for each style, script and icon. They are the same for everyone."""
    files = (path for path in sorted(STATIC.rglob("*")) if path.suffix in _TYPES)
    return [_route(path) for path in files]


def _route(path: Path) -> web.RouteDef:
    kind = f"{_TYPES[path.suffix]}; charset=utf-8"
    headers = HEADERS | {"Cache-Control": "no-cache", "Content-Type": kind}

    async def send(_: web.Request) -> web.FileResponse:
        return web.FileResponse(path, headers=headers)

    return web.get(f"/static/{path.relative_to(STATIC).as_posix()}", send)
