"""What is Slack's own in a conversation: its events, its threads and who can read them."""

import json

import pytest

from bots.slack.manifest import CONVERSATION_EVENTS, CONVERSATION_SCOPE
from tests.fakes.model import media_in, text_of
from tests.fakes.slack import BOT_USER, CHANNEL, OTHER_TEAM, events
from tests.harness import terminal
from tests.harness.talks.slack import SlackTalk
from tests.harness.waiting import eventually

cli = terminal.cli

PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)
HELPDESK = {
    "name": "Helpdesk",
    "conversational": True,
    "inputs": [{"name": "words"}],
    "steps": [
        {
            "id": "reply",
            "type": "llm",
            "instructions": "You are the helpdesk.",
            "message": "{{ inputs.words }}",
            "history": True,
        }
    ],
}


@pytest.fixture
def talk(deployment, slack, ana, bo):
    deployment.configure(assistant={})
    return SlackTalk(slack, ana.person, bo.person)


def last_words(model):
    return text_of(model.requests[-1]["messages"][-1])


@pytest.mark.parametrize("socket_mode", [False, True])
async def test_a_thread_is_read_with_its_files_and_each_mention_answered_once(
    deployment, slack, talk, ana, model, socket_mode
):
    if socket_mode:
        del deployment.env["SLACK_SIGNING_SECRET"]
        deployment.env |= slack.env(socket_mode=True)
    await deployment.serve()
    model.script("One.", "Two.", "Three.")
    talk.ts = slack.alert("Alertmanager", "db-1 is down").ts
    await talk.write("bo", "Here is the log", {"log.txt": b"disk full"})
    await talk.say("ana", "what is this?", {"shot.png": PNG})
    await talk.shows("One.")
    assert all(words in model.prompts[0] for words in ("db-1 is down", "the log", "disk full"))
    assert media_in(model.requests[0]) == [("image/png", PNG)]

    await talk.write("ana", "", {"df.txt": b"100% used"})
    await talk.shows("Two.")
    assert "100% used" in last_words(model)

    await talk.say("ana", "whoami")
    await talk.tells("ana", "U0ANA")
    typed = f"can <@{BOT_USER}> send <https://a.example/r|the runbook> to <@U0BO>?"
    await slack.announce(ana.person.write(typed, thread_ts=talk.ts))
    await talk.shows("Three.")
    assert "send the runbook (https://a.example/r) to @u0bo (slack:U0BO)?" in last_words(model)
    assert "can @" in last_words(model)
    assert (len(talk.posts), len(ana.person.private), len(model.requests)) == (3, 1, 3)
    await talk.until(lambda: talk.statuses[-1] == "")
    assert talk.statuses[0] == "is working…"


async def test_only_a_persons_own_words_follow_up_and_another_app_takes_the_floor(
    deployment, slack, talk, ana, model
):
    await deployment.serve()
    model.script("One.", "Two.", "Three.")
    await talk.say("ana", "hello there")
    ours = await talk.shows("One.")

    async def hear(message, **extra):
        event = events.about(slack, message, "message", message.team, **extra)
        assert (await slack.deliver(event)).status == 200

    await hear(ours)
    await hear(talk.latest, subtype="message_changed", thread_ts=talk.ts, text="edited")
    await hear(talk.latest, subtype="channel_join", thread_ts=talk.ts, user="U0BO", ts="1.2")
    for other in ("<@U0BO>", "<!here>", "<!subteam^S1|@sre>"):
        await hear(ana.person.write(f"{other} have a look", thread_ts=talk.ts))
    await talk.write("ana", "and then?")
    await talk.shows("Two.")
    assert "and then?" in last_words(model)

    await slack.announce(slack.alert("Deploys", f"<@{BOT_USER}> v2 is out", thread_ts=talk.ts))
    await talk.write("ana", "good news")
    await talk.say("ana", "what is out?")
    await talk.shows("Three.")
    assert "what is out?" in last_words(model) and "v2 is out" in model.prompts[-1]
    assert len(model.requests) == 3


