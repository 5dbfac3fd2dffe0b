"""A sender's own request starts a run in a destination, once, and only people approve it."""

import asyncio
import json
from urllib.parse import urlencode

import aiohttp
import pytest

from tests.fakes.slack import CHANNEL, OTHER_TEAM
from tests.harness import hooks, terminal
from tests.harness import team as teamwork
from tests.harness.chats.slack import run_cards
from tests.harness.hooks import SECRET, WHSEC, Sender, thread_of
from tests.harness.programs import Caller, token

cli = terminal.cli
pytestmark = pytest.mark.platforms("slack", "teams")

ECHO = {
    "name": "Echo",
    "inputs": [{"name": "text"}, {"name": "count", "type": "number", "default": 1}],
    "steps": [{"id": "rest", "type": "wait", "for": "0.01s"}],
    "output": {"summary": "Heard {{ inputs.text }}."},
}
CONFIRM = {"id": "sure", "type": "confirmation", "message": "Go on?"}
CONFIRM["options"] = [{"label": "Go", "action": "continue"}, {"label": "Stop", "action": "abort"}]
WRITE = {"id": "grant", "type": "tool", "tool": "skiller_createFile", "params": teamwork.GRANT}


@pytest.fixture
def team(deployment):
    del deployment.env["SKILLRELAY_MODEL"]
    deployment.slack.rate_limits = False
    return teamwork.Team(deployment)


def hook(**more):
    echo = {"skill": "echo", "inputs": {"text": "{{ body.text }}"}, "to": "ops"}
    return {"secret": SECRET} | echo | more


async def serve(deployment, **entries):
    alarms = deployment.slack.add_channel()
    deployment.skill("echo", ECHO)
    places = {"ops": {"slack": CHANNEL}, "alarms": {"slack": alarms}}
    deployment.configure(hooks=entries, destinations=places, notify_failures="alarms")
    return await deployment.serve(), lambda: [m.words for m in deployment.slack.visible(alarms)]


@pytest.mark.parametrize("platform", ["slack", "teams"])
async def test_people_in_the_destination_confirm_approve_and_cancel(
    team, deployment, platform, cli
):
    deployment.skill("grant", {"name": "Grant", "steps": [CONFIRM, WRITE]})
    deployment.configure(
        destinations={"ops": {platform: CHANNEL if platform == "slack" else team.board}},
        hooks={"ci": hook(skill="grant", inputs={}, approvers=["bo"])},
        api_tokens=token("ci"),
        policies=[{"skills": ["grant"], "run_by": ["ana"]}],
    )
    replica = await team.serve()
    sender, chat = Sender(replica, "ci"), getattr(team.ana, platform)
    run = await sender.send({})
    thread = await thread_of(chat, run)
    assert "Started by the ci webhook" in thread.run_card.words

    question = await thread.question("Go on?")
    assert "webhook ·" not in question.words
    assert "Only ana" in await team.di.refusal(question, "Go")
    await Caller(replica).read(run, 404)
    await Caller(replica).cancel(run, status=404)
    for path in ("/api/runs", "/mcp"):
        async with aiohttp.request("POST", replica.url + path, headers=hooks.bearer(b"")) as reply:
            assert reply.status == 401
    await thread.choose("Go")

    card = await thread.question("grants.log")
    assert "Only bo" in await team.ana.refusal(card)
    assert not team.granted
    await team.bo.press(card)
    await thread.ends("completed")
    assert team.granted
    exported = await cli("export", run["run_id"])
    assert exported.exit_code == 0, exported.output

    thread = await thread_of(chat, await sender.send({}))
    await thread.question("Go on?")
    assert "can cancel" in await team.di.refusal(thread.run_card, "Cancel")
    await team.bo.press(thread.run_card, "Cancel")
    await thread.ends("cancelled")


