"""An outside agent calls the team's tools through the gate, with the official client."""

import asyncio
import base64
import re
from pathlib import Path

import aiohttp
import pytest
import yaml
from mcp.shared.exceptions import MCPError
from redis.asyncio import Redis

from bots.api.mcp import tools
from engine.tools import mcp_results
from state import keys
from state.runs import relayed
from tests.fakes.mcp_server import TOKEN, TOOLS, FakeMcp
from tests.harness import team as teamwork
from tests.harness.programs import Caller, bearer, mcp_over_http, mcp_over_stdio, token
from tests.harness.waiting import eventually

team = teamwork.team
pytestmark = pytest.mark.platforms("slack", "teams")
CREATE = "tracker_create_issue"
UNASKED = [{"tools": ["tracker_*"], "approval": "none"}]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    tracker = FakeMcp(tmp_path_factory.mktemp("tracker"), "http")
    with asyncio.Runner() as runner:
        runner.run(tracker.start())
        yield tracker
        runner.run(tracker.kill())


@pytest.fixture
def tracker(server, team, deployment):
    server.reset()
    agent = token("ci", [], tools=["tracker_*"], owner="ana", approvers=["sre"], to="board")
    deployment.configure(mcp_servers={"tracker": server.config}, api_tokens=agent)
    return server


@pytest.fixture
async def stored(deployment):
    async with Redis.from_url(deployment.env["REDIS_URL"], decode_responses=True) as redis:
        yield redis


def words(result):
    return "\n".join(part.text for part in result.content)


def run_of(result):
    assert result.is_error
    return re.search(r'run_id "(\w+)"', words(result))[1]


def cards(team):
    return [each for each in team.teams.posted(team.board) if "Approve" in each.labels]


async def fill(member, card, label, **values):
    person = member.teams.person
    form = (await person.press(card, label)).shown
    ack = await person.press(form, form.labels[0], values)
    assert ack.status == 200 and not (ack.shown and ack.shown.inputs), ack


async def released(stored):
    async def is_released():
        return not await stored.keys(keys.relayed("*"))

    await eventually(is_released)


async def test_a_token_sees_and_hears_of_only_what_it_may_call(team, tracker, deployment):
    step = {"id": "ask", "type": "confirmation", "message": "Sure?"}
    deployment.skill("tracker_fail", {"name": "Mine", "steps": [step]})
    deployment.configure(
        api_tokens=token("ci", ["tracker_fail"], tools=["tracker_*"], owner="ana") | token("old"),
        policies=[
            {"tools": ["tracker_delete_issue"], "deny": "Never."},
            {"tools": ["tracker_crash"], "run_by": ["di"]},
            {"tools": ["tracker_get_issue"], "run_by": ["sre"]},
        ],
    )
    replica = await team.serve()
    async with mcp_over_http(replica) as agent, mcp_over_http(replica, "old") as old:
        listed = (await agent.list_tools()).tools
        offered = {f"tracker_{name}" for name in TOOLS.keys() - {"delete_issue", "crash"}}
        assert sorted(each.name for each in listed[:-2]) == sorted(offered)
        create = next(each for each in listed if each.name == CREATE)
        assert (create.description, create.input_schema) == ("Create issue", TOOLS["create_issue"])
        assert (await agent.call_tool("tracker_fail", {})).structured_content["status"] == "waiting"
        for name in (
            "tracker_delete_issue",
            "tracker_crash",
            "tracker_crush",
            "skiller_createFile",
        ):
            assert words(await agent.call_tool(name, {})) == f'This token has no tool "{name}".'
        assert 'mean "tracker_get_issue"' in words(await agent.call_tool("tracker_get_isue", {}))

        assert not {each.name for each in (await old.list_tools()).tools} & (
            offered - {"tracker_fail"}
        )
        for name in ("tracker_get_issue", "#tracker_get_issue"):
            assert (await old.call_tool(name, {"id": 1})).is_error
    for name in ("ci", "old"):
        await Caller(replica, name).start("#tracker_get_issue", {"id": 1}, status=403)
    assert tracker.calls() == []


