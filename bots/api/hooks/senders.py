"""How each kind of sender proves a request, names it and wraps its JSON."""

import base64
import codecs
import hashlib
import hmac
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote_to_bytes

from aiohttp import web
from pydantic_core import from_json

from bots.api.calls import Denied, bearer_of, idempotency_key, is_same_secret, too_large
from engine.approvals.hooks import SIGNATURES, Hook

#: How far a Standard Webhooks timestamp may be from our clock, as in its own libraries.
_TOLERANCE_SECONDS = 300
#: GitHub's own limit. Up to it, a body that is too large is still verified, so that it is reported.
_MOST_VERIFIED = 25 * 2**20
_IDS = {"github": "x-github-delivery", "pagerduty": "x-webhook-id", "standard": "webhook-id"}


class Unverified(Exception):
    """Why a request may be anyone's."""


@dataclass(frozen=True)
class Delivery:
    """A request that has come from the holder of the secret."""

    body: Any
    #: By their names in lower case.
    headers: Mapping[str, str]
    #: What it shares with its repeats alone, and that nobody can change on the way.
    key: str | None
    #: The sender's own id for it, if no signature covers that.
    alias: str | None
    #: Whether the sender only tries the address.
    is_ping: bool


async def received(hook: Hook, request: web.Request) -> Delivery:
    # aiohttp keeps bytes that are no UTF-8 as surrogates, which nothing could store.
    headers = {n.lower(): v.encode(errors="replace").decode() for n, v in request.headers.items()}
    if hook.verify != "bearer":
        raw = await _signed_body(hook, request, headers)
    elif is_same_secret(hook.secret, bearer_of(request)):
        raw = await _read(request, request.client_max_size)
    else:
        raise Unverified("Send the header Authorization: Bearer SECRET, with the hook's secret.")
    if raw is None:
        raise too_large(request)
    id = headers.get(_IDS.get(hook.verify, "")) or idempotency_key(request)
    body = _parsed(hook, raw)
    key, alias = id and f"id {id}", None
    if hook.verify in ("github", "pagerduty"):
        # These sign the body alone, so whoever has seen a request can send it under another id.
        key, alias = f"body {hashlib.sha256(raw).hexdigest()}", key
    return Delivery(body, headers, key, alias, _is_ping(hook, body, headers))


async def _signed_body(
    hook: Hook, request: web.Request, headers: Mapping[str, str]
) -> bytes | None:
    header = SIGNATURES[hook.verify]
    if not headers.get(header):
        raise Unverified(f"The header {header} is missing. Give the sender the hook's secret.")
    mac = hmac.new(hook.key, _stamp(headers) if hook.verify == "standard" else b"", "sha256")
    raw = await _read(request, _MOST_VERIFIED, mac)
    if hook.verify == "standard":
        expected, offered = f"v1,{base64.b64encode(mac.digest()).decode()}", headers[header].split()
    else:
        version = "sha256" if hook.verify == "github" else "v1"
        expected, offered = f"{version}={mac.hexdigest()}", headers[header].split(",")
    # A sender that is changing its secret signs with each.
    if not any(is_same_secret(expected, each.strip()) for each in offered):
        raise Unverified("The signature is wrong. Check that the sender has the hook's secret.")
    return raw


def _stamp(headers: Mapping[str, str]) -> bytes:
    """What Standard Webhooks signs before the body."""
    id, sent_at = headers.get("webhook-id"), headers.get("webhook-timestamp", "")
    if not (id and re.fullmatch(r"[0-9]{1,20}", sent_at)):
        raise Unverified("Send the headers webhook-id and webhook-timestamp, in whole seconds.")
    if abs(time.time() - int(sent_at)) > _TOLERANCE_SECONDS:
        raise Unverified("The webhook-timestamp is over 5 minutes from now. Check both clocks.")
    return f"{id}.{sent_at}.".encode()


async def _read(request: web.Request, most: int, mac: hmac.HMAC | None = None) -> bytes | None:
    """None if it is too large to keep. `mac` is given its first `most` bytes all the same."""
    kept, size = [], 0
    async for chunk in request.content.iter_any():
        size += len(chunk)
        if size > most:
            return None
        if mac:
            mac.update(chunk)
        if size <= request.client_max_size:
            kept.append(chunk)
    return b"".join(kept) if size <= request.client_max_size else None


def _parsed(hook: Hook, raw: bytes) -> Any:
    """Whatever the Content-Type says: `curl -d` calls JSON a form."""
    if hook.verify == "github" and raw.startswith(b"payload="):
        raw = unquote_to_bytes(raw.removeprefix(b"payload=").replace(b"+", b" "))
    try:
        return from_json(raw.removeprefix(codecs.BOM_UTF8).strip() or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise Denied(HTTPStatus.BAD_REQUEST, f"The body is not JSON in UTF-8: {error}.") from None


def _is_ping(hook: Hook, body: Any, headers: Mapping[str, str]) -> bool:
    match hook.verify, body:
        case "github", {"zen": _, "hook_id": _}:
            return True
        case "pagerduty", {"event": {"event_type": "pagey.ping"}}:
            return True
    return hook.verify == "github" and headers.get("x-github-event") == "ping"
