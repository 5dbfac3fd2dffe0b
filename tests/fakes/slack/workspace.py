"""What the fake Slack holds: people, channels, messages and modals, and the rules for content."""

import itertools
import mimetypes
import re
import time
from dataclasses import dataclass, field
from urllib.parse import quote

from tests.fakes.slack import limits, reading

TEAM, OTHER_TEAM = "T0HOME", "T0OTHER"
APP, BOT, BOT_USER = "A0RELAY", "B0RELAY", "U0RELAY"
CHANNEL = "C0GENERAL"


class Refusal(Exception):
    """Slack's `{"ok": false, "error": ...}`."""

    def __init__(self, error, **details):
        super().__init__(error)
        self.body = {"ok": False, "error": error, **details}


@dataclass(eq=False)
class Message:
    channel: str
    ts: str
    text: str
    blocks: list = field(default_factory=list)
    thread_ts: str | None = None
    user: str = BOT_USER
    metadata: dict | None = None
    only_for: str | None = None  # who sees it, if it is ephemeral
    edits: int = 0
    reply_count: int = 0
    files: list = field(default_factory=list)  # of Upload
    attachments: list = field(default_factory=list)
    app: str | None = None  # the name of another app that posted it
    team: str | None = None  # its author's. A webhook's message names none

    @property
    def words(self):
        return reading.words(self.blocks or [{"type": "mrkdwn", "text": self.text}])

    @property
    def pings(self):
        return reading.pings(self.text, self.blocks)

    @property
    def links(self):
        return reading.links(self.blocks)

    @property
    def choices(self):
        """Each thing to press or pick, as (label, the action that Slack would send)."""
        found = []
        for block in self.blocks:
            for element in reading.nodes(block):
                action = {key: element.get(key) for key in ("type", "action_id")}
                action["block_id"] = block.get("block_id", "auto")
                if element.get("type") == "button":
                    own = {key: element[key] for key in ("text", "value") if key in element}
                    found.append((reading.words(element["text"]), action | own))
                elif element.get("type") in ("static_select", "radio_buttons"):
                    for option in element["options"]:
                        picked = action | {"selected_option": option}
                        found.append((reading.words(option["text"]), picked))
        return found

    @property
    def labels(self):
        return [label for label, _ in self.choices]

    def as_json(self, *, metadata=True):
        optional = {
            "blocks": self.blocks,
            "thread_ts": self.ts if self.reply_count else self.thread_ts,
            "reply_count": self.reply_count,
            "files": [file.as_json() for file in self.files],
            "metadata": metadata and self.metadata,
            "bot_id": self.user == BOT_USER and BOT,
            "app_id": self.user == BOT_USER and APP,
        }
        always = {"type": "message", "user": self.user, "ts": self.ts, "text": self.text}
        optional |= {"attachments": self.attachments, "team": self.team}
        if self.app:
            del always["user"]
            optional |= {"subtype": "bot_message", "bot_id": "B0OTHER", "username": self.app}
        return always | {key: value for key, value in optional.items() if value}

    def __repr__(self):
        where = "/".join(filter(None, [self.channel, self.thread_ts, self.only_for]))
        return f"<{self.ts} in {where}: {self.words[:400]!r} {self.labels}>"


@dataclass
class Upload:
    id: str
    name: str
    length: int
    content: bytes | None = None
    title: str | None = None  # set once the upload is completed
    url: str | None = None
    details: dict = field(default_factory=dict)  # what else Slack says of it, such as its `mode`
    redirect: str | None = None  # where the file host sends whoever asks for it

    @property
    def type(self):
        return mimetypes.guess_type(self.name)[0] or "application/octet-stream"

    def as_json(self):
        if self.details.get("mode") in ("tombstone", "hidden_by_limit"):
            return {"id": self.id} | self.details
        described = {"id": self.id, "name": self.name, "title": self.title, "mode": "hosted"}
        described |= {"size": self.length, "mimetype": self.type, "is_external": False}
        return described | {"url_private": self.url} | self.details


@dataclass(eq=False)
class Modal:
    id: str
    user: str
    view: dict
    open: bool = True
    typed: dict = field(default_factory=dict)  # by block id; a refused form keeps it
    errors: dict = field(default_factory=dict)

    @property
    def inputs(self):
        return [block for block in self.view["blocks"] if block["type"] == "input"]

    def input(self, name):
        """The input with this block id, or else the one whose label holds `name`."""
        found = [block for block in self.inputs if block.get("block_id") == name] or [
            block for block in self.inputs if name.lower() in block["label"]["text"].lower()
        ]
        assert len(found) == 1, f"no single field {name!r} in {self.inputs}"
        return found[0]


@dataclass
class Channel:
    id: str
    kind: str = "public"  # or private, im, mpim
    joined: bool = True  # whether the bot is a member
    shared_with: tuple = ()  # other organisations' team ids
    archived: bool = False
    user: str | None = None  # the other side of the bot's direct messages


