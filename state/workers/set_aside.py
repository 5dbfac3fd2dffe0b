"""Giving up a job that keeps killing its workers, and failing its run."""

from contextlib import suppress

import structlog
from redis.asyncio import Redis

from engine.machine import events
from engine.machine.effects import Post, Remark
from state import keys
from state.commit import jobs
from state.commit.change import Claim
from state.commit.jobs import Later
from state.relay import Relay
from state.runs.mailbox import Mailbox
from state.runs.store import NoSuchRun
from state.workers.claims import Handler

log = structlog.get_logger()

_PARKED_SECONDS = 3600
_SHOWING = "Showing one of the run's messages"


def guarded(handler: Handler, relay: Relay, redis: Redis) -> Handler:
    """The handler, but for jobs that have killed too many workers."""

    async def perform(claim: Claim) -> None:
        job, deaths = claim.job, claim.found.deaths if claim.found else 0
        # A line has no run to fail, and giving it up would hold its key for ever.
        if deaths < jobs.SET_ASIDE or job.name == jobs.LINE:
            await handler(claim)
        elif deaths < jobs.PARKED:
            log.error("job set aside", run_id=job.run, job=job.name, attempts=deaths)
            with suppress(NoSuchRun):
                await _set_aside(relay, redis, claim, deaths)
        else:
            log.error("job parked: its run cannot even be failed", run_id=job.run, job=job.name)
            raise Later(_PARKED_SECONDS)

    return perform


async def _set_aside(relay: Relay, redis: Redis, claim: Claim, deaths: int) -> None:
    job, effect, what = claim.job, None, "The run's next piece of work"
    if job.name in jobs.VIEW_JOBS:
        what, box = _SHOWING, Mailbox(redis, claim, (await relay.stored_in(claim)).run)
        _drop_views(box, job.name)
        if job.name == jobs.POST and box.run.turn and box.run.ended:
            await box.make_way(relay.lines)  # The post that is dropped may be the one to do that.
        if job.name == jobs.POST and box.run.ended and _is_own_notice(box.post):
            # A notice of this notice would go the same way, for ever.
            return
    elif job.name != jobs.TIMER:
        effect = int(job.name)
        claim.outcome.add("HDEL", keys.run(job.run), f"work:{effect}")
    message = (
        f"{what} was set aside, since the process that did it broke down {deaths} times. "
        "It may need too much memory: use less data, or ask the operator to look in the log."
    )
    event = events.SetAside(message, effect, cleans_up=deaths < jobs.WITHOUT_CLEAN_UP)
    await relay.apply(job.run, event, claim.outcome)


def _is_own_notice(post: Post | None) -> bool:
    return bool(post and isinstance(post.notice, Remark) and post.notice.text.startswith(_SHOWING))


def _drop_views(box: Mailbox, job: str) -> None:
    if job == jobs.EDIT:
        for edit, stored in box.edits:
            box.edited(edit, stored, final=False)
    elif box.post:
        box.posted({})
