"""The thread as a team's workplace: reading it, sharing it, and going on after a failure."""

import re

import pytest

from tests.fakes.model import error
from tests.fakes.slack import CHANNEL
from tests.harness import team as teamwork

team = teamwork.team


@pytest.fixture(autouse=True)
def skills(deployment, model):
    model.respond = lambda body: "Summed up."
    for source in ("thread", "message"):
        step = {"id": "sum", "type": "llm", "message": "Sum up: {{ inputs.text }}"}
        inputs = [{"name": "text", "from": source}]
        deployment.skill(
            f"sum-{source}", {"name": f"Sum {source}", "inputs": inputs, "steps": [step]}
        )


def prompt(model):
    [request] = model.requests
    return request["messages"][-1]["content"]


async def sum_up(team, count, padding=""):
    ana, bo = team.ana.slack, team.bo.slack.person
    root = bo.write("#0")
    for number in range(1, count):
        bo.write(f"#{number}{padding}", thread_ts=root.ts)
    await team.serve()
    thread = await ana.run_from(ana.person.mention("sum-thread", CHANNEL, root.ts))
    await thread.ends("completed")
    return thread


async def test_a_thousand_messages_reach_the_model_whole(team, model):
    thread = await sum_up(team, 1000)
    assert re.findall(r"Bo: #(\d+)", prompt(model)) == [str(n) for n in range(1000)]
    assert "left out" not in thread.text


async def test_a_run_says_how_much_of_a_thread_was_left_out(team, model):
    thread = await sum_up(team, 200, "x" * 3000)
    missing = 200 - len(re.findall(r"Bo: #\d+", prompt(model)))
    assert missing > 0 and f"{missing} of its 201 messages" in thread.text


async def test_the_shortcut_runs_a_skill_on_that_message_alone(team, slack, model):
    await team.serve()
    ana, bo = team.ana.slack, team.bo.slack.person
    root = bo.write("Good morning")
    message = bo.write("The disk is full", thread_ts=root.ts)
    offer = await ana.reply_to(ana.person.shortcut(message))
    offer.blocks = [block for block in offer.blocks if "sum-message" in str(block)]
    thread = await ana.run_from(ana.person.press(offer, "Run"))
    await thread.ends("completed")
    assert thread.ts == root.ts
    assert "Bo: The disk is full" in prompt(model) and "morning" not in prompt(model)


@pytest.mark.platforms("teams")
async def test_teams_asks_for_the_thread_that_it_cannot_read(bot, ana, model):
    thread = await ana.start("sum-thread")
    await thread.fill({"text": "Pasted words"})
    await thread.ends("completed")
    assert prompt(model) == "Sum up: Pasted words"


async def test_two_runs_share_a_thread_and_each_card_says_who_answered(team):
    await team.serve()
    ana, bo = team.ana.slack, team.bo.slack
    gate = await ana.start("gate")
    gate_card = await gate.question()
    loop = await bo.run_from(bo.person.mention("loop", CHANNEL, gate.ts))
    loop_card = await loop.question("Once more?")
    assert loop.ts == gate.ts
    assert gate.run_id in gate_card.words and loop.run_id in loop_card.words
    told = await team.cy.slack.reply_to(team.cy.slack.person.mention("cancel", CHANNEL, gate.ts))
    assert gate.run_id in told.words and loop.run_id in told.words

    await team.cy.press(gate_card, "Open")
    await gate.ends("completed")
    assert "Cy chose “Open”" in (await gate.settled(gate_card)).words
    assert (await loop.question("Once more?")).ts == loop_card.ts
    await bo.person.mention("cancel", CHANNEL, gate.ts)
    await loop.ends("cancelled")


async def test_retry_goes_on_from_the_failed_step_and_repeats_no_write(team, deployment, model):
    write = {"id": "grant", "type": "tool", "tool": "skiller_createFile", "params": teamwork.GRANT}
    tell = {"id": "tell", "type": "llm", "message": "Announce it."}
    deployment.skill("grant", {"name": "Grant", "steps": [write, tell]})
    model.script(error(400, "Not today."))
    await team.serve()
    thread = await team.ana.slack.start("grant")
    await thread.choose("Approve")
    failure = await thread.shows("Not today.")
    assert failure is thread.messages[-1] and failure.labels == ["Retry"]
    await team.ana.slack.until(lambda: "Retry" in thread.run_card.labels)
    (deployment.folder / "workspace" / "grants.log").unlink()

    assert "cancel or retry" in await team.di.refusal(thread.run_card, "Retry")
    await team.ana.press(failure, "Retry")
    await thread.ends("completed")
    assert "Not today." in (await thread.settled(failure)).words
    assert "Ana retried the run." in thread.text
    assert not team.granted and len(model.requests) == 2


async def test_a_private_run_leaves_nothing_in_the_channel(team, deployment, slack):
    ask = {"id": "ask", "type": "confirmation", "message": "Is the secret safe?"}
    ask["options"] = [{"label": "Yes", "action": "continue"}]
    deployment.skill("secret", {"name": "Secret", "visibility": "private", "steps": [ask]})
    await team.serve()
    thread = await team.ana.slack.start("secret")
    await thread.question()
    assert thread.channel == slack.dm("U0ANA")
    assert thread.run_id not in (await team.bo.slack.ask("runs")).words
    assert "There is no run" in (await team.bo.slack.ask(f"status {thread.run_id}")).words
    await thread.choose("Yes")
    await thread.ends("completed")
    assert slack.visible(CHANNEL) == []
