"""Claims, wakes and finishes on a real Redis, with each step taken by hand."""

import asyncio
from contextlib import suppress
from hashlib import sha1

import pytest
from redis.asyncio import Redis
from redis.exceptions import ConnectionError as Disconnected
from redis.exceptions import TimeoutError as NoReply

from engine.machine.effects import Edit, Post, QuestionCard, Remark
from state import keys
from state.commit.change import Change
from state.commit.committer import Committer, Conflict
from state.commit.jobs import ALONE, CARD, EDIT, POST, TIMER, Job, Later
from state.connection import connect
from state.runs import parts
from state.runs.mailbox import Mailbox
from state.runs.retention import Retention
from state.runs.store import Store
from state.timings import Timings
from state.workers.claims import SWEEP_BATCH, Outbox
from state.workers.pool import WorkerPool
from tests.harness.waiting import eventually
from tests.machine.bench import Bench, confirm, skill_of

#: A batched change waits for half a sweep, so here it goes only when it is carried.
TIMINGS = Timings(sweep=600)
GATE = Bench(skill_of(confirm("gate")))
RUN = GATE.run.id


class Line(Redis):
    """A client that can lose the reply to its next script that writes."""

    loss = None

    def lose_reply(self, meanwhile=None, error=Disconnected):
        self.loss = meanwhile, error

    async def evalsha(self, *arguments):
        reply = await super().evalsha(*arguments)
        if self.loss and arguments[0] != sha1(parts.LOAD.encode()).hexdigest():
            (meanwhile, error), self.loss = self.loss, None
            if meanwhile:
                await meanwhile()
            raise error
        return reply


class Replica:
    def __init__(self, redis):
        self.redis, self.committer = redis, Committer(redis, TIMINGS)
        self.store = Store(redis, self.committer)
        self.outbox = Outbox(self.store, TIMINGS)

    async def save(self, *effects):
        stored = await self.store.load(RUN)
        await self.store.save(stored, stored.run, effects, Change())

    async def take(self, name):
        claims = await self.outbox.take([Job(RUN, name)])
        return claims[0] if claims else None

    def box(self, claim):
        return Mailbox(self.redis, claim, GATE.run)

    async def perform(self, claim, handle):
        async def show(claim):
            await handle(Mailbox(self.redis, claim, (await self.store.stored_in(claim)).run))

        await self.outbox.perform(claim, show)

    async def wake(self, name):
        change = Change()
        change.wake(Job(RUN, name))
        await self.committer.commit(change)

    async def is_due(self, name):
        return await self.redis.zscore(keys.DUE, f"{RUN}:{name}") is not None

    async def ride(self, claim, handle):
        """Returns the job's task once its finish waits for a commit to carry it."""
        handled = asyncio.Event()

        async def handle_and_tell(box):
            await handle(box)
            handled.set()

        task = asyncio.create_task(self.perform(claim, handle_and_tell))
        await handled.wait()
        return task


@pytest.fixture
async def one(redis_url):
    async with Line.from_url(redis_url, decode_responses=True) as redis:
        replica = Replica(redis)
        await replica.store.create(GATE.skill, GATE.run, [], Change())
        yield replica


@pytest.fixture
def other(one, redis):
    return Replica(redis)


def post(id, text="Hello"):
    return Post(id=id, notice=Remark(text=text))


def edit(id):
    return Edit(id=id, card=QuestionCard(question=GATE.run.question))


async def posted(box):
    box.posted({})


async def nothing(box):
    pass


async def test_a_job_has_one_worker_until_its_claim_is_released(one, other):
    await one.save(post(1))
    claim = await one.take(POST)
    assert await other.take(POST) is None
    await one.outbox.release(claim)
    assert await other.take(POST)
    assert not await one.outbox.hold(claim, 60)


async def test_only_a_post_that_an_earlier_worker_had_counts_as_begun(one, other):
    await one.save(post(1), post(2))
    claim, seen = await one.take(POST), []
    assert one.box(claim).begun is None
    await one.outbox.release(claim)

    async def send(box):
        seen.append((box.post.id, bool(box.begun)))
        box.posted({})

    await other.perform(await other.take(POST), send)
    assert seen == [(1, True), (2, False)]
    assert not await other.is_due(POST)


