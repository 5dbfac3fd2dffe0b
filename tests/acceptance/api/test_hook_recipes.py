"""The YAML of the two recipes that a webhook starts."""

import json
from pathlib import Path

import pytest

from tests.harness import recipes as cookbook
from tests.harness import terminal
from tests.harness.hooks import SECRET, Sender, github, thread_of
from tests.harness.waiting import eventually

recipes, cli = cookbook.recipes, terminal.cli

#: As Alertmanager 0.25 sent it, with the recipe's alertmanager.yml.
FIRING = json.loads(Path(__file__).with_name("alertmanager.json").read_text(encoding="utf-8"))


def deployment_of(sha, env):
    return {"action": "created", "deployment": {"sha": sha * 40, "environment": env}}


@pytest.fixture
async def hub(recipes, deployment):
    recipes.follow_page("deploy")
    deployment.env["GITHUB_HOOK_SECRET"] = SECRET
    del deployment.env["SKILLRELAY_MODEL"]
    recipes.rest.answer(200, {"verdict": "passed"}, method="GET")
    return Sender(await deployment.serve(), "deploy", github)


def released(recipes):
    return [(call.path, call.body["sha"][0]) for call in recipes.rest.calls("POST")]


async def test_checks_run_at_once_and_only_a_commit_that_passes_reaches_staging(recipes, hub):
    async def deploy(sha):
        return await thread_of(recipes.sre1, await hub.send(deployment_of(sha, "staging")))

    await hub.send(deployment_of("a", "staging") | {"deployment_status": {"state": "success"}}, 204)
    recipes.rest.answer("hang", path=f"/commits/{'a' * 40}")
    thread = await deploy("a")
    await eventually(lambda: len(recipes.rest.received) == 3)
    recipes.rest.release()
    await thread.ends("failed")  # They answered with no verdict.

    recipes.rest.answer(200, {"verdict": "failed"}, path=f"/commits/{'b' * 40}/checks/security")
    await (await deploy("b")).shows("passed, failed, passed")
    await (await deploy("c")).shows("is on staging")
    assert released(recipes) == [("/environments/staging/releases", "c")]


async def test_production_takes_two_people_and_a_newer_deploy_replaces_a_waiting_one(
    recipes, hub, cli
):
    one, two = recipes.sre1, recipes.sre2
    older = await thread_of(one, await hub.send(deployment_of("a", "production")))
    stale = await older.question("a" * 40)
    await one.person.press(stale, "Approve")
    newer = await thread_of(one, await hub.send(deployment_of("b", "production")))
    card = await newer.question("b" * 40)
    await one.until(lambda: newer.run_id in older.run_card.words)
    assert "settled" in (await two.reply_to(two.person.press(stale, "Approve"))).words
    assert await hub.send(deployment_of("a", "production")) == {"run_id": older.run_id}

    await one.person.press(card, "Approve")
    assert "already" in (await one.reply_to(one.person.press(card, "Approve"))).words
    assert released(recipes) == []
    await two.person.press(card, "Approve")
    await newer.shows("is on production")
    assert released(recipes) == [("/environments/production/releases", "b")]
    await newer.ends("completed")
    exported = await cli("export", newer.run_id)
    assert exported.exit_code == 0, exported.output


async def test_each_alert_has_one_live_run(recipes, deployment, model):
    recipes.follow_page("alerts")
    deployment.env["ALERT_SECRET"] = SECRET
    recipes.rest.answer(200, ["Out of memory"], method="GET")
    model.script("It leaks memory.", "The disk is full.", "It leaks again.")
    alertmanager = Sender(await deployment.serve(), "alerts")

    run = await alertmanager.send(FIRING)
    assert await alertmanager.send(FIRING) == run | {"skipped": True}
    thread = await thread_of(recipes.sre1, run)
    await thread.shows("It leaks memory.")
    prompt = json.dumps(model.requests[0]["messages"])
    assert "Over 5% of requests fail." in prompt and "Out of memory" in prompt

    await alertmanager.send(FIRING | {"status": "resolved"}, 204)
    other = await alertmanager.send(FIRING | {"groupKey": '{}:{alertname="DiskFull"}'})
    await (await thread_of(recipes.sre1, other)).shows("The disk is full.")
    await alertmanager.send(FIRING | {"commonLabels": {}}, 422)
    await recipes.posted(recipes.ops, 'The input "service"')
    assert sum("did not start" in m.words for m in recipes.slack.messages) == 1

    assert recipes.rest.calls("POST") == []
    await thread.choose("Approve")
    await thread.shows("api was restarted")
    assert [call.path for call in recipes.rest.calls("POST")] == ["/services/api/restarts"]
    await (await thread_of(recipes.sre1, await alertmanager.send(FIRING))).shows("leaks again")
