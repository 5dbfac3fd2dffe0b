"""Commands that play a run in the terminal: run and resume."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skillrelay.commands.packages import catalog_for
from skillrelay.commands.start import Config, refuse, refusing, settings_for

if TYPE_CHECKING:
    from engine.skills.model import Skill
    from skillrelay.settings import Settings

Choose = Annotated[
    list[str] | None,
    typer.Option(
        "--choose",
        metavar="LABEL",
        help="Answer the next question with this option's label or number. Can be repeated.",
    ),
]
AsJson = Annotated[
    bool, typer.Option("--json", help="Print only the run's envelope on standard output.")
]


def run(
    skill: Annotated[
        str, typer.Argument(metavar="SKILL", help="A skill's id, id@version or folder.")
    ],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="ARG", help="Inputs, in order or as name=value."),
    ] = None,
    choose: Choose = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Run a skill in this terminal.

    Exits 0 completed, 1 failed, 2 refused, 3 still waiting, 4 aborted or cancelled.
    """
    from engine.skills.arguments import parse_words
    from skillrelay.commands.playing import play

    _check_text(*(arguments or []), *(choose or []))
    settings = settings_for(config)
    with refusing():
        found = find_skill(settings, skill)
        if not found.conversational:
            given = parse_words(found.inputs, arguments or [])
        else:
            given = {found.inputs[0].name: " ".join(arguments)} if arguments else {}
    raise typer.Exit(play(settings, config, choose or [], as_json, lambda p: p.start(found, given)))


def resume(
    run_id: Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")],
    choose: Choose = None,
    retry: Annotated[
        bool, typer.Option("--retry", help="Run a failed run's failed step again.")
    ] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Cancel the run.")] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Go on with a run that was started in the terminal.

    Exits 0 completed, 1 failed, 2 refused, 3 still waiting, 4 aborted or cancelled.
    """
    from skillrelay.commands.playing import play

    _check_text(run_id, *(choose or []))
    if cancel and (retry or choose):
        refuse("--cancel ends the run, so it cannot go with --retry or --choose. Give just one.")
    settings = settings_for(config)
    code = play(settings, config, choose or [], as_json, lambda p: p.resume(run_id, retry, cancel))
    raise typer.Exit(code)


def find_skill(settings: "Settings", name: str, *, needs_redis: bool = True) -> "Skill":
    """The skill with this id, or else at this path."""
    from engine.skills.catalog import runnable
    from engine.skills.discovery import skill_at

    catalog, path = catalog_for(settings, needed=needs_redis), Path(name)
    if all(loaded.id != name for loaded in catalog.all()):
        if folder := skill_at(path):
            return runnable(next(one for one in catalog.at(path) if one.folder == folder))
        if "/" in name:
            refuse(
                f"There is no skill.yaml or SKILL.md in {name}. Give a skill's folder, or its id."
            )
    return catalog.get(name)


def _check_text(*words: str) -> None:
    try:
        "".join(words).encode()
    except UnicodeEncodeError:
        refuse("An argument is not UTF-8 text. Set the terminal to UTF-8 and type it again.")
