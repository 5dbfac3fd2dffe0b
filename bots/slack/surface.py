"""Sending to Slack."""

import hashlib
import json
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bots.slack import files, render, threads
from bots.slack.api import Api, error_code
from bots.slack.identity import Directory
from bots.slack.payloads import Click
from bots.slack.richtext import Json
from bots.slack.status import Statuses
from bots.surface import Messages, Posted, Rejected, SendError, Surface, Transcript, Unreachable
from bots.views.blocks import View, aside
from engine.conversation import Activity, Attachment
from engine.people import Person, Place
from state.runs.vouchers import Voucher

_POST_EVENT = "skillrelay_post"
_NO_UNFURLING = {"unfurl_links": False, "unfurl_media": False}
#: Slack's clock, not ours, dates a post.
_CLOCK_SKEW_SECONDS = 60
#: How many replies Slack takes at one response_url, and for how long, less a minute to spare.
_HANDLE_USES, _HANDLE_SECONDS = 5, 29 * 60
_UPLOAD_TRIES = 2
_NOT_UPLOADED = aside("Slack did not take a copy of the file.")


def make_handle(response_url: str | None, thread: str | None, subject: str | None) -> str:
    """`thread` is one that has replies: a private message in any other is never shown.

    `subject` is the message that a shortcut was used on, for the reply's buttons to carry.
    """
    return "#".join(part or "" for part in (response_url, thread, subject))


def voucher_of(click: Click) -> Voucher | None:
    """A click's response_url can replace the message that was clicked, and no other."""
    container = click.container
    if not (click.response_url and container.message_ts) or container.is_ephemeral:
        return None
    # Slack does not say that a replaced message keeps its metadata, so that is sent again.
    secret = json.dumps([click.response_url, click.message and click.message.metadata])
    # One use is left for a private reply.
    return Voucher(container.message_ts, secret, time.time() + _HANDLE_SECONDS, _HANDLE_USES - 1)


def _mark(key: str) -> str:
    """An upload takes no metadata, so `find` knows it by the end of its title."""
    return f" ({hashlib.blake2b(key.encode(), digest_size=4).hexdigest()})"