async def test_a_read_gives_the_tool_s_own_result_and_is_soon_forgotten(
    team, tracker, deployment, stored, monkeypatch
):
    def file(text):
        blob = base64.b64encode(text.encode()).decode()
        return {"type": "resource", "resource": {"uri": "file:///a", "blob": blob}}

    picture = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
    odd = {"a": "{{ run.id }}", "b": [1.0, None, "", 2**70, {"c": False}]}
    own = {"content": [picture, file("A note.")], "structuredContent": odd}
    deployment.configure(
        starts_per_minute=1,
        policies=[{"tools": ["tracker_get_issue"], "if": "params.id == 13", "deny": "Unlucky."}],
    )
    async with mcp_over_http(await team.serve()) as agent:

        async def echo(result):
            given = await agent.call_tool("tracker_get_echo", {"result": result})
            return given.model_dump(by_alias=True, exclude_none=False, exclude_unset=True)

        assert own.items() <= (await echo(own)).items()
        assert repr(tracker.calls("get_echo")) == repr([{"result": own}])
        assert (await echo({"content": [file(TOKEN)]}))["content"] == [file("[redacted]")]
        assert (await echo({"content": [picture], "isError": True}))["isError"]
        for name, arguments, said in [
            ("tracker_search_issues", {"query": f"a {TOKEN}"}, "secrets"),
            ("tracker_get_issue", {"id": "one"}, "must be a whole number"),
            ("tracker_get_issue", {"id": "13"}, "Unlucky."),
        ]:
            result = await agent.call_tool(name, arguments)
            assert result.is_error and said in words(result)
        assert len(tracker.calls()) == 3
        monkeypatch.setattr(mcp_results, "REPLY_SIZE", 50)
        assert "the limit is 50" in (await echo(own))["content"][-1]["text"]

    assert await stored.keys(keys.run("*")) and not await stored.keys(keys.index("*"))
    monkeypatch.setattr(relayed, "FLEETING", 0)

    async def is_forgotten():
        return not await stored.keys(keys.run("*"))

    await eventually(is_forgotten)


async def test_twenty_repeats_make_one_card_and_the_agent_hears_of_an_edit(
    team, tracker, deployment, stored, monkeypatch
):
    monkeypatch.setattr(tools, "WAIT", 0)
    approval = {"approvers": ["sre"], "allow_self": False}
    deployment.configure(starts_per_minute=3, policies=[{"tools": [CREATE], "approval": approval}])
    call = {"title": "{{ 1 }}", "priority": 2, "undeclared": 1.0}
    async with (
        mcp_over_http(await team.serve()) as one,
        mcp_over_http(await deployment.serve(role="web")) as two,
    ):
        repeats = [(one, call), (two, call | {"priority": "2"})] * 10
        told = await asyncio.gather(*(agent.call_tool(CREATE, given) for agent, given in repeats))
        (run_id,) = set(map(run_of, told))
        assert "Nothing is done yet" in words(told[0]) and "sre (not ana)" in words(told[0])
        card = await team.on_board()
        assert "Only sre" in await team.ana.refusal(card)
        await fill(team.bo, card, "Edit", title="Better")
        edited = await eventually(lambda: [each for each in cards(team) if "Better" in each.words])
        assert "Being asked in chat: sre." in words(await one.call_tool(CREATE, call))
        await team.cy.press(edited[0])
        done = await two.call_tool("skillrelay_read_run", {"run_id": run_id, "until": "end"})
        assert not done.is_error and "Created issue 1: Better" in words(done)
        assert "Bo changed this call's arguments" in words(done)
        assert repr(tracker.calls()) == repr([("create_issue", call | {"title": "Better"})])

        await released(stored)
        assert run_of(await one.call_tool(CREATE, call)) != run_id
        await fill(team.bo, await team.on_board(), "Revise", reason="We have that one.")
        monkeypatch.setattr(tools, "WAIT", 25)
        sent_back = await two.call_tool(CREATE, call)
        assert sent_back.is_error and "Bo sent this call back: We have that one." in words(
            sent_back
        )
    assert len(tracker.calls()) == 1


async def test_a_token_holds_at_most_twenty_cards(team, tracker, deployment, monkeypatch):
    monkeypatch.setattr(tools, "WAIT", 0)
    deployment.configure(starts_per_minute=21)
    replica = await team.serve()
    async with mcp_over_http(replica) as agent:
        calls = [{"title": f"Issue {n}"} for n in range(25)]
        told = await asyncio.gather(*(agent.call_tool(CREATE, call) for call in calls))
        held = [n for n, result in enumerate(told) if "20 calls that wait" not in words(result)]
        assert len(held) == 20
        for n, expected in zip(held[:2], ("Nothing is done yet", "21 runs"), strict=True):
            assert run_of(await agent.call_tool(CREATE, calls[n])) == run_of(told[n])
            await Caller(replica).cancel({"run_id": run_of(told[n])})
            assert expected in words(await agent.call_tool(CREATE, {"title": f"After {n}"}))


async def test_a_write_that_failed_or_is_in_doubt_is_not_repeated_unasked(
    team, tracker, deployment, stored, monkeypatch
):
    deployment.configure(policies=UNASKED, api_tokens=token("ci", [], tools=["tracker_*"]))
    replica = await team.serve()
    async with mcp_over_http(replica) as agent:
        failed = await agent.call_tool("tracker_fail", {})
        assert failed.is_error and failed.content[0].text == "The tracker is read-only today"
        tracker.answer_with(504)
        assert "may have happened" in words(await agent.call_tool(CREATE, {"title": "A"}))
        tracker.answer_with(None)
        for name, arguments in [("tracker_fail", {}), (CREATE, {"title": "A"})] * 2:
            await released(stored)
            assert "has no approvers" in words(await agent.call_tool(name, arguments))
    assert tracker.calls() == [("fail", {})]


