"""The explain command: which rules match one call, and who would be asked."""

from typing import Annotated

import typer

from skillrelay.commands.start import Config, refuse, settings_for, using_redis


def explain(
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="The tool's name.")],
    words: Annotated[
        list[str] | None, typer.Argument(metavar="NAME=VALUE", help="The call's arguments.")
    ] = None,
    skill: Annotated[
        str | None, typer.Option(metavar="ID", help="The skill that calls. By default #TOOL.")
    ] = None,
    who: Annotated[
        str | None,
        typer.Option("--as", metavar="PERSON", help="The requester: a person, or a token's name."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON array.")] = False,
    config: Config = None,
) -> None:
    """Say which rules match one call, and who would be asked. The call is not sent."""
    import asyncio

    from engine.tools.types import ToolError
    from skillrelay import explaining

    given: dict[str, str] = {}
    for word in words or ():
        name, equals, value = word.partition("=")
        if not (name and equals):
            refuse(f'"{word}" is no argument. Write name=value, in quotes if it holds a space.')
        if name in given:
            refuse(f'"{name}" is given twice. Remove one.')
        given[name] = value
    settings = settings_for(config)
    with using_redis():
        try:
            found = asyncio.run(explaining.explain(settings, tool, given, skill, who))
        except ToolError as error:
            refuse(settings.secrets.scrub(str(error)))
    (explaining.print_json if as_json else explaining.print_lines)(found)
