"""Conversations, in what is peculiar to Teams."""

import math

import pytest

from tests.fakes.model import media_in, text_of
from tests.fakes.teams import CHANNEL, GROUP, OTHER_TENANT
from tests.fakes.teams.tenant import BOT
from tests.harness.talks.teams import TeamsTalk

pytestmark = pytest.mark.platforms("teams")

PNG = b"\x89PNG\r\n\x1a\n"


@pytest.fixture
async def bot(deployment, model):
    deployment.configure(assistant={})
    model.respond = lambda body: f"Reply {len(model.requests)}."
    return await deployment.serve()


@pytest.fixture
def talk(teams, ana, bo):
    return TeamsTalk(teams, ana.person, bo.person)


def pictures(model):
    return {content for _, content in media_in(model.requests[-1])}


async def test_a_thread_is_joined_with_its_pictures_and_followed_without_a_mention(
    bot, talk, teams, model
):
    await talk.write("bo", "The export is broken", {"a.png": PNG + b"first"})
    await talk.write("bo", "Here is more", {"b.png": PNG + b"second", "log.txt": b"Secret"})
    teams.store(talk.thread, text="Disk at 99%", sender="Monitor")

    await talk.say("ana", "what do you see?", {"c.png": PNG + b"hers"})

    await talk.shows("Reply 1.")
    assert pictures(model) == {PNG + b"first", PNG + b"second", PNG + b"hers"}
    assert all(words in model.prompts[0] for words in ("export is broken", "Disk at 99%"))
    assert "in a chat with me" in (await talk.shows("log.txt")).words
    assert teams.typing == [talk.thread]

    reads = len(teams.called("replies"))
    await talk.write("ana", "and why?")
    await talk.shows("Reply 2.")
    assert "Reply 1." in model.prompts[1] and len(teams.called("replies")) == reads
    assert teams.typing == [talk.thread]  # the channel's limit is for messages


async def test_what_is_not_for_the_bot_is_not_answered_looked_up_or_stored(
    bot, talk, ana, bo, teams, model, redis
):
    thread = (await bo.person.remark("Anyone for tea?")).activity["conversation"]["id"]
    await bo.person.remark("Or coffee?", thread)  # Redis is given the script.
    async with redis.monitor() as monitor:
        await bo.person.remark("Anyone for lunch?")
        await teams.deliver(bo.person.message("Who is in?", GROUP, to_bot=False))
        await ana.person.remark("Yes, @Bo", thread, naming=[bo.person])
        await redis.echo("done")
        seen = []
        while not seen or seen[-1] != "ECHO done":
            command = await monitor.next_command()
            seen += [command["command"]] * (command["client_type"] != "lua")
    (asked,) = [each for each in seen if "teams" in each]
    assert thread.rpartition("=")[2] in asked
    assert not await redis.keys("*teams:*")
    assert {call.route for call in teams.calls} <= {"openid", "keys", "login"}

    await talk.say("ana", "hello")
    await talk.shows("Reply 1.")
    await ana.person.remark("@Bo, can you check?", talk.thread, naming=[bo.person])
    robot = bo.person.message("are you there?", talk.thread)
    await teams.deliver(robot | {"from": robot["from"] | {"id": "28:monitor"}})
    await talk.write("ana", "Another bot has written since")
    await talk.say("ana", "sum it up")
    await talk.shows("Reply 2.")
    assert "sum it up" in model.prompts[1] and len(talk.posts) == 2


async def test_a_team_that_granted_nothing_converses_by_mentions(bot, talk, teams, model):
    teams.may_read = False
    teams.fail("typing", "BadArgument", times=math.inf)
    await talk.write("bo", "The export is broken")

    await talk.say("ana", "what is this?", {"a.png": PNG + b"hers"})
    await talk.shows("Reply 1.")
    await talk.say("ana", "and why?")
    await talk.shows("Reply 2.")

    assert "cannot read this thread" in model.prompts[0] and "Reply 1." in model.prompts[1]
    assert media_in(model.requests[0]) == [("image/png", PNG + b"hers")]
    assert len(talk.posts) == 2


