"""Slack's directory, threads, links and destinations, in process against the fake Slack."""

import math
import re

import pytest

from bots.slack.checks import check_slack_destination
from bots.surface import Unconfirmed
from bots.views.blocks import Action, Button, Link, Row, View, aside, say
from engine.directory import LookupFailed
from tests.fakes.slack import BOT_USER, CHANNEL, OTHER_TEAM
from tests.fakes.slack.server import BOT_TOKEN
from tests.unit.platforms.test_slack_connection import VIEW, at, connect


@pytest.fixture
async def bot(slack, redis):
    async with connect(slack, redis) as connection:
        yield connection


async def test_a_person_is_found_by_id_address_and_group_with_one_call_each(slack, bot):
    ana = slack.person(name="Ana", email="Ana@Example.com")
    group = slack.add_group(ana)
    for _ in range(2):
        found = await bot.people.by_id(ana.id)
        assert (found.name, found.email, found.outside) == ("Ana", "ana@example.com", None)
        assert await bot.people.by_email("ANA@example.com") == found
        assert await bot.people.members(group) == {ana.id}
    assert len(slack.calls) == 4


async def test_nobody_is_found_who_is_unknown_deactivated_or_a_bot(slack, bot):
    gone, outsider = slack.person(), slack.person(team=OTHER_TEAM)
    slack.deactivated.add(gone.id)
    assert [await bot.people.by_id(id) for id in (gone.id, "U0NOBODY", BOT_USER)] == [None] * 3
    assert await bot.people.by_email(f"{gone.id}@example.com") is None
    assert await bot.people.members("S0NONE") == set()
    assert (await bot.people.by_id(outsider.id)).outside == OTHER_TEAM


@pytest.mark.parametrize("question", ["by_id", "by_email", "members"])
async def test_an_outage_is_not_a_no_and_is_not_remembered(slack, bot, question):
    ana = slack.person(email="a@example.com")
    key = {"by_id": ana.id, "by_email": "a@example.com", "members": slack.add_group(ana)}[question]
    slack.directory_outage()
    with pytest.raises(LookupFailed, match="service_unavailable"):
        await getattr(bot.people, question)(key)
    slack.release()
    assert await getattr(bot.people, question)(key)


async def test_a_thread_reads_with_names_times_and_alerts_but_not_our_own_posts(slack, bot):
    ana, ben = slack.person(name="Ana"), slack.person(name="Ben")
    disk = {"title": "Disk full", "fields": [{"title": "Host", "value": "db-1"}], "fallback": "x"}
    blocks = [{"type": "section", "text": {"type": "mrkdwn", "text": "<https://a.example|Graph>"}}]
    root = slack.alert("Pager", blocks=blocks, attachments=[disk])
    root.ts = "1772442845.000100"
    reply = ana.write(f"<@{ben.id}> is a &lt; b?", thread_ts=root.ts)
    await bot.surface.post(at(thread=root.ts), VIEW, "k")
    thread = await bot.surface.read(at(thread=root.ts), None)
    alert, question = thread.text.split("\n\n")
    assert alert.split("\n  ") == [
        "[2026-03-02 09:14:05 UTC] Pager: Graph (https://a.example)",
        "Disk full",
        "Host: db-1",
    ]
    assert question.endswith(" UTC] Ana: @Ben is a < b?") and thread.left_out is None
    assert (await bot.surface.read(at(thread=root.ts), reply.ts)).text == question
    assert (await bot.surface.read(at(), root.ts)).text == alert
    assert await bot.surface.read(at(), None) is None


def long_thread(slack, count, padding=""):
    ana = slack.person()
    root = ana.write("#0")
    for number in range(1, count):
        ana.write(f"#{number}{padding}", thread_ts=root.ts)
    return at(thread=root.ts)


def numbers(transcript):
    return [int(number) for number in re.findall(r"#(\d+)", transcript.text)]


async def test_a_thousand_messages_are_read_whole_across_a_rate_limit(slack, bot):
    slack.fail("conversations.replies", "ratelimited", when=lambda params: params.get("cursor"))
    thread = await bot.surface.read(long_thread(slack, 1000), None)
    assert numbers(thread) == list(range(1000)) and thread.left_out is None


async def test_too_long_a_thread_keeps_its_root_and_its_end_and_says_so(slack, bot):
    thread = await bot.surface.read(long_thread(slack, 200, "x" * 3000), None)
    root, *rest = numbers(thread)
    assert root == 0 and rest == list(range(rest[0], 200))
    assert 390_000 < len(thread.text) <= 400_000
    assert f"{rest[0] - 1} of its 200 messages" in thread.left_out


async def test_a_page_that_cannot_be_had_is_reported(slack, bot):
    place = long_thread(slack, 40)
    slack.fail("conversations.replies", "fatal_error", times=math.inf, when=lambda p: "cursor" in p)
    thread = await bot.surface.read(place, None)
    assert numbers(thread) == list(range(15)) and "messages after" in thread.left_out
    slack.fail("conversations.replies", "fatal_error", times=math.inf)
    with pytest.raises(Unconfirmed):
        await bot.surface.read(place, None)


async def test_a_post_has_its_threads_link_which_draws_in_every_kind_of_block(slack, bot):
    posted = await bot.surface.post(at(), VIEW, "k")
    assert posted.link == f"https://home.slack.example/archives/{CHANNEL}/p" + posted.id.replace(
        ".", ""
    )
    link = Link("a <run>", posted.link)
    view = View("t", (say(link), aside(link), Row(say(link), Button("Go", Action("start", "x")))))
    assert (await bot.surface.post(posted.thread, view, "l")).link == posted.link
    assert slack.messages[-1].links == [(posted.link, "a <run>")] * 3
    assert {call.method for call in slack.calls} == {"auth.test", "chat.postMessage"}


@pytest.mark.parametrize(
    ("channel", "good", "words"),
    [
        ({}, True, "is in"),
        ({"kind": "im"}, True, "is in"),
        ({"kind": "mpim"}, True, "is in"),
        ({"joined": False}, False, "/invite"),
        ({"kind": "private", "joined": False}, False, "/invite"),
        ({"archived": True}, False, "archived"),
    ],
)
async def test_a_destination_is_checked_without_posting(slack, channel, good, words):
    id = slack.add_channel(**channel)
    fine, finding = await check_slack_destination(BOT_TOKEN, f"{slack.url}/api/", id)
    assert fine == good and words in finding and not slack.messages


async def test_a_large_channels_guests_are_found_in_a_few_calls_even_if_they_are_new(slack, bot):
    for _ in range(250):
        slack.person()
    shared, later = slack.add_channel("private"), slack.add_channel()
    slack.guests[slack.person().id] = [shared]
    assert not await bot.surface.has_guests(at())
    assert await bot.surface.has_guests(at(shared))
    slack.guests[slack.person().id] = [shared, later]
    assert await bot.surface.has_guests(at(later))
    assert (len(slack.called("users.list")), len(slack.called("users.info"))) == (2, 1)
