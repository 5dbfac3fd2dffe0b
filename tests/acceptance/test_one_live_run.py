"""`concurrency`: one live run for each key."""

import asyncio
import json

import pytest

from state import keys
from state.runs import history
from tests.fakes.model import tool_calls
from tests.fakes.rest import FakeRest
from tests.fakes.slack import CHANNEL
from tests.harness import terminal
from tests.harness.chats.slack import run_cards
from tests.harness.clock import Clock
from tests.harness.programs import Caller, token
from tests.harness.talks.slack import SlackTalk
from tests.harness.talks.stage import echo
from tests.harness.waiting import eventually

cli, tty = terminal.cli, terminal.tty
SHIP = {"id": "ship", "type": "tool", "tool": "ci_ship", "params": {"tag": "{{ inputs.tag }}"}}
UNDO = {"id": "undo", "type": "tool", "tool": "ci_undo", "always": True}
GATE = {"id": "gate", "type": "confirmation", "message": "Go on?"}
GATE["options"] = [{"label": "Go", "action": "continue"}]


def keyed(on_conflict, *steps, key="{{ inputs.service }}", **more):
    return {
        "name": "Deploy",
        "inputs": [{"name": "service"}, {"name": "tag", "default": "v0"}],
        "concurrency": {"key": key, "on_conflict": on_conflict},
        "steps": list(steps or [SHIP]),
        **more,
    }


def call(skill, service, **more):
    return {"id": "call", "type": "skill", "ref": skill, "inputs": {"service": service}, **more}


@pytest.fixture
async def rest(deployment, slack):
    slack.rate_limits = False
    del deployment.env["SKILLRELAY_MODEL"]
    async with FakeRest() as server:
        tools = {f"ci_{name}": server.tool("POST", f"/{name}") for name in ("ship", "undo")}
        deployment.configure(http_tools=tools, api_tokens=token("ci"), starts_per_minute=1000)
        yield server


def shipped(rest):
    return [each.body["tag"] for each in rest.calls("POST", "/ship")]


def card_says(thread, words):
    return thread.chat.until(lambda: words in thread.run_card.words)


async def test_a_queue_keeps_its_order_through_a_cancel_a_clean_up_and_kill_9(
    deployment, ana, bo, rest, redis
):
    deployment.skill("deploy", keyed("queue", SHIP, UNDO))
    process = await deployment.spawn(model=False)
    first = await ana.start("deploy api v1")
    second, third = await bo.start("deploy api v2"), await bo.start("deploy ' api ' v3")
    await (await ana.start("deploy web v9")).question("ci_ship")
    await third.shows(f"waits for run {second.run_id}")
    assert f"for run {first.run_id}" in (await bo.ask(f"status {second.run_id}")).words
    await eventually(lambda: no_job_but_timers(redis))

    await bo.ask(f"cancel {second.run_id}")
    process.kill()
    await deployment.serve()
    await card_says(third, f"for run {first.run_id}")
    await first.choose("Approve")
    await first.question("ci_undo")
    assert not [message for message in third.messages if message.labels]
    await first.choose("Approve")
    await third.choose("Approve")
    await third.question("ci_undo")
    # The cancelled run never had the key, so it has nothing to undo.
    assert [each.path for each in rest.calls()] == ["/ship", "/undo", "/ship"]
    assert shipped(rest) == ["v1", "v3"] and "ci_undo" not in second.text


async def no_job_but_timers(redis):
    return all(job.endswith(":timer") for job in await redis.zrange(keys.DUE, 0, -1))


@pytest.mark.parametrize(
    "platforms", [pytest.param((name,), id=name) for name in ("slack", "teams")]
)
async def test_a_replaced_run_names_the_newer_one_and_takes_no_vote(deployment, ana, rest):
    deployment.skill("deploy", keyed("replace"))
    ana.alternate(await deployment.serve(), await deployment.serve())
    old = await ana.start("deploy api v1")
    card = await old.question("ci_ship")
    new = await ana.start("deploy api v2")

    said = f"Replaced by run {new.run_id}"
    assert said in (await old.settled(card)).words
    assert said in (await ana.reply_to(ana.person.press(card, "Approve"))).words
    await card_says(old, said)
    await new.choose("Approve")
    await new.ends("completed")
    assert shipped(rest) == ["v2"]


async def test_a_form_that_is_filled_in_late_replaces_no_newer_run(deployment, ana, rest):
    deployment.skill("deploy", keyed("replace"))
    await deployment.serve()
    old = await ana.start("deploy tag=v1")
    new = await ana.start("deploy api v2")
    await new.question("ci_ship")
    await old.fill({"service": "api"})
    await eventually(lambda: "Replaced" in old.run_card.words + new.run_card.words)
    assert f"Replaced by run {new.run_id}" in old.run_card.words
    await new.choose("Approve")
    await new.ends("completed")
    assert shipped(rest) == ["v2"]


