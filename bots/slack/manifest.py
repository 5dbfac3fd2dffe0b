"""The manifest from which an operator creates their Slack app."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

EVENTS_PATH = "/slack/events"
_FILE = Path(__file__).parents[2] / "manifests" / "slack.yaml"


def manifest(url: str | None) -> dict[str, Any]:
    """For HTTP at the server's public `url`, or for Socket Mode without one."""
    app: dict[str, Any] = yaml.safe_load(_FILE.read_text(encoding="utf-8"))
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
