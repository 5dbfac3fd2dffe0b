"""Commands for skills as packages: inspect, publish, install and uninstall."""

import sys
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from engine.refusal import Refused
from skillrelay.commands.start import Config, refuse, refusing, say, settings_for, with_store

if TYPE_CHECKING:
    from engine.packages.collection import Found
    from engine.packages.description import Section
    from engine.packages.package import Package
    from engine.skills.catalog import Catalog
    from engine.skills.loader import Loaded
    from skillrelay.settings import Settings
    from state.packages import Packages
    from state.runs.store import Store

Source = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE",
        help="A folder of one skill or many, a package, or a git URL[#BRANCH[:FOLDER]].",
    ),
]
Only = Annotated[
    list[str] | None,
    typer.Option("--skill", metavar="NAME", help="Of many skills, only this one. May be repeated."),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]

#: Of more skills than this, only those that --skill names are shown with their texts.
_IN_FULL = 5


def inspect(source: Source, only: Only = None, config: Config = None) -> None:
    """Show what a skill says and can do, without running any of it."""
    from engine.packages.description import describe, in_brief
    from engine.packages.sources import packages_at, skill_folder

    settings = settings_for(config)
    with refusing():
        found = packages_at(source, only or ())
    folder, is_brief = skill_folder(source), _is_brief(found, only)
    for package in found.packages:
        linked = _linked(package, settings, folder)
        shown = describe(package, linked, settings.rules, settings.mcp_servers, settings.http_tools)
        _show([in_brief(package.ref, shown)] if is_brief else shown)
    _say_omissions(found, is_brief)
    if found.faults:
        raise typer.Exit(1)


def publish(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The skill's folder.")],
    config: Config = None,
) -> None:
    """Check and test a skill, and write its package here. Exits 1 if it is not ready."""
    import asyncio

    from engine.packages.archive import pack, unpack
    from engine.packages.package import CHANGELOG
    from engine.packages.sources import package_at, skill_folder
    from engine.skills.catalog import runnable
    from engine.testing.suite import run_tests

    settings = settings_for(config)
    found = skill_folder(str(folder))
    if found is None:
        refuse(f"There is no skill.yaml or SKILL.md in {folder}. Give one skill's folder.")
    try:
        package = package_at(str(found))
        linked = _linked(package, settings, found)
        skill = runnable(linked)
    except Refused as refusal:
        _not_ready([str(refusal)])
    # From the package, so that what is tested is what is written.
    verdicts = asyncio.run(run_tests(skill, package, source=found))
    faults = [str(problem) for verdict in verdicts for problem in verdict.problems]
    if not (skill.is_from_markdown or package.has_changelog_entry):
        faults.append(f'{CHANGELOG} needs an entry under a heading such as "## {package.version}".')
    if faults:
        _not_ready(faults)
    file = Path(f"{package.id}-{package.version}.zip")
    with refusing():
        if not file.exists():
            file.write_bytes(pack(package))
        elif unpack(file).digest != package.digest:
            _not_ready([f'{file} has other content. Raise "version", or delete it if unshared.'])
    for problem in (*linked.problems, *package.left_out):
        say(str(problem))
    say(f"Tests passed: {len(verdicts)}." if verdicts else "The skill has no tests.")
    say(f"Wrote {file} with {', '.join(sorted(package.texts))}.")


def install(source: Source, only: Only = None, yes: Yes = False, config: Config = None) -> None:
    """Show skills as inspect does, ask, and store them in Redis for every replica."""
    from engine.packages.sources import packages_at

    settings = settings_for(config)
    with refusing():
        found = packages_at(source, only or ())
    faults, is_alone = found.faults, len(found.packages) + len(found.faults) == 1
    wanted: list[Package] = []
    is_brief = _is_brief(found, only)

    async def review(packages: "Packages") -> None:
        shelf = (catalog := await packages.refresh()).all(), catalog.in_folders()
        for package in found.packages:
            try:
                await packages.check_version(package)
                if _present(package, catalog, *shelf, settings, is_brief):
                    wanted.append(package)
            except Refused as refusal:
                if is_alone:
                    raise
                faults.append(f"{package.id}: {refusal}")

    async def store(packages: "Packages") -> None:
        for package in wanted:
            await packages.install(package)
            say(f"Installed {package.ref}.")

    with refusing():
        _with_packages(settings, review)
    _say_omissions(found, is_brief)
    if wanted:
        named = f"these {len(wanted)}: " * (len(wanted) > 1) + ", ".join(p.ref for p in wanted)
        _confirm(f"Install {named}?", yes)
        _with_packages(settings, store)
    if faults:
        raise typer.Exit(1)


