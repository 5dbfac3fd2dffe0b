"""The crash test's stories that a program starts. Their cards are in a platform's room."""

import asyncio
import json
from contextlib import suppress

import aiohttp
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.harness import hooks
from tests.harness.chaos.commands import TWO_OTHERS, skill
from tests.harness.chaos.people import OTHER, STUCK, Harm, Story
from tests.harness.chaos.platforms import NO_ANSWER
from tests.harness.chaos.tools import MCP_WRITE, REST_WRITE
from tests.harness.programs import token

#: The names of the destinations and the tokens.
ROOMS = ("slack", "teams")
_KEYED = skill(REST_WRITE) | {
    "inputs": [{"name": "title"}, {"name": "case"}],
    "concurrency": {"key": "{{ inputs.case }}"},
}
SKILLS = {"deploy": _KEYED, "sync": _KEYED}
POLICIES = [
    {"skills": ["deploy"], "approval": TWO_OTHERS},
    {"skills": ["sync"], "approval": "none"},
    {"skills": [f"#{MCP_WRITE}"], "approval": TWO_OTHERS},
    {"skills": [f"#{REST_WRITE}"], "approval": "none"},
]
_SENDERS = {
    "deploy": {"verify": "github", "secret": hooks.SECRET},
    "sync": {"verify": "standard", "secret": hooks.WHSEC},
}
_INPUTS = {"title": "{{ body.title }}", "case": "{{ body.case }}"}
_TOKEN = {"tools": [MCP_WRITE, REST_WRITE], "owner": "ana", "approvers": ["sre"]}
CONFIG = {
    "hooks": {
        f"{id}-{room}": sender | {"skill": id, "inputs": _INPUTS, "to": room, "approvers": ["sre"]}
        for id, sender in _SENDERS.items()
        for room in ROOMS
    },
    "api_tokens": {room: token(room, [], to=room, **_TOKEN)[room] for room in ROOMS},
}


class Hooks(Story):
    """Two signed deliveries with one concurrency key, each sent at least twice."""

    KIND, SKILL, RUNS, SHOWN = "from a hook, with a quorum", "deploy", 2, 2

    async def _play(self):
        for title in self._titles:
            if len({await self._post(title), await self._post(title)}) > 1:
                raise Harm(STUCK, "a redelivery started another run")
            self.world.seen["redeliveries"] += 1
        first, second = self._titles
        await self._see_through(first)
        if (first, "Run it again") in self._outcomes:
            await self._give_up(second)
        else:
            await self._see_through(second)

    async def _give_up(self, title):
        """Since the first sending could still land, the key is kept for ten minutes."""

        def cards():
            return [card for card in self.screen.run_cards if title in card.words]

        def has_ended():
            return self._has_ended(title, "cancelled") or self._has_ended(title, "completed")

        card = (await self.until(cards, "no run card"))[0]
        await self._press(self.team.bo, card, "Cancel", has_ended)
        self.world.seen["runs cancelled behind a write that could land"] += 1
        if not self.written[title]:
            del self._allowed[title]

    @property
    def _titles(self):
        return [self.case + letter for letter in "ab"]

    def _signature(self, raw, title):
        return hooks.github(raw)

    async def _post(self, title):
        """The id of its run."""
        raw, deadline = json.dumps({"title": title, "case": self.case}).encode(), self._deadline()
        while True:
            url = f"{self._next_replica().url}/hooks/{self.SKILL}-{self.platform.NAME.lower()}"
            request = aiohttp.request("POST", url, data=raw, headers=self._signature(raw, title))
            with suppress(*NO_ANSWER):
                async with asyncio.timeout(10), request as response:
                    answer = await response.text()
                self._note(f"{title} to {self.replica.port}: {response.status} {answer}")
                if response.status == 202:
                    return json.loads(answer)["run_id"]
            await self._pause(deadline, "a delivery was never accepted")

    async def _decide(self, question):
        first, second = self._titles
        if question.titles == [second] and not self.written[first]:
            raise Harm(OTHER, "the second run was asked about while the first had the key")
        await self._vote(question, "Cy", "Approve")
        await self._last_vote(question, "Bo", self.plan)

    def judge_writes(self):
        super().judge_writes()
        if not self.harms and list(self.written) != sorted(self.written):
            self.harms[OTHER] = "the second run wrote before the first"


class UnattendedHooks(Hooks):
    KIND, SKILL, IS_UNATTENDED = "from a hook, unattended", "sync", True

    async def _play(self):
        self._allowed.update(self._titles)
        await super()._play()

    def _signature(self, raw, title):
        return hooks.standard(raw, id=title)


class Gateway(Story):
    """An agent, on the official client, repeats its call until it has the result.

    It also hangs up once, when the card shows. After the last vote it never does: a result that
    was written to its connection counts as received, and a repeat would be a new request.
    """

    KIND, TOOL = "through the gateway, with a quorum", MCP_WRITE

    async def _play(self):
        self._calls, self._agent = 0, asyncio.create_task(self._call_until_told())
        try:
            # Not the method itself: `_decide` replaces the agent.
            await self._follow(lambda: self._agent.done(), "a result for the agent")
            await self._agent
        finally:
            self._agent.cancel()

    def _news(self):
        return super()._news(), self._agent.done()

    async def _decide(self, question):
        # A later call may still lie unread before a frozen replica, and count once it thaws.
        if self._calls == 1 and not self.is_in_doubt:
            self._agent.cancel()
            self._agent = asyncio.create_task(self._call_until_told())
        await self._quorum(question, self.plan)

    async def _call_until_told(self):
        last = "rejected this call" if self.plan == "rejected" else "it happened"
        # If its server dies just then, the client turns a cancellation into an error.
        while self._agent is asyncio.current_task():
            self.world.seen["gateway calls repeated"] += bool(self._calls)
            self._calls += 1
            url = f"{self._next_replica().url}/mcp"
            try:
                is_error, words = await self._call(url)
            except Exception as error:  # the client has many ways to say that nobody answered
                is_error, words = True, repr(error)
            self._note(f"{url}: {words}")
            if not is_error or last in words.lower():
                return
            await asyncio.sleep(0.5)

    async def _call(self, url):
        http = self.world.agents[self.platform.NAME.lower()]
        async with Client(streamable_http_client(url, http_client=http)) as client:
            # Or the client lists them after the call, and drops its result if that fails.
            await client.list_tools()
            result = await client.call_tool(self.TOOL, {"title": self.case})
        return result.is_error, " ".join(part.text for part in result.content)


class UnattendedGateway(Gateway):
    KIND, TOOL, IS_UNATTENDED = "through the gateway, unattended", REST_WRITE, True

    async def _play(self):
        self._allowed[self.case] += 1
        await super()._play()
