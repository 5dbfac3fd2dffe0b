"""The pictures and files in people's messages, and fetching them for a model.

An attachment's source is its kind, a space, and its address. The kind decides which token goes
with the request, and so which host the address must be on.
"""

import re

import structlog
from yarl import URL

from bots.surface import Busy, SendError, Unconfirmed
from bots.teams import reading
from bots.teams.activities import Incoming
from bots.teams.conversation.files import is_microsofts, is_on_host_of
from bots.teams.conversation.graph import Graph, below
from bots.teams.credentials import TeamsSetupError
from bots.teams.http import Http
from bots.teams.login import Login
from bots.teams.package import GUID
from bots.teams.render import SURFACE
from engine.conversation import Attachment, Unfetchable

log = structlog.get_logger()

_DOWNLOAD_TYPE = "application/vnd.microsoft.teams.file.download.info"
#: Of a file in SharePoint or OneDrive, which a message only points to.
SHARED_TYPE = "reference"
#: Teams keeps no name for what is pasted.
_PICTURE = "picture"
#: With the bot's token, the service's other paths give such things as a team's members.
_PASTED_PATH = re.compile(r"(/[\w-]+)*/v3/attachments/[\w-]+/views/\w+")
_HOSTED_ID = re.compile(r"/hostedContents/([\w=+-]+)/\$value\Z")
_REFUSALS = {
    "shared": (
        "Teams does not let me open a file that is shared in a channel or a group chat. Paste its "
        "text or picture into a message, or send me the file in a chat with me."
    ),
    "foreign": "It is not kept by Teams, so I did not fetch it. Paste it into a message instead.",
}
_AGAIN = "Send it again."


def in_activity(activity: Incoming) -> tuple[Attachment, ...]:
    """Only for a verified activity: its service URL says where the bot's token may go."""
    service, found = activity.service_url, []
    for each in activity.attachments or ():
        kind, url = each.content_type or "", each.content_url or ""
        if kind == _DOWNLOAD_TYPE:
            url = str(each.content.get("downloadUrl")) if isinstance(each.content, dict) else ""
            way = "download" if is_microsofts(url, service) else "foreign"
            found.append(_attachment(each.name or "unnamed", way, url))
        elif kind == SHARED_TYPE:
            found.append(shared(each.name, url))
        elif kind.startswith("image/") and not reading.is_emoji(activity.html, url):
            is_pasted = is_on_host_of(url, service) and _PASTED_PATH.fullmatch(_path(url))
            found.append(
                _attachment(each.name or _PICTURE, "pasted" if is_pasted else "foreign", url)
            )
    # Outside a personal chat, this may be the only trace of a file. A card's id is no GUID.
    marks = [id for id in reading.attachment_ids(activity.html) if GUID.fullmatch(id)]
    named = sum(
        each.content_type in (_DOWNLOAD_TYPE, SHARED_TYPE) for each in activity.attachments or ()
    )
    return (*found, *(shared(None, id) for id in marks[named:]))


def hosted(markup: str, message_url: str) -> list[Attachment]:
    """The pictures in a message from Graph.

    Only their ids are taken from it: whoever wrote it could name any other message's picture.
    """
    ids = filter(None, map(_HOSTED_ID.search, reading.picture_addresses(markup)))
    urls = (below(message_url, "hostedContents", id[1]) + "/$value" for id in ids)
    return [_attachment(_PICTURE, "hosted", url) for url in urls]


def shared(name: str | None, address: str) -> Attachment:
    return _attachment(name or "unnamed", "shared", address)


class Fetcher:
    def __init__(self, http: Http, login: Login, graph: Graph) -> None:
        self._http = http
        self._login = login
        self._graph = graph

    async def fetch(self, attachment: Attachment, most: int) -> bytes:
        way, _, url = attachment.source.partition(" ")
        if way in _REFUSALS:
            raise Unfetchable(_REFUSALS[way])
        try:
            token = await self._token(way, url)
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            status, content = await self._http.download(url, headers, most)
        except (Busy, Unconfirmed, TeamsSetupError) as error:
            log.warning("attachment not fetched", reason=repr(error))
            raise Unfetchable(f"Teams did not answer when I asked for it. {_AGAIN}") from error
        except SendError as error:
            raise Unfetchable(str(error)) from error
        if status == 200:
            return content
        if 300 <= status < 400:
            raise Unfetchable(_REFUSALS["foreign"])
        if status in (401, 403, 404, 410):
            raise Unfetchable(f"It has been deleted, or Teams no longer lets me open it. {_AGAIN}")
        raise Unfetchable(f"Teams did not give it to me (HTTP {status}). {_AGAIN}")

    async def _token(self, way: str, url: str) -> str | None:
        """A download address carries its own authority."""
        if way == "hosted":
            return await self._graph.token_for(url)
        return await self._login.token() if way == "pasted" else None


def _attachment(name: str, way: str, address: str) -> Attachment:
    return Attachment(surface=SURFACE, name=name, source=f"{way} {address}")


def _path(address: str) -> str:
    return URL(address, encoded=True).raw_path
