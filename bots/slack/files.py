"""The files that people attach, and fetching them. The bot's token goes only to Slack's hosts."""

from functools import partial

import aiohttp
from yarl import URL

from bots.slack.api import Api, error_code
from bots.slack.render import SURFACE
from bots.slack.richtext import Json
from bots.surface import SendError, patiently
from engine.conversation import Attachment, Unfetchable

_FILE_HOSTS = ("files.slack.com", "files.slack-gov.com")
_REDIRECTS = 3
_INFO_ATTEMPTS = 2

_NO_SCOPE = "The Slack app lacks the scope files:read. The operator can run `skillrelay doctor`."
_DELETED = "It has been deleted."
_HIDDEN = "Slack hides it, as it is past the limit of the workspace's plan. Attach it again."
_DENIED = "Slack does not let me open it. Attach a copy."
_EXTERNAL = "It is kept outside Slack, where I cannot open it. Attach a copy."
_ELSEWHERE = "Its address is not one of Slack's own, so I did not fetch it. Attach a copy."
_NO_ANSWER = "Slack did not answer when I asked for it. Try again in a moment."
_NOT_GIVEN = (
    "Slack sent a sign-in page or a redirect in its place. The operator can run "
    "`skillrelay doctor`, to see that the app has the scope files:read."
)
#: By Slack's error, or by the file's `mode` or `file_access`.
_CAUSES: dict[str | None, str] = {
    "missing_scope": _NO_SCOPE,
    "hidden_by_limit": _HIDDEN,
    "external": _EXTERNAL,
    **dict.fromkeys(("file_deleted", "file_not_found", "tombstone"), _DELETED),
    **dict.fromkeys(("access_denied", "not_visible"), _DENIED),
}


def attachments(message: Json) -> tuple[Attachment, ...]:
    """Its own files, and those of the messages that it forwards."""
    shared = [each for each in message.get("attachments") or () if each.get("is_share")]
    return tuple(
        Attachment(
            surface=SURFACE,
            name=file.get("name") or file.get("title") or "unnamed",
            source=f"{file.get('id', '')} {'' if _obstacle(file) else _address(file)}",
            size=None if _obstacle(file) else file.get("size"),
        )
        for holder in (message, *shared)
        for file in holder.get("files") or ()
    )


async def fetch(api: Api, attachment: Attachment, most: int) -> bytes:
    id, _, address = attachment.source.partition(" ")
    size = attachment.size
    if not address:  # In a Slack Connect channel, an event gives only a file's id.
        file = await _describe(api, id)
        address, size = _address(file), file.get("size")
    try:
        return await _download(api, address, size, most)
    except (aiohttp.ClientError, OSError) as error:
        raise Unfetchable(_NO_ANSWER) from error
    except _Withheld as withheld:
        # The file host does not say why, but the API does.
        await _describe(api, id, str(withheld))
        raise Unfetchable(str(withheld)) from None


class _Withheld(Exception):
    """Its text is the likeliest cause."""


async def _download(api: Api, address: str, size: int | None, most: int) -> bytes:
    if not (url := _trusted(api, address)):
        raise Unfetchable(_ELSEWHERE if address else _DENIED)
    for _ in range(_REDIRECTS + 1):
        async with api.download(url) as reply:
            if reply.status == 200:
                content = await _read(reply, most)
                is_whole = len(content) in (size, most + 1)
                if reply.content_type == "text/html" and not (
                    is_whole or reply.content_disposition
                ):
                    break
                return content
            if reply.status in (404, 410):
                raise _Withheld(_DELETED)
            if reply.status >= 400:
                raise _Withheld(_DENIED if reply.status in (401, 403) else _NO_ANSWER)
            onward = _trusted(api, reply.headers.get("Location", ""), url)
        if onward is None or onward.host != url.host:
            break
        url = onward
    raise _Withheld(_NOT_GIVEN)


def _trusted(api: Api, address: str, base: URL | None = None) -> URL | None:
    own = URL(api.client.base_url)
    try:
        url = base.join(URL(address)) if base else URL(address)
        origin = url.scheme, url.host, url.port
    except ValueError:
        return None
    if url.user or url.password:
        return None
    origins = [("https", host, 443) for host in _FILE_HOSTS]
    return url if origin in (*origins, (own.scheme, own.host, own.port)) else None


async def _read(reply: aiohttp.ClientResponse, most: int) -> bytes:
    content = bytearray()
    while len(content) <= most and (chunk := await reply.content.read(most + 1 - len(content))):
        content += chunk
    return bytes(content)


async def _describe(api: Api, id: str, otherwise: str = _NO_ANSWER) -> Json:
    try:
        reply = await patiently(partial(api.call, "files.info", file=id), _INFO_ATTEMPTS)
    except SendError as failure:
        raise Unfetchable(_CAUSES.get(error_code(failure), otherwise)) from failure
    file: Json = reply["file"] or {}
    if cause := _obstacle(file):
        raise Unfetchable(cause)
    return file


def _address(file: Json) -> str:
    return file.get("url_private_download") or file.get("url_private") or ""


def _obstacle(file: Json) -> str | None:
    """An external file's address is whatever its owner chose."""
    if file.get("is_external"):
        return _EXTERNAL
    return _CAUSES.get(file.get("mode")) or _CAUSES.get(file.get("file_access"))
