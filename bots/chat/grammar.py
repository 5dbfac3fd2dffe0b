"""Telling a command from a sentence that happens to start like one."""

import re

from bots.chat.commands import NAMES, Commands
from bots.chat.looking import overview_in
from bots.chat.splitting import split_command
from engine.refusal import Refused
from engine.skills.arguments import parse_arguments
from engine.skills.inputs import prepare
from engine.suggest import edits, nearest
from state.relay import Relay

_RUN_ID = re.compile(r"`?([a-z2-7]{12})`?")
_NAMED = re.compile(r"(?<!\S)([\w-]+)=")
#: Letters from which a wrong one, and then a second slip, seldom make another word.
_LONG, _VERY_LONG = 6, 9


async def is_command(commands: Commands, text: str, is_follow_up: bool) -> bool:
    """Whether its whole grammar fits, and what it names exists. A follow-up starts nothing."""
    relay = commands.relay
    word, rest = split_command(text)
    name = word.lower()
    if text.lstrip().lower().startswith("/skill") and not is_follow_up:
        return True
    if not word or word.startswith("#"):
        return not is_follow_up and (not word or await _is_tool(commands, word[1:]))
    if name not in NAMES or await commands.yields(name):
        return not is_follow_up and await _starts(relay, word, rest)
    if not rest:
        return True
    first, more = split_command(rest)
    match name:
        case "run":
            return not is_follow_up and await _starts(relay, first, more)
        case "info" | "graph":
            return not more and await _is_skill(relay, first)
        case "list":
            return await commands.lists(rest)
        case "runs":
            return bool(overview_in(rest))
        case "tools":
            if commands.server_named(rest):
                return True
            return bool(commands.usable(await (await commands.toolbox()).tools(), rest))
        case "signout":
            return bool(commands.server_named(rest))
        case "status" | "retry" | "cancel":
            is_forced = name == "cancel" and rest.lower().split()[-1] == "force"
            if is_forced and not more:
                return True
            return len(rest.split()) == 1 + is_forced and await _is_run(relay, first)
        case "remember":
            is_granted = any(first in rule.memory for rule in relay.rules.policies)
            return is_granted or await relay.memory.has(first)
    return False


async def is_misspelt(relay: Relay, text: str) -> bool:
    """Whether it is one word, and nearly a skill's id or a command."""
    word, rest = split_command(text)
    if rest or not re.fullmatch(r"[\w-]+", word):
        return False
    names = [*NAMES, *(loaded.id for loaded in await relay.skills())]
    return bool(name := nearest(word, names)) and _is_slip(word.lower(), str(name).lower())


def _is_slip(word: str, name: str) -> bool:
    """Of the fingers. Short words lie close together: "hello", "hell" and "yelp" are no "help"."""
    if len(name) >= _VERY_LONG or sorted(word) == sorted(name):
        return True
    may_be_wrong = len(name) >= _LONG or len(word) != len(name)
    return may_be_wrong and word[0] == name[0] and edits(word, name) == 1


async def _is_skill(relay: Relay, ref: str) -> bool:
    """A broken one counts, so that its errors are told."""
    return ref.partition("@")[0] in {loaded.id for loaded in await relay.skills()}


async def _starts(relay: Relay, ref: str, arguments: str) -> bool:
    if not await _is_skill(relay, ref):
        return False
    try:
        skill = await relay.skill(ref)
    except Refused:
        return True
    # Whoever names an input means the command, and wants to hear what is wrong with it.
    names = [item.name for item in skill.inputs]
    is_named = _NAMED.match(arguments) or any(nearest(n, names) for n in _NAMED.findall(arguments))
    if skill.conversational or is_named:
        return True
    try:
        prepare(skill.inputs, parse_arguments(skill.inputs, arguments))
    except Refused:
        return False
    return True


async def _is_tool(commands: Commands, name: str) -> bool:
    """A channel's name, a ticket's number and a hashtag start with # too."""
    relay = commands.relay
    # Such a server may list its tools only after a sign-in.
    if name.startswith(tuple(f"{server}_" for server in relay.accounts.servers)):
        return True
    meant = {name, *(f"{server}_{name}" for server in relay.rules.servers)}
    return any(tool.name in meant for tool in await (await commands.toolbox()).tools())


async def _is_run(relay: Relay, word: str) -> bool:
    found = _RUN_ID.fullmatch(word.lower())
    return bool(found) and await relay.has_run(word.lower().strip("`"))
