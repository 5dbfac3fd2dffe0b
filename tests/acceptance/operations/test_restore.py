"""Backup and restore, as docs/operations.md describes them."""

import json
import shutil
import subprocess

import redis

from tests.harness import terminal
from tests.harness.machine import program
from tests.harness.redis_server import RedisServer
from tests.harness.waiting import eventually

cli = terminal.cli


async def waiting_run(cli):
    return json.loads((await cli("run", "decision-log", "A", "B", "--json")).stdout)["run_id"]


async def approve_the_only_run(cli, deployment, run_id):
    (listed,) = json.loads((await cli("runs", "--json")).stdout)
    assert (listed["run_id"], listed["status"]) == (run_id, "waiting")
    assert (await cli("resume", run_id, "--choose", "Approve")).exit_code == 0
    assert len(list(deployment.folder.glob("workspace/**/*.md"))) == 1
    assert f"{run_id}  decision-log  completed  by " in (await cli("runs")).stdout


async def test_a_copy_of_the_data_folder_brings_a_waiting_run_back(cli, deployment):
    del deployment.env["REDIS_URL"]
    data, backup = deployment.folder / "data", deployment.folder / "backup"
    run_id = await waiting_run(cli)
    shutil.copytree(data, backup)
    await waiting_run(cli)

    shutil.rmtree(data)
    shutil.copytree(backup, data)

    await approve_the_only_run(cli, deployment, run_id)


async def test_an_rdb_file_brings_a_waiting_run_back(cli, deployment):
    folder = deployment.folder / "restored"
    folder.mkdir()
    run_id = await waiting_run(cli)
    url = deployment.env["REDIS_URL"]
    with redis.Redis.from_url(url) as client:
        client.config_set("repl-diskless-sync-delay", 0)
    subprocess.run([program("redis-cli"), "-u", url, "--rdb", folder / "dump.rdb"], check=True)

    with RedisServer(folder) as loading, redis.Redis.from_url(loading.url) as client:
        client.config_set("appendonly", "yes")
        busy = ("aof_rewrite_in_progress", "aof_rewrite_scheduled")
        await eventually(lambda: not any(map(client.info("persistence").get, busy)))

    with RedisServer(folder, durable=True) as restored:
        deployment.env["REDIS_URL"] = restored.url
        await approve_the_only_run(cli, deployment, run_id)


async def test_an_admin_cancels_an_approved_write_before_any_worker_starts(
    cli, deployment, ana, bo
):
    deployment.configure(admins=[f"slack:{bo.person.id}"])
    replica = await deployment.serve()
    thread = await ana.start("decision-log A B")
    card = await thread.question("Saving the decision")
    await replica.stop()
    await deployment.serve(role="web")
    await ana.person.press(card, "Approve")
    assert "  running  " in (await cli("runs")).stdout

    await bo.ask(f"cancel {thread.run_id}")
    await deployment.serve()

    await thread.ends("cancelled")
    assert not list(deployment.folder.glob("workspace/**/*.md"))
