import asyncio
import os
import shutil
import signal
import socket
import sys
from contextlib import AsyncExitStack, suppress
from datetime import timedelta
from pathlib import Path

import pytest
from docket import Docket, Worker
from redis.asyncio import Redis
from redis.exceptions import RedisError

from state.connection import Unavailable, connect, durability_warnings

OWNER = """
import asyncio, pathlib, sys
from state.connection import connect

async def main():
    async with connect(None, pathlib.Path(sys.argv[1])) as connection:
        await connection.redis.set("kept", "yes")
        print((await connection.redis.info())["process_id"], flush=True)
        await asyncio.Event().wait()

asyncio.run(main())
"""


async def server_pid(connection):
    return (await connection.redis.info())["process_id"]


async def answers(url):
    try:
        async with connect(url, Path()):
            return True
    except Unavailable:
        return False


async def refusal(url, data=Path()):
    with pytest.raises(Unavailable) as caught:
        async with connect(url, data):
            pass
    return str(caught.value)


async def test_what_was_stored_outlives_the_server(tmp_path):
    async with connect(None, tmp_path) as first:
        await first.redis.set("kept", "é")
    assert not await answers(first.url)
    async with connect(None, tmp_path) as second:
        assert await second.redis.get("kept") == "é"


async def test_the_server_is_durable_and_private(tmp_path):
    async with connect(None, tmp_path) as connection:
        assert await durability_warnings(connection.redis) == []
        assert (await connection.redis.info())["tcp_port"] == 0
        assert (tmp_path / "redis").stat().st_mode & 0o077 == 0


async def test_commands_that_start_together_share_one_server_until_the_last_leaves(tmp_path):
    stacks = [AsyncExitStack() for _ in range(4)]
    users = await asyncio.gather(*(s.enter_async_context(connect(None, tmp_path)) for s in stacks))
    pids = {await server_pid(user) for user in users}
    await asyncio.gather(*(stack.aclose() for stack in stacks[:2]))
    pids.add(await server_pid(users[-1]))
    await asyncio.gather(*(stack.aclose() for stack in stacks[2:]))
    assert len(pids) == 1
    assert not await answers(users[0].url)


async def test_the_server_of_a_killed_command_is_adopted_and_then_stopped(tmp_path):
    owner = await asyncio.create_subprocess_exec(
        sys.executable, "-c", OWNER, tmp_path, stdout=asyncio.subprocess.PIPE
    )
    orphan = int(await owner.stdout.readline())
    owner.kill()
    await owner.wait()
    async with connect(None, tmp_path) as connection:
        assert await server_pid(connection) == orphan
        assert await connection.redis.get("kept") == "yes"
    assert not await answers(connection.url)


async def test_a_killed_server_comes_back_with_its_data_for_every_user(tmp_path):
    async with connect(None, tmp_path) as one, connect(None, tmp_path) as two:
        await asyncio.gather(*(one.redis.incr("count") for _ in range(200)))
        killed = await server_pid(two)
        os.kill(killed, signal.SIGKILL)
        async with asyncio.timeout(20):
            while True:
                try:
                    if await server_pid(two) != killed and await two.redis.ping():
                        break
                except RedisError:
                    await asyncio.sleep(0.02)
        # Every pooled connection is stale, and none of them may fail a command.
        assert await asyncio.gather(*(one.redis.get("count") for _ in range(60))) == ["200"] * 60


async def test_a_command_can_end_while_it_restarts_the_server(tmp_path, monkeypatch):
    restarting = asyncio.Event()

    async def swallow_a_cancel(redis):
        """As a time-out inside redis-py can."""
        monkeypatch.undo()
        restarting.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

    async with asyncio.timeout(20), connect(None, tmp_path) as connection:
        killed = await server_pid(connection)
        monkeypatch.setattr(Redis, "ping", swallow_a_cancel)
        os.kill(killed, signal.SIGKILL)
        await restarting.wait()
    assert not await answers(connection.url)


