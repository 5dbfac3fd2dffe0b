"""What check, doctor, explain, test and export make of conditions, lookups and standing."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.acceptance.cli.test_skill_tests import run_as_test
from tests.harness import team as teamwork
from tests.harness import terminal

cli, team = terminal.cli, teamwork.team

PAY = {"tools": ["pay"]}
TIERS = [
    PAY | {"if": "params.amount < 100", "approval": "none"},
    PAY | {"if": "params.amount >= 100", "approval": {"approvers": "manager", "standing": "1h"}},
    PAY | {"if": "params.amount > 1000", "deny": "Too much."},
]
STEP = {"type": "tool", "tool": "pay", "params": {"amount": "{{ inputs.amount }}"}}
REFUND = {
    "name": "Refund",
    "inputs": [{"name": "amount", "type": "number"}],
    "steps": [STEP | {"id": "first"}, STEP | {"id": "second"}],
}
MANAGER = {
    "tool": "hr",
    "params": {"who": "{{ run.requester.id }}"},
    "value": "{{ result.manager }}",
}


def takes(**types):
    return {"type": "object", "properties": {n: {"type": kind} for n, kind in types.items()}}


@pytest.fixture
async def paid(deployment, team):
    """The writes that have been sent. Only Ana has a manager."""
    sent = []

    async def hr(request):
        return web.json_response({"manager": "bo" if request.query["who"] == "U0ANA" else None})

    async def pay(request):
        sent.append(await request.json())
        return web.json_response({})

    app = web.Application()
    app.add_routes([web.get("/hr", hr), web.post("/pay", pay)])
    async with TestServer(app) as server:
        url = str(server.make_url("/"))
        tools = {
            "hr": {"method": "GET", "url": url + "hr", "read_only": True}
            | {"schema": takes(who="string")},
            "pay": {"method": "POST", "url": url + "pay", "schema": takes(amount="number")},
        }
        deployment.configure(http_tools=tools, policies=TIERS, lookups={"manager": MANAGER})
        deployment.skill("refund", REFUND)
        yield sent


async def test_explain_says_what_the_gate_would_do_and_sends_no_write(cli, deployment, paid):
    async def explained(*words):
        done = await cli("explain", "pay", *words, "--json")
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)

    [small] = await explained("amount=99.5")
    assert (small["outcome"], small["arguments"]) == ("sent", {"amount": 99.5})
    assert [rule["holds"] for rule in small["rules"]] == [True, False, False]

    first, second = await explained("amount=100", "--as", "ana", "--skill", "refund")
    assert (first["step"], second["step"], first["lookups"]) == (
        "first",
        "second",
        {"manager": ["bo"]},
    )
    [[stage]] = first["approvals"]
    assert (stage["approvers"], stage["standing"]) == (["bo"], "3600s")

    assert (await explained("amount=100"))[0]["outcome"] == "unknown"
    assert "gave nobody" in (await explained("amount=100", "--as", "cy"))[0]["reason"]
    assert (
        "It is denied. A policy denies pay: Too much."
        in (await cli("explain", "pay", "amount=1001")).stdout
    )
    [doubtful] = await explained()
    assert doubtful["outcome"] == "denied" and doubtful["rules"][0]["holds"] is None

    for words, cause in (
        (["amount=lots"], "must be a number"),
        (["100"], "name=value"),
        (["--as", "sre"], "not one person"),
        (["--skill", "greeter"], "No step of greeter"),
    ):
        done = await cli("explain", "pay", *words)
        assert done.exit_code == 2 and cause in done.output, done.output

    token = {"token": "x" * 16, "tools": ["hr"], "owner": "ana"}
    deployment.configure(api_tokens={"reader": token, "payer": token | {"token": "y" * 16} | PAY})
    assert (await explained("amount=100", "--as", "payer"))[0]["lookups"] == {"manager": ["bo"]}
    assert "may not call pay" in (await explained("amount=1", "--as", "reader"))[0]["reason"]
    deployment.configure(
        people={"ana": {"slack": "U0ANA", "email": "ana@example.com"}},
        groups={},
        policies=[PAY | {"if": "requester.email == 'ana@example.com'", "approval": "none"}],
    )
    for who in ("ana", "payer", "slack:U0ANA", "Ana@example.com"):
        assert (await explained("amount=1", "--as", who))[0]["outcome"] == "sent"
    assert not paid


async def test_check_lists_each_condition_and_standing_only_where_it_is_offered(
    cli, deployment, paid
):
    steps = [STEP | {"id": "plain"}, STEP | {"id": "grave", "impact_level": "high"}]
    deployment.skill("refund", REFUND | {"steps": steps})
    plain, grave = (
        each["message"] for each in json.loads((await cli("check", "refund", "--json")).stdout)
    )
    assert "If params.amount < 100, it needs NO approval." in plain
    assert "approval of manager (may be given for 1 hour)." in plain
    assert "If params.amount > 1000, it is never sent. A policy denies pay: Too much." in plain
    assert "Otherwise it needs the approval of the requester." in plain
    assert "NO approval" not in grave and "1 hour" not in grave

    deployment.skill("refund", REFUND | {"steps": [steps[0] | {"approval": {"standing": "1h"}}]})
    done = await cli("check", "refund")
    assert done.exit_code == 1 and "Move it to a policy" in done.stdout
    assert '"standing"' not in (await cli("schema")).stdout


async def test_check_and_doctor_name_rules_that_do_not_fit_the_tools(cli, deployment, paid):
    deployment.env = {"REDIS_URL": deployment.env["REDIS_URL"], "COLUMNS": "400"}
    deployment.env["SKILLRELAY_SECRET_KEY"] = "k" * 32
    deployment.skill("note", {"name": "Note", "steps": [STEP | {"id": "a", "tool": "wiki_put"}]})
    deployment.configure(
        retention="30m",
        public_url="http://127.0.0.1:3000",
        mcp_servers={"wiki": {"url": "http://127.0.0.1:1/mcp", "oauth": {"as": "person"}}},
        assistant={"tools": ["wiki_*"]},
        lookups={
            name: MANAGER | {"tool": tool}
            for name, tool in {"manager": "pay", "owner": "wiki_get"}.items()
        },
        api_tokens={"agent": {"token": "x" * 16, "tools": ["pay", "wiki_*", "crm_*"]}},
        policies=[
            TIERS[1],
            PAY | {"if": "params.amout > 1 || requester.mail == 'params.x'", "deny": "No."},
            {"tools": ["wiki_put"], "if": "params.page == 'a'", "deny": "No."},
        ],
    )
    for words in (["check", "refund"], ["doctor"]):
        said = (await cli(*words)).stdout
        for fault in (
            "cannot use pay, which counts as a write",
            "cannot use wiki_get, which needs a person's own account",
            '"crm_*" matches no tool',
            "has no approvers, so a call of pay fails",
            'Give it an "owner"',
            'params.amout, which pay does not declare. Did you mean "amount"?',
            'requester.mail, which does not exist. Did you mean "email"?',
            'longer than "retention"',
        ):
            assert fault in said, said
        assert said.count("matches no tool") == 1 and said.count("its condition") == 2, said
        assert "cannot start" not in said, said


async def test_a_test_has_conditions_lookups_and_standing_approvals(cli, deployment, paid):
    folder = deployment.folder / "skills" / "refund"
    rules = f"policies: {json.dumps(TIERS)}\n"
    large, both = "inputs: {amount: 200}\n", "tools: {first: [Ok], second: [Ok]}\n"
    hour = "{choose: Approve for 1 hour, by: bo}"
    for story in (
        f"inputs: {{amount: 5}}\n{both}expect: {{writes: [pay, pay]}}",
        "inputs: {amount: 2000}\nexpect: {status: failed, that: [error contains 'Too much']}",
        f"{large}{both}lookups: {{manager: bo}}\nexpect: {{writes: [pay, pay]}}\n"
        f"answers: [{{choose: Approve, by: cy, refused: Only}}, {hour}]",
        f"{large}tools: {{first: [Ok]}}\nlookups: {{manager: bo}}\n"
        f"answers: [{hour}, {{do: end}}]\nexpect: {{status: waiting, writes: [pay]}}",
        f"{large}lookups: {{manager: [bo, {{gives: cy, at: 1h}}]}}\n"
        "answers: [{choose: Approve, by: bo, at: 2h}]\nexpect: {status: waiting, writes: []}",
        f"{large}lookups: {{manager: [{{fail: Down}}]}}\nexpect: {{status: failed}}",
    ):
        done = await run_as_test(cli, folder, rules + story)
        assert "1 passed, 0 failed" in done.stdout, (story, done.output)


async def test_a_standing_approval_lasts_through_a_tests_conversation(cli, deployment):
    deployment.skill("talk", {}, {"SKILL.md": "---\nname: talk\ndescription: Pays.\n---\nPay.\n"})
    folder = deployment.folder / "skills" / "talk"
    (folder / "skill.yaml").unlink()
    turn = {"says": "Pay.", "tools": ["Ok"], "expect": {"writes": ["pay"]}}
    turn["replies"] = [{"calls": [{"tool": "pay", "arguments": {"amount": 200}}]}, "Paid."]
    approving = turn | {"answers": [{"choose": "Approve for 1 hour", "by": "bo"}]}
    waits = {"from": "cy", "replies": turn["replies"][:1], "expect": {"status": "waiting"}}
    test = {"policies": TIERS, "lookups": {"manager": "bo"}, "toolbox": {"pay": {}}}
    test["messages"] = [approving, turn, waits | {"says": "Me too."}]
    done = await run_as_test(cli, folder, json.dumps(test))
    assert "1 passed, 0 failed" in done.stdout, done.output


async def test_real_runs_under_these_rules_are_exported_and_audited(cli, team, paid):
    await team.serve()
    covered = await team.ana.slack.start("refund 200")
    card = await covered.question()
    await team.bo.press(card, "Approve for 1 hour")
    await covered.ends("completed")
    await team.bo.press(await covered.shows("Approved in advance"), "End it")
    assert len(paid) == 2
    for who, amount in ((team.ana, 2000), (team.cy, 200)):
        await (await who.slack.start(f"refund {amount}")).ends("failed")

    runs = json.loads((await cli("runs", "--json")).stdout)
    for run, holds in zip(
        runs, ("do: end", "deny: Too much.", "fail: It gave nobody."), strict=True
    ):
        done = await cli("export", run["run_id"])
        assert done.exit_code == 0 and holds in done.stdout, done.output
    log = (await cli("audit")).stdout
    assert all(f"  {what}  " in log for what in ("denied", "looked_up", "standing_ended"))
    assert log.count('"until": "2') == log.count('"until"') >= 3, log
