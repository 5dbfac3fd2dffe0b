"""What connecting says of Sentinels and replicas, and which replies wait for them."""

import asyncio
from pathlib import Path

import pytest
from redis.exceptions import OutOfMemoryError, RedisError

from state.connection import Unavailable, connect
from state.replication import Unreplicated
from tests.harness.machine import free_port
from tests.harness.redis_server import frozen
from tests.harness.sentinel import NAME, Replicated


@pytest.fixture
async def nodes(tmp_path):
    with Replicated(tmp_path, replicas=2, password="sentinels-own") as nodes:
        await nodes.start()
        nodes.bare_url, nodes.url = nodes.url, nodes.url + "?sentinel_password=sentinels-own"
        yield nodes


async def verdict(url, wanted):
    async with connect(url, Path(), wanted) as connection:
        return await connection.replication.verdict()


async def refusal(url):
    with pytest.raises(Unavailable) as caught:
        await verdict(url, 0)
    return str(caught.value)


async def test_each_topology_is_told_what_it_keeps(nodes, redis_url):
    assert (await verdict(redis_url, 0))[0] is True
    for wanted, is_safe, words in [
        (0, None, "can lose a click or send a write twice. Set `redis_replicas: 2`"),
        (1, None, "only if it promotes the replica that is furthest ahead"),
        (2, True, "any failover keeps the guarantees"),
        (3, False, "confirm: 2, and `redis_replicas` is 3"),
    ]:
        for url in (nodes.url, nodes.primary.url):
            good, text = await verdict(url, wanted)
            assert (good, words in text) == (is_safe, True), text
    # One that is down can come back behind, and be promoted.
    nodes.replicas[0].kill()
    assert "has 2 replicas and `redis_replicas` is 1" in (await verdict(nodes.url, 1))[1]


async def test_a_sentinel_url_that_cannot_work_says_why(nodes):
    assert "needs the right ?sentinel_password=" in await refusal(nodes.bare_url)
    assert f"watches {NAME}, and not that name" in await refusal(nodes.url.replace(NAME, "other"))
    server = f"127.0.0.1:{nodes.primary.port}"
    assert f"{server} does not answer as a Sentinel" in await refusal(
        f"redis+sentinel://{server}/{NAME}"
    )
    place = f"127.0.0.1:{nodes.sentinel_ports[0]}"
    assert f"Write redis+sentinel://{place}/" in await refusal(f"redis://:sentinels-own@{place}")
    away = f"127.0.0.1:{free_port()}"
    assert f"{away} cannot be reached (Error" in await refusal(f"redis+sentinel://{away}/{NAME}")
    with_one_away = nodes.url.replace("://", f"://{away},")
    assert (await verdict(with_one_away, 2))[0] is True


@pytest.mark.parametrize("wanted", [0, 1])
async def test_one_refusal_ends_the_connections_to_a_demoted_primary(tmp_path, wanted):
    with Replicated(tmp_path, sentinels=0) as nodes:
        await nodes.start()
        async with connect(nodes.url, Path(), wanted) as connection:
            redis = connection.redis
            await asyncio.gather(*(redis.set("kept", "yes") for _ in range(4)))
            await nodes.switch_over()
            with pytest.raises(RedisError):
                await redis.set("kept", "no")
            await asyncio.gather(*(redis.set("kept", "again") for _ in range(4)))


async def test_every_kind_of_reply_waits_for_the_replicas(tmp_path, monkeypatch):
    with Replicated(tmp_path, sentinels=0) as nodes:
        await nodes.start()
        async with connect(nodes.url, Path(), 1) as connection:
            redis = connection.redis
            await redis.set("kept", "yes")
            with nodes.primary.full():
                assert await redis.get("kept") == "yes"
                with pytest.raises(OutOfMemoryError):
                    await redis.set("more", "no")

            read = redis.parse_response

            async def closed_after_its_reply(link, *more, **options):
                reply = await read(link, *more, **options)
                await link.disconnect()
                return reply

            with monkeypatch.context() as patched, pytest.raises(RedisError):
                patched.setattr(redis, "parse_response", closed_after_its_reply)
                try:
                    raise LookupError("What its caller is dealing with")
                except LookupError:
                    await redis.get("kept")

            # Frozen, it stays connected and has all that these connections wrote.
            await asyncio.gather(*(redis.get("kept") for _ in range(4)))
            with frozen(nodes.replicas[0]):
                await connection.replication.redis.set("kept", "no longer")
                replies = await asyncio.gather(
                    redis.get("kept"),
                    redis.eval("return redis.call('GET', 'kept')", 0),
                    redis.pipeline().get("kept").execute(),
                    redis.pipeline(transaction=False).get("kept").execute(),
                    return_exceptions=True,
                )
            assert [type(reply) for reply in replies] == [Unreplicated] * 4
            assert await redis.get("kept") == "no longer"
