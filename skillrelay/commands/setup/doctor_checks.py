"""What `doctor` tries. A fault in one part never hides the others."""

import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from redis.exceptions import RedisError

from bots.slack.checks import check_slack, check_slack_destination
from bots.teams.checks import NO_GRAPH, check_teams, check_teams_destination, check_teams_reading
from bots.teams.credentials import Credentials, TeamsSetupError
from bots.terminal.drawing import console, verdict
from engine.approvals.hooks import Hook
from engine.folder_patterns import covers
from engine.models.client import Models
from engine.models.offer import definition
from engine.models.types import ModelError, ModelRequest
from engine.refusal import Refused
from engine.review.findings import slips_in_configuration
from engine.review.hooks import hook_faults
from engine.review.rules import rule_doubts
from engine.schedules import Schedule
from engine.skills.catalog import Catalog
from engine.skills.conversational import only_by_message
from engine.skills.inputs import prepare
from engine.tools.types import ToolError
from skillrelay import review
from skillrelay.commands.start import QUIET
from skillrelay.logs import configure_logs
from skillrelay.settings import BUNDLED, CONFIG_FILE, Settings, SettingsError, load_settings
from skillrelay.wiring import wired
from state.connection import FULL, Unavailable, connect, durability_warnings, is_full
from state.relay import Relay
from state.shared_values import SharedValues

_RETIREMENT_NOTICE = timedelta(days=90)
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
    for slip in slips_in_configuration(settings.file, settings.http_tools):
        out.print(verdict(None, "Configuration", f"line {slip.line}: {slip.message}"))
    healthy = True
    parts = {
        "Skills": _skills,
        "Redis": _redis,
        "Workspace": _workspace,
        "Tools": _tools,
        "Model": _models,
        "Assistant": _assistant,
        "Slack": _slack,
        "Teams": _teams,
        "Destination": _destinations,
        "Schedule": _schedules,
        "Hook": _hooks,
    }
    for part, tried in parts.items():
        with out.status(part):
            try:
                findings = [finding async for finding in tried(settings)]
            except (Unavailable, RedisError):
                findings = [Finding(None, "not tried until Redis answers")]
            except TeamsSetupError as error:
                findings = [Finding(False, str(error))]
        for good, text in findings:
            out.print(verdict(good, part, settings.secrets.scrub(text)))
            healthy &= good is not False
    return healthy


async def _skills(settings: Settings) -> AsyncIterator[Finding]:
    try:
        async with wired(settings) as app:
            listed = app.catalog.all()
    except (Unavailable, RedisError):
        listed = Catalog(settings.skill_folders).all()
        yield Finding(None, "installed ones are left out until Redis answers")
    yield Finding(True, f"{sum(loaded.skill is not None for loaded in listed)} ready")
    for loaded in listed:
        for problem in loaded.problems:
            if problem.level == "error":
                yield Finding(False, str(problem))


async def _redis(settings: Settings) -> AsyncIterator[Finding]:
    url = settings.env.redis_url
    try:
        async with connect(url, settings.data, settings.redis_replicas) as connection:
            replication = connection.replication
            warnings = await durability_warnings(replication.redis)
            full, failover = await is_full(replication.redis), await replication.verdict()
    except (Unavailable, RedisError) as error:
        yield Finding(False, str(error))
        return
    works = "REDIS_URL answers" if url else f"embedded, in {settings.data}"
    yield Finding(not full, FULL if full else works)
    if url:
        yield Finding(*failover)
    elif settings.redis_replicas:
        yield Finding(None, "`redis_replicas` does nothing without REDIS_URL.")
    for warning in warnings:
        yield Finding(None, warning)


async def _workspace(settings: Settings) -> AsyncIterator[Finding]:
    folder = settings.workspace
    try:
        # The first write makes the folder, so until then its parent must allow that.
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        remedy = "Set `workspace` to a folder that skillrelay may write to."
        yield Finding(False, f"Cannot write to {folder}: {error.strerror}. {remedy}")
        return
    if held := next((path for path in settings.protected if covers(path, folder)), None):
        yield Finding(False, f"The file tools never write in {held}. Set `workspace` elsewhere.")
    else:
        yield Finding(True, str(folder))
    if settings.allow_outside_workspace_writes:
        yield Finding(None, "allow_outside_workspace_writes lets the file tools write outside it.")