class SlackSurface(Surface):
    name = render.SURFACE
    prefix = "/skill "
    reads_threads = True

    def __init__(self, api: Api, directory: Directory, statuses: Statuses) -> None:
        self._api = api
        self._directory = directory
        self._statuses = statuses
        self._recent_handles: deque[str] = deque(maxlen=200)

    def split(self, view: View) -> Sequence[View]:
        return render.split(view)

    async def post(self, place: Place, view: View, key: str) -> Posted:
        # Slack takes no empty file.
        if view.file and view.file.content:
            name, content = view.file.name, view.file.content.encode(errors="replace")
            with suppress(Unreachable, Rejected):
                return await self._upload(place, view, name, content, _mark(key))
            if view.needs_file:
                raise Rejected("Slack did not take the file.")
            view = replace(view, footer=(*view.footer, _NOT_UPLOADED))
        reply = await self._api.call(
            "chat.postMessage",
            channel=place.conversation,
            thread_ts=place.thread,
            metadata={"event_type": _POST_EVENT, "event_payload": {"key": key}},
            **render.message(view),
            **_NO_UNFURLING,
        )
        await self._statuses.posted(place)
        return self._posted(reply["channel"], {**(reply["message"] or {}), "ts": reply["ts"]})

    async def find(self, place: Place, key: str, since: float) -> Posted | None:
        try:
            return await self._search(place.conversation, place.thread, key, since)
        except (Unreachable, Rejected) as failure:
            if place.thread and error_code(failure) == "thread_not_found":
                # A post to a deleted thread lands in the channel.
                return await self.find(place.model_copy(update={"thread": None}), key, since)
            return None

    async def edit(self, posted: Posted, view: View) -> None:
        await self._api.call(
            "chat.update",
            channel=posted.place.conversation,
            ts=posted.id,
            **render.message(view),
            **_NO_UNFURLING,
        )

    def allowance(self, place: Place) -> str:
        return self.name

    async def redeem(self, secret: str, view: View) -> None:
        url, metadata = json.loads(secret)
        # With no thread_ts and no response_type, which are for a new message.
        message = {**render.message(view), "replace_original": True, **_NO_UNFURLING}
        await self._api.respond(url, {**message, "metadata": metadata} if metadata else message)

    async def send_private(
        self, place: Place, person: Person, view: View, handle: str | None
    ) -> None:
        url, thread, subject, *_ = f"{handle or ''}##".split("#")
        message = render.message(view, place.thread, subject)
        if url and self._recent_handles.count(url) < _HANDLE_USES:
            self._recent_handles.append(url)
            # Without replace_original, this would overwrite the card for everyone.
            reply = {**message, "response_type": "ephemeral", "replace_original": False}
            with suppress(SendError):  # Such as expired, or used up by another replica.
                await self._api.respond(
                    url, {**reply, **_NO_UNFURLING, **({"thread_ts": thread} if thread else {})}
                )
                return
        in_direct = place.conversation.startswith("D")
        if not in_direct:
            with suppress(Unreachable):
                await self._api.call(
                    "chat.postEphemeral",
                    channel=place.conversation,
                    user=person.id,
                    thread_ts=place.thread if await self._has_replies(place) else None,
                    **message,
                )
                return
        # Addressed to the person, so that it cannot land in someone else's direct messages.
        await self._api.call(
            "chat.postMessage",
            channel=person.id,
            thread_ts=place.thread if in_direct else None,
            **(message if in_direct else render.message(view)),
            **_NO_UNFURLING,
        )

    async def direct(self, person: Person) -> Place:
        return Place(surface=self.name, conversation=await self._directory.direct(person.id))

    async def has_guests(self, place: Place) -> bool:
        return await self._directory.has_guests(place.conversation)

    async def outsiders(self, place: Place) -> frozenset[str]:
        return await self._directory.outsiders(place.conversation)

    async def read(self, place: Place, message: str | None) -> Transcript | None:
        return await threads.read(self._api, self._directory, place, message)

    async def thread_messages(self, thread: Place, since: float | None) -> Messages | None:
        return await threads.messages(self._api, self._directory, thread, since)

    async def fetch(self, attachment: Attachment, most: int) -> bytes:
        return await files.fetch(self._api, attachment, most)

    async def show_activity(self, thread: Place, activity: Activity, person: Person) -> None:
        await self._statuses.show(thread, activity)

    async def show_picture(self, place: Place, view: View, name: str, png: bytes) -> None:
        await self._upload(place, view, name, png)

    async def _upload(
        self, place: Place, view: View, name: str, content: bytes, mark: str = ""
    ) -> Posted:
        for _ in range(_UPLOAD_TRIES):
            slot = await self._api.call(
                "files.getUploadURLExternal",
                filename=name.rpartition("/")[2],
                length=len(content),
            )
            if await self._api.upload(slot["upload_url"], content):
                break
        else:
            # Files go to another host, which a firewall may block: the thread must not wait on it.
            raise Unreachable("Slack's file host did not take the file.")
        await self._api.call(
            "files.completeUploadExternal",
            files=[{"id": slot["file_id"], "title": name + mark}],
            channel_id=place.conversation,
            thread_ts=place.thread,
            # Not initial_comment, in which Slack would look for mentions, links and emphasis.
            blocks=json.dumps(render.message(view)["blocks"]),
        )
        return Posted(place=place, id=None, thread=place)

    async def _has_replies(self, place: Place) -> bool:
        if place.thread:
            with suppress(SendError):
                reply = await self._api.call(
                    "conversations.replies", channel=place.conversation, ts=place.thread, limit=2
                )
                messages = reply["messages"] or []
                return any(m.get("reply_count") or m["ts"] != place.thread for m in messages)
        return False

    async def _search(
        self, channel: str, thread: str | None, key: str, since: float
    ) -> Posted | None:
        cursor = None
        while True:
            page = await self._api.call(
                "conversations.replies" if thread else "conversations.history",
                channel=channel,
                ts=thread,
                oldest=f"{max(0, since - _CLOCK_SKEW_SECONDS):.6f}",
                include_all_metadata=True,
                limit=200,
                cursor=cursor,
            )
            for message in page["messages"] or ():
                payload = (message.get("metadata") or {}).get("event_payload") or {}
                us = self._directory.installation
                if message.get("bot_id") == us.bot and payload.get("key") == key:
                    return self._posted(channel, message)
                titles = (file.get("title") or "" for file in message.get("files") or ())
                if message.get("user") == us.user and any(t.endswith(_mark(key)) for t in titles):
                    return self._posted(channel, message).model_copy(update={"id": None})
            if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
                return None

    def _posted(self, channel: str, message: Json) -> Posted:
        root = message.get("thread_ts") or message["ts"]
        thread = Place(surface=self.name, conversation=channel, thread=root)
        place = thread.model_copy(update={"thread": None}) if root == message["ts"] else thread
        link = self._directory.installation.link(channel, root)
        return Posted(place=place, id=message["ts"], thread=thread, link=link)
