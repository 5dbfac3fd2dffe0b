"""What the fake Teams holds: members, conversations and messages."""

import itertools
import time
from dataclasses import dataclass, field

from tests.fakes.teams import limits, reading

APP = "0a990000-0000-4000-8000-000000000001"
BOT = f"28:{APP}"
TENANT = "7e4a0000-0000-4000-8000-000000000001"
OTHER_TENANT = "7e4a0000-0000-4000-8000-000000000002"
TEAM = "19:team@thread.tacv2"
TEAM_GROUP = "9a0b0000-0000-4000-8000-000000000001"
CHANNEL = "19:work@thread.tacv2"
GROUP = "19:group@thread.v2"

STATUSES = {
    "BadArgument": 400,
    "Forbidden": 403,
    "NotFound": 404,
    "BotNotInConversationRoster": 403,
    "ConversationBlockedByUser": 403,
    "BotDisabledByAdmin": 403,
    "ForbiddenOperationException": 403,
    "MessageWritesBlocked": 403,
    "ConversationNotFound": 404,
    "ActivityNotFoundInConversation": 404,
    "MemberNotFoundInConversation": 404,
    "PreconditionFailed": 412,
    "MessageSizeTooBig": 413,
    "Throttled": 429,
    "ServiceError": 500,
}


class Refusal(Exception):
    """`error` is one of `STATUSES`, or a bare status such as a gateway gives, with no JSON."""

    def __init__(self, error, message="The request was refused.", retry_after=1):
        super().__init__(error, message)
        self.error, self.message, self.retry_after = error, message, retry_after
        self.status = STATUSES.get(error, error)


@dataclass(eq=False, repr=False)
class Message:
    #: With `;messageid=` for everything in a channel but the first post of a thread.
    conversation: str
    id: str
    text: str = ""
    card: dict | None = None
    sender: str = BOT
    #: Whom it notifies, each as "@" and the person's id.
    pings: set = field(default_factory=set)
    edits: int = 0
    is_dialog: bool = False
    #: For a targeted message, the id of the one person who sees it.
    only_for: str | None = None
    #: A request for consent to a file, or the file that was uploaded.
    attachment: dict | None = None
    #: What a person wrote, as Graph spells it.
    body: dict | None = None
    at: float = field(default_factory=time.time)
    #: The pictures pasted into it, by the ids that Graph has for them.
    pictures: dict = field(default_factory=dict)

    @property
    def thread(self):
        """The conversation id of a reply to this message."""
        starts_one = self.conversation.endswith("@thread.tacv2")
        return f"{self.conversation};messageid={self.id}" if starts_one else self.conversation

    @property
    def words(self):
        return "\n".join(filter(None, [self.text, reading.words(self.card)]))

    @property
    def links(self):
        return reading.links(self.card)

    @property
    def actions(self):
        return list(reading.nodes(self.card, "Action.Execute", "Action.Submit"))

    @property
    def labels(self):
        return [action.get("tooltip", action["title"]) for action in self.actions]

    @property
    def inputs(self):
        return list(reading.nodes(self.card, "Input."))

    def action(self, label):
        assert label in self.labels, f"no {label!r} on {self}"
        return self.actions[self.labels.index(label)]

    def input(self, name):
        """The field with this label, or whose id is this name after the bot's own prefix."""
        found = [n for n in self.inputs if n["id"].endswith(name) or n.get("label") == name]
        assert found, f"no field {name!r} in {self.inputs}"
        return min(found, key=lambda node: len(node["id"]))

    def __repr__(self):
        return f"<{self.conversation} {self.id}: {self.words[:400]!r} {self.labels}>"


class Tenant:
    def __init__(self):
        self.bot_name = "skillrelay"
        self.people = []
        self.kinds = {CHANNEL: "channel", GROUP: "groupChat"}  # of each conversation, by id
        self.removed_from = set()
        #: What becomes of a targeted message: it is "targeted", "refused" or "shown to all".
        self.targeting = "targeted"
        #: Whether the team has granted ChannelMessage.Read.Group.
        self.may_read = True
        #: Files by name, and the upload sessions that are open, as (name, size) by id.
        self.onedrive, self.uploads = {}, {}
        #: By id, the pictures that people have pasted, and the files sent in personal chats.
        self.pasted, self.downloads = {}, {}
        #: The conversation of each sign that the bot is typing.
        self.typing = []
        self.messages = []
        self.breaches = []
        self._ids = itertools.count(1_700_000_000_001)

    def new_id(self):
        return str(next(self._ids))

    def channel(self, name):
        self.kinds[id := f"19:{name}@thread.tacv2"] = "channel"
        return id

    def member(self, id):
        return next((p for p in self.people if id in (p.id, p.object_id, p.upn)), None)

    def posted(self, conversation=""):
        """What the bot shows to all in a thread, a chat, a whole channel, or anywhere."""
        ours = (m for m in self.messages if m.sender == BOT and not m.only_for)
        return [message for message in ours if message.thread.startswith(conversation)]

    def store(self, conversation, **content):
        self.messages.append(message := Message(conversation, self.new_id(), **content))
        return message

    def refuse(self, error, message):
        """For a request that a correct bot never makes."""
        self.breaches.append(f"{error}: {message}")
        return Refusal(error, message)

    def content(self, text="", card=None, entities=(), *, whole, in_dialog=False):
        """The fields of a `Message`, once they and the `whole` body have passed every check."""
        if (size := limits.size(whole)) > limits.MAX_BYTES:
            raise self.refuse("MessageSizeTooBig", f"The message has {size} bytes as UTF-16.")
        faults = list(limits.mention_faults(entities, [text]))
        if card is not None:
            faults += limits.card_faults(card, in_dialog)
        elif not text:
            faults.append("Activity must include non empty 'text' field or at least 1 attachment")
        if faults:
            raise self.refuse("BadArgument", "; ".join(faults))
        entities = [*entities, *limits.mentions(card or {})]
        ids = [entity["mentioned"]["id"] for entity in entities if entity["type"] == "mention"]
        if not all(map(self.member, ids)):
            raise self.refuse("BadArgument", f"A mention names nobody: {ids}")
        return {"text": text, "card": card, "pings": {f"@{self.member(id).id}" for id in ids}}
