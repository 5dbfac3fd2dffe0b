"""The people's side of Teams: what someone types and presses, and the activities that result.

Each coroutine takes `FakeTeams.deliver`'s keywords (`via`, `authorization`) and returns the bot's
Ack, whose `activity` can be delivered again.
"""

import html
import re
import time
import uuid
from datetime import UTC, datetime

from tests.fakes.teams import attachments, files
from tests.fakes.teams.tenant import APP, BOT, CHANNEL, TEAM, TENANT

MENTION = "http://schema.skype.com/Mention"


class Person:
    def __init__(self, teams, name, *, tenant=TENANT, email=True, reachable=True):
        """`email` may be an address, or None. Someone not `reachable` gets no direct messages."""
        self.teams, self.name, self.tenant, self.reachable = teams, name, tenant, reachable
        self.object_id = str(uuid.uuid5(uuid.NAMESPACE_OID, name))
        handle = self.object_id[:8]
        self.id, self.chat = f"29:1{handle}_u-X", f"a:1{handle}_c-X"
        self.upn = f"{handle}@corp.example.com"
        self.email = f"{name}@Example.com" if email is True else email
        self.installed = False
        self.deactivated = self.has_blocked = self.anonymous = self.guest = False
        #: What the answers to this person's clicks showed them, which nobody else sees.
        self.answers = []

    @property
    def private(self):
        """What the bot has told this person alone: in messages, and in words about a click."""
        told = [m for m in self.teams.messages if m.only_for == self.id]
        return told + self.teams.posted(self.chat) + [shown for shown in self.answers if shown.text]

    def as_member(self):
        if self.anonymous:  # in a meeting, and listed under its host's tenant
            return {"id": self.id, "name": self.name, "tenantId": TENANT, "userRole": "anonymous"}
        details = {"email": self.email} if self.email else {}
        return details | {
            "id": self.id,
            "name": self.name,
            "objectId": self.object_id,
            "userPrincipalName": self.upn,
            "tenantId": self.tenant,
            "userRole": "guest" if self.guest else "user",
        }

    def activity(self, type, conversation, **fields):
        whole = conversation.partition(";")[0]
        kind = self.teams.kinds[whole]
        # The tenant is that of the conversation's host, even when an outsider acts in it.
        tenant = self.tenant if kind == "personal" else TENANT
        where = {"id": conversation, "conversationType": kind, "tenantId": tenant}
        team = {"team": {"id": TEAM}, "channel": {"id": whole}} if kind == "channel" else {}
        return {
            "type": type,
            "id": f"f:{self.teams.new_id()}",
            "timestamp": _stamp(time.time()),
            "locale": "en-GB",
            "channelId": "msteams",
            "serviceUrl": self.teams.service_url,
            "from": {"id": self.id, "name": self.name, "aadObjectId": self.object_id},
            "recipient": {"id": BOT, "name": self.teams.bot_name},
            "conversation": where | ({} if kind == "personal" else {"isGroup": True}),
            "channelData": {"tenant": {"id": tenant}} | team,
        } | fields

    def message(
        self, text, conversation=CHANNEL, *, gap=" ", rich=None, naming=(), files=None, to_bot=True
    ):
        """Write to the bot, mentioning it unless in a personal chat. It is not delivered yet.

        `rich` is the HTML of a formatted text. `@Name` mentions someone in `naming`, word by word
        as Teams does. `files` are contents by name. Without `to_bot`, the bot is not mentioned.
        """
        rich = html.escape(text).replace("\n", "<br>") if rich is None else rich
        mentions = []

        def mention(id, name):
            tag = f"<at>{name}</at>"
            span = f'<span itemscope="" itemtype="{MENTION}" itemid="{len(mentions)}">'
            mentions.append({"type": "mention", "text": tag, "mentioned": {"id": id, "name": name}})
            return tag, f"{span}{html.escape(name)}</span>"

        if conversation == self.chat:
            self.installed = True
        elif to_bot:
            tag, span = mention(BOT, self.teams.bot_name)
            text, rich = f"{tag}{gap}{text}\n", f"{span}{gap}{rich}"
        for person in naming:
            tags, spans = zip(*(mention(person.id, w) for w in person.name.split()), strict=True)
            text = text.replace(f"@{person.name}", " ".join(tags), 1)
            rich = rich.replace(f"@{person.name}", "&nbsp;".join(spans), 1)
        entities = [*mentions, {"type": "clientInfo", "locale": "en-GB", "platform": "Web"}]
        body = _for_graph(rich, mentions)
        message = self.teams.store(conversation, text=text, sender=self.id, body=body)
        content = {"text": text, "textFormat": "plain", "entities": entities}
        attached, marks = attachments.attach(self.teams, message, files or {})
        formatted = {"contentType": "text/html", "content": f"<p>{rich}</p>{marks}"}
        content |= {"attachments": [*attached, formatted], "timestamp": _stamp(message.at)}
        return self.activity("message", message.thread, id=message.id, **content)

    def write(self, text, conversation=CHANNEL):
        """A message that is not for the bot."""
        return self.teams.store(conversation, text=text, sender=self.id)

    def consent(self, offer, action="accept"):
        """The activity of a press on a file's Allow, or with "decline" on its Decline."""
        value = files.consent(self.teams, offer, action)
        return self.activity("invoke", offer.thread, name="fileConsent/invoke", value=value)

    async def mention(self, text, conversation=CHANNEL, **how):
        """A channel's own id makes a new post; a message's `thread` makes a reply."""
        return await self.teams.deliver(self.message(text, conversation), **how)

    async def remark(self, text, conversation=CHANNEL, files=None, naming=(), **how):
        """Write with no mention. None if it is not sent to the bot, for want of the permission."""
        activity = self.message(text, conversation, files=files, naming=naming, to_bot=False)
        is_sent = self.teams.may_read and activity["conversation"]["conversationType"] == "channel"
        return await self.teams.deliver(activity, **how) if is_sent else None

    async def dm(self, text, **how):
        return await self.mention(text, self.chat, **how)

    def click(self, message, label, values=None):
        """The activity of a press, made now and deliverable later.

        `message` may be a copy from before an edit, as on a screen that has not caught up.
        `values` changes the named fields. Required ones may stay empty, as some clients allow.
        """
        action = message.action(label)
        data = action.get("data", {})
        if action.get("associatedInputs", "auto").lower() != "none":
            typed = {node["id"]: node.get("value") for node in message.inputs}
            for name, value in (values or {}).items():
                node = message.input(name)
                typed[node["id"]] = _entered(node, value)
            data = data | {id: str(text) for id, text in typed.items() if text not in (None, "")}
        sent = {key: action[key] for key in ("type", "id", "title", "verb") if key in action}
        value = {"action": sent | {"data": data}, "trigger": "manual"}
        invoke = {"name": "adaptiveCard/action", "replyToId": message.id, "value": value}
        if action["type"] == "Action.Submit":
            data = {key: value for key, value in data.items() if key != "msteams"}
            if message.is_dialog:
                invoke = {"name": "task/submit"}
            else:
                invoke["name"], data["type"] = "task/fetch", "task/fetch"
            invoke["value"] = {"data": data, "context": {"theme": "default"}}
        return self.activity("invoke", message.thread, **invoke)

    async def press(self, message, label, values=None, **how):
        return await self.teams.deliver(self.click(message, label, values), **how)

    async def install(self, conversation=CHANNEL, *, action="add", **how):
        """Add or remove the app. Teams announces either twice; the second Ack is returned."""
        adding = action.startswith("add")
        (self.teams.removed_from.discard if adding else self.teams.removed_from.add)(conversation)
        self.installed |= conversation == self.chat
        ack = await self.teams.deliver(
            self.activity("installationUpdate", conversation, action=action), **how
        )
        if action.endswith("upgrade") or ack.status != 200:
            return ack
        members = {"membersAdded" if adding else "membersRemoved": [{"id": BOT}]}
        update = self.activity("conversationUpdate", conversation, **members)
        return await self.teams.deliver(update, **how)

    async def add_member(self, id, conversation=TEAM, *, event="teamMemberAdded"):
        """Announce that the bot or a person has joined, or with another `event` has left."""
        key = "membersAdded" if event.endswith("Added") else "membersRemoved"
        self.teams.kinds.setdefault(conversation, "channel")
        update = self.activity("conversationUpdate", conversation, **{key: [{"id": id}]})
        update["channelData"]["eventType"] = event
        return await self.teams.deliver(update)


def _stamp(at):
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%S.%f}1Z"


def _for_graph(rich, mentions):
    listed = []
    for number, mention in enumerate(mentions):
        id, name = mention["mentioned"]["id"], mention["mentioned"]["name"]
        who = {"application": {"id": APP}} if id == BOT else {"user": {"id": id}}
        listed.append({"id": number, "mentionText": name, "mentioned": who})
    rich = re.sub(r'<span [^>]*itemid="(\d+)">(.*?)</span>', r'<at id="\1">\2</at>', rich)
    return {"body": {"contentType": "html", "content": f"<p>{rich}</p>"}, "mentions": listed}


def _entered(node, value):
    """What the field sends. A choice is picked by its title or its value."""
    if node["type"] == "Input.ChoiceSet" and value and "choices.data" not in node:
        choices = {c[key]: c["value"] for c in node["choices"] for key in ("value", "title")}
        return ",".join(choices[pick] for pick in (value if isinstance(value, list) else [value]))
    assert len(value) <= (node.get("maxLength") or len(value)), "the field is not that long"
    return value
