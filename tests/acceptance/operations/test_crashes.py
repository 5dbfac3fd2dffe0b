"""Nothing that was acknowledged is lost, whichever process dies."""

from contextlib import contextmanager

import pytest

from tests.harness.chats.slack import run_cards
from tests.harness.redis_server import RedisServer, frozen
from tests.harness.waiting import eventually


def turn(number):
    return {"notes": f"notes-{number}", "question": f"Is it question-{number}?"}


@pytest.mark.parametrize("store", ["REDIS_URL", "embedded"])
async def test_the_game_survives_kill_9_while_waiting_and_mid_call(deployment, ana, model, store):
    if store == "embedded":
        del deployment.env["REDIS_URL"]
    model.script(turn(1))
    process = await deployment.spawn()
    thread = await ana.start('mind-reader "an animal"')
    await thread.question("question-1")
    process.kill()

    process = await deployment.spawn()
    in_flight = model.hold(turn(0))
    await thread.choose("No")
    await eventually(in_flight.arrived.is_set)
    process.kill()

    model.script(turn(2), {"guess": "an otter", "why": "It fits."})
    await deployment.serve()
    await thread.question("question-2")
    await thread.choose("I'm ready — guess now!")
    await thread.choose("Yes! 🎉 You got it")
    await thread.ends("completed")

    _first, interrupted, repeated, _guess = model.prompts
    assert repeated == interrupted
    assert all(words in repeated for words in ("an animal", "notes-1", "answered: No"))
    assert len(thread.messages) == 4
    await ana.until(lambda: not any(message.labels for message in thread.messages))


async def test_a_post_cut_off_by_kill_9_is_found_and_not_repeated(deployment, ana, slack):
    process = await deployment.spawn(model=False)
    slack.fail("chat.postMessage", "hold", stored=True, when=lambda post: post.get("thread_ts"))
    thread = await ana.start("gate")
    card = await thread.question()
    await thread.choose("Open")
    process.kill()

    await deployment.serve()
    await thread.ends("completed")
    assert "chose “Open”" in (await thread.settled(card)).words
    assert thread.text.count("Open the gate?") == 1


async def test_a_click_that_was_committed_but_never_handed_over_is_still_acted_on(
    deployment, ana, model, redis
):
    model.script("A draft.", "Polished.")
    web, worker = await deployment.serve(role="web"), await deployment.serve(role="worker")
    thread = await ana.start("note tides")
    await thread.question()
    await worker.stop()
    await thread.choose("Keep")
    await web.stop()
    # Without the workers' queue, only what the commit itself wrote is left.
    queue = [key for key in await redis.keys() if not key.startswith("sr:")]
    await redis.delete(*queue)
    assert len(model.requests) == 1

    await deployment.serve(role="worker")
    await thread.shows("Polished.")


@contextmanager
def killed(server):
    server.kill()
    yield
    server.start()


@pytest.fixture
def own_redis(deployment, tmp_path):
    with RedisServer(tmp_path / "own-redis", durable=True) as server:
        deployment.env["REDIS_URL"] = server.url
        yield server


@pytest.mark.parametrize("outage", [killed, frozen])
async def test_without_redis_nothing_is_confirmed_and_trying_again_is_safe(
    own_redis, deployment, ana, bo, slack, outage
):
    replica = await deployment.serve()
    thread = await ana.start("loop")
    card = await thread.question()

    with outage(own_redis):
        assert (await ana.person.press(card, "Again")).status == 503
        told = await ana.until(lambda: ana.person.private and ana.person.private[-1])
        assert "not confirmed" in told.words.lower()
        assert "again is safe" in told.words
        assert thread.messages[0].labels == ["Again", "Enough"]
        event = await bo.person.mention("gate")
        assert event.status >= 500

    async def is_back():
        return thread.run_id in (await ana.ask("runs")).words

    await eventually(is_back)
    await thread.choose("Again")
    await thread.choose("Enough")
    await thread.ends("completed")
    assert thread.text.count("Once more?") == 2
    retried = await bo.run_from(slack.deliver(event.delivery, retry=1))
    await retried.question("Open the gate?")
    assert len(run_cards(slack)) == 2
    await replica.stop()
