"""Copies of written files, which a bot may put in a person's OneDrive once they allow it."""

import re
import secrets
from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel
from yarl import URL

from bots.surface import Rejected, SendError
from bots.teams.credentials import Credentials
from bots.teams.http import Http, Json
from engine.people import Place
from engine.tools.types import WrittenFile
from state.shared_values import SharedValues

_CONSENT_TYPE = "application/vnd.microsoft.teams.card.file.consent"
_FILE_TYPE = "application/vnd.microsoft.teams.card.file.info"
_ALLOW = "Allow this within a day to get a copy in your OneDrive."
_OFFER_SECONDS = 24 * 3600
_ONEDRIVE_HOSTS = (".sharepoint.com", ".sharepoint.us", ".sharepoint-mil.us")


class _Upload(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    name: str
    upload_url: str
    content_url: str
    unique_id: str
    file_type: str = ""


class _Offer(BaseModel):
    offer: str


class Consent(BaseModel):
    """The value of a `fileConsent/invoke`."""

    model_config = ConfigDict(alias_generator=to_camel)

    action: Literal["accept", "decline"]
    context: _Offer
    upload_info: _Upload | None = None


class Files:
    def __init__(self, http: Http, shared_values: SharedValues, credentials: Credentials) -> None:
        self._http = http
        self._shared_values = shared_values
        self._us = credentials

    def why_not_in(self, kind: str) -> str | None:
        """Why no file can be sent in this kind of conversation."""
        if self._us.is_government:
            return "Teams does not let me attach files in a government cloud."
        if kind != "personal":
            return "Teams lets me attach the file only when a skill runs in a chat with me."
        return None

    async def offer(self, chat: Place, file: WrittenFile, words: str = "") -> Json:
        """Keeps the content for a day, and returns the attachment that asks for consent."""
        context, content = (
            _Offer(offer=secrets.token_hex(16)),
            file.content.encode(errors="replace"),
        )
        await self._shared_values.settle(_name(chat, context), content.decode(), _OFFER_SECONDS)
        return {
            "contentType": _CONSENT_TYPE,
            "name": file.name.rpartition("/")[2],
            "content": {
                "description": f"{words} {_ALLOW}".strip(),
                "sizeInBytes": len(content),
                "acceptContext": context.model_dump(),
                "declineContext": context.model_dump(),
            },
        }

    async def answer(self, chat: Place, consent: Consent, service_url: str) -> Json | None:
        """The attachment that opens the copy, or None if the person declined."""
        if consent.action == "decline" or not (upload := consent.upload_info):
            return None
        if not (text := await self._shared_values.get(_name(chat, consent.context))):
            raise Rejected("That offer has expired: I keep a copy for one day only.")
        if not is_microsofts(upload.upload_url, service_url):
            raise Rejected("Teams named an address outside OneDrive, so I sent no copy.")
        content = text.encode()
        # The address carries its own authority, so no token goes with it.
        headers = {"Content-Range": f"bytes 0-{len(content) - 1}/{len(content)}"}
        failure = Rejected("OneDrive did not take the copy. Press Allow again.")
        try:
            reply = await self._http.request(
                "PUT", upload.upload_url, headers=headers, data=content
            )
        except SendError as error:
            raise failure from error
        if reply.status not in (200, 201):
            raise failure
        return {
            "contentType": _FILE_TYPE,
            "name": upload.name,
            "contentUrl": upload.content_url,
            "content": {"uniqueId": upload.unique_id, "fileType": upload.file_type},
        }


def is_microsofts(address: str, service_url: str) -> bool:
    """Whether it is OneDrive's, or on the host of the service that signed the request."""
    origin = _origin(address)
    host = origin.host if origin and (origin.scheme, origin.port) == ("https", 443) else None
    return (host or "").endswith(_ONEDRIVE_HOSTS) or is_on_host_of(address, service_url)


def is_on_host_of(address: str, service_url: str) -> bool:
    origin = _origin(address)
    return origin is not None and origin == _origin(service_url)


def _origin(address: str) -> URL | None:
    """As `Http` reads it, and only with nothing that another reader might take for the host."""
    try:
        url = URL(address, encoded=True)
        is_plain = re.fullmatch(r"[A-Za-z0-9.:-]+", url.raw_authority) and url.port
        return url.origin() if is_plain else None
    except ValueError:
        return None


def _name(chat: Place, context: _Offer) -> str:
    return f"teams:file:{chat.conversation}:{context.offer}"
