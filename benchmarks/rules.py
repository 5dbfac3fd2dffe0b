"""What 100 rules with conditions add to a click, against one plain rule."""

import asyncio
import copy
import time
from contextlib import AsyncExitStack
from statistics import median

from benchmarks.support import report
from benchmarks.support.rig import running

RULES, CLICKS, WARM_UP = 100, 40, 5
_APPROVAL = {"approval": {"approvers": ["requester"]}}
_TOOLS = {"tools": ["skiller_createFile"]}


def _rules(true):
    """Each covers the tool, and no two conditions are the same. The last `true` of them hold."""
    folders = [f"team-{n}" for n in range(RULES - true)] + ["ours"] * true
    return [
        _TOOLS
        | _APPROVAL
        | {"if": f"size(params.content) < {1000 + n} && params.filePath.startsWith('{folder}/')"}
        for n, folder in enumerate(folders)
    ]


CASES = {"one plain rule": [_TOOLS | _APPROVAL], "one true": _rules(1), "all true": _rules(RULES)}


class _Writer:
    """Approves one write after another. Each click sends a write, and leads to the next card."""

    def __init__(self, rig):
        self._rig, self._person, self._channel = rig, rig.slack.person(), rig.slack.add_channel()

    async def start(self):
        await self._person.command("writes", self._channel)
        await self._next_card()

    async def click(self):
        """Milliseconds to the acknowledgement and to the next card, and of processor time."""
        used, clicked = self._rig.processor_seconds(), time.perf_counter()
        assert (await self._person.press(self._card, "Approve")).status == 200
        acknowledged = time.perf_counter()
        posted = await self._next_card()
        seconds = acknowledged - clicked, posted - clicked, self._rig.processor_seconds() - used
        return [1000 * each for each in seconds]

    async def _next_card(self):
        while True:
            at, message = await asyncio.wait_for(self._rig.slack.posts[self._channel].get(), 60)
            if "Approve" in message.labels:
                assert "could not be judged" not in message.words, message.words
                self._card = copy.copy(message)
                return at


def _under(policies):
    def prepare(deployment):
        steps = [
            {"id": f"write-{n}", "type": "tool", "tool": "skiller_createFile"}
            | {"params": {"filePath": f"ours/{n}.md", "content": "A line."}}
            for n in range(WARM_UP + CLICKS + 1)
        ]
        deployment.skill("writes", {"name": "Writes", "steps": steps})
        deployment.configure(policies=policies)

    return prepare


async def measure():
    async with AsyncExitStack() as stack:
        rigs = [await stack.enter_async_context(running(prepare=_under(p))) for p in CASES.values()]
        writers = [*map(_Writer, rigs)]
        for writer in writers:
            await writer.start()
        # In turns, so that a change in the machine's load meets every case.
        rounds = [[await each.click() for each in writers] for _ in range(WARM_UP + CLICKS)]
        for rig in rigs:
            written = list((rig.deployment.folder / "workspace" / "ours").iterdir())
            assert len(written) == len(rounds), written
    rounds = rounds[WARM_UP:]
    for n, what in enumerate(("acknowledgement", "next card", "processor time")):
        report.figure(f"{what}, one plain rule", median(each[0][n] for each in rounds), "ms")
        for position, case in list(enumerate(CASES))[1:]:
            more = median(each[position][n] - each[0][n] for each in rounds)
            report.figure(f"  {RULES} rules, {case}: more by", more, "ms", 2)
