"""The command line. Commands import what they need when they run, so `--help` stays quick."""

import io
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperOption

from skillrelay.commands import audit, credits, explain, listing, mcp, memory, packages, runs, serve
from skillrelay.commands.authoring import export, graph, skills, testing
from skillrelay.commands.setup import doctor, init, manifest

app = typer.Typer(
    name="skillrelay",
    no_args_is_help=True,
    add_completion=False,
    # A traceback with local variables would print tokens.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _value_in_help(parameter: Any, ctx: Any) -> str | None:
    """What to type after an option. Typer would show Python's types, such as <bool>."""
    if parameter.type_descriptor.is_choice:
        return "|".join(parameter.type_descriptor.choices)
    if isinstance(parameter, TyperArgument) or parameter.is_flag:
        return None
    return str(parameter.metavar or parameter.name.upper())


for _kind in (TyperArgument, TyperOption):
    _kind.display_type_rich = _value_in_help  # type: ignore[assignment, method-assign]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"skillrelay {version('skillrelay')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Run skills, small workflows of model calls, questions and tools, in chat or right here."""


_PANELS: dict[str, list[Callable[..., None]]] = {
    "Run skills": [serve.serve, mcp.mcp, runs.run, runs.resume, listing.list_],
    "Write skills": [
        skills.new,
        skills.check,
        testing.test,
        export.export,
        graph.graph,
        skills.schema,
    ],
    "Share skills": [packages.inspect, packages.publish, packages.install, packages.uninstall],
    "Set up": [init.init, doctor.doctor, explain.explain, manifest.manifest],
    "Records": [listing.runs, audit.audit, credits.usage],
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(_command.__name__.rstrip("_"), rich_help_panel=_panel)(_command)
app.add_typer(memory.app, name="memory", rich_help_panel="Set up")
app.add_typer(credits.app, name="credits", rich_help_panel="Records")


def main() -> None:
    # A terminal that is not set to UTF-8 gets a ? for what it cannot show or send.
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    app(prog_name="skillrelay")