@pytest.mark.parametrize("how", ["closed", "cancelled"])
async def test_a_result_that_nobody_listened_for_is_kept(team, tracker, deployment, stored, how):
    deployment.configure(policies=UNASKED)
    replica, other = await team.serve(), await deployment.serve(role="web")

    async def post(to, **message):
        body, headers = {"jsonrpc": "2.0", **message}, bearer("ci")
        async with aiohttp.request("POST", f"{to.url}/mcp", json=body, headers=headers) as got:
            return await got.text()

    def call():
        params = {"name": CREATE, "arguments": {"title": "A"}}
        return post(replica, id=7, method="tools/call", params=params)

    tracker.hold()
    first = asyncio.create_task(call())
    await tracker.called("create_issue")
    if how == "closed":
        first.cancel()
    else:
        await post(other, method="notifications/cancelled", params={"requestId": 7})
    tracker.release()
    await asyncio.wait([first])
    await eventually(lambda: stored.zcard(keys.ENDED))
    (key,) = await stored.keys(keys.relayed("*"))
    assert relayed.JOINED - 60 < await stored.ttl(key) <= relayed.JOINED
    assert "Created issue 1" in await call()
    await released(stored)
    assert "Created issue 2" in await call()


async def test_on_stdio_a_cancelled_call_is_joined_and_a_delivered_one_is_not(
    tracker, deployment, stored
):
    deployment.configure(policies=UNASKED)
    async with mcp_over_stdio(deployment) as agent:
        tracker.hold()
        first = asyncio.create_task(agent.call_tool(CREATE, {"title": "A"}))
        await tracker.called("create_issue")
        first.cancel()
        await asyncio.wait([first])
        await agent.list_tools()
        tracker.release()
        await eventually(lambda: stored.zcard(keys.ENDED))
        for number in (1, 2):
            done = await agent.call_tool(CREATE, {"title": "A"})
            assert words(done) == f"Created issue {number}: A"


async def test_the_agent_gives_up_and_comes_back_after_a_kill(team, tracker, deployment):
    first = await deployment.spawn(model=False)
    await team.di.teams.person.install(team.board)
    async with mcp_over_http(first) as agent:
        await agent.list_tools()
        with pytest.raises(MCPError, match="timed out"):
            await agent.call_tool(CREATE, {"title": "A"}, read_timeout_seconds=0.5)
    card = await team.on_board()
    await team.bo.press(card)
    await team.ana.teams.until(lambda: "is done" in team.teams.posted(team.board)[-1].words)
    first.kill()
    async with mcp_over_http(await deployment.serve()) as agent:
        done = await agent.call_tool(CREATE, {"title": "A"})
    assert not done.is_error and words(done) == "Created issue 1: A"
    assert tracker.calls() == [("create_issue", {"title": "A"})] and not cards(team)


async def test_a_file_tool_s_repeat_gets_its_result_though_the_file_has_changed(
    team, deployment, monkeypatch
):
    monkeypatch.setattr(tools, "WAIT", 0)
    note = deployment.folder / "workspace" / "a.md"
    note.parent.mkdir(exist_ok=True)
    note.write_text("old")
    deployment.configure(api_tokens=token("ci", [], tools=["*"], approvers=["bo"], to="board"))
    call = "skiller_replaceInFile", {"filePath": "a.md", "search": "old", "replace": "new"}
    async with mcp_over_http(await team.serve()) as agent:
        run_of(await agent.call_tool(*call))
        await team.bo.press(await team.on_board())
        await eventually(lambda: note.read_text() == "new")
        monkeypatch.setattr(tools, "WAIT", 25)
        done = await agent.call_tool(*call)
    assert not done.is_error and "a.md" in words(done)


async def test_the_guide_s_configuration_works(team, tracker, deployment):
    guide = (Path(__file__).parents[3] / "docs" / "gateway.md").read_text(encoding="utf-8")
    settings = yaml.safe_load(re.search(r"```yaml\n(.*?)```", guide, re.DOTALL)[1])
    settings["mcp_servers"]["tracker"] |= {key: tracker.config[key] for key in ("url", "headers")}
    deployment.env["ANA_TOKEN"] = token("ci")["ci"]["token"]
    deployment.configure(**settings, groups={})
    async with mcp_over_http(await team.serve()) as agent:
        found = await agent.call_tool("tracker_search_issues", {"query": "doors"})
        assert words(found) == "Found 2 issues about doors"
        creating = asyncio.create_task(agent.call_tool(CREATE, {"title": "A"}))
        (card,) = await team.ana.slack.until(lambda: [m for m in team.slack.messages if m.labels])
        await team.ana.press(card)
        assert words(await creating) == "Created issue 1: A"
