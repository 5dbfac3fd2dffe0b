"""Written files and long results, which Teams takes only in a personal chat."""

import re

import pytest

from bots.teams.credentials import Credentials
from tests.harness.chats.teams import TeamsChat

pytestmark = pytest.mark.platforms("teams")


async def write(chat):
    thread = await chat.start('#createFile filePath=notes/tide.md content="Marée basse"')
    await thread.choose("Approve")
    await thread.ends("completed")
    return thread


def attached(teams):
    return [message for message in teams.posted() if message.attachment]


async def test_a_written_file_is_uploaded_once_allowed_and_only_to_microsoft(bot, ana, bo, teams):
    await write(TeamsChat(ana.person, ana.person.chat))
    (offer,) = attached(teams)
    elsewhere = ana.person.consent(offer)
    upload = elsewhere["value"]["uploadInfo"]
    # The same fake, under a name that no signed request gave.
    upload["uploadUrl"] = upload["uploadUrl"].replace("127.0.0.1", "localhost")
    not_his = bo.person.consent(offer)
    not_his["conversation"] = bo.person.activity("invoke", bo.person.chat)["conversation"]

    await teams.deliver(ana.person.consent(offer, "decline"))
    assert "outside OneDrive" in (await ana.reply_to(teams.deliver(elsewhere))).words
    await bo.reply_to(teams.deliver(not_his))
    assert not teams.called("upload")
    teams.fail("upload", 503)
    assert "again" in (await ana.reply_to(teams.deliver(ana.person.consent(offer)))).words

    copy = await ana.reply_to(teams.deliver(ana.person.consent(offer)))

    assert copy.attachment["contentUrl"].endswith("/tide.md")
    assert teams.onedrive == {"tide.md": "Marée basse".encode()}


async def test_a_channel_is_told_why_it_gets_no_file(bot, ana, teams):
    assert "only when a skill runs in a chat with me" in (await write(ana)).text
    assert attached(teams) == []


async def test_a_government_cloud_has_no_files_so_a_message_shows_its_own_once(
    bot, deployment, ana, teams, monkeypatch
):
    # The fake's tokens stay those of the public cloud.
    monkeypatch.setattr(Credentials, "service", "https://api.botframework.com")
    monkeypatch.setattr(Credentials, "is_government", True)
    file = {"name": "tide.txt", "content": "Low at six"}
    step = {"id": "tell", "type": "message", "message": "Here.", "attach": file}
    deployment.skill("tide", {"name": "Tide", "steps": [step]})
    chat = TeamsChat(ana.person, ana.person.chat)

    assert "government cloud" in (await write(chat)).text
    for where in (ana, chat):
        thread = await where.start("tide")
        await thread.shows("Low at six")
    assert sum("Low at six" in each.words for each in teams.posted()) == 2
    assert attached(teams) == []


async def test_a_long_result_is_its_beginning_and_an_offer_or_in_a_channel_all_of_it(
    bot, deployment, ana, model
):
    step = {"id": "write", "type": "llm", "message": "Write."}
    deployment.skill("essay", {"name": "Essay", "steps": [step]})
    model.script(essay := "\n\n".join(f"p{n} " + "word " * 199 + "end" for n in range(120)))

    thread = await TeamsChat(ana.person, ana.person.chat).start("essay")

    await thread.ends("completed")
    (offer,) = await ana.until(lambda: attached(ana.teams))
    assert "p0 word" in thread.text and "p119 word" not in thread.text
    assert "only the beginning" in offer.attachment["content"]["description"]
    await ana.teams.deliver(ana.person.consent(offer))
    assert ana.teams.onedrive == {"result.md": essay.encode()}

    model.script(essay)
    thread = await ana.start("essay")
    await thread.shows("p119 word")
    assert re.findall(r"p(\d+) word", thread.text) == [str(n) for n in range(120)]


async def test_a_file_that_is_sent_to_the_bot_is_not_ignored_in_silence(bot, ana, teams):
    for text in ("", "gate", "run gate", "#createFile filePath=a content=b"):
        message = ana.person.message(text, ana.person.chat, files={"a.txt": b"Words"})
        await teams.deliver(message)

    await ana.until(lambda: sum("Open" in each.labels for each in teams.posted()) == 2)
    await ana.until(lambda: sum(each.words.count("attached files") for each in teams.posted()) == 4)
    assert not any("greeter" in each.words for each in teams.posted())
    assert not teams.called("download")
