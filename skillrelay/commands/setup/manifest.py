"""The manifest command."""

import json
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from skillrelay.commands.start import Config, refuse, settings_for

_PACKAGE = Path("skillrelay-teams.zip")


class Platform(StrEnum):
    SLACK = "slack"
    TEAMS = "teams"


def manifest(
    platform: Annotated[
        Platform, typer.Argument(metavar="PLATFORM", help="The platform to make an app on.")
    ],
    url: Annotated[
        str | None,
        typer.Option(
            "--url",
            metavar="URL",
            help="This server's public address. Without it a Slack app uses Socket Mode.",
        ),
    ] = None,
    agent: Annotated[
        bool,
        typer.Option(
            "--agent",
            help="Declare the Slack app an agent, which has a Stop button. Needs a paid plan.",
        ),
    ] = False,
    config: Config = None,
) -> None:
    """Print Slack's manifest, or write the Teams app package, from which to create the app."""
    settings = settings_for(config)
    if url is not None and not re.fullmatch(r"https://[^\s/?#]+[^\s?#]*", url):
        name = platform.title()
        refuse(f"{name} needs an https address. Write it as --url https://bot.example.com")
    if platform is Platform.TEAMS:
        if agent:
            refuse("--agent is for Slack alone. Leave it out.")
        _write_package(settings.env.teams_app_id or "", url)
        return
    from bots.slack.manifest import manifest as slack_manifest

    print(json.dumps(slack_manifest(url, agent=agent), indent=2))


def _write_package(app_id: str, url: str | None) -> None:
    from bots.teams.package import GUID, MESSAGES_PATH, package

    if not GUID.fullmatch(app_id):
        refuse("Set TEAMS_APP_ID to the Microsoft App ID on the Azure Bot's Configuration page.")
    try:
        _PACKAGE.write_bytes(package(app_id, url))
    except OSError as error:
        refuse(f"Cannot write {_PACKAGE}: {error.strerror}. Run this in another folder.")
    server = (url or "https://YOUR-SERVER").rstrip("/").removesuffix(MESSAGES_PATH)
    print(f"Wrote {_PACKAGE}. In Teams: Apps, Manage your apps, Upload an app.")
    print(f"Set the Azure Bot's messaging endpoint to {server}{MESSAGES_PATH}")