async def test_replace_waits_for_a_write_and_for_others_runs_and_ends_retry(
    deployment, ana, bo, rest
):
    deployment.skill("deploy", keyed("replace"))
    await deployment.serve()
    failed = await ana.start("deploy api v1")
    rest.answer(400, "No.", times=2)
    await failed.choose("Approve")
    await failed.choose("Retry")
    await failed.choose("Approve")
    await eventually(lambda: len(shipped(rest)) == 2)
    await failed.ends("failed")

    rest.answer("hang", times=1)
    writing = await ana.start("deploy api v2")
    await writing.choose("Approve")
    await eventually(lambda: len(shipped(rest)) == 3)
    mine, theirs = await ana.start("deploy api v3"), await bo.start("deploy api v4")
    await theirs.shows(f"waits for run {mine.run_id}")
    await ana.ask(f"cancel {writing.run_id}")
    await writing.ends("cancelled")
    assert f"for run {writing.run_id}" in (await ana.ask(f"status {mine.run_id}")).words

    rest.release()
    for thread in (mine, theirs):
        await thread.choose("Approve")
        await thread.ends("completed")
    refusal = await ana.ask(f"retry {failed.run_id}")
    assert f"run {theirs.run_id} has come after it" in refusal.words
    assert shipped(rest) == ["v1", "v1", "v2", "v3", "v4"]


async def test_an_unknown_outcome_keeps_the_key_for_a_while_unless_it_is_vouched_for(
    deployment, ana, rest, redis, monkeypatch
):
    deployment.skill("deploy", keyed("queue"))
    await deployment.serve()
    rest.answer("drop", times=2)
    vouched, stopped, last = [await ana.start(f"deploy api v{n}") for n in (1, 2, 3)]
    await vouched.choose("Approve")
    await vouched.choose("It happened")
    monkeypatch.setattr("engine.limits.KEY_IN_DOUBT", 1.5)
    await stopped.choose("Approve")
    await stopped.choose("Stop")
    await last.question("ci_ship")
    at = {record.what: record.at for record in await history.read(redis, stopped.run_id)}
    assert at["key_left"] >= at["write_unknown"] + 1.5


async def test_skip_starts_one_of_a_race_and_names_no_private_run(deployment, ana, rest, redis):
    deployment.skill("deploy", keyed("skip", GATE))
    deployment.skill("secret", keyed("skip", GATE, visibility="private"))
    callers = [Caller(await deployment.serve()) for _ in range(2)]

    async def start(caller):
        try:
            return await caller.start("deploy", {"service": "api"})
        except AssertionError as refusal:
            return str(refusal)

    replies = await asyncio.gather(*map(start, callers * 6))
    [live] = [reply for reply in replies if isinstance(reply, dict)]
    assert all(live["run_id"] in reply for reply in replies if reply is not live)
    assert len(await redis.keys(keys.history("*"))) == 1
    assert f"run {live['run_id']} has the same key" in (await ana.ask("deploy api")).words

    # Its key is known only once its form is filled in.
    late = await ana.start("deploy")
    await late.fill({"service": "api"})
    await card_says(late, f"Skipped, since run {live['run_id']}")
    await callers[0].cancel(live)
    await (await ana.start("deploy api")).question("Go on?")

    hidden = await callers[0].start("secret", {"service": "api"})
    refusal = (await ana.ask("secret api")).words
    assert "a private run has the same key" in refusal and hidden["run_id"] not in refusal


async def test_a_key_that_is_empty_starts_nothing(deployment, ana, rest):
    deployment.skill("deploy", keyed("queue", GATE, key="{{ inputs.tag | remove: 'v0' }} "))
    await deployment.serve()
    assert "concurrency.key is empty" in (await ana.ask("deploy api")).words


async def test_a_called_skill_takes_its_key_for_each_item_and_yields_to_a_newer_run(
    deployment, ana, rest, redis
):
    deployment.configure(retention="1h")
    deployment.skill("deploy", keyed("replace", GATE))
    each = call("deploy", "{{ item }}", for_each=["api", "web", "db"])
    deployment.skill("all", {"name": "All", "steps": [each]})
    await deployment.serve()
    every = await ana.start("all")
    await every.choose("Go")
    await every.question("Go on?")
    await (await ana.start("deploy api")).question("Go on?")
    newer = await ana.start("deploy db")
    await newer.choose("Go")
    await newer.ends("completed")
    for key in await redis.keys(keys.key_last("*")):  # Six days pass.
        await redis.expire(key, await redis.ttl(key) - 6 * 86400)

    await every.choose("Go")
    await every.shows(f"deploy did not start, since run {newer.run_id} is newer")


