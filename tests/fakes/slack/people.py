"""The people's side of Slack: what someone types and presses, and the payloads that result.

Each action takes `FakeSlack.deliver`'s keywords (`via`, `retry`, `secret`, `age`) and returns the
app's Ack, whose `delivery` can be delivered again.
"""

import copy
from contextlib import suppress

from tests.fakes.slack import events, reading
from tests.fakes.slack.delivery import Delivery
from tests.fakes.slack.methods import checked_view
from tests.fakes.slack.workspace import APP, BOT_USER, CHANNEL, TEAM, Refusal


def escape(text):
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def rich_text(*parts):
    return {"type": "rich_text", "elements": list(parts)}


def section(*leaves, kind="section"):
    """A part of a rich text. A string stands for unformatted text."""
    leaves = [{"type": "text", "text": leaf} if isinstance(leaf, str) else leaf for leaf in leaves]
    return {"type": f"rich_text_{kind}", "elements": leaves}


class Person:
    def __init__(self, slack, id, team):
        self.slack, self.id, self.team = slack, id, team
        self.name = id.lower()

    @property
    def private(self):
        """What the bot has shown to this person alone: ephemeral and direct messages."""
        dm = self.slack.dm(self.id)
        ours = (message for message in self.slack.messages if message.user == BOT_USER)
        return [message for message in ours if message.only_for == self.id or message.channel == dm]

    @property
    def modal(self):
        """The modal that this person has open, if any."""
        return next((m for m in self.slack.modals[::-1] if m.user == self.id and m.open), None)

    @property
    def home(self):
        """The Home tab as last published, which `press` takes like a message."""
        return self.slack.homes.get(self.id)

    async def open_home(self, tab="home", **how):
        assert "app_home_opened" in self.slack.events
        channel = self.slack.channels[self.slack.dm(self.id)]
        event = {"type": "app_home_opened", "user": self.id, "channel": channel.id, "tab": tab}
        event["event_ts"] = self.slack.new_ts()
        return await self.slack.deliver(events.callback(self.slack, event), **how)

    async def command(self, text, channel=CHANNEL, *, markup=False, **how):
        """Type `/skill text`. With `markup`, text is already as Slack sends it (`<@U1|ana>`)."""
        assert self.team == TEAM, "people from another organisation cannot use commands"
        fields = {
            "token": "unused",
            "command": self.slack.manifest["features"]["slash_commands"][0]["command"],
            "text": text if markup else escape(text),
            "user_id": self.id,
            "user_name": self.name,
            "team_id": TEAM,
            "team_domain": "home",
            "channel_id": channel,
            "channel_name": "directmessage" if channel.startswith("D") else channel.lower(),
            "api_app_id": APP,
            "is_enterprise_install": "false",
            "response_url": self.slack.new_response_url(self.id, channel),
            "trigger_id": self.slack.new_trigger(self.id),
        }
        ack = await self.slack.deliver(Delivery("slash_commands", fields), **how)
        if ack.status == 200 and ack.body:
            with suppress(Refusal):  # recorded as a breach; the person sees nothing
                self.slack.reply(self.id, channel, ack.body)
        return ack

    def write(self, text, channel=CHANNEL, thread_ts=None, files=None):
        """Put a message, as Slack stores it, in a conversation. The app is told nothing.

        `files` has each attached file's content by its name.
        """
        files = [self.slack.add_file(*file) for file in (files or {}).items()]
        details = {"user": self.id, "team": self.team, "thread_ts": thread_ts, "files": files}
        return self.slack.store(channel, text, **details)

    def write_mention(self, text, channel=CHANNEL, thread_ts=None, files=None):
        """Slack sends what a person types twice: as flat text, and as rich text."""
        message = self.write(f"<@{BOT_USER}> {escape(text)}".strip(), channel, thread_ts, files)
        message.blocks = [rich_text(section({"type": "user", "user_id": BOT_USER}, f" {text}"))]
        return message

    def event(self, message, **extra):
        """The one event that addresses a message to the app, under a new event id each time."""
        direct = self.slack.channels[message.channel].kind == "im"
        assert ("message.im" if direct else "app_mention") in self.slack.events
        self.slack.require("im:history" if direct else "app_mentions:read")
        kind = "message" if direct else "app_mention"
        return events.about(self.slack, message, kind, self.team, **extra)

    async def mention(self, text, channel=CHANNEL, thread_ts=None, files=None, **how):
        return await self.slack.announce(self.write_mention(text, channel, thread_ts, files), **how)

    async def post(self, text, channel=CHANNEL, thread_ts=None, files=None, **how):
        """Write with no mention. None if the app is not subscribed to such messages."""
        return await self.slack.announce(self.write(escape(text), channel, thread_ts, files), **how)

    async def dm(self, text, thread_ts=None, files=None, **how):
        return await self.post(text, self.slack.dm(self.id), thread_ts, files, **how)

    async def stop(self, channel, thread_ts, **how):
        """Press Slack's own Stop, which it shows while a thread's session is processing."""
        assert "agent_session_stopped" in self.slack.events
        event = {"type": "agent_session_stopped", "user": self.id, "channel": channel}
        event |= {"thread_ts": thread_ts, "streaming_message_ts": []}
        event["event_ts"] = self.slack.new_ts()
        return await self.slack.deliver(events.callback(self.slack, event), **how)

    def click(self, message, label):
        """The payload of a press, made now and deliverable later.

        `message` may be a copy from before an edit, as on a screen that has not caught up.
        """
        actions = [action for text, action in message.choices if text == label]
        assert actions, f"no {label!r} on {message}"
        if not message.channel:
            payload = {
                "container": {"type": "view", "view_id": message.ts},
                "view": {"id": message.ts, "type": "home", "blocks": message.blocks},
                "actions": [actions[0] | {"action_ts": self.slack.new_ts()}],
            }
            return self._interaction("block_actions", payload)
        container = {"type": "message", "channel_id": message.channel, "message_ts": message.ts}
        container["is_ephemeral"] = bool(message.only_for)
        if thread_ts := message.as_json().get("thread_ts"):
            container["thread_ts"] = thread_ts
        original = next((m for m in reversed(self.slack.messages) if m.ts == message.ts), message)
        payload = {
            "container": container,
            "channel": {"id": message.channel, "name": message.channel.lower()},
            "response_url": self.slack.new_response_url(self.id, message.channel, original),
            "state": {"values": {}},
            "actions": [actions[0] | {"action_ts": self.slack.new_ts()}],
        }
        if not message.only_for:
            payload["message"] = copy.deepcopy(message.as_json())
        return self._interaction("block_actions", payload)

    async def press(self, message, label, **how):
        return await self.slack.deliver(self.click(message, label), **how)

    async def shortcut(self, message, **how):
        """Choose the app's shortcut from a message's menu."""
        payload = {
            "callback_id": self.slack.manifest["features"]["shortcuts"][0]["callback_id"],
            "action_ts": self.slack.new_ts(),
            "channel": {"id": message.channel, "name": message.channel.lower()},
            "response_url": self.slack.new_response_url(self.id, message.channel),
            "message_ts": message.ts,
            "message": message.as_json(),
        }
        return await self.slack.deliver(self._interaction("message_action", payload), **how)

    async def submit(self, values, modal=None, **how):
        """Change the named fields of the open modal, leave the rest as they are, and submit."""
        modal = modal or self.modal
        assert modal, f"{self.id} has no modal open"
        modal.typed |= {modal.input(name)["block_id"]: value for name, value in values.items()}
        state = {
            block["block_id"]: {block["element"]["action_id"]: _state(block, modal.typed)}
            for block in modal.inputs
        }
        view = {"private_metadata": "", "callback_id": ""} | modal.view
        view |= {"id": modal.id, "team_id": TEAM, "app_installed_team_id": TEAM, "hash": "1.a"}
        payload = {"view": view | {"state": {"values": state}}, "response_urls": []}
        ack = await self.slack.deliver(self._interaction("view_submission", payload), **how)
        if ack.status == 200:
            self._settle(modal, ack.body)
        return ack

    def _settle(self, modal, body):
        modal.errors = {}
        match body.get("response_action"):
            case "errors":
                modal.errors = body["errors"]
                if unknown := modal.errors.keys() - {block["block_id"] for block in modal.inputs}:
                    self.slack.breach(f"errors for {unknown}, which are not inputs, are not shown")
            case "update" | "push":
                with suppress(Refusal):
                    modal.view = checked_view(self.slack, body["view"])
            case None if body:
                self.slack.breach(f"a submission's ack must be empty or an action: {body}")
            case _:
                modal.open = False

    def _interaction(self, type, payload):
        assert self.slack.manifest["settings"]["interactivity"]["is_enabled"]
        common = {
            "type": type,
            "token": "unused",
            "api_app_id": APP,
            "trigger_id": self.slack.new_trigger(self.id),
            "team": {"id": TEAM, "domain": "home"},  # ours, even on an outsider's click
            "user": {"id": self.id, "username": self.name, "name": self.name, "team_id": self.team},
            "enterprise": None,
            "is_enterprise_install": False,
        }
        return Delivery("interactive", common | payload)


def _state(block, typed):
    """One field's submitted state. Slack's own form would not let an impossible one through."""
    element, value = block["element"], typed.get(block["block_id"])
    options = {reading.words(option["text"]): option for option in element.get("options", [])}
    untouched = block["block_id"] not in typed
    if element["type"] in ("multi_static_select", "checkboxes"):
        key = "selected_options"
        value = element.get("initial_options", []) if untouched else [options[v] for v in value]
    elif element["type"] == "users_select":
        key = "selected_user"
        value = element.get("initial_user") if untouched else value
    elif options:
        key = "selected_option"
        value = element.get("initial_option") if untouched else value and options[value]
    else:
        key = "value"
        value = (element.get("initial_value") if untouched else value) or None
        assert len(value or "") <= element.get("max_length", 3000), "the field is not that long"
    assert value or block.get("optional"), f"Slack insists on {block['label']['text']!r}"
    return {"type": element["type"], key: value}
