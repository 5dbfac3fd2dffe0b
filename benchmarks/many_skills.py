"""`list` with 500 skills against the bundled ones alone, and clicks while 500 are loaded."""

import asyncio
import time
from statistics import median

from benchmarks.support import report, skills
from benchmarks.support.games import Game
from benchmarks.support.rig import running

COUNT = 500
ROUNDS = 200
_IDLE = 10


async def _ask(rig, person, command):
    """The seconds to the acknowledgement, and the whole reply, which that must carry."""
    before = len(person.private)
    ack = await person.command(command)
    (reply,) = person.private[before:]
    return ack.seconds, reply


async def _while_loading(rig):
    """The acknowledgements of clicks and of `list`, from the skills' arrival until it has them."""
    person, game, clicks, lists = rig.slack.person(), Game(rig.slack), [], []
    await game.start()
    skills.write_many(rig.deployment.folder / "staged", COUNT)
    for folder in (rig.deployment.folder / "staged").iterdir():
        folder.rename(rig.deployment.folder / "skills" / folder.name)
    began = time.perf_counter()
    while True:
        seconds, reply = await _ask(rig, person, "list")
        lists.append(seconds)
        if "Next" in reply.labels:
            break
        turn = await game.turn()
        clicks.append(turn.acknowledged - turn.clicked)
        await asyncio.sleep(0.02)
    report.figure(f"loading {COUNT} skills", time.perf_counter() - began, "s")
    report.times("list, meanwhile", lists)
    if clicks:
        report.times("a click's acknowledgement, meanwhile", clicks, p99=100)


async def measure():
    async with running() as few, running() as many:
        await _while_loading(many)
        asked = {"list, few skills": (few, "list"), f"list, {COUNT} more": (many, "list")}
        asked[f"list deploy, {COUNT} more"] = many, "list deploy"
        times, replies = {label: [] for label in asked}, {}
        for _ in range(ROUNDS):
            for label, (rig, command) in asked.items():
                seconds, replies[label] = await _ask(rig, rig.slack.person(), command)
                times[label].append(seconds)
        for label, seconds in times.items():
            report.times(label, seconds)
            report.figure("  in one message of", len(replies[label].words), "characters")
        assert not any("errors" in reply.words for reply in replies.values())
        with_few, with_many, _ = map(median, times.values())
        report.figure(f"list with {COUNT} more over with few", with_many / with_few, "times", 1.1)
        before = [rig.processor_seconds() for rig in (few, many)]
        await asyncio.sleep(_IDLE)
        for label, rig, used in zip(("few", f"{COUNT} more"), (few, many), before, strict=True):
            idle = 1000 * (rig.processor_seconds() - used) / _IDLE
            report.figure(f"idle processor time, {label}", idle, "ms a second")