def _present(
    package: "Package",
    catalog: "Catalog",
    listed: "list[Loaded]",
    own: "list[Loaded]",
    settings: "Settings",
    is_brief: bool,
) -> bool:
    """Shows it, and returns whether installing it would change anything. Refuses a hidden one."""
    from engine.packages.description import describe, in_brief, inherited, upgrade
    from engine.skills.catalog import runnable
    from engine.skills.conversational import equipped
    from engine.skills.markdown import is_digest_version

    rules, is_markdown = settings.rules, package.loaded.is_from_markdown
    for other in own:
        if other.id == package.id and (is_markdown or not other.is_from_markdown):
            raise Refused(
                f'The skill in {other.folder} has the id "{other.id}", and would hide this one. '
                "Move that folder away, or change one of the ids."
            )
    offered = [loaded for loaded in listed if loaded.id == package.id]
    if is_markdown and not all(loaded.is_from_markdown for loaded in offered):
        raise Refused(
            f'A skill.yaml skill has the id "{package.id}", and a SKILL.md never takes its place. '
            "Rename this one's folder."
        )
    linked = reviewed(catalog.link(package.loaded, beside=False), settings)
    skill = equipped(runnable(linked), rules.assistant)
    before = [equipped(loaded.skill, rules.assistant) for loaded in offered if loaded.skill]
    sections = describe(package, linked, rules, settings.mcp_servers, settings.http_tools)
    sections += [*(upgrade(skill, each) for each in before), inherited(package.id, rules)]
    _show([in_brief(package.ref, sections)] if is_brief else sections)
    is_meant = any(each.version == package.version for each in before)
    refs = [ref for ref, loaded in catalog.installed.items() if loaded.id == package.id]
    goes_by_time = is_markdown and any(is_digest_version(r.partition("@")[2]) for r in refs)
    if package.ref in refs and (is_meant or not goes_by_time):
        say(f"{package.ref} is already installed.")
        return False
    if offered and not refs:
        is_own = any(loaded.id == package.id for loaded in own)
        what = f"SKILL.md in {offered[0].folder}" if is_own else f'bundled skill "{package.id}"'
        say(f"It takes the place of the {what}.")
    return True


def uninstall(
    name: Annotated[
        str, typer.Argument(metavar="NAME[@VERSION]", help="Without a version, all of them.")
    ],
    yes: Yes = False,
    config: Config = None,
) -> None:
    """Remove an installed skill. Runs that have started can still finish."""
    from engine.suggest import suggest_or_list

    settings = settings_for(config)
    catalog = catalog_for(settings, needed=True)
    refs = [ref for ref, loaded in catalog.installed.items() if name in (ref, loaded.id)]
    if not refs:
        refuse(f'"{name}" is not installed.{suggest_or_list(name, catalog.installed)}')
    callers = [
        f"{loaded.id}@{loaded.skill.version} {'pins' if '@' in written else 'calls'} {written}."
        for ref in refs
        for loaded, written in catalog.callers(ref)
        if loaded.skill
    ]
    for line in callers:
        say(line)
    if callers or len(refs) > 1:
        warning = "Those skills may no longer start. " if callers else ""
        _confirm(f"{warning}Uninstall {', '.join(refs)}?", yes)
    _with_packages(settings, lambda packages: packages.uninstall(refs))
    say(f"Uninstalled {', '.join(refs)}. Runs that have started can still finish.")


def catalog_for(settings: "Settings", needed: bool = False) -> "Catalog":
    """With the installed skills. Unless they are `needed`, a Redis that is down only warns."""
    # Nothing is installed in an embedded server that has never run, so it need not be started.
    if settings.env.redis_url or (settings.data / "redis").exists():
        with suppress(*(() if needed else (typer.Exit,))):
            return _with_packages(settings)
        print("So installed skills are left out.", file=sys.stderr)
    return settings.catalog()


def _with_packages(
    settings: "Settings", act: "Callable[[Packages], Awaitable[None]] | None" = None
) -> "Catalog":
    """The catalog as it is after `act`."""
    from state.packages import Packages

    async def connected(store: "Store") -> "Catalog":
        packages = Packages(store.redis, settings.catalog())
        if act:
            await act(packages)
        return await packages.refresh()

    return with_store(settings, connected)


def _linked(package: "Package", settings: "Settings", folder: Path | None) -> "Loaded":
    """Redis is asked only for a skill that calls others."""
    loaded = replace(package.loaded, folder=folder) if folder else package.loaded
    if loaded.skill and any(step.ref for step in loaded.skill.steps):
        loaded = catalog_for(settings).link(loaded, beside=folder is not None)
    return reviewed(loaded, settings)


def reviewed(loaded: "Loaded", settings: "Settings") -> "Loaded":
    from engine.review.findings import review_skill

    return review_skill(loaded, settings.rules, settings.mcp_servers, settings.http_tools)


def _confirm(question: str, yes: bool) -> None:
    from bots.terminal.drawing import console
    from bots.terminal.keyboard import has_keyboard, read_line

    if yes:
        return
    if not has_keyboard():
        refuse(f"{question} There is no terminal to ask in, so nothing changed. Add --yes.")
    with suppress(EOFError):
        if read_line(console(), f"{question} (y/N) › ").casefold() in ("y", "yes"):
            return
    refuse("Nothing changed.")


def _show(sections: "Iterable[Section]") -> None:
    from bots.terminal.drawing import console, literal

    out = console()
    for section in sections:
        out.print(literal(section.title, "bold magenta"))
        print(*(f"  {line}" for line in section.visible_lines), sep="\n", end="\n\n")


def _is_brief(found: "Found", only: list[str] | None) -> bool:
    return not only and len(found.packages) > _IN_FULL


def _say_omissions(found: "Found", is_brief: bool) -> None:
    from engine.packages.description import Section

    if found.faults:
        _show([Section("Skills that are passed over", "\n".join(found.faults).split("\n"))])
    if is_brief:
        say(
            f"The texts of these {len(found.packages)} skills are not shown. "
            "To read one, give inspect the same source and --skill NAME."
        )


def _not_ready(faults: list[str]) -> NoReturn:
    say("\n".join([*faults, "Nothing was published."]))
    raise typer.Exit(1)
