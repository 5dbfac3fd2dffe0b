"""REST tools in Slack, on a server that records what reaches it."""

import json
from urllib.parse import unquote

import pytest

from tests.fakes.rest import TOKEN, FakeRest
from tests.harness import terminal
from tests.harness.contents import everything_in

cli = terminal.cli

LOOK = {"id": "look", "type": "tool", "tool": "iam_look", "output": "found"}
PARAMS = {"user": "{{ inputs.user }}", "note": "{{ outputs.found }}"}
GRANT = {"id": "grant", "type": "tool", "tool": "iam_grant", "params": PARAMS}
AWKWARD = "../../admins?all=1#@localhost\r\nX-Evil: 1"


@pytest.fixture(autouse=True)
async def rest(deployment):
    async with FakeRest() as server:
        tools = {
            "iam_look": server.tool("GET", "/me", read_only=True),
            "iam_grant": server.tool("POST", "/users/{user}/grants"),
        }
        deployment.configure(http_tools=tools)
        inputs = [{"name": "user", "default": AWKWARD}]
        deployment.skill("grant", {"name": "Grant", "inputs": inputs, "steps": [LOOK, GRANT]})
        yield server


async def test_arguments_stay_data_and_an_echoed_secret_shows_nowhere(
    deployment, ana, slack, redis, rest
):
    rest.answer(200, f"You are {TOKEN}", method="GET")
    rest.answer(403, {"error": f"Not allowed: Bearer {TOKEN}"}, method="POST")
    replica = await deployment.spawn(model=False)
    thread = await ana.start("grant")
    await thread.question("iam_grant")
    assert rest.calls("POST") == []
    await thread.choose("Approve")
    await thread.ends("failed")
    await thread.shows("HTTP 403")

    [sent] = rest.calls("POST")
    assert [unquote(part) for part in sent.target.split("/")] == ["", "users", AWKWARD, "grants"]
    assert sent.body == {"note": "You are [redacted]"}
    assert sent.headers["Authorization"] == f"Bearer {TOKEN}" and "X-Evil" not in sent.headers
    stored = await everything_in(redis)
    shown = json.dumps([message.as_json() for message in slack.sent])
    assert all("You are" in text and "Not allowed" in text for text in (stored, shown))
    assert replica.log
    assert TOKEN.partition("/")[2] not in stored + shown + replica.log


async def test_a_write_that_times_out_has_an_unknown_outcome(deployment, cli, rest):
    deployment.configure(tool_timeout="1s")
    rest.answer("hang", method="POST")
    done = await cli("run", "grant", "--choose", "Approve", "--json")
    assert json.loads(done.stdout)["question"]["kind"] == "outcome"
    assert len(rest.calls("POST")) == 1


async def test_a_write_run_again_after_a_502_has_the_same_idempotency_key(deployment, ana, rest):
    grant = rest.tool("POST", "/users/{user}/grants", idempotency_header="Idempotency-Key")
    deployment.configure(
        http_tools={"iam_grant": grant, "iam_look": rest.tool("GET", "/me", read_only=True)}
    )
    rest.answer(502, "Bad gateway", method="POST", times=1)
    await deployment.serve()
    thread = await ana.start("grant")
    for label in ("Approve", "Run it again", "Approve"):
        await thread.choose(label)
    await thread.ends("completed")
    first, second = (call.headers["Idempotency-Key"] for call in rest.calls("POST"))
    assert first == second


async def test_a_result_that_is_cut_is_said_to_be(deployment, ana, rest):
    deployment.skill("look", {"name": "Look", "steps": [LOOK]})
    rest.answer(200, ["x" * 100] * 11_000)
    await deployment.serve()
    thread = await ana.start("look")
    await thread.shows("was cut to 1,000,000 characters")


async def test_check_lists_the_write_and_not_the_read(cli):
    [write] = json.loads((await cli("check", "skills/grant", "--json")).stdout)
    assert write["message"].endswith("iam_grant, which needs the approval of the requester.")


async def test_a_file_tools_name_cannot_be_taken(deployment, cli, rest):
    deployment.configure(http_tools={"createFile": rest.tool("POST", "/")})
    done = await cli("check", "skills/grant")
    assert done.exit_code == 2 and "A file tool has this name" in done.stderr