class Workspace:
    def __init__(self):
        self.teams = {BOT_USER: TEAM}  # each user's team
        self.profiles = {}  # by user: what differs from the name and e-mail made from their id
        self.deactivated = set()
        self.guests = {}  # each guest's channels. Everyone else is in every channel
        self.groups = {}  # each user group's members
        self.homes = {}  # each user's Home tab, as a Message with no channel
        self.channels = {CHANNEL: Channel(CHANNEL)}
        self.messages = []  # as they stand now, ephemeral ones too, oldest first
        self.sent = []  # every version of everything that the bot has shown
        self.modals = []
        self.uploads = {}  # by id, shared or not; a shared one is also in its message's `files`
        self.statuses = {}  # by (channel, thread): every status that it has been given
        self.has_agent_sessions = True  # whether the workspace's plan has them
        self.triggers = {}  # id to (user, when it was made); None once used
        self.trigger_seconds = 3
        self.breaches = []
        self._numbers = itertools.count(1)
        self._last_ts = 0

    def new_id(self, prefix):
        return f"{prefix}{next(self._numbers):07d}"

    def new_ts(self):
        self._last_ts = max(self._last_ts + 1, time.time_ns() // 1000)
        return "{}.{:06d}".format(*divmod(self._last_ts, 1_000_000))

    def add_channel(self, kind="public", **details):
        id = self.new_id("D" if kind == "im" else "C")
        self.channels[id] = Channel(id, kind, **details)
        return id

    def add_group(self, *people, id=None):
        id = id or self.new_id("S")
        self.groups[id] = [person.id for person in people]
        return id

    def add_file(self, name, content):
        id = self.new_id("F")
        url = f"{self.url}/files-pri/{TEAM}-{id}/{quote(name, safe='')}"
        self.uploads[id] = Upload(id, name, len(content), content, name, url)
        return self.uploads[id]

    def alert(self, app, text="", channel=CHANNEL, **content):
        """Another app's post, which may have `blocks`, `attachments` and a `thread_ts`."""
        return self.store(channel, text, user="", app=app, **content)

    def dm(self, user):
        """The id of the bot's direct messages with `user`."""
        id = "D" + user[1:]
        self.channels.setdefault(id, Channel(id, "im", user=user))
        return id

    def find(self, channel, ts):
        matches = (m for m in reversed(self.messages) if m.ts == ts and m.channel == channel)
        return next((message for message in matches if not message.only_for), None)

    def visible(self, channel):
        """What everyone in the channel sees, threads included."""
        return [m for m in self.messages if m.channel == channel and not m.only_for]

    def replies(self, channel, ts):
        return [message for message in self.visible(channel) if message.thread_ts == ts]

    def delete(self, message):
        self.messages.remove(message)

    def breach(self, what):
        self.breaches.append(what)

    def refuse(self, error, **details):
        """A refusal that is the bot's own fault."""
        self.breach(f"{error}: {details}")
        return Refusal(error, **details)

    def content(self, params):
        """The text and blocks of a message from the bot, once they have passed every rule."""
        text, blocks = params.get("text") or "", params.get("blocks") or []
        if not text and not blocks:
            raise self.refuse("no_text")
        if problems := list(limits.block_problems(blocks)):
            raise self.refuse("invalid_blocks", response_metadata={"messages": problems})
        if limits.size(blocks) > limits.ALL_BLOCKS:
            raise self.refuse("msg_blocks_too_long")
        if not text:
            self.breach("no top-level text, so Slack builds the notification from the blocks")
        if len(text) > 40_000:
            self.breach("Slack cut a message's text at 40,000 characters")
        if params.get("link_names") or params.get("parse") == "full" or params.get("attachments"):
            self.breach("link_names, parse=full and attachments turn text into mentions")
        self.show(text[:40_000], blocks)
        return text[:40_000], blocks

    def rewrite(self, message, params):
        message.text, message.blocks = self.content(params)
        message.edits += 1

    def show(self, text, blocks):
        self.sent.append(Message("", "", text, blocks))
        for node in reading.nodes(blocks):
            if node.get("type") == "mrkdwn" and node.get("verbatim") is not True:
                self.breach(f"mrkdwn without verbatim: {node['text'][:80]!r}")
            if node.get("type") == "mrkdwn" and re.search(r"&(a|am|amp|l|lt|g|gt)$", node["text"]):
                self.breach(f"text cut inside an entity: {node['text'][-80:]!r}")
        if crowds := reading.pings(text, blocks) & {"!channel", "!here", "!everyone", "!group"}:
            self.breach(f"pinged {crowds}")

    def store(self, channel, text, blocks=(), **details):
        message = Message(channel, self.new_ts(), text, list(blocks), **details)
        root = message.thread_ts and self.find(channel, message.thread_ts)
        if root and not message.only_for:
            root.reply_count += 1
        self.messages.append(message)
        return message
