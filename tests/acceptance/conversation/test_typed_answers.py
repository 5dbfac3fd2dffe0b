"""Words as the answer to a thread's open question."""

import asyncio

from state.ledger import Ledger
from tests.fakes.mcp_server import FakeMcp
from tests.fakes.model import tool_calls
from tests.harness.chats.slack import SlackChat
from tests.harness.talks.stage import answered, replies, told

FORM = """
    name: Order
    inputs: [{name: item}, {name: count, type: number}]
    steps:
      - id: check
        type: confirmation
        message: "Order {{ inputs.count }} of {{ inputs.item }}?"
        options:
          - {label: Order, action: continue, fields: [{name: comment, required: false}]}
          - {label: Drop, action: abort}
    output: {summary: Ordered.}
"""


async def start(talk, command):
    """The talk goes on under the run's card."""
    talk.ts = (await SlackChat(talk.people["ana"]).run_from(talk.people["ana"].mention(command))).ts


def question(number):
    return {"notes": "", "question": f"Is it question-{number}?"}


async def test_mind_reader_is_played_by_typing_with_and_without_mentions(deployment, talk, model):
    model.respond = None
    model.script(*map(question, [1, 2, 3, 4]), {"guess": "the otter", "why": "It fits."})
    await deployment.serve()
    await start(talk, "mind-reader")
    await talk.shows("What kind of thing")
    await talk.write("ana", "An Animal")
    await talk.shows("question-1")
    await talk.say("ana", "yes")
    await talk.shows("question-2")
    await talk.redeliver()
    await talk.write("ana", "hmm, let me think")
    await talk.write("ana", "NO.")
    await talk.shows("question-3")
    await talk.redeliver()

    await talk.write("bo", "No")
    await talk.write("ana", "Yes")  # to Bo, for all that the bot knows
    await talk.say("ana", "sometimes / not sure", {"hint.txt": b"It swims."})
    await talk.tells("ana", "nothing that came with them")
    await talk.shows("question-4")
    await talk.write("ana", "I’m ready - guess now")
    await talk.shows("the otter")
    await talk.write("ana", "yes! you got it")
    await talk.shows("Thanks for playing")

    assert len(model.prompts) == 5 and "an animal" in model.prompts[0]
    for prompt, answer in zip(model.prompts[1:], ["Yes", "No", "Sometimes"], strict=False):
        assert f"answered: {answer}" in prompt
    assert len(talk.people["ana"].private) == 1 and talk.people["bo"].private == []


async def test_words_answer_no_question_that_was_not_on_screen(deployment, talk, slack, redis):
    await deployment.serve()
    ana = talk.people["ana"]
    cards = lambda: [post for post in talk.posts if "Once more?" in post.words]  # noqa: E731
    await start(talk, "loop")
    await talk.shows("Once more?")

    first, doubled = (ana.write("Again", talk.channel, talk.ts) for _ in range(2))
    await asyncio.gather(*(slack.announce(first, retry=retry) for retry in range(4)))
    await talk.until(lambda: len(cards()) == 2)
    await slack.announce(doubled)

    slow = slack.fail("chat.postMessage", "ratelimited", retry_after=1)
    await talk.write("ana", "Again")
    await talk.until(lambda: slow.hits)
    await talk.write("ana", "Again")
    await talk.until(lambda: len(cards()) == 3)
    await talk.redeliver()

    await talk.write("ana", "Enough")
    await talk.shows("Completed")
    assert len(cards()) == 3 and ana.private == []


async def test_words_fill_one_input_and_choose_only_an_option_that_they_name(deployment, talk):
    deployment.skill("order", FORM)
    await deployment.serve()
    await start(talk, "order item=pens")
    await talk.shows("count")
    await answered(talk, "bo", "7")
    await answered(talk, "ana", "how many are there in a box?")
    assert "must be a number" in (await told(talk, "ana", "12x")).words
    await talk.write("ana", "12")
    await talk.shows("Order 12 of pens?")
    await answered(talk, "ana", "no, wait", "write")
    await talk.write("ana", "drop")
    await talk.shows("Stopped")

    await talk.say("ana", "note")
    card = await talk.shows("topic")
    await talk.write("ana", "cancel")
    await talk.until(lambda: not card.labels)
    await talk.say("ana", "note")
    await talk.until(lambda: talk.posts[-1].labels == ["Fill in"])
    await talk.write("ana", "the <new> office")
    await talk.shows("Keep this? Re: Write about the <new> office")
    assert replies(talk) == ["7", "how many are there in a box?", "no, wait"]


async def test_words_answer_no_approval_outcome_price_or_run(
    deployment, open_talk, model, redis, tmp_path
):
    write = {"id": "w", "type": "tool", "tool": "tracker_crash", "params": {}}
    check = {"id": "c", "type": "confirmation", "message": "Ship?", "approval": {}}
    check["options"] = [{"label": "Ship", "action": "continue"}]
    price = {"plan": "credit_premium", "credits": 5}
    deployment.skill("write", {"name": "Write", "steps": [write]})
    deployment.skill("ship", {"name": "Ship", "steps": [check]})
    deployment.skill("paid", {"name": "Paid", "pricing": price, "steps": [check]})

    async def withstands(talk, label):
        [card] = await talk.until(lambda: [p for p in talk.posts if label in p.labels])
        # Of these, "Run" and "Cancel" would be commands on their own.
        for words in (*(f"{each}!" for each in card.labels), "yes", "I approve"):
            await talk.write("ana", words)
            await answered(talk, "ana", words)
        await talk.say("ana", label)
        await answered(talk, "ana", f"is {label} still open?")
        # Had words answered it, this press would be told that it is settled.
        await talk.press("ana", card, label)
        await talk.until(lambda: not card.labels)
        assert not [m for m in talk.people["ana"].private if "settled" in m.words]

    async with FakeMcp(tmp_path / "tracker", "http") as tracker:
        deployment.configure(mcp_servers={"tracker": tracker.config})
        await deployment.serve()
        await Ledger(redis, ()).grant("slack:U0ANA", 5)
        writing, shipping, paying = open_talk(), open_talk(), open_talk()
        await start(writing, "write")
        await withstands(writing, "Approve")
        await withstands(writing, "It happened")
        assert len(tracker.calls("crash")) == 1

        await start(shipping, "ship")
        await withstands(shipping, "Ship")

        model.script(tool_calls(("skill_paid", {})))
        await paying.say("ana", "something costly, please")
        await paying.shows("Re: The skill has started")
        await withstands(paying, "Run")
        await withstands(paying, "Buy")
