"""Message steps and their files, and long texts, on each surface."""

import re
from pathlib import Path

import pytest
from playwright.async_api import expect

from tests.harness import terminal
from tests.harness.chats.teams import TeamsChat
from tests.harness.local_chat import LocalChat
from tests.harness.local_page import open_chat, type_command

cli = terminal.cli
CSV = "value\r\n" + "".join(f"{n}\r\n" for n in range(1, 6001))
LONG = "{% for n in (1..400) %}p{{ n }} " + "word " * 60 + "\n\n{% endfor %}"


def skill(*steps, **keys):
    return {"name": "Report", "steps": [{"id": f"s{n}", **s} for n, s in enumerate(steps)], **keys}


def message(text, **keys):
    return {"type": "message", "message": text, **keys}


def rows(count=6000, **keys):
    attach = {"name": "rows.csv", "content": f"{{{{ (1..{count}) | csv }}}}"}
    return message(f"{{{{ (1..{count}) | table: limit: 3 }}}}", attach=attach, **keys)


async def test_only_notify_pings_and_a_private_run_is_not_named(deployment, ana, slack):
    slack.rate_limits = False
    ops, gone = slack.add_channel(), "C0GONE"
    slack.person("U0CY", email="cy@example.com")
    deployment.configure(destinations={"ops": {"slack": ops}, "gone": {"slack": gone}})
    told = message("Hi <!channel> <@U0BO>", to="ops", notify=["cy@example.com", "no@example.com"])
    steps = told, rows(to="gone", notify=["requester"])
    deployment.skill("report", skill(*steps, visibility="private", title="Secret"))
    await deployment.serve()

    thread = await ana.start("report")

    await thread.shows("could not be posted in gone")
    await thread.shows("could not notify no@example.com")
    (post,) = slack.visible(ops)
    assert post.pings == {"@U0CY"} and "Hi <!channel> <@U0BO>" in post.words
    assert "Secret" not in post.words + post.text and thread.run_id not in post.words
    assert (await thread.shows("The first 3 of 6,000 rows.")).pings == {"@U0ANA"}
    assert [upload.content.decode() for upload in slack.uploads.values()] == [CSV]


async def test_a_file_that_slack_refuses_is_shown_or_said_to_be_cut(deployment, ana, slack):
    slack.rate_limits = False
    deployment.skill("report", skill(rows(5), rows(), rows(0)))
    await deployment.serve()
    slack.scopes -= {"files:write"}
    thread = await ana.start("report")
    await thread.shows("Report · Completed")
    assert "this is its text.\nvalue\n1\n2\n3\n4\n5" in thread.text
    assert f"of its {len(CSV):,} characters" in thread.text and "is empty" in thread.text
    assert thread.text.count("The first 3 of") == 2
    assert all("files:write" in breach for breach in slack.breaches)
    slack.breaches.clear()


async def test_a_long_question_is_abridged_and_an_approval_never(deployment, ana, slack):
    slack.rate_limits = False
    write = {"type": "tool", "tool": "createFile", "params": {"filePath": "a", "content": LONG}}
    deployment.skill("report", skill({"type": "confirmation", "message": LONG}, write))
    await deployment.serve()
    thread = await ana.start("report")
    card = await thread.question()
    assert len(thread.messages) == 3 and "The middle is left out" in thread.text
    await thread.choose("Continue")
    await thread.settled(card)
    await thread.question()
    (upload,) = slack.uploads.values()
    assert "p200 word" in upload.content.decode() and thread.text.count("p200 word") == 1


@pytest.mark.platforms("teams")
async def test_a_teams_channels_file_goes_to_the_requester_if_it_can(deployment, ana, teams):
    deployment.skill("report", skill(rows(notify=["requester"])))
    await deployment.serve()
    thread = await ana.start("report")
    await thread.shows("Ana has rows.csv in their chat with me")
    assert (await thread.shows("The first 3 of")).pings
    (offer,) = [m for m in teams.posted(ana.person.chat) if m.attachment]
    await teams.deliver(ana.person.consent(offer))
    assert teams.onedrive == {"rows.csv": CSV.encode()}

    thread = await TeamsChat(teams.person("Bo", reachable=False)).start("report")
    await thread.shows("rows.csv could not be attached here")


async def test_the_terminal_saves_a_file_and_a_pipe_gets_all_of_a_text(
    deployment, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    deployment.configure(destinations={"ops": {"slack": "C0OPS"}})
    deployment.skill("report", skill(rows(to="ops", notify=["requester"]), message(LONG)))
    printed = (await cli("run", "report")).output
    (path,) = re.findall(r"Saved as (.*)", printed)
    assert Path(path).read_bytes() == CSV.encode() and "p400 word" in printed


async def test_the_local_chat_gives_files_to_download(bare, page):
    bare.skill("report", skill(rows(notify=["requester"]), message(LONG)))
    await open_chat(page, (await LocalChat.of(bare)).url)
    await type_command(page, "report")
    await expect(page.locator("#thread")).to_contain_text("only the beginning")
    await expect(page.locator("#thread .markdown").last).not_to_contain_text("p400")
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download").first.click()
    file = await download.value
    assert (file.suggested_filename, (await file.path()).read_bytes()) == ("rows.csv", CSV.encode())
