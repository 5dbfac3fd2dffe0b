"""What `doctor` tries. A fault in one part never hides the others."""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

from bots.slack.checks import check_slack
from bots.terminal.drawing import console, verdict
from engine.models.client import Models
from engine.models.types import ModelError, ModelRequest
from engine.skills.catalog import Catalog
from skillrelay.commands.start import QUIET
from skillrelay.logs import configure_logs
from skillrelay.serve import has_platform
from skillrelay.settings import CONFIG_FILE, Settings, SettingsError, load_settings
from state.connection import Unavailable, connect, durability_warnings

_PROMPT = [{"role": "user", "content": "Reply with the one word: ready"}]


class Finding(NamedTuple):
    #: None for what works, but deserves a look.
    good: bool | None
    text: str


async def examine(config: Path | None) -> bool:
    """Prints each finding as it is made. True if nothing needs fixing."""
    out = console()
    try:
        settings = load_settings(config)
    except SettingsError as error:
        out.print(verdict(False, "Configuration", str(error)))
        return False
    configure_logs(settings.secrets, QUIET)
    source = config or (CONFIG_FILE if CONFIG_FILE.exists() else "no file, so the defaults apply")
    out.print(verdict(True, "Configuration", str(source)))
    healthy = True
    parts = {"Skills": _skills, "Redis": _redis, "Model": _models, "Slack": _slack}
    for part, tried in parts.items():
        with out.status(part):
            findings = [finding async for finding in tried(settings)]
        for good, text in findings:
            out.print(verdict(good, part, settings.secrets.scrub(text)))
            healthy &= good is not False
    return healthy


async def _skills(settings: Settings) -> AsyncIterator[Finding]:
    listed = Catalog(settings.skill_folders).all()
    yield Finding(True, f"{sum(loaded.skill is not None for loaded in listed)} ready")
    for loaded in listed:
        for problem in loaded.problems:
            if problem.level == "error":
                yield Finding(False, str(problem))


async def _redis(settings: Settings) -> AsyncIterator[Finding]:
    url = settings.env.redis_url
    try:
        async with connect(url, settings.data) as connection:
            warnings = await durability_warnings(connection.redis)
    except Unavailable as error:
        yield Finding(False, str(error))
        return
    yield Finding(True, "REDIS_URL answers" if url else f"embedded, in {settings.data}")
    for warning in warnings:
        yield Finding(None, warning)


async def _models(settings: Settings) -> AsyncIterator[Finding]:
    models = Models(settings.models)
    default = settings.models.default
    if reason := models.unavailable(None):
        yield Finding(False, reason)
    for name in dict.fromkeys(filter(None, [default, *settings.models.available])):
        try:
            await models.complete(ModelRequest(model=name, messages=_PROMPT))
        except ModelError as error:
            yield Finding(False, str(error))
        else:
            yield Finding(True, f"{name} answers")


async def _slack(settings: Settings) -> AsyncIterator[Finding]:
    if not has_platform(settings):
        yield Finding(None, "not connected. To connect it, run: skillrelay init")
        return
    env = settings.env
    for good, text in await check_slack(
        env.slack_bot_token, env.slack_signing_secret, env.slack_app_token, env.slack_api_url
    ):
        yield Finding(good, text)