async def _tools(settings: Settings) -> AsyncIterator[Finding]:
    async with wired(settings) as app:
        async for finding in _toolbox(app.relay, settings):
            yield finding


async def _toolbox(relay: Relay, settings: Settings) -> AsyncIterator[Finding]:
    tools = await relay.toolbox.tools()
    troubles, known = relay.toolbox.troubles(), await review.known_tools(relay, settings)
    for server in ("skiller", *settings.mcp_servers):
        own = [
            tool
            for tool in tools
            if tool.name not in settings.http_tools and tool.name.startswith(f"{server}_")
        ]
        reads = sum(tool.read_only for tool in own)
        if server in troubles:
            yield Finding(False, troubles[server])
        elif server in known.unlisted:
            yield Finding(True, f"{server} uses each person's own account, so it is not tried")
        else:
            yield Finding(True, f"{server} offers {len(own)}, of which {reads} declared read-only")
    if settings.http_tools:
        yield Finding(True, f"REST tools, which are not tried: {', '.join(settings.http_tools)}")
    for loaded in await relay.skills():
        for name in loaded.skill.required_tools if loaded.skill else ():
            try:
                await relay.toolbox.find(name)
            except ToolError as error:
                yield Finding(False, f"The skill {loaded.id} cannot start. {error}")
    for warning in await review.of_rules(relay, known):
        yield Finding(False, warning)
    for _, doubt in rule_doubts(relay.rules, known, settings.retention):
        yield Finding(None, doubt)


async def _assistant(settings: Settings) -> AsyncIterator[Finding]:
    if settings.assistant:
        async with wired(settings) as app:
            known = await review.known_tools(app.relay, settings)
            warnings = await review.of_assistant(app.relay, known)
        for warning in warnings:
            yield Finding(False, warning)
        if not warnings:
            yield Finding(True, f"{settings.assistant.skill} answers words that are no command")
        if settings.assistant.tools and (doubt := await _doubt_on_calls(Models(settings.models))):
            yield Finding(None, doubt)


async def _doubt_on_calls(models: Models) -> str | None:
    """Some servers drop a request's tools without a word, and the model then invents results."""
    asked = [{"role": "user", "content": "Call the tool ping."}]
    tool = definition("ping", "Says whether the server is up.", {})
    try:
        reply = await models.complete(ModelRequest(messages=asked, tools=[tool]))
    except ModelError:
        return "The model did not answer a request that offered it a tool."
    if reply.calls:
        return None
    return (
        "The model was asked to call a tool and did not, so it may make up what tools would say. "
        "Use a model that can call tools. On llama.cpp, its chat template must have them too."
    )


async def _models(settings: Settings) -> AsyncIterator[Finding]:
    models = Models(settings.models)
    default = settings.models.default
    if reason := models.unavailable(None):
        yield Finding(False, reason)
    names = filter(None, [default, *settings.models.available])
    requests = {name: ModelRequest(model=name, messages=_PROMPT) for name in names}
    for mode, name in settings.models.modes.items():
        requests.setdefault(name, ModelRequest(mode=mode, messages=_PROMPT))
    for name, request in requests.items():
        try:
            await models.complete(request)
        except ModelError as error:
            yield Finding(False, str(error))
        else:
            yield Finding(True, f"{name} answers")
        day, today = await models.retirement(name), datetime.now(UTC).date()
        if day and day - today <= _RETIREMENT_NOTICE:
            when = f"{'is to be' if day > today else 'was due to be'} retired on {day}"
            yield Finding(None, f"{name} {when}. Choose a newer model.")
        route = models.route(name)
        if route.model.startswith("ollama") and "num_ctx" not in route.options:
            yield Finding(
                None,
                f"{name} has Ollama's own context length, which can be as short as 4,096 tokens. "
                "Give it an entry in models.available with options: {num_ctx: 32768}.",
            )


