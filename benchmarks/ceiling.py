"""250 clicks a minute in one Slack workspace, with its rate limits on."""

import asyncio
import itertools
import math
import random
import time
from collections import Counter, defaultdict
from contextlib import suppress

from benchmarks.support import report
from benchmarks.support.rig import running
from tests.fakes.rest import FakeRest

CLICKS_A_MINUTE = 250
#: The fake allows a burst of 50 edits, which is gone within the first.
MINUTES = 3
#: Each has a channel of its own, and one run at a time.
PLAYERS, DESKS = 36, 12
#: Which clicks are for approvals, and which of those runs first ask for an input in a form.
VOTE_EVERY, FORM_EVERY = 5, 8
QUESTIONS = 12
MODEL_SECONDS = 2
GRANT = """
    name: Grant
    inputs: [{name: role}]
    steps: [{id: grant, type: tool, tool: iam_grant, params: {role: "{{ inputs.role }}"}}]
"""
_PATIENCE = 180


class Screen:
    """When each message was posted, and what it showed after each edit."""

    def __init__(self, slack):
        self.slack, self._rewrite = slack, slack.rewrite
        self._edits = defaultdict(list)
        slack.rewrite = self._noting

    def _noting(self, message, params):
        self._rewrite(message, params)
        self._edits[message].append((time.perf_counter(), message.words, message.labels))

    async def posted(self, channel, check, patience=_PATIENCE):
        async with asyncio.timeout(patience):
            while True:
                at, message = await self.slack.posts[channel].get()
                if not message.only_for and check(message):
                    return at, message

    def lag(self, message, since, check):
        """Seconds until an edit showed what `check` wants, or infinity."""
        shown = (at for at, *content in self._edits[message] if check(*content))
        return max(0, next(shown, math.inf) - since)


class Workspace:
    def __init__(self, slack):
        self.slack, self.screen = slack, Screen(slack)
        self.voters = [slack.person() for _ in range(DESKS)]
        #: Whoever has a card before them leaves a future here, which is given the click's time.
        self.ready = {"answer": asyncio.Queue(), "vote": asyncio.Queue()}
        #: By what is measured: the arguments of `Screen.lag`.
        self.watched = defaultdict(list)
        self._approvals = itertools.count(1)

    async def _turn(self, kind):
        turn = asyncio.get_running_loop().create_future()
        self.ready[kind].put_nowait(turn)
        return await turn

    async def _press(self, kind, person, card, label, check=lambda words, labels: not labels):
        due = await self._turn(kind)
        while (await person.press(card, label)).status != 200:
            pass  # It was not confirmed. The time still counts from the first press.
        self.watched[kind].append((card, due, check))

    async def _start(self, person, channel, command):
        run_card = None
        while not run_card:
            await person.command(command, channel)
            with suppress(TimeoutError):  # It was not confirmed.
                _, run_card = await self.screen.posted(
                    channel, lambda m: "Started by" in m.words, 20
                )
        at, card = await self.screen.posted(channel, lambda m: m.labels)
        self.watched["begun"].append((run_card, at, lambda *_: True))  # its first edit
        return run_card, card

    async def _end(self, channel, run_card):
        at, _ = await self.screen.posted(channel, lambda m: m.words.endswith("· Completed"))
        self.watched["ended"].append((run_card, at, lambda _, labels: not labels))

    async def play(self):
        person, channel = self.slack.person(), self.slack.add_channel()
        questions = random.randint(1, QUESTIONS)  # so that games do not end together
        while True:
            run_card, card = await self._start(person, channel, "mind-reader anything")
            for label in ["Yes"] * (questions - 1) + [card.labels[-1]]:
                await self._press("answer", person, card, label)
                _, card = await self.screen.posted(channel, lambda m: m.labels)
            await self._press("answer", person, card, card.labels[0])
            await self._end(channel, run_card)
            questions = QUESTIONS

    async def approve(self):
        person, channel = self.slack.person(), self.slack.add_channel()
        while True:
            role = "reader" if next(self._approvals) % FORM_EVERY else ""
            run_card, card = await self._start(person, channel, f"grant {role}")
            if not role:
                due = await self._turn("vote")
                await person.press(card, "Fill in")
                await person.submit({"role": "writer"})
                self.watched["form"].append((card, due, lambda _, labels: not labels))
                _, card = await self.screen.posted(channel, lambda m: m.labels)
            first, second = random.sample(self.voters, 2)
            await self._press("vote", first, card, "Approve", lambda words, _: "Approve:" in words)
            await self._press("vote", second, card, "Approve")
            await self._end(channel, run_card)

    async def click(self):
        """Open loop: times count from when a click is due, even if nobody has a card yet."""
        began = time.perf_counter()
        for number in range(CLICKS_A_MINUTE * MINUTES):
            due = began + number * 60 / CLICKS_A_MINUTE
            await asyncio.sleep(due - time.perf_counter())
            (await self.ready["answer" if number % VOTE_EVERY else "vote"].get()).set_result(due)

    def lags(self, *kinds):
        return [self.screen.lag(*each) for kind in kinds for each in self.watched[kind]]


async def _think(body):
    await asyncio.sleep(MODEL_SECONDS)
    return {"notes": "None yet.", "question": "Is it alive?", "guess": "a cat", "why": "It purrs."}


async def _play(workspace):
    async with asyncio.TaskGroup() as group:
        seats = [workspace.play] * PLAYERS + [workspace.approve] * DESKS
        tasks = [group.create_task(seat()) for seat in seats]
        while sum(queue.qsize() for queue in workspace.ready.values()) < len(seats):
            await asyncio.sleep(0.1)
        began = time.monotonic()
        await workspace.click()
        ended = time.monotonic()
        await asyncio.sleep(MODEL_SECONDS)
        while math.inf in workspace.lags(*workspace.watched):
            assert time.monotonic() < ended + _PATIENCE, "Some cards never caught up."
            await asyncio.sleep(1)
        for task in tasks:
            task.cancel()
    return began, ended


async def measure():
    async with FakeRest() as rest:

        def prepare(deployment):
            policy = {"tools": ["iam_*"], "approval": {"approvers": ["anyone"], "quorum": 2}}
            tools = {"iam_grant": rest.tool("POST", "/grants")}
            deployment.configure(http_tools=tools, policies=[policy])
            deployment.skill("grant", GRANT)

        async with running(prepare=prepare) as rig:
            rig.slack.rate_limits, rig.model.respond = True, _think
            workspace = Workspace(rig.slack)
            began, ended = await _play(workspace)
    lags, watched = workspace.lags, workspace.watched
    clicks = len(lags("answer", "vote", "form"))
    print(f"  {clicks} clicks in {ended - began:.0f} s, of which {len(watched['form'])} in a form")
    print(f"  {len(watched['ended'])} runs ended, with {len(rest.calls('POST'))} writes")
    print(f"  not confirmed: {sum(bool(message.only_for) for message in rig.slack.messages)}")
    report.times("card settled, by a button", lags("answer", "vote"), max=2000)
    report.times("card settled, by a form", lags("form"), max=2000)
    report.times("run card's lag, at the end", lags("ended"))
    report.times("run card's lag, at the start", lags("begun"))
    for minute in range(MINUTES):
        calls = (c for c in rig.slack.calls if (c.at - began) // 60 == minute)
        used = Counter((call.method, bool(call.error)) for call in calls)
        print(
            f"  minute {minute + 1}: {used['chat.update', False]} chat.update and "
            f"{used['chat.update', True]} refused; {used['response_url', False]} response_url"
        )
