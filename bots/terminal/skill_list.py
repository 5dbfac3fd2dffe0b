"""The skills on offer."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table

from bots.terminal.drawing import literal
from engine.skills.loader import Loaded


def show_skills(console: Console, skills: Sequence[Loaded]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for loaded in skills:
        name = literal(loaded.id, "bold cyan")
        if loaded.skill:
            about = literal(" ".join((loaded.skill.description or loaded.skill.name).split()))
        elif loaded.folder.is_dir():
            about = literal(f"Broken. To see why: skillrelay check {loaded.folder}", "red")
        else:  # installed, so there is no folder to check
            why = next(problem for problem in loaded.problems if problem.level == "error")
            about = literal(f"Broken. {' '.join(why.message.split())}", "red")
        if console.is_terminal:
            table.add_row(name, about)
        else:
            # One line for each skill, for grep.
            console.print(name + "  " + about, soft_wrap=True)
    if console.is_terminal:
        console.print(table)