async def test_no_reply_waits_for_typing_or_for_long_on_graph(bot, talk, teams, monkeypatch):
    monkeypatch.setattr("bots.teams.conversation.threads._TURN_SECONDS", 0.3)
    teams.fail("typing", "hold")
    teams.fail("root", "hold")
    await talk.write("bo", "The export is broken")

    await talk.say("ana", "what is this?")

    await talk.shows("Reply 1.")
    await talk.shows("Microsoft Graph did not answer in time")


async def test_only_the_pages_since_the_last_turn_are_read(bot, talk, bo, teams, model):
    await talk.write("bo", "The export is broken")
    for number in range(60):
        bo.person.write(f"Try {number}.", talk.thread)
    await talk.say("ana", "what was tried?")
    await talk.shows("Reply 1.")
    assert len(teams.called("replies")) == 2

    await talk.write("bo", "It works again")
    await talk.say("ana", "and now?")
    await talk.shows("Reply 2.")

    assert len(teams.called("replies")) == 3
    assert [model.prompts[1].count(each) for each in ("Try 0.", "works again", "Reply 1.")] == [
        1
    ] * 3


async def test_each_chat_has_one_transcript_and_private_words_stay_private(
    bot, ana, bo, teams, model
):
    async def reply(conversation, delivery):
        words = f"Reply {len(model.requests) + 1}."
        assert (await delivery).status == 200
        await ana.until(lambda: any(words in m.words for m in teams.posted(conversation)))
        return model.prompts[-1]

    chat = ana.person.chat
    await ana.person.install(chat)
    assert "in your own words" in teams.posted(chat)[0].words
    file = ana.person.message("", chat, files={"plan.txt": "Marée basse".encode()})
    assert "Marée basse" in await reply(chat, teams.deliver(file))
    await ana.until(lambda: teams.typing == [chat])

    await reply(GROUP, ana.person.mention("pick a day", GROUP))
    await teams.deliver(ana.person.message("not Monday", GROUP, to_bot=False))
    whisper = ana.person.message("is Bo always late?", GROUP, to_bot=False)
    whisper["recipient"]["isTargeted"] = True
    assert "Reply 1." in await reply(chat, teams.deliver(whisper))

    prompt = await reply(GROUP, bo.person.mention("and a time", GROUP))
    assert "pick a day" in prompt
    assert not any(words in prompt for words in ("late", "Monday", "plan.txt", "Reply 3."))
    assert [m.words for m in teams.posted(GROUP)] == ["Reply 2.", "Reply 4."]
    await ana.until(lambda: any("answer in our chat" in m.words for m in ana.person.private))


async def test_the_model_gets_a_links_label_and_a_quote_unless_an_outsider_wrote_it(
    deployment, ana, bo, teams, model
):
    deployment.configure(assistant={}, guests_are_outsiders=True)
    model.respond = lambda body: "Here it is."
    await deployment.serve()
    eve, gus = teams.person("Eve", tenant=OTHER_TENANT), teams.person("Gus")
    gus.guest = True

    async def heard(message):
        before = len(model.requests)
        assert (await teams.deliver(message)).status == 200
        await ana.until(lambda: len(model.requests) > before)
        return text_of(model.requests[-1]["messages"][-1])

    def reply(author, preview):
        message = ana.person.message("what about this?", GROUP)
        quote = {"messageId": "1", "senderId": author, "preview": preview}
        message["entities"].append({"type": "quotedReply", "quotedReply": quote})
        return message

    words = await heard(reply(bo.person.id, "Ship on Friday"))
    assert "what about this?" in words and "from Bo" in words and "> Ship on Friday" in words
    assert "from you" in await heard(reply(BOT, "Here it is."))
    for author in (eve.id, gus.id, "29:left", None):
        assert "you cannot read" in await heard(reply(author, "Planted words"))
    assert "Planted" not in "".join(model.prompts)

    message = ana.person.message("see it", GROUP, rich='see <a href="https://a.example/r">it</a>')
    markup = message["attachments"][-1]
    markup["content"] = (
        '<blockquote itemtype="http://schema.skype.com/Reply">'
        f'<strong itemprop="mri" itemid="8:orgid:{bo.person.object_id}">Bo</strong>'
        '<p itemprop="preview">Or on Monday</p></blockquote>'
    ) + markup["content"].replace("<p>", "<p>can ")
    words = await heard(message)
    assert f"can @{teams.bot_name} see it (https://a.example/r)" in words
    assert "> Or on Monday" in words


