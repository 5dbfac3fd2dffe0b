"""A Redis that is full or paused, a replica that is held up, and jobs that kill their workers."""

import asyncio
import time
from dataclasses import replace

import aiohttp
import pytest
from structlog.testing import capture_logs

from engine.machine import events
from state import keys
from state.commit.committer import Committer
from state.commit.jobs import PARKED, SET_ASIDE, WITHOUT_CLEAN_UP, Job, Later
from state.relay import Relay
from state.runs import audit
from state.runs.store import Store
from state.workers.claims import Outbox
from state.workers.set_aside import guarded
from tests.fakes.rest import FakeRest
from tests.harness import terminal
from tests.harness.deployment import QUICK
from tests.harness.redis_server import frozen
from tests.harness.waiting import eventually

cli = terminal.cli

GRANT = {"id": "grant", "type": "tool", "tool": "iam_grant"}
ASK = {"id": "ask", "type": "confirmation", "message": "Go on?"}
ASK["options"] = [{"label": "Go", "action": "continue"}]
LOOK = {"id": "look", "type": "tool", "tool": "iam_look"}


@pytest.fixture(autouse=True)
async def rest(deployment):
    async with FakeRest() as server:
        tools = {
            "iam_look": server.tool("GET", "/me", read_only=True),
            "iam_grant": server.tool("POST", "/grants"),
        }
        deployment.configure(http_tools=tools)
        deployment.skill("grant", {"name": "Grant", "steps": [GRANT]})
        yield server


async def write_under_way(ana, rest):
    rest.answer("hang", method="POST")
    thread = await ana.start("grant")
    await thread.choose("Approve")
    await eventually(rest.calls)
    return thread


async def is_done_once(thread, rest):
    await thread.ends("completed")
    return len(rest.calls("POST")) == 1 and "unknown" not in thread.text


def hold_up(monkeypatch, kind, *, is_committed):
    """Stops the first such event at its commit. Returns: it has arrived; it may go on."""
    apply, arrived, resumed = Relay.apply, asyncio.Event(), asyncio.Event()

    async def slowly(relay, run_id, event, *more, **options):
        if not isinstance(event, kind) or arrived.is_set():
            return await apply(relay, run_id, event, *more, **options)
        applied = is_committed and await apply(relay, run_id, event, *more, **options)
        arrived.set()
        await resumed.wait()
        return applied or await apply(relay, run_id, event, *more, **options)

    monkeypatch.setattr(Relay, "apply", slowly)
    return arrived, resumed


async def text_of(replica, path):
    async with aiohttp.request("GET", replica.url + path, raise_for_status=True) as reply:
        return await reply.text()


async def test_a_full_redis_is_reported_and_still_loses_what_is_past_its_time(
    deployment, ana, cli, redis, redis_server
):
    replica = await deployment.serve()
    ended = await ana.start("gate")
    await ended.choose("Open")
    await ended.ends("completed")
    waiting = await ana.start("gate")
    card = await waiting.question()
    assert await text_of(replica, "/readyz") == "ok"
    assert "skillrelay_redis_full 0.0" in await text_of(replica, "/metrics")
    await replica.stop()
    await redis.zadd(keys.DUE, {"overdue:1": 0})
    deployment.configure(retention="1s", audit_retention="1s")

    async def is_freed():
        return not await redis.keys(f"sr:*:{ended.run_id}") and not await redis.xlen(keys.AUDIT)

    with redis_server.full():
        with capture_logs() as lines:
            replica = await deployment.serve()
            await eventually(is_freed)
        assert "Redis is full" in {line["event"] for line in lines}
        assert "Redis does not answer" not in {line["event"] for line in lines}
        assert "Redis is full" in await text_of(replica, "/readyz")
        assert "skillrelay_redis_full 1.0" in await text_of(replica, "/metrics")
        assert (await ana.person.press(card, "Open")).status == 503
        assert "✗ Redis" in (report := (await cli("doctor")).output) and "is full" in report
        assert "Redis is full" in (await cli("run", "gate")).output

    await waiting.choose("Open")
    await waiting.ends("completed")


async def test_a_full_redis_still_takes_the_result_of_a_write(bot, ana, rest, redis, redis_server):
    thread = await write_under_way(ana, rest)
    with redis_server.full():
        rest.release()
        await eventually(lambda: redis.zscore(keys.ENDED, thread.run_id))
    assert await is_done_once(thread, rest)


async def test_a_pause_of_redis_leaves_a_live_write_with_its_sender(
    deployment, ana, rest, redis_server
):
    for _ in range(2):
        await deployment.serve()
    thread = await write_under_way(ana, rest)
    # Nothing is to happen, so there is no condition.
    with frozen(redis_server):
        await asyncio.sleep(QUICK.lease * 1.2)
    await asyncio.sleep(QUICK.lease)
    rest.release()
    assert await is_done_once(thread, rest)


async def test_a_sender_that_was_held_up_does_not_send_what_has_been_run_again(
    deployment, ana, rest, redis, monkeypatch
):
    first = await deployment.serve(timings=replace(QUICK, sweep=3600))
    arrived, resumed = hold_up(monkeypatch, events.CallStarting, is_committed=True)
    thread = await ana.start("grant")
    await thread.choose("Approve")
    await arrived.wait()

    async def lapsed(*_, **__):
        return False

    with monkeypatch.context() as asleep:
        asleep.setattr(Outbox, "hold", lapsed)
        await deployment.serve()
        await thread.choose("Run it again")
    await thread.choose("Approve")
    await thread.ends("completed")
    resumed.set()
    await first.stop()

    assert len(rest.calls("POST")) == 1
    assert "write_not_sent" in [entry["what"] async for entry in audit.entries(redis)]