async def test_of_two_runs_that_wait_for_each_other_the_later_fails_and_can_be_retried(
    deployment, ana, rest
):
    def nest(outer, inner):
        deployment.skill(inner, keyed("queue", GATE))
        deployment.skill(outer, keyed("queue", GATE, call(inner, "api")))

    nest("build", "deploy")
    await deployment.serve()
    first = await ana.start("build api")
    nest("deploy", "build")
    await deployment.serve()
    second = await ana.start("deploy api")
    await second.choose("Go")
    await second.shows(f"waits for run {first.run_id}")
    await first.choose("Go")

    await second.shows(f"needs a key that run {first.run_id} has")
    await second.choose("Retry")
    await first.choose("Go")
    await first.ends("completed")
    await second.choose("Go")
    await second.ends("completed")


async def test_a_terminal_has_keys_of_its_own(deployment, ana, cli, rest):
    deployment.skill("deploy", keyed("replace", GATE))
    await deployment.serve()
    real = await ana.start("deploy api")
    await real.question("Go on?")
    left = json.loads((await cli("run", "deploy", "api", "--json")).stdout)
    assert left["status"] == "waiting"
    newer = await cli("run", "deploy", "api", "--choose", "Go", "--json")
    assert json.loads(newer.stdout)["status"] == "completed"
    assert "Replaced by run" in (await cli("resume", left["run_id"])).output
    await real.choose("Go")
    await real.ends("completed")


async def test_a_terminal_waits_for_another_terminals_run_with_no_worker(
    deployment, cli, tty, rest
):
    deployment.skill("deploy", keyed("queue", GATE))
    left = json.loads((await cli("run", "deploy", "api", "--json")).stdout)["run_id"]
    screen = tty("run", "deploy", "api", "v2", "--choose", "Go")
    await screen.shows(f"waits for run {left}")
    await cli("resume", left, "--cancel")
    assert await screen.exit_code() == 0


async def test_a_turn_waits_without_holding_up_its_thread_and_a_model_replaces_nothing_unasked(
    deployment, ana, bo, slack, model, rest
):
    deployment.env |= model.env
    deployment.skill("deploy", keyed("replace", GATE))
    deployment.skill("lock", keyed("queue", GATE))
    desk = {"name": "Desk", "conversational": True, "inputs": [{"name": "words"}]}
    locks = call("lock", "api", when='inputs.words == "mine"')
    reply = {"id": "reply", "type": "llm", "message": "{{ inputs.words }}", "skills": ["deploy"]}
    deployment.skill("desk", desk | {"steps": [locks, reply]})
    deployment.configure(assistant={"skill": "desk"})
    model.respond = echo
    await deployment.serve()
    locked, old = await ana.start("lock api"), await ana.start("deploy api v1")
    talk = SlackTalk(slack, ana.person, bo.person)
    await talk.say("bo", "mine")
    await talk.shows(f"waits for run {locked.run_id}")

    model.script(tool_calls(("skill_deploy", {"service": "api"})), "Started.")
    await talk.say("ana", "ship it")
    [card] = await talk.until(lambda: [post for post in talk.posts if "Run" in post.labels])
    assert "Waiting" in (await ana.ask(f"status {old.run_id}")).words
    await talk.press("ana", card, "Run")
    await card_says(old, "Replaced by run")
    await locked.choose("Go")
    await talk.until(lambda: sum("Go" in post.labels for post in talk.posts) == 2)


async def test_a_firing_that_is_skipped_says_so_at_its_destination(deployment, ana, slack, rest):
    deployment.skill("deploy", keyed("skip", GATE))
    daily = {"skill": "deploy", "cron": "0 9 * * *", "to": "ops", "owner": "ana"}
    deployment.configure(
        people={"ana": {"slack": ana.person.id}},
        destinations={"ops": {"slack": CHANNEL}},
        schedules=[daily | {"inputs": {"service": "api"}}],
    )
    clock = Clock(deployment, "2027-01-04T08:00Z")
    async with clock.replica():
        clock.set("2027-01-04T09:00Z")
        await ana.until(lambda: run_cards(slack))
        clock.set("2027-01-05T09:00Z")
        [said] = await ana.until(lambda: [m for m in slack.messages if "is skipped" in m.words])
    assert "2027-01-05 09:00" in said.words and len(run_cards(slack)) == 1