@pytest.mark.parametrize("is_reply_lost", [False, True])
async def test_a_wake_during_a_claim_gets_another_round(one, other, is_reply_lost):
    await one.save(post(1))
    seen = []

    async def send(box):
        seen.append(box.post and box.post.id)
        if len(seen) == 1:
            # It leaves the queue alone, so only the other's wake can bring it back.
            await other.wake(POST)
            if is_reply_lost:
                one.redis.lose_reply()

    await one.perform(await one.take(POST), send)
    assert seen == [1, 1]
    assert not await one.is_due(POST)


async def test_a_repeated_finish_leaves_the_next_workers_post_alone(one, other):
    await one.save(post(1))
    claim, taken = await one.take(POST), []

    async def go_on():
        await other.save(post(2))
        taken.append(await other.take(POST))

    one.redis.lose_reply(go_on)
    await one.perform(claim, posted)

    assert await one.take(POST) is None
    await other.outbox.release(taken[0])
    box = one.box(await one.take(POST))
    assert (box.post.id, bool(box.begun)) == (2, True)


async def test_a_repeated_commit_queues_its_post_once(one):
    one.redis.lose_reply()
    await one.save(post(1))
    assert await one.redis.llen(keys.posts(RUN)) == 1


@pytest.mark.parametrize("final", [False, True])
async def test_an_edit_that_was_replaced_meanwhile_is_still_made(one, other, final):
    card = edit(1).card.card
    await one.redis.hset(keys.cards(RUN), card, "where it is")
    await one.save(edit(1))
    claim, seen = await one.take(EDIT), []
    await other.save(edit(2))
    while claim.found:
        claim.outcome = Change(finishes=claim)
        box = one.box(claim)
        for each, stored in box.edits:
            seen.append((each.id, card in box.cards))
            box.edited(each, stored, final=final)
        await one.committer.commit(claim.outcome)

    assert seen == [(1, True), (2, True)]
    assert not await one.redis.exists(keys.edits(RUN))
    assert await one.redis.hexists(keys.cards(RUN), card) != final


async def test_a_finish_rides_on_a_commit_that_conflicts(one):
    await one.wake(CARD)
    job = await one.ride(await one.take(CARD), nothing)
    assert await one.is_due(CARD)
    with pytest.raises(Conflict):
        await one.committer.commit(Change(), RUN, 99)
    await job
    assert not await one.is_due(CARD)


async def test_a_finish_goes_by_itself_if_its_carrier_fails(one):
    await one.wake(CARD)
    job = await one.ride(await one.take(CARD), nothing)
    with pytest.raises(ValueError, match="surrogates"):
        await one.committer.commit(Change([["SET", "never sent", "\ud800"]]))
    await eventually(job.done, seconds=5)
    assert not await one.is_due(CARD)


async def test_a_repeated_finish_does_not_say_that_a_card_shows_what_it_used_to(one, other):
    async def show(box):
        box.note_at_the_end("run", "old")

    async def go_on():
        await other.wake(CARD)
        await other.box(await other.take(CARD)).note("run", "new")

    await one.wake(CARD)
    job = await one.ride(await one.take(CARD), show)
    one.redis.lose_reply(go_on, NoReply)
    with pytest.raises(NoReply):
        await one.committer.commit(Change())
    await job
    assert await one.redis.hget(keys.cards(RUN), "run") == "new"


async def test_a_post_that_outlasts_its_run_leaves_no_key(one):
    bench = Bench(GATE.skill)
    bench.choose(bench.labels[0])
    await one.store.save(await one.store.load(RUN), bench.run, [post(1)], Change())

    async def send(box):
        await Retention(runs=0, audit=0).apply(one.store)
        box.posted({"card": "where it is"})

    await one.perform(await one.take(POST), send)
    assert await one.redis.keys(f"*{RUN}*") == []


async def test_any_text_and_any_number_of_posts_pass_through_a_commit(one):
    odd = 'nul \0 \\u0000 "/" \x7f \u2028 \ufeff 😀'
    await one.save(*(post(id, odd) for id in range(8200)))
    claim = await one.take(POST)
    assert one.box(claim).post.notice.text == odd
    one.box(claim).posted({"card": odd})
    await one.committer.commit(claim.outcome)
    assert await one.redis.llen(keys.posts(RUN)) == 8199
    assert await one.redis.hget(keys.cards(RUN), "card") == odd


