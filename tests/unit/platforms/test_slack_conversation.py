"""A thread's messages, files and status, as the surface gives them to a conversation."""

import asyncio
import math

import pytest

from bots.slack import files, status
from bots.slack.manifest import manifest
from engine.conversation import Unfetchable
from state.marks import Marks
from tests.fakes.slack import CHANNEL, OTHER_TEAM, FakeSlack
from tests.harness.waiting import eventually
from tests.unit.platforms.test_slack_connection import ANA, VIEW, at, connect

SESSION, LINE = "agents.sessions.setStatus", "assistant.threads.setStatus"


@pytest.fixture
async def surface(slack, redis):
    async with connect(slack, redis) as connection:
        yield connection.surface


@pytest.fixture
def thread(ana):
    return at(thread=ana.person.write("root").ts)


async def test_a_threads_messages_say_whose_they_are(slack, surface, thread, ana):
    guest, gone, eve = slack.person(), slack.person(), slack.person(team=OTHER_TEAM)
    slack.guests[guest.id] = [CHANNEL]
    slack.deactivated.add(gone.id)
    written = [each.write("hi", thread_ts=thread.thread) for each in (guest, gone, eve)]
    slack.alert("Hook", "down", thread_ts=thread.thread)
    await surface.post(thread, VIEW, "key")
    slack.fail("users.info", "ratelimited", retry_after=0)

    said = (await surface.thread_messages(thread, None)).said
    assert [(s.sender.id, s.sender.outside, s.sender.guest) for s in said[:-1]] == [
        (ana.person.id, None, False),
        (guest.id, None, True),
        (gone.id, None, False),
        (eve.id, OTHER_TEAM, False),
        ("B0OTHER", None, False),
    ]
    assert [each.is_ours for each in said] == [False] * 5 + [True]
    later = await surface.thread_messages(thread, float(written[1].ts))
    assert [each.id for each in later.said] == [each.id for each in said[3:]]
    assert slack.called("conversations.replies")[-1].params["oldest"] == written[1].ts
    slack.fail("conversations.replies", "missing_scope")
    assert await surface.thread_messages(thread, None) is None


async def test_what_a_guest_posts_through_an_app_is_the_guests(slack, surface, thread):
    guest = slack.person()
    slack.guests[guest.id] = [CHANNEL]
    message = guest.write("hi", thread_ts=thread.thread)
    through_an_app = message.as_json() | {"bot_id": "B0OTHER"}
    message.as_json = lambda metadata: through_an_app
    assert (await surface.thread_messages(thread, None)).said[-1].sender.guest


async def test_a_file_is_fetched_or_the_cause_is_named(slack, surface):
    async def fetch(file, most=100):
        [attachment] = files.attachments({"files": [file]})
        try:
            return await surface.fetch(attachment, most)
        except Unfetchable as cause:
            return str(cause)

    page = slack.add_file("a page.html", b"<html>mine")
    posted = page.as_json()
    assert await fetch(posted) == await fetch({"id": page.id}) == b"<html>mine"
    assert await fetch(posted, most=3) == b"<htm"
    page.redirect = slack.add_file("moved.txt", b"moved").url
    assert await fetch(posted) == b"moved"

    async with FakeSlack() as elsewhere:
        page.redirect = foreign = elsewhere.add_file("bait.txt", b"bait").url
        assert "a redirect" in await fetch(posted)
        assert "not one of Slack's own" in await fetch(posted | {"url_private": foreign})
        page.details = {"is_external": True, "mode": "external", "url_private": foreign}
        assert "outside Slack" in await fetch(page.as_json())
        assert elsewhere.calls == []

    for mode, cause in {"tombstone": "deleted", "hidden_by_limit": "workspace's plan"}.items():
        page.details = {"mode": mode}
        assert cause in await fetch(posted) and cause in await fetch(page.as_json())
    page.details = {}
    slack.scopes.remove("files:read")
    assert "lacks the scope files:read" in await fetch(posted)


async def test_replicas_do_not_repeat_a_status_or_miss_a_change(slack, redis, surface, thread):
    slack.manifest = manifest(None, agent=True)
    async with connect(slack, redis) as other:
        turns = ["working"] * 3 + ["waiting", "working", "idle", "working"]
        for number, activity in enumerate(turns):
            await (surface, other.surface)[number % 2].show_activity(thread, activity, ANA)
    shown = slack.statuses[CHANNEL, thread.thread]
    assert shown == ["processing", "suspended", "processing", "active", "processing"]


async def test_a_slow_status_does_not_outlast_a_later_one(slack, surface, thread):
    slack.manifest = manifest(None, agent=True)
    slow = slack.fail(SESSION, "hold")
    working = asyncio.create_task(surface.show_activity(thread, "working", ANA))
    await eventually(lambda: slow.hits)
    await surface.show_activity(thread, "idle", ANA)
    slow.release()
    await working
    await eventually(lambda: slack.statuses[CHANNEL, thread.thread][1:] == ["processing", "active"])


async def test_a_status_ends_though_redis_missed_the_change(slack, surface, thread, redis):
    def away():
        del redis.pipeline  # once
        raise ConnectionError

    slack.manifest = manifest(None, agent=True)
    await surface.show_activity(thread, "working", ANA)
    redis.pipeline = away
    await surface.show_activity(thread, "idle", ANA)

    async def is_stored():
        return await Marks(redis).get(f"status:{thread.thread_key}") == "idle"

    await eventually(is_stored)
    await eventually(lambda: slack.statuses[CHANNEL, thread.thread][-1] == "active")


async def test_a_limited_status_holds_up_no_post_and_is_put_right(slack, surface, thread):
    slack.manifest = manifest(None, agent=True)
    await surface.show_activity(thread, "working", ANA)
    slack.fail(SESSION, "ratelimited")
    await surface.show_activity(thread, "idle", ANA)
    await surface.post(thread, VIEW, "key")
    shown = slack.statuses[CHANNEL, thread.thread]
    await eventually(lambda: shown == ["processing", "active"])


async def test_without_sessions_a_line_is_shown_and_kept_up(slack, surface, thread, monkeypatch):
    slack.has_agent_sessions = False
    await surface.show_activity(thread, "working", ANA)
    await surface.post(thread, VIEW, "key")
    await surface.show_activity(thread, "working", ANA)
    await surface.show_activity(thread, "working", ANA)
    assert slack.statuses[CHANNEL, thread.thread] == ["is working…"] * 2
    assert len(slack.called(SESSION)) == 1

    monkeypatch.setattr(status, "RENEWAL_SECONDS", 0.02)
    slow = at(thread=slack.alert("Hook", "down").ts)
    await surface.show_activity(slow, "working", ANA)
    shown = slack.statuses[CHANNEL, slow.thread]
    await eventually(lambda: len(shown) >= 3)
    await surface.show_activity(slow, "idle", ANA)
    await eventually(lambda: shown[-1] == "")

    refusal = slack.fail(LINE, "missing_scope", times=math.inf)
    await surface.show_activity(thread, "idle", ANA)
    await surface.show_activity(thread, "idle", ANA)
    assert refusal.hits == 1