@pytest.mark.parametrize(
    ("policies", "cause"),
    [
        ([], "the ci webhook has no approvers"),
        ([{"tools": ["skiller_*"], "run_by": ["sre"], "approval": "none"}], "Only sre may call"),
    ],
)
async def test_a_hook_has_no_right_of_its_own_to_write(team, deployment, policies, cause):
    deployment.skill("grant", {"name": "Grant", "steps": [WRITE]})
    deployment.configure(policies=policies)
    replica, alarms = await serve(deployment, ci=hook(skill="grant", inputs={}))
    thread = await thread_of(team.ana.slack, await Sender(replica, "ci").send(b""))
    await thread.shows(cause)
    await team.ana.slack.until(alarms)
    assert not team.granted


async def test_each_sender_is_verified_and_its_repeats_start_nothing(team, deployment):
    replica, alarms = await serve(
        deployment,
        plain=hook(),
        hub=hook(verify="github"),
        pager=hook(verify="pagerduty"),
        standard=hook(verify="standard", secret=WHSEC),
    )
    plain, hub = Sender(replica, "plain"), Sender(replica, "hub", hooks.github)
    pager = Sender(replica, "pager", hooks.pagerduty)
    standard = Sender(replica, "standard", hooks.standard)
    body, other, runs = {"text": "é & 1+1"}, {"text": "other"}, []

    for sender in (hub, pager, standard):
        await Sender(replica, sender.url.rpartition("/")[2]).send(body, 401)
        await sender.send(other, 401, sender.sign(json.dumps(body).encode()))
    await plain.send(body, 401, {"Authorization": f"Bearer {SECRET}x"})
    await pager.send(body, 401, secrets=["an older secret"])
    await standard.send(body, 401, {"webhook-id": "msg_2"})
    await standard.send(body, 401, {"webhook-timestamp": "soon"})
    for age in (330, -330):
        assert "clocks" in (await standard.send(body, 401, age=age))["error"]
    await hub.send({"zen": "Be brief.", "hook_id": 1}, 204, {"X-GitHub-Event": "ping"})
    await pager.send({"event": {"event_type": "pagey.ping"}}, 204)

    for sender, id in ((hub, "X-GitHub-Delivery"), (pager, "X-Webhook-Id")):
        first, *again = await asyncio.gather(*(sender.send(body, 202, {id: n}) for n in "112"))
        assert [*again, await sender.send(body), await sender.send(other, 202, {id: "1"})] == [
            first
        ] * 4
        runs += [first, await sender.send(other, 202, {id: "3"})]
    runs += [await standard.send(body), await standard.send(body, id="msg_2")]
    assert await standard.send(body, age=200) == runs[-2]
    runs += [await plain.send(body, 202, {"Idempotency-Key": "1"})]
    assert await plain.send(other, 202, {"Idempotency-Key": "1"}) == runs[-1]
    runs += [await plain.send(body), await plain.send(b"\xef\xbb\xbf" + json.dumps(body).encode())]
    runs += [await hub.send(urlencode({"payload": json.dumps(body)}).encode())]

    await (await thread_of(team.ana.slack, runs[-1])).shows("Heard é & 1+1.")
    for run in runs:
        await thread_of(team.ana.slack, run)
    assert len({run["run_id"] for run in runs}) == len(run_cards(team.slack)) == 10
    assert alarms() == []


