"""Pictures and files from people: how a message tells of them, and where they can be fetched."""

import base64
import mimetypes
import uuid

from aiohttp import web

from tests.fakes.teams.tenant import TEAM_GROUP, Refusal

DOWNLOAD = "application/vnd.microsoft.teams.file.download.info"


def attach(teams, message, files):
    """The activity's attachments, and what its HTML gains. The message as Graph has it changes too.

    A picture is pasted, and loses its name. Any other file is uploaded, and only in a personal chat
    is the bot given a way to it.
    """
    attached, marks = [], ""
    for name, content in files.items():
        if (mimetypes.guess_type(name)[0] or "").startswith("image/"):
            teams.pasted[id := f"0-eus-d1-{uuid.uuid4().hex}"] = content
            url = f"{teams.service_url}v3/attachments/{id}/views/original"
            attached.append({"contentType": "image/*", "contentUrl": url})
            marks += _picture(f"https://us-api.asm.skype.example/v1/objects/{id}/views/imgo")
            message.pictures[hosted := base64.urlsafe_b64encode(id.encode()).decode()] = content
            message.body["body"]["content"] += _picture(_hosted(teams, message, hosted))
            continue
        id, url = str(uuid.uuid4()), f"https://example.sharepoint.example/Documents/{name}"
        if teams.kinds[message.conversation.partition(";")[0]] == "personal":
            teams.downloads[id] = content
            info = {"downloadUrl": f"{teams.url}/download/{id}?tempauth=v1.{id}", "uniqueId": id}
            attached.append(
                {"contentType": DOWNLOAD, "contentUrl": url, "name": name, "content": info}
            )
        else:
            marks += (mark := f'<attachment id="{id}"></attachment>')
            message.body["body"]["content"] += mark
            reference = {"id": id, "contentType": "reference", "contentUrl": url, "name": name}
            message.body.setdefault("attachments", []).append(reference)
    return attached, marks


def pasted(teams, call):
    return _served(teams.pasted, call.id)


def download(teams, call):
    if call.token:
        raise teams.refuse(401, "A download address takes no token.")
    if call.query.get("tempauth") != f"v1.{call.id}":
        raise Refusal(401)
    return _served(teams.downloads, call.id)


def _served(contents, id):
    """A content that is text is an address to redirect to."""
    if id not in contents:
        raise Refusal(404)
    if isinstance(contents[id], str):
        return web.Response(status=302, headers={"Location": contents[id]})
    return web.Response(body=contents[id])


def _picture(address):
    return f'<p><img itemtype="http://schema.skype.com/AMSImage" alt="image" src="{address}"></p>'


def _hosted(teams, message, id):
    channel, _, root = message.conversation.partition(";messageid=")
    path = f"{root}/replies/{message.id}" if root else message.id
    posts = f"{teams.url}/graph/v1.0/teams/{TEAM_GROUP}/channels/{channel}/messages"
    return f"{posts}/{path}/hostedContents/{id}/$value"
