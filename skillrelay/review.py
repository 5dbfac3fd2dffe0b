"""What `doctor` and the log of `serve` say of the configuration, once servers have been asked."""

from engine.approvals.policies import idle_patterns
from engine.review.assistant import assistant_faults
from engine.review.known_tools import KnownTools
from engine.review.rules import rule_doubts, rule_faults
from engine.tools.personal_tools import stand_in
from skillrelay.settings import Settings
from state.relay import Relay


async def warnings(relay: Relay, settings: Settings) -> list[str]:
    known = await known_tools(relay, settings)
    doubts = [doubt for _, doubt in rule_doubts(relay.rules, known, settings.retention)]
    return [*await of_rules(relay, known), *doubts, *await of_assistant(relay, known)]


async def known_tools(relay: Relay, settings: Settings) -> KnownTools:
    """A server of personal accounts lists its tools only to someone who has signed in."""
    personal = {name: each for name, each in settings.mcp_servers.items() if each.is_personal}
    stand_ins = [*map(stand_in, personal)]
    return KnownTools([t for t in await relay.toolbox.tools() if t not in stand_ins], personal)


async def of_rules(relay: Relay, known: KnownTools) -> list[str]:
    policies = relay.rules.policies
    patterns = [
        "*",
        *(name for rule in policies for name in (*(rule.tools or ()), *rule.excepting)),
    ]
    patterns += [name[1:] for rule in policies for name in rule.skills or () if name[:1] == "#"]
    tools = list({tool.name for pattern in set(patterns) for tool in known.matching(pattern)})
    skills = [loaded.id for loaded in await relay.skills()] + [f"#{name}" for name in tools]
    faults = [fault for _, fault in rule_faults(relay.rules, known)]
    return [*idle_patterns(policies, tools, skills), *faults]


async def of_assistant(relay: Relay, known: KnownTools) -> list[str]:
    faults = assistant_faults(relay.rules.assistant, await relay.skills(), relay.models, known.has)
    return [message for _, message in faults]
