"""The chat command that adds a note to a memory collection."""

from bots.chat.request import Request
from bots.views import listings
from bots.views.blocks import View
from engine.machine import access
from engine.refusal import Refused
from engine.skills.terms import matches
from state.relay import Relay

MOST_CHARACTERS = 4000


async def remember(relay: Relay, request: Request, collection: str, text: str, prefix: str) -> View:
    if not text:
        raise Refused(f"Say where and what: {prefix}remember COLLECTION TEXT")
    rules = relay.rules
    person = await relay.identities.complete(request.person, access.note_writers(collection, rules))
    access.check_may_remember(person, collection, rules)
    if len(text) > MOST_CHARACTERS:
        raise Refused(
            f"A note has at most {MOST_CHARACTERS:,} characters. Shorten it, or ask the operator "
            "to add it as a file."
        )
    text = relay.secrets.scrub(text)
    await relay.memory.remember(collection, text, person, request.key)
    is_granted = any(matches(collection, rule.memory) for rule in rules.policies)
    unread = "" if is_granted else " No policy grants that collection, so no skill can read it yet."
    return listings.message(f"Remembered in {collection}.{unread}")
