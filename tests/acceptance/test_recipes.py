"""The YAML of the recipes, run as it stands but for its hosts and channels."""

import time

import pytest

from tests.harness import recipes as cookbook
from tests.harness.clock import Clock
from tests.harness.programs import Caller
from tests.harness.waiting import eventually

recipes = cookbook.recipes

GRANT, REVOKE = ("POST", "/users/U0ANA/grants"), ("DELETE", "/users/U0ANA/grants/prod-db")


@pytest.fixture
async def access(recipes, deployment, ana):
    """The replica, and the thread of a request that waits for the manager."""
    recipes.follow("timed-access")
    del deployment.env["SKILLRELAY_MODEL"]
    bot = await deployment.serve()
    return bot, await ana.start("timed-access role=prod-db duration=4h reason=incident")


async def vote(chat, thread, holding, label="Approve"):
    await chat.person.press(await thread.question(holding), label)


async def grant(recipes, thread):
    await vote(recipes.manager, thread, "managers")
    await vote(recipes.security, thread, "needs security")
    await thread.chat.until(lambda: "Paused" in thread.run_card.words)
    assert recipes.sent == [GRANT]


async def test_access_is_revoked_once_after_its_edited_duration_across_a_restart(
    recipes, deployment, access, ana
):
    bot, thread = access
    thread.person = recipes.manager.person
    await thread.fill({"duration": "2s"}, "Edit")
    card = await thread.question("2s")
    await ana.person.press(card, "Approve")
    await thread.question("needs security")
    assert recipes.sent == []
    approved = time.time()
    await recipes.security.person.press(card, "Approve")
    await eventually(lambda: recipes.sent)
    await bot.stop()
    assert recipes.sent == [GRANT]
    await deployment.serve()
    await deployment.serve()
    await eventually(lambda: REVOKE in recipes.sent)
    assert time.time() >= approved + 2
    await thread.ends("completed")
    assert recipes.sent == [GRANT, REVOKE]
    assert recipes.rest.received[0].body["duration"] == "2s"


async def test_access_is_revoked_after_cancel(recipes, access, ana):
    _, thread = access
    await grant(recipes, thread)
    await ana.person.press(thread.run_card, "Cancel")
    await thread.ends("cancelled")
    assert recipes.sent == [GRANT, REVOKE]


async def test_nothing_is_granted_or_revoked_after_reject(recipes, access):
    _, thread = access
    await vote(recipes.manager, thread, "managers")
    await vote(recipes.security, thread, "needs security", "Reject")
    await thread.ends("rejected")
    assert recipes.sent == []


async def test_a_failed_revocation_is_reported_and_can_be_retried(recipes, access, ana):
    _, thread = access
    recipes.rest.answer(403, "The key has expired.", method="DELETE", times=1)
    await grant(recipes, thread)
    await ana.person.press(thread.run_card, "Cancel")
    told = await recipes.posted(recipes.ops, "clean-up of timed-access failed")
    assert "403" in told.words and thread.run_id in told.words
    await ana.until(lambda: "Retry" in thread.run_card.labels)
    await ana.person.press(thread.run_card, "Retry")
    await thread.ends("cancelled")
    assert recipes.sent == [GRANT, REVOKE, REVOKE]


async def test_a_deploy_from_ci_is_approved_by_an_sre_who_is_not_its_author(recipes, deployment):
    recipes.follow("ci")
    del deployment.env["SKILLRELAY_MODEL"]
    ci = Caller(await deployment.serve())
    start = ("deploy", {"service": "shop", "tag": "v2"}, "sre1@example.com", "build-7")
    run = await ci.start(*start)
    card = await recipes.posted(recipes.ops, "deploy_release")
    await recipes.sre1.reply_to(recipes.sre1.person.press(card, "Approve"))
    assert recipes.sent == []
    await recipes.sre2.person.press(card, "Approve")
    assert (await ci.read(run, until="end", wait=300))["status"] == "completed"
    assert (await ci.start(*start))["run_id"] == run["run_id"]
    assert recipes.sent == [("POST", "/services/shop/releases")]
    assert recipes.rest.received[0].body == {"tag": "v2"}


async def test_the_weekly_report_reaches_its_destination_on_monday(recipes, deployment, model):
    recipes.follow("weekly-report")
    recipes.rest.answer(200, [{"title": "Checkout was down"}])
    model.script("One outage this week.")
    clock = Clock(deployment, "2027-01-03T12:00Z")
    async with clock.replica():
        clock.set("2027-01-04T08:00Z")
        report = await recipes.posted(recipes.leads, "One outage this week.")
        await recipes.posted(recipes.ops, "Scheduled for Mon 2027-01-04 09:00 Europe/Oslo")
    assert recipes.slack.visible(recipes.leads) == [report]
    assert [call.target for call in recipes.rest.received] == ["/incidents?days=7"]
    assert "Checkout was down" in str(model.requests)
