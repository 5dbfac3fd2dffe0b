"""The skills on offer, as a list and as a menu."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table

from bots.terminal.drawing import literal
from bots.terminal.keyboard import read_line
from bots.terminal.options import numbered, pick
from engine.refusal import Refused
from engine.skills.catalog import Catalog
from engine.skills.loader import Loaded
from engine.skills.model import Skill


def show_skills(console: Console, skills: Sequence[Loaded], with_numbers: bool = False) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for number, loaded in zip(numbered([one.id for one in skills]), skills, strict=True):
        name = literal(f"  {number}. {loaded.id}" if with_numbers else loaded.id, "bold cyan")
        if loaded.skill:
            about = literal(" ".join((loaded.skill.description or loaded.skill.name).split()))
        else:
            about = literal(f"Broken. To see why: skillrelay check {loaded.folder}", "red")
        table.add_row(name, about)
    if not console.is_terminal:
        # One line for each skill, for grep.
        console.width = 10_000
    console.print(table)


def choose_skill(console: Console, catalog: Catalog) -> Skill | None:
    """None when the person wants to leave."""
    skills = catalog.all()
    show_skills(console, skills, with_numbers=True)
    while True:
        console.print()
        try:
            typed = read_line(console, "Run which skill? (Enter to leave) › ")
        except EOFError:
            return None
        picked = pick([loaded.id for loaded in skills], typed)
        if picked is None and typed.casefold() in ("", "q", "quit", "exit", "cancel"):
            return None
        console.print()
        try:
            return catalog.get(typed if picked is None else skills[picked].id)
        except Refused as refused:
            console.print(literal(str(refused), "yellow"))
            show_skills(console, skills, with_numbers=True)