async def _converses(settings: Settings) -> bool:
    """The bundled conversational skills are in every deployment, so they show no such wish."""
    if settings.assistant:
        return True
    try:
        async with wired(settings) as app:
            listed = app.catalog.all()
    except (Unavailable, RedisError):
        listed = settings.catalog().all()
    own = (each.skill for each in listed if each.folder.parent != BUNDLED.resolve())
    return any(skill and skill.conversational for skill in own)


async def _slack(settings: Settings) -> AsyncIterator[Finding]:
    env = settings.env
    if not env.has_slack:
        yield Finding(None, "not connected. To connect it, run: skillrelay init")
        return
    for good, text in await check_slack(
        env.slack_bot_token,
        env.slack_signing_secret,
        env.slack_app_token,
        env.slack_api_url,
        converses=await _converses(settings),
    ):
        yield Finding(good, text)


async def _teams(settings: Settings) -> AsyncIterator[Finding]:
    env = settings.env
    if not env.has_teams:
        yield Finding(None, "not connected. To connect it, run: skillrelay init --teams")
        return
    credentials = Credentials.of(**env.teams)
    findings = await check_teams(credentials)
    if not credentials.graph_url:
        findings += [(None, NO_GRAPH)] if settings.rules.assistant else []
    elif all(good is not False for good, _ in findings):
        with suppress(Unavailable):  # Its own check says so.
            async with connect(env.redis_url, settings.data) as connection:
                findings += await check_teams_reading(credentials, SharedValues(connection.redis))
    for good, text in findings:
        yield Finding(good, text)


async def _destinations(settings: Settings) -> AsyncIterator[Finding]:
    for name, place in settings.rules.destinations.items():
        reach = _reach_slack if place.surface == "slack" else _reach_teams
        good, text = await reach(settings, place.conversation)
        yield Finding(good, f"{name}: {text}")


async def _schedules(settings: Settings) -> AsyncIterator[Finding]:
    if settings.schedules:
        async with wired(settings) as app:
            for schedule in settings.schedules:
                yield _schedule(schedule, app.catalog)


def _schedule(schedule: Schedule, catalog: Catalog) -> Finding:
    try:
        skill = catalog.get(schedule.skill)
        if skill.conversational:
            raise Refused(only_by_message(skill.id))
        _, to_ask = prepare(skill.inputs, schedule.inputs)
    except Refused as refusal:
        return Finding(False, f"{schedule.skill} cannot start. {refusal}")
    firings = ", ".join(map(schedule.local, islice(schedule.firings(time.time()), 3)))
    text = f"{schedule.skill} in {schedule.to}, next: {firings}"
    if names := ", ".join(item.name for item in to_ask):
        return Finding(None, f"{text}. Each run will ask for {names}, unless `inputs` gives it.")
    return Finding(True, text)


async def _hooks(settings: Settings) -> AsyncIterator[Finding]:
    if settings.hooks:
        async with wired(settings) as app:
            for name, hook in settings.hooks.items():
                yield _hook(name, hook, settings, app.catalog)


def _hook(name: str, hook: Hook, settings: Settings, catalog: Catalog) -> Finding:
    for _, fault in hook_faults({name: hook}, catalog):
        return Finding(False, fault)
    address = f"{settings.public_url or ''}/hooks/{name}"
    text = f"{address} ({hook.verify}) starts {hook.skill} in {hook.to}"
    if hook.approvers:
        return Finding(True, text)
    return Finding(
        None, f"{text}. It has no approvers, so a write that needs the requester's approval fails."
    )


async def _reach_slack(settings: Settings, channel: str) -> tuple[bool | None, str]:
    env = settings.env
    if not env.slack_bot_token:
        return False, "Slack is not connected. To connect it, run: skillrelay init"
    return await check_slack_destination(env.slack_bot_token, env.slack_api_url, channel)


async def _reach_teams(settings: Settings, conversation: str) -> tuple[bool | None, str]:
    env = settings.env
    if not env.has_teams:
        return False, "Teams is not connected. To connect it, run: skillrelay init --teams"
    try:
        credentials = Credentials.of(**env.teams)
        async with connect(env.redis_url, settings.data) as connection:
            shared_values = SharedValues(connection.redis)
            return await check_teams_destination(credentials, shared_values, conversation)
    except Unavailable:
        return None, "not tried until Redis answers"
    except TeamsSetupError as error:
        return False, str(error)