async def test_the_welcome_offers_no_talk_without_an_assistant(deployment, ana, teams):
    await deployment.serve()
    await ana.person.install()

    (welcome,) = teams.posted()
    assert "own words" not in welcome.words and "every time" in welcome.words


async def test_in_a_shared_channel_outsiders_neither_read_the_reply_nor_reach_the_model(
    deployment, talk, ana, bo, teams, model
):
    deployment.configure(assistant={}, guests_are_outsiders=True)
    model.respond = lambda body: "Here it is."
    await deployment.serve()
    eve, gus, left = (
        teams.person("Eve", tenant=OTHER_TENANT),
        teams.person("Gus"),
        teams.person("Li"),
    )
    gus.guest = left.deactivated = True
    await talk.write("bo", "The export is broken", {"a.png": PNG + b"ours"})
    for person in (eve, gus, left):
        await person.remark("Planted words", talk.thread, {"x.png": PNG, "planted.txt": b""})
    bo.person.message("I doubt it", talk.thread, to_bot=False)
    quote = {"contentType": "messageReference", "content": '{"messagePreview": "Planted words"}'}
    teams.messages[-1].body["attachments"] = [quote]

    await talk.say("ana", "what is wrong?")

    assert (await talk.tells("ana", "Here it is.")).conversation == ana.person.chat
    await talk.tells("ana", "3 of the messages")
    assert "export is broken" in model.prompts[0] and "I doubt it" in model.prompts[0]
    assert pictures(model) == {PNG + b"ours"} and len(teams.called("hosted")) == 1

    await eve.remark("Planted again", talk.thread)
    await ana.person.dm("go on")
    await ana.until(lambda: len(model.requests) == 2)
    assert "Here it is." in model.prompts[1]
    assert "planted" not in "".join(model.prompts).lower()
    assert teams.posted(CHANNEL) == [] and eve.private == []


async def test_files_come_only_from_teams_and_what_is_left_out_is_said(bot, ana, teams, model):
    # The same fake, under a name that no signed request gave.
    elsewhere = teams.url.replace("127.0.0.1", "localhost")
    teams.downloads["moved"] = b"It has moved"
    files = {
        "near.txt": "/download/moved?tempauth=v1.moved",
        "far.txt": f"{elsewhere}/download/moved?tempauth=v1.moved",
        "large.txt": b"x" * (10 * 2**20 + 1),
        "gone.txt": b"",
        "foreign.txt": b"",
        "foreign.png": PNG,
        "roster.png": PNG,
    }
    message = ana.person.message("read these", ana.person.chat, files=files)
    *_, gone, foreign, picture, roster, _ = message["attachments"]
    del teams.downloads[gone["content"]["uniqueId"]]
    for part, key in ((foreign["content"], "downloadUrl"), (picture, "contentUrl")):
        part[key] = part[key].replace(teams.url, elsewhere)
    roster["contentUrl"] = f"{teams.service_url}v3/conversations/{CHANNEL}/pagedmembers"

    await teams.deliver(message)

    await ana.until(lambda: any("Reply 1." in m.words for m in teams.posted()))
    told = "\n".join(m.words for m in teams.posted())
    for name in ("far.txt", "foreign.txt", "picture"):
        assert f"{name} was left out. It is not kept by Teams" in told
    assert "large.txt was left out. It is over 10 MB" in told
    assert "gone.txt was left out. It has been deleted" in told
    assert model.prompts[0].count("It has moved") == 1
    assert len(teams.called("download")) == 5
    assert not teams.called("pasted") and not teams.called("roster")
