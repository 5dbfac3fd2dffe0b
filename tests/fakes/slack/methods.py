"""The Web API's methods. Each takes the workspace and the call's parameters."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from tests.fakes.slack import limits
from tests.fakes.slack.workspace import BOT, BOT_USER, TEAM, Message, Modal, Refusal, Upload

# A short page is not the end, so pages here are shorter than the limit that a caller asks for.
FIRST_PAGE, PAGE = 15, 150
SCOPE_FAMILY = {"public": "channels", "private": "groups", "im": "im", "mpim": "mpim"}


@dataclass
class Method:
    perform: Callable
    scope: str | None
    per_minute: int
    burst: int
    is_optional: bool  # whether the bot may try it without the scope


METHODS = {}


def method(name, scope=None, per_minute=100, burst=None, is_optional=False):
    def register(perform):
        METHODS[name] = Method(perform, scope, per_minute, burst or per_minute, is_optional)
        return perform

    return register


def _is(value, wanted):
    return str(value).lower() in (("true", "1") if wanted else ("false", "0"))


def _channel(slack, id, *, member=True, scope=None):
    channel = slack.channels.get(id)
    if channel is None or (not channel.joined and channel.kind != "public"):
        raise Refusal("channel_not_found")
    if scope:
        slack.require(f"{SCOPE_FAMILY[channel.kind]}:{scope}")
    if member and not channel.joined:
        raise Refusal("not_in_channel")
    return channel


def _destination(slack, id):
    channel = _channel(slack, slack.dm(id) if id in slack.teams else id)
    if channel.archived:
        raise Refusal("is_archived")
    return channel.id


def _root(slack, channel, thread_ts):
    """The thread that a post lands in: none if its root was deleted."""
    if thread_ts is not None and not isinstance(thread_ts, str):
        raise slack.refuse("invalid_thread_ts")
    root = slack.find(channel, thread_ts) if thread_ts else None
    if root and root.thread_ts:
        slack.breach(f"thread_ts {thread_ts} is a reply's, not a root's")
    return root and (root.thread_ts or root.ts)


def _metadata(slack, params):
    metadata = params.get("metadata")
    if metadata and not (
        re.fullmatch(r"\w+", metadata.get("event_type", "")) and "event_payload" in metadata
    ):
        slack.breach(f"Slack dropped the metadata {metadata}")
        return None
    return metadata


@method("auth.test", per_minute=600)
def auth_test(slack, params):
    names = {"url": "https://home.slack.example/", "team": "Home", "user": "skillrelay"}
    ids = {"team_id": TEAM, "user_id": BOT_USER, "bot_id": BOT}
    if slack.organisation:
        ids |= {"team_id": slack.organisation, "enterprise_id": slack.organisation}
    return names | ids | {"is_enterprise_install": bool(slack.organisation)}


@method("apps.connections.open", per_minute=1, burst=10)
def connections_open(slack, params):
    return {"url": slack.url.replace("http", "ws", 1) + "/socket"}


@method("chat.postMessage", "chat:write", per_minute=60, burst=20)
def post_message(slack, params):
    channel = _destination(slack, params.get("channel"))
    text, blocks = slack.content(params)
    if not (_is(params.get("unfurl_links"), False) and _is(params.get("unfurl_media"), False)):
        slack.breach(f"posted without turning off both kinds of unfurling: {text[:80]!r}")
    thread_ts = _root(slack, channel, params.get("thread_ts"))
    metadata = _metadata(slack, params)
    message = slack.store(channel, text, blocks, thread_ts=thread_ts, metadata=metadata)
    return {"channel": channel, "ts": message.ts, "message": message.as_json()}


@method("chat.update", "chat:write", per_minute=50)
def update(slack, params):
    channel = _channel(slack, params.get("channel"))
    message = slack.find(channel.id, params.get("ts"))
    if message is None:
        raise Refusal("message_not_found")
    if message.user != BOT_USER:
        raise slack.refuse("cant_update_message")
    if len((params.get("text") or "").encode()) > 4000:
        raise slack.refuse("msg_too_long")
    slack.rewrite(message, params)
    message.metadata = _metadata(slack, params) or message.metadata
    body = {"channel": channel.id, "ts": message.ts, "text": message.text}
    return body | {"message": message.as_json()}


@method("chat.delete", "chat:write", per_minute=50)
def delete(slack, params):
    message = slack.find(_channel(slack, params.get("channel")).id, params.get("ts"))
    if message is None:
        raise Refusal("message_not_found")
    if message.user != BOT_USER:
        raise slack.refuse("cant_delete_message")
    slack.delete(message)
    return {"channel": message.channel, "ts": message.ts}


@method("chat.postEphemeral", "chat:write")
def post_ephemeral(slack, params):
    channel = _destination(slack, params.get("channel"))
    if params.get("user") not in slack.teams:
        raise Refusal("user_not_in_channel")
    text, blocks = slack.content(params)
    thread_ts = _root(slack, channel, params.get("thread_ts"))
    if thread_ts and not slack.replies(channel, thread_ts):
        slack.breach(f"nobody sees an ephemeral message in a thread with no replies: {text!r}")
        return {"message_ts": slack.new_ts()}
    message = slack.store(channel, text, blocks, thread_ts=thread_ts, only_for=params["user"])
    return {"message_ts": message.ts}


@method("chat.getPermalink", per_minute=600)
def get_permalink(slack, params):
    channel = _channel(slack, params.get("channel"), member=False)
    message = slack.find(channel.id, params.get("message_ts"))
    if message is None:
        raise Refusal("message_not_found")
    link = f"https://home.slack.example/archives/{channel.id}/p{message.ts.replace('.', '')}"
    return {"channel": channel.id, "permalink": link}


@method("files.getUploadURLExternal", "files:write")
def get_upload_url(slack, params):
    if not params.get("filename") or int(params.get("length") or 0) < 1:
        raise slack.refuse("invalid_arguments")
    upload = Upload(slack.new_id("F"), params["filename"], int(params["length"]))
    upload.url = f"{slack.url}/files-pri/{TEAM}-{upload.id}/file"
    slack.uploads[upload.id] = upload
    return {"upload_url": f"{slack.url}/upload/{upload.id}", "file_id": upload.id}


@method("files.completeUploadExternal", "files:write")
def complete_upload(slack, params):
    [file] = params["files"]
    upload = slack.uploads.get(file["id"])
    if upload is None or upload.content is None or upload.title:
        raise slack.refuse("file_not_found")
    channel = _destination(slack, _channel(slack, params.get("channel_id")).id)
    comment = params.get("initial_comment")
    text, blocks = comment or "", [] if comment else params.get("blocks") or []
    if problems := list(limits.block_problems(blocks)):
        raise slack.refuse("invalid_blocks", response_metadata={"messages": problems})
    slack.show(text, blocks)
    upload.title = file.get("title") or upload.name
    thread_ts = _root(slack, channel, params.get("thread_ts"))
    slack.store(channel, text, blocks, thread_ts=thread_ts, files=[upload])
    return {"files": [{"id": upload.id, "title": upload.title}]}


@method("files.info", "files:read", is_optional=True)
def file_info(slack, params):
    file = slack.uploads.get(params.get("file"))
    if file is None:
        raise Refusal("file_not_found")
    if file.details.get("mode") == "tombstone":
        raise Refusal("file_deleted")
    return {"file": file.as_json()}


def _set_status(slack, params):
    channel = _channel(slack, params.get("channel_id"))
    if not (root := _root(slack, channel.id, params.get("thread_ts"))):
        raise Refusal("invalid_thread_ts")
    slack.statuses.setdefault((channel.id, root), []).append(params["status"])
    return {}


@method("assistant.threads.setStatus", "chat:write", per_minute=600)
def set_thread_status(slack, params):
    return _set_status(slack, params)


@method("agents.sessions.setStatus", "chat:write", per_minute=50)
def set_session_status(slack, params):
    if not slack.has_agent_sessions:
        raise Refusal("feature_disabled")
    if "agent_view" not in slack.manifest["features"]:
        raise Refusal("not_agent_app")
    if params.get("status") not in ("processing", "suspended", "active", "closed"):
        raise slack.refuse("invalid_arguments")
    return _set_status(slack, params)


def _page(messages, params):
    start = int(params.get("cursor") or 0)
    end = start + min(int(params.get("limit") or PAGE), PAGE if start else FIRST_PAGE)
    metadata = _is(params.get("include_all_metadata"), True)
    more = end < len(messages)
    return {
        "messages": [message.as_json(metadata=metadata) for message in messages[start:end]],
        "has_more": more,
        "response_metadata": {"next_cursor": str(end) if more else ""},
    }


def _since(messages, params):
    oldest, latest = float(params.get("oldest") or 0), float(params.get("latest") or "inf")
    ends = (oldest, latest) if _is(params.get("inclusive"), True) else ()
    return [m for m in messages if oldest < float(m.ts) < latest or float(m.ts) in ends]


@method("conversations.history", per_minute=50)
def history(slack, params):
    channel = _channel(slack, params.get("channel"), scope="history")
    roots = [message for message in slack.visible(channel.id) if not message.thread_ts]
    return _page(_since(roots, params)[::-1], params)


@method("conversations.replies", per_minute=50)
def replies(slack, params):
    channel = _channel(slack, params.get("channel"), scope="history")
    root = slack.find(channel.id, params.get("ts"))
    if root is None:
        raise Refusal("thread_not_found")
    page = _page([root, *_since(slack.replies(channel.id, root.ts), params)], params)
    if params.get("cursor"):  # every page starts with the root
        page["messages"].insert(0, root.as_json())
    return page


@method("conversations.info", per_minute=50)
def conversation_info(slack, params):
    channel = _channel(slack, params.get("channel"), member=False, scope="read")
    info = {
        "id": channel.id,
        "is_channel": channel.kind in ("public", "private"),
        "is_private": channel.kind != "public",
        "is_im": channel.kind == "im",
        "is_mpim": channel.kind == "mpim",
        "is_archived": channel.archived,
        "is_shared": bool(channel.shared_with),
        "is_ext_shared": bool(channel.shared_with),
        "context_team_id": TEAM,
    }
    info |= {"user": channel.user} if channel.kind == "im" else {"is_member": channel.joined}
    if channel.kind != "im":
        info["name"] = channel.id.lower()
    if channel.shared_with:
        info["connected_team_ids"] = [TEAM, *channel.shared_with]
        info["shared_team_ids"] = [TEAM]
    return {"channel": info}


@method("conversations.open", "im:write", per_minute=50)
def open_conversation(slack, params):
    if params.get("users") not in slack.teams:
        raise Refusal("user_not_found")
    return {"channel": {"id": slack.dm(params["users"])}}


def _user(slack, id):
    profile = {"display_name": id.lower(), "real_name": id.title()}
    profile |= {"email": f"{id.lower()}@example.com"} | slack.profiles.get(id, {})
    if not (profile["email"] and "users:read.email" in slack.scopes and slack.teams[id] == TEAM):
        del profile["email"]
    user = {"id": id, "team_id": slack.teams[id], "name": id.lower(), "profile": profile}
    user |= {"is_restricted": id in slack.guests}
    user |= {"is_ultra_restricted": len(slack.guests.get(id, ())) == 1}
    return user | {"is_bot": id == BOT_USER, "deleted": id in slack.deactivated}


@method("users.info", "users:read")
def user_info(slack, params):
    if params.get("user") not in slack.teams:
        raise Refusal("user_not_found")
    return {"user": _user(slack, params["user"])}


def _members(members, params):
    start = int(params.get("cursor") or 0)
    end = start + min(int(params.get("limit", 100)), 200)  # Slack may give fewer than asked for
    more = {"next_cursor": str(end) if end < len(members) else ""}
    return {"members": members[start:end], "response_metadata": more}


@method("users.list", "users:read", per_minute=20)
def list_users(slack, params):
    return _members([_user(slack, id) for id, team in slack.teams.items() if team == TEAM], params)


@method("conversations.members")
def channel_members(slack, params):
    channel = _channel(slack, params.get("channel"), member=False, scope="read")
    present = [id for id, team in slack.teams.items() if team in (TEAM, *channel.shared_with)]
    return _members(
        [id for id in present if channel.id in slack.guests.get(id, [channel.id])], params
    )


@method("users.lookupByEmail", "users:read.email", per_minute=50)
def user_by_email(slack, params):
    for user in (_user(slack, id) for id in slack.teams if id not in slack.deactivated):
        if user["profile"].get("email", "").lower() == params["email"].lower():
            return {"user": user}
    raise Refusal("users_not_found")


@method("usergroups.users.list", "usergroups:read", per_minute=20)
def group_members(slack, params):
    if params.get("usergroup") not in slack.groups:
        raise Refusal("no_such_subteam")
    return {"users": list(slack.groups[params["usergroup"]])}


def checked_view(slack, view):
    if problems := list(limits.view_problems(view)):
        raise slack.refuse("invalid_arguments", response_metadata={"messages": problems})
    slack.show("", view["blocks"])
    return view


@method("blocks.validate", per_minute=600)
def validate_blocks(slack, params):
    kinds = params.keys() & {"blocks", "message", "view"}
    if len(kinds) != 1:
        raise slack.refuse("invalid_arguments")
    [kind] = kinds
    if kind == "view":
        problems = limits.view_problems(params["view"])
    else:
        problems = limits.block_problems(params.get("message", params).get("blocks"))
    found = (re.fullmatch(r"\[ERROR] (.*) \[json-pointer:(.*)]", each) for each in problems)
    errors = [{"code": "failed_constraint", "message": f[1], "pointer": f[2]} for f in found]
    if errors:
        raise Refusal(f"invalid_{kind}", errors=errors)
    return {}


@method("views.open")
def open_view(slack, params):
    id = params.get("trigger_id")
    if id not in slack.triggers:
        raise slack.refuse("invalid_trigger_id")
    if slack.triggers[id] is None:
        raise slack.refuse("exchanged_trigger_id")
    user, made = slack.triggers[id]
    if time.monotonic() - made > slack.trigger_seconds:
        raise Refusal("expired_trigger_id")
    modal = Modal(slack.new_id("V"), user, checked_view(slack, params.get("view") or {}))
    slack.triggers[id] = None
    slack.modals.append(modal)
    return {"view": modal.view | {"id": modal.id, "team_id": TEAM, "hash": "1.a"}}


@method("views.publish")
def publish_view(slack, params):
    user, view = params.get("user_id"), params.get("view") or {}
    if not slack.manifest["features"]["app_home"].get("home_tab_enabled"):
        raise slack.refuse("not_enabled")
    problems = list(limits.block_problems(view.get("blocks"), modal=True))
    if problems or view.get("type") != "home" or user not in slack.teams:
        raise slack.refuse("invalid_arguments", response_metadata={"messages": problems})
    slack.show("", view["blocks"])
    slack.homes[user] = Message("", slack.new_id("V"), "", view["blocks"], only_for=user)
    return {"view": view | {"id": slack.homes[user].ts, "team_id": TEAM, "hash": "1.a"}}
