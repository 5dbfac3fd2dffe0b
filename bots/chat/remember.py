"""The chat command that adds a note to a memory collection."""

from bots.chat.request import Request
from bots.views import listings
from bots.views.blocks import View
from engine.machine import access
from engine.refusal import Refused
from engine.skills.terms import listed
from engine.skills.wildcards import matches
from state.relay import Relay

MOST_CHARACTERS = 4000


async def remember(relay: Relay, request: Request, collection: str, text: str, prefix: str) -> View:
    if not text:
        raise Refused(f"Say where and what: {prefix}remember COLLECTION TEXT")
    rules = relay.rules
    access.check_admitted(request.person, rules)
    granting = [rule for rule in rules.policies if matches(collection, rule.memory)]
    allowed = [*rules.admins, *(name for rule in granting for name in listed(rule.remember))]
    person = await relay.identities.complete(request.person, allowed)
    if not rules.roster.includes(allowed, person, person):
        raise Refused(
            f'You may not add to "{collection}". Admins may, and those whom a policy for that '
            'collection lists under "remember".'
        )
    if len(text) > MOST_CHARACTERS:
        raise Refused(
            f"A note has at most {MOST_CHARACTERS:,} characters. Shorten it, or ask the operator "
            "to add it as a file."
        )
    text = relay.secrets.scrub(text)
    await relay.memory.remember(collection, text, person, request.key)
    unread = "" if granting else " No policy grants that collection, so no skill can read it yet."
    return listings.message(f"Remembered in {collection}.{unread}")