@pytest.mark.parametrize(
    ("event", "is_committed", "roles"),
    [
        (events.CallStarting, True, ["all"]),
        (events.CallReturned, False, ["all"]),
        (events.CallReturned, False, ["web", "worker"]),
    ],
)
async def test_a_stop_at_either_commit_of_a_write_does_not_lose_it(
    deployment, ana, rest, monkeypatch, event, is_committed, roles
):
    for role in roles:
        replica = await deployment.serve(role=role, timings=replace(QUICK, drain=0.3))
    arrived, resumed = hold_up(monkeypatch, event, is_committed=is_committed)
    thread = await ana.start("grant")
    await thread.choose("Approve")
    await arrived.wait()
    with capture_logs() as lines:
        stopping = asyncio.create_task(replica.stop())
        await eventually(lambda: "waiting for a write" in str(lines) or stopping.done())
    resumed.set()
    await stopping

    await deployment.serve()
    assert await is_done_once(thread, rest)


async def kill_workers(redis, thread, is_job, times):
    """Each takes the job, as a worker does, and is not heard of again."""
    jobs = map(Job.parse, await redis.zrange(keys.DUE, 0, -1))
    [job] = [job for job in jobs if job.run == thread.run_id and is_job(job.name)]
    for _ in range(times):
        assert await Outbox(Store(redis, Committer(redis, QUICK)), QUICK).take([job])
        await redis.delete(keys.claim(str(job)))
    return job


@pytest.mark.parametrize(
    ("is_job", "deaths", "cleans_up"),
    [
        (str.isdigit, SET_ASIDE, True),
        (str.isdigit, WITHOUT_CLEAN_UP, False),
        ("timer".__eq__, SET_ASIDE, True),
        ("edit".__eq__, SET_ASIDE, True),
    ],
    ids=["work", "work whose failure kills too", "timer", "edit"],
)
async def test_a_job_that_keeps_killing_its_workers_fails_its_run_and_no_other(
    deployment, ana, rest, redis, is_job, deaths, cleans_up
):
    step = LOOK if is_job is str.isdigit else {"id": "nap", "type": "wait", "for": "1s"}
    tidy = LOOK | {"id": "tidy", "always": True}
    deployment.skill("heavy", {"name": "Heavy", "steps": [ASK, step, ASK | {"id": "more"}, tidy]})
    await deployment.serve(role="web")
    worker = await deployment.serve(role="worker")
    guilty, innocent = await ana.start("heavy"), await ana.start("heavy")
    for thread in guilty, innocent:
        await thread.question()
    await worker.stop()
    for thread, times in (guilty, deaths), (innocent, SET_ASIDE - 1):
        await thread.choose("Go")
        await kill_workers(redis, thread, is_job, times)

    await deployment.serve(role="worker")
    await guilty.shows(f"set aside, since the process that did it broke down {deaths} times")
    await guilty.ends("failed")
    await innocent.choose("Go")
    await innocent.ends("completed")
    assert len(rest.calls()) == (step is LOOK) + 1 + cleans_up
    assert ("left undone: tidy" in guilty.text) != cleans_up


async def test_a_post_that_keeps_killing_its_workers_is_left_out(deployment, ana, redis):
    await deployment.serve(role="web")
    worker = await deployment.serve(role="worker")
    thread = await ana.start("loop")
    await thread.question()
    await worker.stop()
    await thread.choose("Again")
    await kill_workers(redis, thread, "post".__eq__, SET_ASIDE)

    await deployment.serve(role="worker")
    await thread.shows("Showing one of the run's messages was set aside")
    await thread.ends("failed")
    assert thread.text.count("Once more?") == 1


async def test_a_run_whose_every_post_kills_its_workers_comes_to_rest(
    deployment, ana, redis, monkeypatch
):
    await deployment.serve(role="web")
    worker = await deployment.serve(role="worker")
    thread = await ana.start("loop")
    await thread.question()
    await worker.stop()
    await thread.choose("Again")
    tried = []

    def deadly(handler, *others):
        async def perform(claim):
            if claim.job.name != "post":
                return await handler(claim)
            tried.append(claim)
            await redis.sadd(keys.attempts(str(claim.job)), *range(SET_ASIDE))
            raise Later(0)

        return guarded(perform, *others)

    async def is_at_rest():
        assert len(tried) < 6
        return not await redis.exists(keys.posts(thread.run_id))

    monkeypatch.setattr("skillrelay.wiring.guarded", deadly)
    await deployment.serve(role="worker")
    await eventually(is_at_rest)
    assert await status_of(redis, thread) == "failed"


async def status_of(redis, thread):
    return (await Store(redis, Committer(redis, QUICK)).load(thread.run_id)).run.status


@pytest.mark.parametrize("is_job", [str.isdigit, "timer".__eq__], ids=["work", "timer"])
async def test_a_job_whose_run_cannot_even_be_failed_is_parked(
    deployment, ana, rest, redis, is_job
):
    step = LOOK if is_job is str.isdigit else {"id": "nap", "type": "wait", "for": "1s"}
    deployment.skill("heavy", {"name": "Heavy", "steps": [ASK, step]})
    await deployment.serve(role="web")
    worker = await deployment.serve(role="worker")
    thread = await ana.start("heavy")
    await thread.question()
    await worker.stop()
    await thread.choose("Go")
    job = await kill_workers(redis, thread, is_job, PARKED)

    async def is_put_off():
        return await redis.zscore(keys.DUE, str(job)) > time.time() + 600

    with capture_logs() as lines:
        await deployment.serve(role="worker")
        await eventually(is_put_off)
    assert str(lines).count("job parked") == 1
    assert await status_of(redis, thread) == "running"
    assert not rest.calls()
    assert await redis.ttl(keys.attempts(str(job))) > 0
