"""The list command."""

from skillrelay.commands.start import Config, settings_for


def list_(config: Config = None) -> None:
    """List the skills on offer."""
    from bots.terminal.drawing import console
    from bots.terminal.menu import show_skills
    from engine.skills.catalog import Catalog

    show_skills(console(), Catalog(settings_for(config).skill_folders).all())
