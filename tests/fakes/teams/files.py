"""Files from a bot: the request for consent, OneDrive's upload session, and the file's card."""

from aiohttp import web

from tests.fakes.teams.tenant import Refusal

CONSENT = "application/vnd.microsoft.teams.card.file.consent"
FILE = "application/vnd.microsoft.teams.card.file.info"


def parts(teams, call):
    """The message, if the activity is about a file."""
    attachments = call.body.get("attachments") or []
    if not any(each.get("contentType") in (CONSENT, FILE) for each in attachments):
        return None
    if teams.kinds[call.conversation.partition(";")[0]] != "personal":
        raise teams.refuse("BadArgument", "A bot sends files only in a personal chat.")
    match attachments:
        case [{"name": str(name), "content": {"sizeInBytes": int(), "acceptContext": dict()}}]:
            pass
        case [{"name": str(name), "contentUrl": str(), "content": {"uniqueId": str()}}] if (
            name in teams.onedrive
        ):
            pass
        case _:
            raise teams.refuse("BadArgument", f"Not a file's card: {attachments}")
    return [{"text": name, "attachment": attachments[0]}]


def consent(teams, offer, action):
    """The value of the invoke for Allow ("accept") or Decline."""
    name, content = offer.attachment["name"], offer.attachment["content"]
    value = {"type": "fileUpload", "action": action, "context": content[f"{action}Context"]}
    if action == "accept":
        teams.uploads[id := teams.new_id()] = name, content["sizeInBytes"]
        value["uploadInfo"] = {
            "name": name,
            "uploadUrl": f"{teams.url}/onedrive/{id}",
            "contentUrl": f"https://example-my.sharepoint.com/personal/{name}",
            "uniqueId": id,
            "fileType": name.rpartition(".")[2],
        }
    return value


def upload(teams, call):
    if call.id not in teams.uploads:
        raise Refusal(404)
    name, size = teams.uploads.pop(call.id)
    if call.token:
        raise teams.refuse(401, "An upload session takes no token.")
    if (call.body["range"], len(call.body["bytes"])) != (f"bytes 0-{size - 1}/{size}", size):
        raise teams.refuse(416, f"Not the {size} bytes that were offered: {call.body['range']}")
    teams.onedrive[name] = call.body["bytes"]
    return web.json_response({"name": name, "size": size}, status=201)
