"""From a Slack message to the model's request, with the bundled skills and with 500 more."""

import asyncio

from benchmarks.support import report, skills
from benchmarks.support.rig import running
from benchmarks.support.talking import Thread, with_assistant

ROUNDS = 21
EARLIER = 30
_WARM_UP = 2
#: Seconds for the last turn's clearing up, since people do not write within a millisecond.
_PAUSE = 0.03


def _with_many(deployment):
    with_assistant(deployment)
    folder = deployment.folder / "skills"
    skills.write_many(folder, 499)
    skills.write_markdown(folder / "handbook", "The handbook.", body=73_000, references=20)


async def _round(rig, has_many):
    """By case: the seconds to the request, and the processor's for the whole turn."""
    fresh, old, long = Thread(rig), Thread(rig, EARLIER), Thread(rig)
    turns = {
        "first mention": fresh.say,
        "follow-up": lambda: fresh.say(mention=False),
        "in an old thread": old.say,
    }
    if has_many:
        turns["long SKILL.md"] = lambda: long.say(skill="handbook")
        turns["its follow-up"] = lambda: long.say(mention=False)
    taken = {}
    for case, turn in turns.items():
        used, seconds = rig.processor_seconds(), await turn()
        await asyncio.sleep(_PAUSE)
        taken[case] = seconds, rig.processor_seconds() - used
        prompt = fresh.model.prompt
        assert ("Earlier 0:" in prompt) == (case == "in an old thread")
        assert (len(prompt) > 73_000) == (case in ("long SKILL.md", "its follow-up"))
    return taken


async def measure():
    async with running(prepare=with_assistant) as few, running(prepare=_with_many) as many:
        sides = {"few skills": (few, []), "500 more": (many, [])}
        for _ in range(_WARM_UP + ROUNDS):
            for rig, rounds in sides.values():
                rounds.append(await _round(rig, rig is many))
    for side, (_, rounds) in sides.items():
        for case in rounds[0]:
            seconds, used = zip(*(each[case] for each in rounds[_WARM_UP:]), strict=True)
            report.times(f"{side}: {case}", seconds, median=50)
            report.figure("  processor time for the whole turn", 1000 * sum(used) / ROUNDS, "ms")
