"""Where a message goes: to a command, to a conversation, or nowhere."""

import pytest

from tests.fakes.slack import BOT_USER, CHANNEL
from tests.harness.talks.stage import answered, replies, told

SENTENCES = [
    "list the open incidents",
    "remember to call the bank",
    "help me write a release note",
    "cancel my order",
    "cancel subscription",
    "status of the migration?",
    "retry that",
    "run the numbers again",
    "run gate for me please",
    "info about the outage",
    "where is the runbook",
    "mute the alerts for tonight",
    "gate is stuck, who can fix it?",
    "gate fails when retries=3",
    "mind-reader is a fun game",
    "#123 is broken",
    "#general is noisy",
    *("hello", "hey", "hell", "yelp", "thanks", "there", "here", "when", "test", "last", "ready"),
    *("cool", "more", "nope", "look", "game", "fine", "great", "who", "ok", "yes", "merci"),
]
COMMANDS = {
    "list": "Mind reader",
    "HELP": "whoami",
    "`info gate`": "Gate",
    "lsit": 'Did you mean "list"?',
    "hlp": 'Did you mean "help"?',
    "statis": 'Did you mean "status"?',
    "Gate": 'Did you mean "gate"?',
    "mindreder": 'Did you mean "mind-reader"?',
    "mind-reader category=food": "must be one of",
    "gate wide=yes": "wide",
    "/skill nonsense at all": 'no skill "nonsense"',
}
DESK = """
    name: Desk
    conversational: true
    inputs: [{name: words}]
    steps: [{id: reply, type: llm, history: true, instructions: At the desk., message: "{{ inputs.words }}"}]
"""  # noqa: E501


async def test_sentences_go_to_the_model_and_commands_and_slips_do_not(deployment, talk, model):
    await deployment.serve()
    for words, reply in COMMANDS.items():
        assert reply in (await told(talk, "ana", words)).words, words
    assert model.requests == []

    for words in SENTENCES:
        await talk.say("ana", words)
    assert len(talk.people["ana"].private) == len(COMMANDS)
    await talk.shows(f"Re: {SENTENCES[-1]}")
    assert [post.words for post in talk.posts] == [f"Re: {words}" for words in SENTENCES]

    await talk.say("ana", "run gate")
    await talk.shows("Open the gate?")
    await talk.say("ana", "#createFile a.txt hello")
    await talk.shows("a.txt")
    assert len(model.requests) == len(SENTENCES)


async def test_only_the_person_last_answered_follows_up_and_only_until_another_writes(
    deployment, talk, slack, model
):
    await deployment.serve()
    await answered(talk, "ana", "one")
    await answered(talk, "ana", "two", "write")
    await answered(talk, "ana", "gate", "write")
    await talk.write("ana", "")
    asking_bo = talk.people["ana"].write("<@U0BO> do you know?", CHANNEL, talk.ts)
    await slack.announce(asking_bo)
    assert "Completed" in (await told(talk, "ana", "status", "write")).words

    await talk.write("bo", "I do")
    from_bo = talk.latest
    await talk.write("ana", "thanks, Bo")
    await answered(talk, "ana", "three")
    await slack.announce(from_bo, retry=1)
    await answered(talk, "ana", "four", "write")

    await slack.announce(slack.alert("Pager", f"<@{BOT_USER}> help", thread_ts=talk.ts))
    await talk.write("ana", "noisy")

    held = model.hold("Re: five")
    await talk.say("bo", "five")
    await talk.until(held.arrived.is_set)
    await talk.write("ana", "good question")
    held.release()
    await talk.shows("Re: five")
    await answered(talk, "bo", "six", "write")
    assert "good question" in model.prompts[-1]

    assert "only mentions" in (await told(talk, "bo", "mute", "write")).words
    await talk.write("bo", "unheard")
    await answered(talk, "bo", "seven")
    await talk.write("bo", "still unheard")
    await told(talk, "bo", "unmute")
    await answered(talk, "bo", "eight", "write")
    assert replies(talk) == ["one", "two", "gate", "three", "four", "five", "six", "seven", "eight"]
    assert len(talk.posts) == len(model.requests) == 9


async def test_the_skill_that_last_answered_goes_on_and_mute_yields_to_a_skill(
    deployment, talk, open_talk, model, slack
):
    deployment.skill("desk", DESK)
    deployment.skill("diary", DESK.replace("Desk", "Diary") + "    visibility: private\n")
    asks = {"id": "ask", "type": "confirmation", "message": "Mute the pager?"}
    asks["options"] = [{"label": "Do", "action": "continue"}]
    deployment.skill("mute", {"name": "Mute", "steps": [asks]})
    await deployment.serve()
    await talk.say("ana", "desk one")
    await talk.shows("Re: one")
    await answered(talk, "bo", "two")

    await talk.say("ana", "diary a secret")
    await talk.tells("ana", "Re: a secret")
    await answered(talk, "bo", "three")
    assert "Re: a secret" not in model.prompts[-1]
    await talk.say("bo", "assistant four")
    await talk.shows("Re: four")
    await answered(talk, "bo", "five", "write")
    at_desk = ["At the desk." in prompt for prompt in model.prompts]
    assert at_desk == [True, True, True, True, False, False]
    assert replies(talk) == ["one", "two", "three", "four", "five"]

    await talk.say("ana", "mute")
    await talk.shows("Mute the pager?")

    opened = open_talk(slack.add_channel())
    await opened.people["ana"].command("desk six", opened.channel)
    [root, *_] = await opened.until(lambda: slack.visible(opened.channel))
    opened.ts = root.ts
    assert "six" in root.words
    await opened.shows("Re: six")
    await answered(opened, "ana", "seven", "write")
    assert "At the desk." in model.prompts[-1] and "Re: six" in model.prompts[-1]


@pytest.mark.parametrize("lacking", ["key", "model"])
async def test_without_the_key_or_a_model_words_are_refused_and_nothing_is_kept(
    deployment, talk, model, redis, lacking
):
    if lacking == "key":
        deployment.config.write_text("skills: [./skills]\ndata: ./data\n")
    else:
        del deployment.env["SKILLRELAY_MODEL"]
    await deployment.serve()
    assert 'There is no skill "can"' in (await told(talk, "ana", "can you open a ticket?")).words
    assert 'Did you mean "help"?' in (await told(talk, "ana", "hello")).words
    assert "takes no inputs" in (await told(talk, "ana", "gate is stuck")).words
    assert "whoami" in (await told(talk, "ana", "help me write a note")).words

    await talk.say("ana", "gate")
    card = await talk.shows("Open the gate?")
    await talk.write("ana", "Open")
    assert "Use the buttons" in (await told(talk, "ana", "Open")).words
    await talk.press("ana", card, "Keep shut")
    await talk.shows("Stopped")
    assert model.requests == []
    assert [key for key in await redis.keys() if key.split(":")[1] in ("floor", "noted")] == []
