"""The Connector's routes. Each returns the JSON of its answer, or None for a 202 with no body."""

from tests.fakes.teams import files, limits
from tests.fakes.teams.tenant import BOT, TEAM, TEAM_GROUP, TENANT, Refusal


def send(teams, call):
    _reach(teams, call.conversation)
    if any(person.has_blocked and person.chat == call.conversation for person in teams.people):
        raise Refusal("MessageWritesBlocked")
    if call.body.get("type") == "typing":
        teams.typing.append(call.conversation)
        return {}
    only_for = _recipient(teams, call)
    parts = files.parts(teams, call) or _parts(teams, call.body)
    stored = [teams.store(call.conversation, only_for=only_for, **part) for part in parts]
    return {"id": stored[0].id} if len(stored) == 1 else None


def update(teams, call):
    message = _own(teams, call)
    content, *more = _parts(teams, call.body)
    if more:
        raise teams.refuse("BadArgument", "Activity resulted into multiple skype activities")
    vars(message).update(content, edits=message.edits + 1)
    return {"id": message.id}


def member(teams, call):
    person = teams.member(call.id)
    if person not in _members(teams, call.conversation):
        raise Refusal("MemberNotFoundInConversation")
    return person.as_member()


def roster(teams, call):
    members = _members(teams, call.conversation)
    start = int(call.body.get("continuationToken") or 0)
    size = min(max(int(call.body.get("pageSize", 200)), 50), 500)
    is_channel = teams.kinds[call.conversation.partition(";")[0]] == "channel"
    end = start + size if is_channel else len(members)  # a chat's roster has no pages
    page = {"members": [person.as_member() for person in members[start:end]]}
    return page | ({"continuationToken": str(end)} if end < len(members) else {})


def open_chat(teams, call):
    match call.body:
        case {"members": [{"id": id}], "channelData": {"tenant": {"id": tenant}}} if (
            tenant == TENANT and call.body.get("bot", {}).get("id") == BOT
        ):
            person = teams.member(id)
        case _:
            raise teams.refuse("BadArgument", f"No bot, one member and tenant in {call.body}")
    if person is None or id == person.upn:
        raise teams.refuse("BadArgument", f"Invalid user identity in provided tenant: {id}")
    by_object_id = id == person.object_id and not person.installed
    if by_object_id or person.tenant != TENANT or not person.reachable:
        raise Refusal("ForbiddenOperationException", "Bot is not installed in personal scope")
    return {"id": person.chat}


def team(teams, call):
    if call.id != TEAM:
        raise Refusal("ConversationNotFound")
    return {"id": TEAM, "name": "The team", "aadGroupId": TEAM_GROUP}


#: The method, the path after /v3/conversations, the name that tests use, and what answers.
ROUTES = [
    ("POST", "", "open", open_chat),
    ("POST", "/{conversation}/activities", "send", send),
    ("POST", "/{conversation}/activities/{id}", "send", send),  # the id places nothing
    ("PUT", "/{conversation}/activities/{id}", "update", update),
    ("GET", "/{conversation}/members/{id}", "member", member),
    ("GET", "/{conversation}/pagedmembers", "roster", roster),
]


def _reach(teams, conversation):
    whole, _, root = conversation.partition(";messageid=")
    if whole not in teams.kinds:
        raise Refusal("ConversationNotFound", "Conversation not found.")
    if whole in teams.removed_from:
        raise Refusal("BotNotInConversationRoster", "The bot is not part of the roster.")
    if root and teams.kinds[whole] != "channel":
        raise teams.refuse("BadArgument", f"A chat has no threads: {conversation}")
    if root and not any((m.conversation, m.id) == (whole, root) for m in teams.messages):
        raise Refusal("ConversationNotFound", "Conversation not found.")


def _recipient(teams, call):
    if call.query.get("isTargetedActivity") != "true" or teams.targeting == "shown to all":
        return None
    if teams.kinds[call.conversation.partition(";")[0]] == "personal":
        raise teams.refuse("BadArgument", "A personal chat has no targeted messages.")
    person = teams.member(call.body.get("recipient", {}).get("id"))
    if teams.targeting == "refused" or person not in _members(teams, call.conversation):
        raise Refusal("BadArgument", "Recipient is missing, or cannot be targeted.")
    return person.id


def _members(teams, conversation):
    _reach(teams, conversation)
    members = [p for p in teams.people if p.chat == conversation] or teams.people
    return [person for person in members if not person.deactivated]


def _own(teams, call):
    _reach(teams, call.conversation)
    for message in teams.posted():
        if message.id == call.id and call.conversation in (message.conversation, message.thread):
            return message
    raise Refusal("ActivityNotFoundInConversation", "Conversation not found.")


def _parts(teams, activity):
    """Teams splits an activity that holds text and a card, or several cards."""
    attachments = activity.get("attachments") or []
    if activity.get("type") != "message":
        raise teams.refuse("BadArgument", f"Unknown activity type {activity.get('type')!r}")
    if any(attachment.get("contentType") != limits.CARD for attachment in attachments):
        raise teams.refuse("BadArgument", "Unknown attachment type")
    parts = [teams.content(card=each["content"], whole=activity) for each in attachments]
    text, entities = activity.get("text") or "", activity.get("entities") or ()
    if text or not parts:
        parts.insert(0, teams.content(text, entities=entities, whole=activity))
    if len(parts) > 1:
        teams.breaches.append(f"split, so it can never be updated: {str(activity)[:300]}")
    return parts
