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
    PDF = "pdf"


_BY_ENDING = {".gv": Format.DOT, **{f".{kind}": kind for kind in Format}}
#: Endings that promise a picture, which Mermaid's text would not be.
_UNDRAWN = {".jpg", ".jpeg", ".gif", ".webp", ".avif", ".bmp", ".tif", ".tiff", ".eps", ".ps"}


def graph(
    skill: Annotated[str, typer.Argument(metavar="SKILL", help="A skill's id, or its folder.")],
    kind: Annotated[
        Format | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="By default what FILE's ending says, or mermaid. Pictures need Graphviz.",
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

    ending = file.suffix.lower() if file else ""
    if not kind and ending in _UNDRAWN:
        refuse(f"A graph cannot be drawn as {ending}. End the name with .png, .svg or .pdf")
    kind = kind or _BY_ENDING.get(ending, Format.MERMAID)
    if kind in (Format.PNG, Format.PDF) and not file and sys.stdout.isatty():
        refuse(f"A terminal cannot show a {kind.upper()}. Add -o graph.{kind}")
    with refusing():
        found = graph_of(find_skill(settings_for(config), skill, needs_redis=False))
        if kind in (Format.DOT, Format.MERMAID):
            drawn = (to_dot if kind is Format.DOT else to_mermaid)(found).encode()
        else:
            drawn = asyncio.run(picture.draw(found, kind))
        if file:
            file.write_bytes(drawn)
        else:
            sys.stdout.buffer.write(drawn)
