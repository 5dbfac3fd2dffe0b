"""The pages that a browser passes on its way to a server's sign-in, and back."""

import html
import re
import secrets
from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import urlsplit

from aiohttp import web

from bots.web import assets
from engine.refusal import Refused, Unanswered
from state.accounts import Accounts

_COOKIE = "skillrelay_sign_in"
_BROWSER = re.compile(r"[0-9a-f]{32}")
_HEADERS = assets.HEADERS | {
    # No form-action: browsers apply it to each redirect, and those are the server's to choose.
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; frame-ancestors 'none'; "
        "base-uri 'none'"
    ),
    # With no-referrer, the form's Origin would be "null", which the local chat turns away.
    "Referrer-Policy": "same-origin",
}
_PAGE = """<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>{title} · skillrelay</title>
  <link rel="icon" href="../../static/graph-icon.svg">
  <link rel="stylesheet" href="../../static/base.css">
  <link rel="stylesheet" href="../../static/sign_in.css">
</head>
<body><main><h1>{title}</h1>{body}</main></body>
</html>
"""
_START = """
<p>skillrelay will use your {server} account for what you ask of it.
After you sign in, you get a code to enter in the chat.</p>
<p class="warning"><b>Go on only if the bot gave this link to you.</b>
If a person sent it, close this page.</p>
<form method="post"><button>Continue to {server}</button></form>
"""
_CODE = """
<p>Go back to the chat, press <b>Enter code</b> beside your sign-in link, and type:</p>
<p class="code" id="code">{code}</p>
<p class="warning"><b>Never pass this code on, whoever asks.</b>
If someone else sent you the link, the code would let them use your {server} account.
Close this page instead.</p>
<p class="note">The code is good for ten minutes. Nothing is connected until you enter it.</p>
"""
_FAILED = """
<p>{reason}</p>
<p class="note">{advice}</p>
"""

_Handler = Callable[[Accounts, web.Request, str], Awaitable[web.Response]]


def routes(accounts: Accounts) -> list[web.RouteDef]:
    """Their styles are among `assets.routes`."""
    return [
        web.get("/oauth/sign-in/{token}", partial(_answer, accounts, _offer)),
        web.post("/oauth/sign-in/{token}", partial(_answer, accounts, _begin)),
        web.get("/oauth/{issuer}/callback", partial(_answer, accounts, _finish), allow_head=False),
    ]


async def _answer(accounts: Accounts, handler: _Handler, request: web.Request) -> web.Response:
    cookie = request.cookies.get(_COOKIE, "")
    is_known = bool(_BROWSER.fullmatch(cookie))
    browser = cookie if is_known else secrets.token_hex(16)
    try:
        if request.method == "POST" and not is_known:
            raise Refused("Signing in needs a cookie. Allow it, and open the link again.")
        response = await handler(accounts, request, browser)
    except Refused as refusal:
        is_passing = isinstance(refusal, Unanswered)
        advice = "Reload this page." if is_passing else "To try again, get a new link in the chat."
        status = 503 if is_passing else 400
        return _page("Not signed in", _FAILED, status, reason=str(refusal), advice=advice)
    address = urlsplit(accounts.public_url)
    response.set_cookie(
        _COOKIE,
        browser,
        path=f"{address.path}/oauth",
        secure=address.scheme == "https",
        httponly=True,
        samesite="Lax",
    )
    return response


async def _offer(accounts: Accounts, request: web.Request, browser: str) -> web.Response:
    # Link previews and mail scanners fetch this too, so only the button uses the link up.
    server = await accounts.server_of(request.match_info["token"], browser)
    return _page(f"Sign in to {server}", _START, server=server)


async def _begin(accounts: Accounts, request: web.Request, browser: str) -> web.Response:
    url = await accounts.begin(request.match_info["token"], browser)
    return web.Response(status=303, headers=assets.HEADERS | {"Location": url})


async def _finish(accounts: Accounts, request: web.Request, browser: str) -> web.Response:
    code = await accounts.finish(request.query.get("state", ""), request.raw_path, browser)
    return _page("One more step", _CODE, server=code.server, code=code.text)


def _page(title: str, body: str, status: int = 200, **texts: str) -> web.Response:
    body = body.format_map({name: html.escape(text) for name, text in texts.items()})
    text = _PAGE.format(title=html.escape(title), body=body)
    return web.Response(text=text, status=status, content_type="text/html", headers=_HEADERS)
