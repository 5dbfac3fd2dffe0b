"""Processor time for a channel message that is not for the bot, beyond receiving it."""

from statistics import median

from redis.asyncio import Redis

from benchmarks.support import report
from benchmarks.support.rig import running
from benchmarks.support.skills import prose
from benchmarks.support.talking import MESSAGE, with_assistant
from tests.fakes.slack import events
from tests.fakes.teams import FakeTeams

ROUNDS, BATCH = 7, 60
_WORDS = prose(MESSAGE, 0)


def _on_slack(slack):
    """By case, what sends one event. The first is a kind that the bot has no use for."""
    person = slack.person()
    root = person.write(_WORDS)

    def ignored():
        joined = events.about(slack, root, "message", None, subtype="channel_join")
        return slack.deliver(joined)

    return {
        "ignored": ignored,
        "top-level": lambda: person.post(_WORDS),
        "in a thread": lambda: person.post(_WORDS, thread_ts=root.ts),
    }


def _on_teams(teams):
    person = teams.person("Ana")
    post = person.message(_WORDS, to_bot=False)
    return {
        "ignored": lambda: teams.deliver(post | {"type": "messageUpdate"}),
        "top-level": lambda: person.remark(_WORDS),
        "in a thread": lambda: person.remark(_WORDS, post["conversation"]["id"]),
    }


async def _each(rig, send):
    """Milliseconds of the replica's and Redis's time for one event."""
    before = rig.processor_seconds()
    for _ in range(BATCH):
        assert (await send()).status == 200
    return 1000 * (rig.processor_seconds() - before) / BATCH


async def measure():
    async with (
        FakeTeams() as teams,
        running(prepare=with_assistant, teams=teams) as rig,
        Redis.from_url(rig.redis.url) as redis,
    ):
        teams.may_read = True
        keys = set(await redis.keys())
        for platform, cases in (("Slack", _on_slack(rig.slack)), ("Teams", _on_teams(teams))):
            rounds = [
                {case: await _each(rig, send) for case, send in cases.items()}
                for _ in range(ROUNDS)
            ]
            receiving = median(each["ignored"] for each in rounds)
            report.figure(f"{platform}: an event that is ignored", receiving, "ms")
            for case in list(cases)[1:]:
                more = median(each[case] - each["ignored"] for each in rounds)
                report.figure(f"{platform}: {case}, beyond that", more, "ms", 1)
        stored = set(await redis.keys()) - keys
        assert not (stored or rig.model.requests), stored
