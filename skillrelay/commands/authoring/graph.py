"""The graph command."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from skillrelay.commands.runs import find_skill
from skillrelay.commands.start import Config, refuse, refusing, settings_for


class Format(StrEnum):
    MERMAID = "mermaid"
    DOT = "dot"
    SVG = "svg"
    PNG = "png"


_BY_ENDING = {".dot": Format.DOT, ".gv": Format.DOT, ".svg": Format.SVG, ".png": Format.PNG}


def graph(
    skill: Annotated[str, typer.Argument(metavar="SKILL", help="A skill's id, or its folder.")],
    kind: Annotated[
        Format | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="By default what FILE's ending says, or mermaid. svg and png need Graphviz.",
        ),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")
    ] = None,
    config: Config = None,
) -> None:
    """Draw a skill's steps and the ways between them."""
    import asyncio

    from engine.graph import graph_of, picture, to_dot, to_mermaid

    kind = kind or _BY_ENDING.get(file.suffix.lower() if file else "", Format.MERMAID)
    if kind is Format.PNG and not file and sys.stdout.isatty():
        refuse("A terminal cannot show a PNG. Add -o graph.png")
    with refusing():
        found = graph_of(find_skill(settings_for(config), skill, needs_redis=False))
        if kind in (Format.SVG, Format.PNG):
            drawn = asyncio.run(picture.draw(found, "svg" if kind is Format.SVG else "png"))
        else:
            drawn = (to_dot if kind is Format.DOT else to_mermaid)(found).encode()
        if file:
            file.write_bytes(drawn)
        else:
            sys.stdout.buffer.write(drawn)