async def test_a_message_that_is_not_for_the_bot_costs_no_look_up_and_is_not_stored(
    deployment, slack, talk, redis
):
    await deployment.serve()
    calls, stored = len(slack.calls), set(await redis.keys())
    async with redis.monitor() as monitor:
        await talk.write("ana", "Lunch, <@U0BO>?", {"menu.txt": b"soup"})
        await redis.echo("in the thread")
        await talk.write("bo", "Yes")
        await redis.echo("done")
        seen = []
        while not seen or seen[-1] != "ECHO done":
            command = await monitor.next_command()
            seen += [command["command"]] * (command["client_type"] != "lua")
    first, *asked = [each for each in seen if CHANNEL in each or each == "ECHO in the thread"]
    # A script's first use is sent again once Redis has been given the script.
    assert first == "ECHO in the thread" and len(set(asked)) == 1
    assert len(slack.calls) == calls
    assert not [key for key in set(await redis.keys()) - stored if CHANNEL in key]


async def test_a_shared_channels_conversation_moves_and_leaves_outsiders_behind(
    deployment, slack, talk, ana, model
):
    await deployment.serve()
    talk.channel = shared = slack.add_channel(shared_with=(OTHER_TEAM,))
    talk.people["eve"] = slack.person("U0EVE", team=OTHER_TEAM)
    model.script("Privately.", "Still here.")
    await talk.write("eve", "THEIR words", {"theirs.txt": b"THEIR file", "theirs.png": PNG})
    slack.alert("Bot", "THEIR app", shared, thread_ts=talk.ts, team=OTHER_TEAM)
    slack.alert("Hook", "THEIR webhook, perhaps", shared, thread_ts=talk.ts)
    await talk.write("bo", "our words")
    await talk.say("ana", "sum this up", {"ours.txt": b"our file"})

    reply = await talk.tells("ana", "Privately.")
    assert reply.channel == slack.dm("U0ANA")
    await talk.tells("ana", "I did not read 3 of the messages")
    await talk.write("eve", "THEIR follow-up")
    await talk.say("eve", "THEIR question")
    await eventually(lambda: talk.people["eve"].private)
    await ana.person.dm("go on then", reply.thread_ts)
    await talk.tells("ana", "Still here.")

    assert all("our words" in each and "THEIR" not in each for each in model.prompts)
    assert "our file" in model.prompts[0] and not media_in(model.requests[0])
    assert talk.posts == [] and len(model.requests) == 2


async def test_an_outsiders_words_do_not_come_in_through_a_forward_or_a_preview(
    deployment, slack, talk, model
):
    await deployment.serve()
    eve = slack.person("U0EVE", team=OTHER_TEAM)
    theirs = {"author_id": "U0EVE", "text": "THEIR words"}
    file = {"id": "F0THEIRS", "name": "THEIR.txt"}
    model.script("Read.")
    await talk.write("bo", "the export is broken")
    for person, text, attachment in (
        (talk.people["bo"], "see this", theirs | {"is_share": True, "files": [file]}),
        (talk.people["bo"], "and that", theirs | {"is_msg_unfurl": True}),
        (talk.people["bo"], "", {"is_share": True, "author_id": "U0ANA", "text": "our words"}),
        (eve, "", {"is_share": True, "author_id": "U0ANA", "text": "THEIR choice"}),
    ):
        person.write(text, thread_ts=talk.ts).attachments = [attachment]

    await talk.say("ana", "sum this up")

    await talk.shows("Read.")
    assert all(words in model.prompts[0] for words in ("see this", "and that", "our words"))
    assert "THEIR" not in model.prompts[0]
    await talk.shows("I did not read 3 of the messages")


async def test_direct_messages_are_one_conversation_and_a_groups_need_a_mention(
    deployment, slack, talk, ana, model
):
    await deployment.serve()
    model.script("Noted.", "Blue.", "Hello, all.")
    await ana.person.dm("my colour is blue")
    first = await talk.tells("ana", "Noted.")
    await ana.person.dm("which colour was it?")
    second = await talk.tells("ana", "Blue.")
    asked = [m.ts for m in slack.visible(first.channel) if m.user == "U0ANA"]
    assert [first.thread_ts, second.thread_ts] == asked
    assert "my colour is blue" in model.prompts[1]

    talk.channel = slack.add_channel("mpim")
    await talk.write("bo", "just between us")
    await talk.say("bo", "whoami")
    await talk.tells("bo", "U0BO")
    await slack.deliver(talk.people["bo"].event(talk.latest))
    await talk.say("bo", "say hello")
    await slack.deliver(talk.people["bo"].event(talk.latest))
    await talk.shows("Hello, all.")
    assert (len(talk.people["bo"].private), len(model.requests)) == (1, 3)


