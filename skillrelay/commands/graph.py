"""The graph command."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from skillrelay.commands.start import Config, refuse, refusing, settings_for


class Format(StrEnum):
    MERMAID = "mermaid"
    DOT = "dot"
    SVG = "svg"
    PNG = "png"


def graph(
    skill: Annotated[str, typer.Argument(metavar="SKILL", help="A skill's id or its folder.")],
    kind: Annotated[
        Format | None,
        typer.Option("--format", help="By default the output file's ending, or else mermaid."),
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file to write.")] = None,
    config: Config = None,
) -> None:
    """Draw a skill's steps and the ways between them. svg and png need Graphviz."""
    import asyncio

    from engine.graph import graph_of, picture, to_dot, to_mermaid
    from engine.skills.catalog import runnable
    from skillrelay.commands.packages import catalog_for

    ending = output.suffix.removeprefix(".").lower() if output else ""
    kind = kind or next((known for known in Format if known == ending), Format.MERMAID)
    if kind == Format.PNG and not output and sys.stdout.isatty():
        refuse("A PNG cannot be shown here. Name a file with -o.")
    catalog = catalog_for(settings_for(config))
    with refusing():
        found = [] if skill in {loaded.id for loaded in catalog.all()} else catalog.at(Path(skill))
        drawn = graph_of(runnable(found[0]) if len(found) == 1 else catalog.get(skill))
        if kind in (Format.SVG, Format.PNG):
            content = asyncio.run(picture.draw(drawn, "svg" if kind == Format.SVG else "png"))
        else:
            content = (to_dot if kind == Format.DOT else to_mermaid)(drawn).encode()
        (output.write_bytes if output else sys.stdout.buffer.write)(content)
