"""What 100 rules with conditions add to a click, against one plain rule."""

import asyncio
import copy
import time
from contextlib import AsyncExitStack
from statistics import median

from benchmarks.support import report
from benchmarks.support.rig import running
from engine.approvals.policies import Policy
from engine.approvals.rules import Rules
from engine.machine import events, reducer
from engine.machine.effects import Work
from engine.tools.files import FILE_TOOLS
from engine.tools.types import CREATE_FILE, Call, ToolResult
from tests.machine.bench import ANA, THREAD, Bench, skill_of

RULES, CLICKS, WARM_UP = 100, 24, 3
_APPROVAL = {"approval": {"approvers": ["requester"]}}
_TOOLS = {"tools": ["skiller_createFile"]}
_STEPS = [
    {"id": f"write-{n}", "type": "tool", "tool": "skiller_createFile"}
    | {"params": {"filePath": f"ours/{n}.md", "content": "A line."}}
    for n in range(WARM_UP + CLICKS + 1)
]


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
        deployment.skill("writes", {"name": "Writes", "steps": _STEPS})
        deployment.configure(policies=policies)

    return prepare


class _Machine:
    """The same clicks with no I/O. Rules are judged only here, where load matters little."""

    def __init__(self, policies):
        self._rules = Rules(policies=tuple(map(Policy.model_validate, policies)))
        # A replica remembers the calls that it has judged, and another may get the click.
        self._elsewhere = Rules(policies=tuple(map(Policy.model_validate, policies)))
        bench = Bench(skill_of(*_STEPS), rules=self._rules)
        self._skill, self._run, self._now, self._work = (
            bench.skill,
            bench.run,
            bench.now,
            bench.work,
        )
        self._prepare()

    def _send(self, event):
        """Milliseconds of processor time."""
        before = time.thread_time()
        self._run, effects = reducer.advance(self._skill, self._run, event, self._now, self._rules)
        used = time.thread_time() - before
        self._work = next((each for each in effects if isinstance(each, Work)), self._work)
        return 1000 * used

    def _prepare(self):
        tool = next(each for each in FILE_TOOLS if each.name == CREATE_FILE)
        call = Call(tool=tool, arguments=self._work.arguments)
        return self._send(events.CallPrepared(self._work.id, call))

    async def click(self):
        """Until it can be acknowledged, here and on another replica, and until the next card."""
        assert not self._run.question.doubts
        event = events.Answered(ANA, THREAD, self._run.question.number, 0, None)
        before = time.thread_time()
        reducer.advance(self._skill, self._run, event, self._now, self._elsewhere)
        elsewhere = 1000 * (time.thread_time() - before)
        vote = self._send(event)
        rest = self._send(events.CallStarting(self._work.id, "t", False))
        assert self._run.may_send(self._work.id, "t")
        rest += self._send(events.CallReturned(self._work.id, ToolResult(text="Done.")))
        return vote, elsewhere, vote + rest + self._prepare()


async def _compare(players, *figures):
    """They take turns, each in every position, so that a change in load meets them all."""
    rounds = []
    for n in range(WARM_UP + CLICKS):
        order = [(n + position) % len(players) for position in range(len(players))]
        rounds.append({position: await players[position].click() for position in order})
    rounds = rounds[WARM_UP:]
    for n, what in enumerate(figures):
        report.figure(f"{what}, one plain rule", median(each[0][n] for each in rounds), "ms")
        for position, case in list(enumerate(CASES))[1:]:
            more = median(each[position][n] - each[0][n] for each in rounds)
            report.figure(f"  {RULES} rules, {case}: more by", more, "ms", 2)


async def measure():
    figures = "machine, the vote", "machine, on another replica", "machine, to next card"
    await _compare([*map(_Machine, CASES.values())], *figures)
    async with AsyncExitStack() as stack:
        starting = (stack.enter_async_context(running(prepare=_under(p))) for p in CASES.values())
        rigs = await asyncio.gather(*starting)
        writers = [*map(_Writer, rigs)]
        await asyncio.gather(*(writer.start() for writer in writers))
        await _compare(writers, "acknowledgement", "next card", "processor time")
        for rig in rigs:
            written = list((rig.deployment.folder / "workspace" / "ours").iterdir())
            assert len(written) == WARM_UP + CLICKS, written
