"""A conversation in the local chat, through the requests that its page sends."""

import io
import secrets
from contextlib import suppress
from dataclasses import dataclass

import aiohttp

from bots.web.local_views import words_of
from tests.harness.local_chat import LocalChat
from tests.harness.waiting import eventually

#: Whoever is under `people` can be acted as, and is shown under that name.
PEOPLE = {"ana": {"email": "ana@example.com"}, "bo": {"email": "bo@example.com"}}


@dataclass
class Card:
    id: object
    words: str
    #: Label -> action.
    actions: dict

    @property
    def labels(self):
        return list(self.actions)

    @classmethod
    def of(cls, id, view):
        return cls(id, words_of(view), {b["label"]: b["action"] for b in view["buttons"]})


class LocalTalk:
    """The local chat is on only with no platform and no REDIS_URL, so it needs its own deployment.

        async with Deployment(tmp_path, model.env) as deployment:
            deployment.configure(
                people=PEOPLE,
                policies=[{"tools": ["*"], "approval": {"approvers": ["ana", "bo"], "quorum": 2}}],
                assistant={"tools": ["skiller_*"]},
            )
            talk = await LocalTalk.of(deployment)  # in this process
            talk = await LocalTalk.of(deployment, await deployment.spawn())  # or as a program

    After a kill, `talk.replica = await deployment.spawn()`. Votes are `press("bo", card, label)`.
    There is no other platform: a destination's card shows in the thread. `who` may also be "you",
    "approver-1", "approver-2" or "approver-3". Names are shown as written: "ana", not "Ana".

    `posts` and their cards are as of the latest call. `refresh` and `until` read them again.
    """

    def __init__(self, chat):
        self.chat, self.posts = chat, []
        #: The page's address: a conversation, or the run that the first message has started.
        self._on_show = {}
        self._told = {}
        self._latest = self._opener = None

    @classmethod
    async def of(cls, deployment, replica=None):
        return cls(await LocalChat.of(deployment, replica))

    @property
    def replica(self):
        return self.chat.replica

    @replica.setter
    def replica(self, replica):
        self.chat.replica = replica

    async def say(self, who, text, files=None):
        attached = [
            {"name": name, **await self.chat.call("files", data=io.BytesIO(content))}
            for name, content in (files or {}).items()
        ]
        message = {"text": text, "files": attached, "key": secrets.token_hex()}
        self._latest = who, message | self._on_show
        await self.redeliver()

    write = say

    async def redeliver(self):
        who, message = self._latest
        answer = await self._act(who, **message)
        # As the page does, it sends again what was not confirmed.
        while answer.get("unconfirmed"):
            answer = await self._act(who, **message)
        if not self._on_show and (thread := answer.get("thread")):
            self._on_show, self._opener = {"thread": thread}, who
        elif not self._on_show and (run := answer["open"]):
            self._on_show, self._opener = {"run": run}, who
        await self.refresh()

    async def shows(self, words):
        return await self.until(lambda: _holding(self.posts, words))

    async def tells(self, who, words):
        async def found():
            messages = (await self.chat.state(person=who))["thread"]["messages"]
            sent = [Card.of(message["id"], message["view"]) for message in messages]
            return _holding([*self._told.get(who, ()), *sent], words)

        return await eventually(found, explain=lambda: self._told)

    async def press(self, who, card, label):
        await self._act(who, action=card.actions[label])
        await self.refresh()

    async def stop(self, who):
        """The page's Stop button."""
        await self._act(who, stop=True, **self._on_show)

    async def until(self, check):
        async def found():
            with suppress(aiohttp.ClientConnectionError):
                await self.refresh()
            return check()

        return await eventually(found, explain=lambda: (self.posts, self._told))

    async def refresh(self):
        if self._on_show:
            thread = (await self.chat.state(person=self._opener, **self._on_show))["thread"]
            known = {card.id: card for card in self.posts}
            self.posts[:] = [Card.of(m["id"], m["view"]) for m in thread["messages"] if "view" in m]
            # A card that a test holds follows its edits, as in the platforms' fakes.
            for at, card in enumerate(self.posts):
                self.posts[at] = known.get(card.id, card)
                vars(self.posts[at]).update(vars(card))

    async def _act(self, who, **request):
        answer = await self.chat.act(who, **request)
        assert isinstance(answer, dict), answer
        if answer.get("reply") and not answer.get("unconfirmed"):
            self._told.setdefault(who, []).append(Card.of(None, answer["reply"]))
        return answer


def _holding(cards, words):
    return next((card for card in cards if words in card.words), None)
