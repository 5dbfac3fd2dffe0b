"""The manifest command."""

import json
import re
from enum import StrEnum
from typing import Annotated

import typer

from skillrelay.commands.start import Config, refuse, settings_for


class Platform(StrEnum):
    SLACK = "slack"


def manifest(
    platform: Annotated[Platform, typer.Argument(help="The platform to make an app on.")],
    url: Annotated[
        str | None,
        typer.Option(
            "--url",
            metavar="URL",
            help="This server's public address. Without it the app uses Socket Mode.",
        ),
    ] = None,
    config: Config = None,
) -> None:
    """Print the manifest from which to create the app."""
    from bots.slack.manifest import manifest as slack_manifest

    settings_for(config)
    if url is not None and not re.fullmatch(r"https://[^\s/?#]+[^\s?#]*", url):
        refuse("Slack needs an https address. Write it as --url https://bot.example.com")
    print(json.dumps(slack_manifest(url), indent=2))