async def test_the_posts_of_a_newer_format_are_left_untouched(one):
    await one.save(post(1))
    await one.redis.hset(keys.run(RUN), "format", keys.FORMAT + 1)
    with pytest.raises(keys.NewerFormat):
        await one.perform(await one.take(POST), posted)
    assert not await one.redis.exists(keys.cards(RUN))
    assert await one.is_due(POST)


async def test_a_backlog_is_worked_off_a_batch_at_a_time(redis, redis_url, tmp_path):
    jobs = {f"r{number}:{POST}": 0 for number in range(SWEEP_BATCH * 3)}
    await redis.zadd(keys.DUE, jobs)
    running, at_once = set(), []

    async def show(claim):
        running.add(claim.job)
        at_once.append(len(running))
        await asyncio.sleep(0.2)  # as a platform takes its time
        running.remove(claim.job)

    async with connect(redis_url, tmp_path) as connection:
        store = Replica(connection.redis).store
        pool = WorkerPool(redis_url, store, Timings(grace=60), nothing, show)
        async with pool.open(), pool.working(Retention(runs=600, audit=600)):
            await eventually(lambda: len(at_once) == len(jobs))
    assert max(at_once) <= SWEEP_BATCH


async def lapse(replica, name):
    await replica.redis.delete(keys.claim(f"{RUN}:{name}"))


async def die_on(replica, name, times):
    await replica.wake(name)
    for _ in range(times):
        assert await replica.take(name)
        await lapse(replica, name)


async def performing(replica, claim):
    """Returns the task of a job that has begun, and never ends."""
    begun = asyncio.Event()

    async def hang(claim):
        begun.set()
        await asyncio.Event().wait()

    task = asyncio.create_task(replica.outbox.perform(claim, hang))
    await begun.wait()
    return task


async def stop(task):
    task.cancel()
    await asyncio.wait([task])


async def test_a_process_renews_a_lapsed_claim_and_does_not_take_over_from_itself(one, other):
    await one.wake("1")
    claim = await one.take("1")
    task = await performing(one, claim)
    await lapse(one, "1")
    assert await one.take("1") is None
    assert await one.outbox.hold(claim, 60)
    assert await other.take("1") is None
    await stop(task)


async def test_a_worker_that_has_lost_its_claim_is_not_counted_as_dead(one, other):
    await one.wake("1")
    claim = await one.take("1")
    await lapse(one, "1")
    successor = await other.take("1")
    assert not await one.outbox.hold(claim, 60)
    await other.outbox.release(successor)
    assert (await other.take("1")).found.deaths == 0


@pytest.mark.parametrize("name", ["1", POST, TIMER])
@pytest.mark.parametrize(
    ("ending", "deaths"),
    [
        (Later(0), 1),
        (asyncio.CancelledError(), 1),
        (Disconnected(), 1),
        (keys.NewerFormat(), 1),
        (MemoryError(), 2),
    ],
)
async def test_only_deaths_and_breakdowns_count_against_a_job(one, name, ending, deaths):
    async def fail(claim):
        raise ending

    await die_on(one, name, 1)
    with suppress(type(ending)):
        await one.outbox.perform(await one.take(name), fail)
    await one.outbox.overdue()
    await lapse(one, name)
    assert (await one.take(name)).found.deaths == deaths


@pytest.mark.parametrize("name", ["1", POST, TIMER])
async def test_a_job_that_gets_done_starts_afresh(one, name):
    await die_on(one, name, ALONE)
    await one.outbox.perform(await one.take(name), nothing)
    await one.wake(name)
    assert (await one.take(name)).found.deaths == 0


async def test_a_suspect_shares_its_process_with_no_job_that_has_seen_a_death(one, other):
    for name, times in {"1": ALONE, "2": ALONE, "3": 1, "4": 0}.items():
        await die_on(other, name, times)
    suspect, fresh = await one.outbox.take([Job(RUN, name) for name in "1234"])
    assert (suspect.job.name, fresh.job.name) == ("1", "4")
    task = await performing(one, suspect)
    assert await one.outbox.take([Job(RUN, "2"), Job(RUN, "3")]) == []
    await stop(task)

    task = await performing(one, await one.take("3"))
    assert await one.take("2") is None
    await stop(task)
    assert await one.take("2")
