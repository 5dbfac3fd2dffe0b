"""Slack's messages as the words that people see, in commands and in threads."""

import pytest

from bots.slack import reading
from tests.fakes.slack import BOT_USER, CHANNEL
from tests.fakes.slack.people import rich_text, section
from tests.unit.platforms.test_slack_connection import connect

BOT = {"type": "user", "user_id": BOT_USER}
ANA = "@Lee Ana (slack:U0ANA)"
URL = "https://wiki.example/disk"


@pytest.fixture
async def directory(slack, redis):
    slack.person("U0ANA", name="Lee, Ana")
    async with connect(slack, redis) as connection:
        yield connection.people


def styled(text, style):
    return {"type": "text", "text": text, "style": {style: True}}


def plain(text):
    return {"type": "plain_text", "text": text}


def cell(text):
    return {"type": "raw_text", "text": text}


async def test_the_markup_of_a_flat_command_is_undone(slack, directory):
    private = slack.add_channel("private")
    typed = {
        f"<@{BOT_USER}>\xa0greeter name=Ana": "greeter name=Ana",
        f"<@{BOT_USER}|skillrelay>: list": "list",
        "a &lt;b&gt; &amp;lt; &lt;@U1&gt;": "a <b> &lt; <@U1>",
        "<@U0ANA|ana.k> <@U0ANA> <@U0GONE|gone>": f"{ANA} {ANA} @gone (slack:U0GONE)",
        "<#C1|ops> <!here> <!subteam^S1|@sre>": "#ops @here @sre",
        f"<#{CHANNEL}> <#{private}>": f"#{CHANNEL.lower()} #{private}",
        "<https://a.example/?x=1&amp;y=2>": "https://a.example/?x=1&y=2",
        "<http://a.example|a.example> <mailto:a@b.example|a@b.example>": "a.example a@b.example",
        "url=<https://a.example/doc|the doc>": "url=https://a.example/doc",
    }
    read = {sent: (await reading.command(directory, {"text": sent})).text for sent in typed}
    assert read == typed


async def test_a_command_is_read_from_its_rich_text(directory):
    first = section(
        *(BOT, " ", styled("file", "bold"), " a_b_ *c* <d> ", styled("x ", "code")),
        {"type": "link", "url": URL, "text": "the page"},
        {"type": "emoji", "name": "+1", "unicode": "1f44d-1f3fd"},
        {"type": "emoji", "name": "ours"},
        {"type": "user", "user_id": "U0ANA"},
        {"type": "usergroup", "usergroup_id": "S1"},
        "\n",
    )
    listed = {"type": "rich_text_list", "style": "ordered", "elements": [section("a")] * 2}
    parts = first, section("q\nr", kind="quote"), listed, section("1 < 2", kind="preformatted")
    table = {"type": "table", "rows": [[cell("a"), cell("b")]]}
    attachments = [{"blocks": [table]}, {"from_url": URL, "title": "A preview"}]
    message = {"text": "<!subteam^S1|@sre>", "blocks": [rich_text(*parts)]}

    typed = await reading.command(directory, message | {"attachments": attachments})

    assert typed.text.splitlines() == [
        f"file a_b_ *c* <d> `x` {URL}👍🏽:ours:{ANA}@sre",
        *("> q", "> r", "1. a", "2. a", "```", "1 < 2", "```", "| a | b |"),
    ]


async def test_a_thread_has_what_other_apps_show(directory):
    runbook = {"type": "button", "text": plain("Runbook"), "url": URL}
    silence = {"type": "button", "text": plain("Silence"), "value": "secret"}
    rows = [["host", "errors", "owner"], ["db-1", "", "ana"], ["db-2", "7", ""]]
    task = {"type": "task_card", "title": "Drain", "status": "error"}
    chart = {"type": "bar", "series": [{"name": "p99", "data": [{"label": "Mon", "value": 3}]}]}
    date = {"type": "date", "timestamp": 0, "format": "{date}"}
    original = {"message": {"blocks": [rich_text(section(styled("It broke", "bold")))]}}
    share = {"is_share": True, "author_name": "Bo", "text": "*It broke*"}
    cases = [
        (
            {"type": "card", "title": plain("T"), "subtitle": plain("S"), "body": plain("B")},
            "T\nS\nB",
        ),
        ({"type": "container", "child_blocks": [{"type": "header", "text": plain("H")}]}, "H"),
        (
            {"type": "plan", "title": "P", "tasks": [task | {"output": rich_text(section("O"))}]},
            "P\nDrain (error)\nO",
        ),
        (
            {"type": "table", "rows": [list(map(cell, row)) for row in rows]},
            "| host | errors | owner |\n| db-1 |  | ana |\n| db-2 | 7 |  |",
        ),
        (rich_text(section(date | {"timestamp": 10**13})), "(date: 10000000000000)"),
        ({"type": "actions", "elements": [runbook, silence]}, f"Runbook ({URL})"),
        ({"type": "section", "text": plain("A"), "accessory": runbook}, f"A\nRunbook ({URL})"),
        ({"type": "data_visualization", "title": "L", "chart": chart}, "L\np99: Mon: 3"),
        ({"type": "markdown", "text": "a <b> c"}, "a <b> c"),
        ({"type": "next_year", "panes": [{"face": plain("New")}]}, "New"),
    ]
    messages = [({"blocks": [block]}, words) for block, words in cases] + [
        ({"attachments": [{"fields": [{"value": "a"}, {"title": "", "value": "b"}]}]}, "a\nb"),
        (
            {
                "bot_id": "B1",
                "text": "*Down* <!subteam^S1|@sre>",
                "blocks": [rich_text(section("Down ", {"usergroup_id": "S1"}, " ", date))],
            },
            "Down @sre 1970-01-01 00:00:00 UTC",
        ),
        (
            {
                "attachments": [
                    {"title": "Disk", "title_link": URL, "actions": [runbook | {"text": "R"}]}
                ]
            },
            f"Disk ({URL})\nR ({URL})",
        ),
        (
            {"text": "See", "attachments": [share | {"message_blocks": [original]}]},
            "See\n(forwarded from Bo)\n> It broke",
        ),
    ]

    read = await reading.transcript(directory, [message for message, _ in messages])

    assert [words for _, words in read] == [words for _, words in messages]