async def test_a_refusal_names_its_cause_to_the_sender_and_the_operator(team, deployment):
    inputs = {"text": "{{ body.text }} {{ headers | json }}", "count": "{{ body.count }}"}
    deployment.skill("secretive", ECHO | {"visibility": "private"})
    replica, alarms = await serve(
        deployment,
        alerts=hook(when='headers["x-state"] != "over"', inputs=inputs, starts_per_minute=1),
        hub=hook(verify="github"),
        talk=hook(skill="assistant"),
        secretive=hook(skill="secretive"),
    )
    alerts, hub = Sender(replica, "alerts"), Sender(replica, "hub", hooks.github)
    good, key = {"text": SECRET, "count": 2}, {"Idempotency-Key": "1"}

    await Sender(replica, "absent").send(good, 404)
    await alerts.send(good, 204, {"X-State": "over"})
    await hub.send(bytes(2**20 + 1), 401, secret="another")
    for body, status, cause in [
        (good | {"count": "many"}, 422, '"count" must be a number'),
        ({"count": 1}, 422, 'input "text" could not be filled in'),
        (b"text=1", 400, "not JSON"),
        (b'{"text": "\\ud800", "count": 1}', 400, "not JSON"),
        (b"[" * 5000, 400, "not JSON"),
        (bytes(2**20 + 1), 413, "over the limit"),
    ]:
        assert cause in (await alerts.send(body, status, key))["error"]
    await hub.send(bytes(2**20 + 1), 413)
    assert "message" in (await Sender(replica, "talk").send(good, 422))["error"]
    assert "is private" in (await Sender(replica, "secretive").send(good, 422))["error"]

    run = await alerts.send(good, 202, key)
    await alerts.send(good, 429)
    assert await alerts.send(good, 202, key) == run
    said = (await (await thread_of(team.ana.slack, run)).shows("Heard")).words
    assert "[redacted]" in said and "idempotency-key" in said
    assert SECRET not in said and "authorization" not in said

    await team.ana.slack.until(lambda: any("got a 429" in words for words in alarms()))
    assert len(alarms()) == 7  # One for each hook and status.
    assert '"count" must be a number' in alarms()[0]


async def test_a_template_reads_no_signature_and_no_secret(team, deployment):
    inputs = {"text": "{{ headers | json | upcase }}"}
    replica, _ = await serve(deployment, hub=hook(verify="github", inputs=inputs))
    run = await Sender(replica, "hub", hooks.github).send({}, 202, {"X-Token": SECRET})
    said = (await (await thread_of(team.ana.slack, run)).shows("Heard")).words
    assert "X-TOKEN" in said and SECRET.upper() not in said and "SHA256=" not in said


async def test_a_token_is_told_which_run_its_start_was_skipped_for(team, deployment):
    concurrency = {"key": "one", "on_conflict": "skip"}
    deployment.skill("sure", {"name": "Sure", "concurrency": concurrency, "steps": [CONFIRM]})
    deployment.configure(api_tokens=token("ci"))
    ci = Caller(await deployment.serve())
    live = await ci.start("sure")
    assert (await ci.start("sure", status=409))["run_id"] == live["run_id"]


async def test_a_burst_s_runs_all_end_in_their_destination_whoever_reads_it(team, deployment):
    team.slack.channels[CHANNEL].shared_with = (OTHER_TEAM,)
    replica, _ = await serve(deployment, ci=hook())
    runs = await asyncio.gather(*(Sender(replica, "ci").send({"text": n}) for n in range(15)))
    for number, run in enumerate(runs):
        await (await thread_of(team.ana.slack, run)).shows(f"Heard {number}.")


async def test_a_burst_is_not_held_to_a_person_s_limit(team, deployment):
    deployment.skill("echo", ECHO)
    deployment.configure(hooks={"ci": hook()}, destinations={"ops": {"slack": CHANNEL}})
    sender = Sender(await deployment.serve(role="web"), "ci")
    runs = await asyncio.gather(*(sender.send({"text": n}) for n in range(200)))
    assert len({run["run_id"] for run in runs}) == 200


async def test_doctor_says_which_hooks_could_never_start(cli, deployment, model):
    model.script("ready")
    deployment.skill("echo", ECHO)
    deployment.configure(
        public_url="https://bot.example.com",
        destinations={"ops": {"slack": CHANNEL}},
        hooks={
            "a": hook(approvers=["ana@example.com"]),
            "b": hook(inputs={}),
            "c": hook(inputs={"txet": "{{ body.text }}"}),
            "d": hook(inputs={"text": "x", "count": "many"}),
            "e": hook(skill="ehco"),
        },
    )
    done = await cli("doctor")
    said = " ".join(done.output.split())
    assert done.exit_code == 1
    assert "https://bot.example.com/hooks/a (bearer) starts echo in ops" in said
    for cause in ('"text" is required', 'no input "txet"', '"count" must be', "cannot start ehco"):
        assert cause in said
