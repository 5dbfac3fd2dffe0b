"""The list command."""

from skillrelay.commands.packages import catalog_for
from skillrelay.commands.start import Config, settings_for


def list_(config: Config = None) -> None:
    """List the skills on offer, and the installed versions."""
    from bots.terminal.drawing import console
    from bots.terminal.skill_list import show_skills

    catalog = catalog_for(settings_for(config))
    show_skills(console(), catalog.all())
    if catalog.installed:
        print(f"\nInstalled: {', '.join(sorted(catalog.installed))}")
