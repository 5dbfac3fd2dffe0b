"""Whole runs against the protocol's reference servers."""

import asyncio
import json
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest
from jsonschema import Draft202012Validator

from engine.tools.settings import McpServer
from engine.tools.toolbox import Toolbox
from skillrelay.playground.program import LOOPBACK
from tests.fakes.model import tool_calls
from tests.harness.machine import free_port
from tests.peers.installed import node_peer, python_peer


def step(id, tool, **params):
    return {"id": id, "type": "tool", "tool": tool, "params": params, "output": id}


async def start(deployment, ana, server, steps, summary):
    deployment.configure(mcp_servers={"peer": server})
    deployment.skill("job", {"name": "Job", "steps": steps, "output": {"summary": summary}})
    await deployment.serve()
    return await ana.start("job")


def toolbox(folder, server):
    servers = {"peer": McpServer(**server)}
    return Toolbox(servers, folder, allow_outside=False, protected=[], timeout=60)


@pytest.fixture
async def everything(request):
    """Over stdio, or over the HTTP transport that the test names."""
    command, transport = node_peer("mcp-server-everything"), getattr(request, "param", "stdio")
    if transport == "stdio":
        yield {"command": command, "args": [transport]}
        return
    port = free_port()
    env = {"PATH": os.environ["PATH"], "PORT": str(port), "NODE_OPTIONS": f'-r "{LOOPBACK}"'}
    process = await asyncio.create_subprocess_exec(
        command, transport, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    try:
        await process.stderr.readuntil(f"port {port}".encode())
        yield {"url": f"http://127.0.0.1:{port}/{'sse' if transport == 'sse' else 'mcp'}"}
    finally:
        process.kill()
        await process.communicate()


@pytest.mark.parametrize("everything", ["stdio", "streamableHttp"], indirect=True)
async def test_everything_gives_structured_content_and_takes_an_approved_call(
    deployment, ana, everything
):
    steps = [
        step("weather", "peer_get-structured-content", location="Chicago"),
        step("sum", "peer_get-sum", a="2", b=3),
        step("said", "peer_echo", message="Tromsø 🙂 {{ outputs.weather.humidity | times: 0 }}"),
    ]
    server = everything | {"read_only": ["get-*"]}
    thread = await start(deployment, ana, server, steps, "{{ outputs.sum }} {{ outputs.said }}")
    await thread.question("peer_echo")
    await thread.choose("Approve")
    await thread.shows("The sum of 2 and 3 is 5. Echo: Tromsø 🙂 0")
    await thread.ends("completed")


async def test_each_kind_of_content_is_read_or_named(tmp_path, everything):
    async with toolbox(tmp_path, everything) as box:
        for name, arguments, words in [
            ("get-tiny-image", {}, "[image left out: image/png]"),
            ("get-resource-links", {"count": 2}, "[link to "),
            ("get-resource-reference", {"resourceType": "Text"}, "plaintext resource"),
            ("get-resource-reference", {"resourceType": "Blob"}, "[file left out: "),
            ("get-annotated-message", {"messageType": "success"}, "completed"),
            ("trigger-long-running-operation", {"duration": 0.1, "steps": 2}, "completed"),
        ]:
            result = await box.send(await box.prepare(name, arguments))
            assert not result.is_error and words in result.text


@pytest.mark.parametrize("everything", ["sse"], indirect=True)
async def test_the_old_transport_is_named(tmp_path, everything):
    async with toolbox(tmp_path, everything) as box:
        await box.tools()
        assert "speaks the older HTTP+SSE transport" in box.troubles()["peer"]


async def test_a_model_is_offered_every_file_tool_and_writes_once_approved(
    deployment, ana, model, tmp_path
):
    (folder := tmp_path / "notes").mkdir()
    (note := folder / "a.md").write_text("The door sticks.")
    server = {"command": node_peer("mcp-server-filesystem"), "args": [str(folder)]}
    server["read_only"] = ["read_*"]
    async with toolbox(tmp_path, server) as box:
        names = [tool.name for tool in await box.tools() if tool.name.startswith("peer_")]
    edits = [{"oldText": "sticks", "newText": "is oiled"}]
    model.script(
        tool_calls(("peer_read_text_file", {"path": str(note), "head": None})),
        tool_calls(("peer_edit_file", {"path": str(note), "edits": json.dumps(edits)})),
        "Mended.",
    )
    mend = {"id": "mend", "type": "llm", "message": "Mend it", "tools": names, "output": "said"}
    thread = await start(deployment, ana, server, [mend], "{{ outputs.said }}")
    await thread.question("peer_edit_file")
    assert note.read_text() == "The door sticks."
    await thread.choose("Approve")
    await thread.ends("completed")

    assert note.read_text() == "The door is oiled."
    assert "The door sticks." in model.requests[1]["messages"][-1]["content"]
    offered = model.requests[0]["tools"]
    assert len(offered) == len(names) > 10
    for tool in offered:
        Draft202012Validator.check_schema(tool["function"]["parameters"])


async def test_git_commits_once_approved(deployment, ana, tmp_path):
    def git(*words):
        return subprocess.check_output(["git", "-C", repo, *words], text=True)

    (repo := tmp_path / "repo").mkdir()
    git("init", "--quiet")
    git("config", "user.name", "Ana")
    git("config", "user.email", "ana@example.com")
    git("commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--message", "Begin")
    (repo / "a.md").write_text("a")
    server = {"command": python_peer("git", "mcp-server-git"), "read_only": ["git_log"]}
    steps = [
        step("add", "peer_git_add", repo_path=str(repo), files=["a.md"]),
        step("commit", "peer_git_commit", repo_path=str(repo), message="Oil the door"),
        step("log", "peer_git_log", repo_path=str(repo), max_count="1", end_timestamp=None),
    ]
    thread = await start(deployment, ana, server, steps, "Logged {{ outputs.log }}")
    await thread.choose("Approve")
    await thread.question("peer_git_commit")
    assert git("log", "--format=%s") == "Begin\n"
    await thread.choose("Approve")
    await thread.ends("completed")
    assert git("log", "--format=%s") == "Oil the door\nBegin\n"
    await thread.shows("Logged Commit history")


@pytest.mark.parametrize(
    ("label", "status", "rows"),
    [("Approve", "completed", [("Tromsø",)]), ("Reject", "rejected", [])],
)
async def test_sqlite_gains_a_row_only_if_approved(deployment, ana, tmp_path, label, status, rows):
    def sql(query):
        with closing(sqlite3.connect(tmp_path / "a.db")) as database:
            return database.execute(query).fetchall()

    sql("CREATE TABLE towns (name TEXT)")
    server = {
        "command": python_peer("sqlite", "mcp-server-sqlite"),
        "args": ["--db-path", str(tmp_path / "a.db")],
        "read_only": ["read_query"],
    }
    steps = [
        step("add", "peer_write_query", query="INSERT INTO towns VALUES ('Tromsø')"),
        step("towns", "peer_read_query", query="SELECT name FROM towns"),
    ]
    thread = await start(deployment, ana, server, steps, "Read {{ outputs.towns }}")
    await thread.question("peer_write_query")
    assert sql("SELECT * FROM towns") == []
    await thread.choose(label)
    await thread.ends(status)
    assert sql("SELECT * FROM towns") == rows
    if rows:
        await thread.shows("Read [{'name': 'Tromsø'}]")