@pytest.mark.parametrize("name", ["long" * 40, "é #1?%20"], ids=["long", "odd"])
async def test_the_queue_works_whatever_the_data_folder_is_called(tmp_path_factory, name):
    data = tmp_path_factory.mktemp("d") / name
    done = []

    async def task():
        done.append(True)

    async with connect(None, data) as first, connect(None, data) as second:
        assert await server_pid(first) == await server_pid(second)
        async with Docket("test", second.url, execution_ttl=timedelta(0)) as docket:
            await docket.add(task)()
            async with Worker(docket) as worker:
                await worker.run_until_finished()
    assert done == [True]


async def test_without_a_server_on_path_the_packaged_one_is_used_and_kept_to(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        async with connect(None, tmp_path) as connection:
            await connection.redis.set("kept", "yes")
    async with connect(None, tmp_path) as connection:
        assert (await connection.redis.info())["server_name"] == "valkey"
        assert await connection.redis.get("kept") == "yes"


async def test_a_server_on_path_is_preferred(tmp_path):
    program = shutil.which("valkey-server") or shutil.which("redis-server")
    if not program and not os.environ.get("CI"):
        pytest.skip("redis-server is not installed")
    async with connect(None, tmp_path) as connection:
        assert (await connection.redis.info())["executable"] == program


async def test_data_from_a_later_server_is_left_alone(tmp_path):
    (tmp_path / "redis").mkdir()
    (tmp_path / "redis/server.version").write_text("Redis 99.0\n")
    assert "written by Redis 99.0" in await refusal(None, tmp_path)


async def test_a_server_that_cannot_load_its_files_says_why(tmp_path):
    async with connect(None, tmp_path) as connection:
        await connection.redis.set("kept", "yes")
    for file in tmp_path.rglob("*.aof"):
        file.write_text("not a log\n")
    message = await refusal(None, tmp_path)
    assert "server.log" in message
    assert "Bad file format" in message


async def test_a_data_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    assert f"Cannot keep runs in {tmp_path}/file" in await refusal(None, tmp_path / "file")


@pytest.mark.parametrize(
    ("setting", "value", "remedy"),
    [
        ("appendonly", "no", "Set appendonly yes"),
        ("appendfsync", "everysec", "Set appendfsync always"),
        ("maxmemory-policy", "allkeys-lru", "Set maxmemory-policy noeviction"),
    ],
)
async def test_a_setting_that_can_lose_answers_gets_a_warning(tmp_path, setting, value, remedy):
    async with connect(None, tmp_path) as connection:
        await connection.redis.config_set(setting, value)
        [warning] = await durability_warnings(connection.redis)
    assert remedy in warning


async def test_a_wrong_password_is_named_but_not_shown(tmp_path):
    async with connect(None, tmp_path) as connection:
        await connection.redis.acl_setuser("bot", enabled=True, passwords=["+right-password"])
        message = await refusal(connection.url.replace("://", "://bot:hunter2-wrong@"))
    assert "did not accept the user name and password" in message
    assert "hunter2" not in message


async def test_an_unreachable_server_is_named_without_its_password():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{reserved.getsockname()[1]}"
        message = await refusal(f"redis://:hunter2-secret@{place}/0")
    assert f"Cannot use Redis at {place}" in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    "url",
    [
        "{socket}",
        "redis+cluster://:hunter2@127.0.0.1:{port}",
        "redis://:hunter2/x@127.0.0.1:{port}",
        "redis://:{port}#hunter2@127.0.0.1",
        "redis://:hunter2@127.0.0.1:{port}/runs",
        "unix://{socket}?pasword=hunter2",
        "redis+sentinel://:hunter2@127.0.0.1:{port}",
        "redis+sentinel://:{port}/hunter2@127.0.0.1/runs",
        "redis+sentinel://:hunter2@127.0.0.1:{port}/runs/first",
        "redis+sentinel://127.0.0.1:{port}/runs/0?pasword=hunter2",
    ],
)
async def test_a_malformed_url_gets_the_spelling(tmp_path, url):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        message = await refusal(url.format(port=reserved.getsockname()[1], socket=tmp_path / "s"))
    assert "Write redis://" in message
    assert "hunter2" not in message
