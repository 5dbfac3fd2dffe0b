"""The events that Slack sends an app."""

import time

from tests.fakes.slack.delivery import Delivery
from tests.fakes.slack.methods import SCOPE_FAMILY
from tests.fakes.slack.workspace import APP, BOT_USER, TEAM

CHANNEL_TYPES = {"public": "channel", "private": "group", "im": "im", "mpim": "mpim"}


def of_message(slack, message):
    """Those that the app is subscribed to. A mention in a channel comes as both kinds."""
    channel = slack.channels[message.channel]
    family, kinds = SCOPE_FAMILY[channel.kind], []
    is_direct = channel.kind in ("im", "mpim")
    if f"<@{BOT_USER}>" in message.text and not is_direct and "app_mention" in slack.events:
        kinds.append("app_mention")
    if f"message.{family}" in slack.events and f"{family}:history" in slack.scopes:
        kinds.append("message")
    return [about(slack, message, kind, message.team) for kind in kinds]


def about(slack, message, kind, author_team, **extra):
    channel = slack.channels[message.channel]
    event = message.as_json() | {"type": kind, "channel": channel.id, "event_ts": message.ts}
    event["team"] = TEAM
    if kind == "message":
        event["channel_type"] = CHANNEL_TYPES[channel.kind]
        event |= {"subtype": "file_share"} if message.files and not message.app else {}
    if channel.shared_with:
        event |= {"user_team": author_team, "source_team": author_team}
        if message.files:
            event["files"] = [{"id": f.id, "file_access": "check_file_info"} for f in message.files]
    return callback(slack, event | extra)


def callback(slack, event):
    installed = {"enterprise_id": None, "team_id": TEAM, "user_id": BOT_USER, "is_bot": True}
    payload = {
        "token": "unused",
        "type": "event_callback",
        "team_id": TEAM,
        "api_app_id": APP,
        "event_id": slack.new_id("Ev"),
        "event_time": int(time.time()),
        "is_ext_shared_channel": bool(slack.channels[event["channel"]].shared_with),
        "authorizations": [installed | {"is_enterprise_install": False}],
        "event": event,
    }
    return Delivery("events_api", payload)
