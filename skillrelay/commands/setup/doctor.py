"""The doctor command: tries every connection, and says what to fix."""

from pathlib import Path

import typer

from skillrelay.commands.start import Config


def doctor(config: Config = None) -> None:
    """Check the configuration, the skills and every connection. Exits 1 if any needs fixing."""
    if not healthy(config):
        raise typer.Exit(1)


def healthy(config: Path | None) -> bool:
    import asyncio

    from skillrelay.commands.setup.doctor_checks import examine

    return asyncio.run(examine(config))
