"""The mcp command."""

from typing import Annotated

import typer

from skillrelay.commands.start import Config, refuse, settings_for, using_redis


def mcp(
    name: Annotated[
        str, typer.Option("--as", metavar="TOKEN_NAME", help="The entry of api_tokens to act as.")
    ],
    config: Config = None,
) -> None:
    """Offer skills as tools to an AI agent: an MCP server on standard input and output."""
    import uvloop

    from bots.surface import SetupError
    from engine.suggest import suggest_or_list
    from skillrelay import serve as server

    settings = settings_for(config)
    if name not in settings.api_tokens:
        # What was given may be the token itself, so it is not repeated.
        hint = suggest_or_list(name, settings.api_tokens) or " Add one, or give --config."
        refuse(f"--as takes the name of an entry of api_tokens, and this is not one.{hint}")
    with using_redis(SetupError):
        uvloop.run(server.serve_mcp(settings, name))