async def test_a_slash_command_opens_a_thread_that_shows_its_words(
    deployment, slack, talk, ana, model
):
    deployment.skill("helpdesk", HELPDESK)
    await deployment.serve()
    model.script("Restart it.", "Then call us.", "In private.", "Yes.")
    await ana.person.command("helpdesk my laptop is slow")
    [root, *_] = await talk.until(lambda: slack.visible(CHANNEL))
    talk.ts = root.ts
    await talk.shows("Restart it.")
    await talk.write("ana", "and if that fails?")
    await talk.shows("Then call us.")
    assert "my laptop is slow" in root.words
    assert "You are the helpdesk." in model.prompts[1] and "laptop is slow" in model.prompts[1]

    await ana.person.command("helpdesk my mouse is lost", slack.dm("U0ANA"))
    await talk.tells("ana", "In private.")
    await ana.person.dm("do you recall that?")
    await talk.tells("ana", "Yes.")
    assert "my mouse is lost" in model.prompts[3]


async def test_an_app_without_the_events_and_scopes_answers_mentions_and_says_what_it_lacks(
    deployment, slack, talk, model
):
    slack.events[:] = [each for each in slack.events if each not in CONVERSATION_EVENTS]
    slack.scopes.remove(CONVERSATION_SCOPE)
    await deployment.serve()
    model.script("One.", "Two.")
    await talk.say("ana", "what is this?", {"page.txt": b"unread"})
    await talk.shows("One.")
    await talk.shows("files:read")
    await talk.write("bo", "it is a page")
    await talk.say("ana", "is Bo right?")
    await talk.shows("Two.")
    assert "it is a page" in model.prompts[1] and "Sign in" not in model.prompts[0]


async def test_doctor_warns_of_such_an_app_only_where_people_converse(cli, deployment, slack):
    del deployment.env["SKILLRELAY_MODEL"], deployment.env["OPENAI_API_KEY"]

    async def doubts():
        lines = (await cli("doctor")).stdout.splitlines()
        return [line for line in lines if " Slack: " in line and not line.startswith("✓")]

    slack.scopes.remove(CONVERSATION_SCOPE)
    assert await doubts() == []
    deployment.skill("helpdesk", HELPDESK)
    [doubt] = await doubts()
    assert not doubt.startswith("✗")
    assert all(each in doubt for each in (CONVERSATION_SCOPE, *CONVERSATION_EVENTS))
    slack.scopes.add(CONVERSATION_SCOPE)
    assert await doubts() == []


async def test_a_run_button_in_direct_messages_joins_their_conversation(
    deployment, talk, ana, model
):
    deployment.skill("a-helpdesk", HELPDESK | {"inputs": [{"name": "words", "default": "Hello"}]})
    await deployment.serve()
    model.script("Noted.", "Welcome back.")
    await ana.person.dm("my colour is blue")
    await talk.tells("ana", "Noted.")
    skills = await ana.reply_to(ana.person.dm("list"))
    await ana.person.press(skills, skills.labels[0])
    await talk.tells("ana", "Welcome back.")
    assert "You are the helpdesk." in model.prompts[1] and "colour is blue" in model.prompts[1]


async def test_stop_ends_only_ones_own_turn_and_the_status_ends_up_right(
    cli, deployment, slack, talk, ana, bo, model
):
    slack.manifest = json.loads((await cli("manifest", "slack", "--agent")).stdout)
    await deployment.serve()
    held = model.hold("Too late.")
    await talk.say("ana", "think hard")
    await eventually(held.arrived.is_set)
    assert talk.statuses == ["processing"]

    await bo.person.stop(CHANNEL, talk.ts)
    await talk.until(lambda: bo.person.private and talk.statuses == ["processing"] * 2)
    await ana.person.stop(CHANNEL, talk.ts)
    await talk.shows("Cancelled")
    await talk.until(lambda: talk.statuses[-1] == "active")
    held.release()

    talk.statuses.append("processing")  # as if its last change had been lost
    await ana.person.stop(CHANNEL, talk.ts)
    await talk.until(lambda: talk.statuses[-1] == "active")
    assert not any("Too late." in post.words for post in talk.posts)
