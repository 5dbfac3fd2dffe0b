"""The manifest from which an operator creates their Slack app."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

EVENTS_PATH = "/slack/events"
_FILE = Path(__file__).parents[2] / "manifests" / "slack.yaml"
#: What only conversations use.
CONVERSATION_SCOPE = "files:read"
CONVERSATION_EVENTS = ("message.channels", "message.groups", "message.mpim")
_AGENT_VIEW = {
    "agent_description": "Answers questions and runs your team's skills, and asks before it acts",
    "suggested_prompts": [
        {"title": "See the skills", "message": "list"},
        {"title": "See what waits for me", "message": "inbox"},
    ],
}


def manifest(url: str | None, *, agent: bool = False) -> dict[str, Any]:
    """For HTTP at the server's public `url`, or for Socket Mode without one.

    An agent has Slack's Stop button, but needs a paid plan.
    """
    app: dict[str, Any] = yaml.safe_load(_FILE.read_text(encoding="utf-8"))
    if agent:
        app["features"]["agent_view"] = _AGENT_VIEW
        app["oauth_config"]["scopes"]["bot"].append("assistant:write")
        app["settings"]["event_subscriptions"]["bot_events"].append("agent_session_stopped")
    if url:
        endpoint = url.rstrip("/").removesuffix(EVENTS_PATH) + EVENTS_PATH
        settings = app["settings"]
        settings["socket_mode_enabled"] = False
        settings["event_subscriptions"]["request_url"] = endpoint
        settings["interactivity"]["request_url"] = endpoint
        for command in app["features"]["slash_commands"]:
            command["url"] = endpoint
    return app


def create_app_link() -> str:
    """Slack's page for a new app, with the Socket Mode manifest filled in."""
    filled = quote(json.dumps(manifest(None), separators=(",", ":")), safe="")
    return f"https://api.slack.com/apps?new_app=1&manifest_json={filled}"
