"""Reminders, escalation and expiry, with two replicas and across a restart."""

import asyncio

import pytest

from state import keys
from tests.fakes.model import Hold
from tests.harness import team as teamwork
from tests.harness.waiting import eventually

team = teamwork.team


async def deadline(redis, thread):
    """When the run's timer is next due, by the loop's clock."""
    due = dict(await redis.zrange(keys.DUE, 0, -1, withscores=True))
    [at] = [at for job, at in due.items() if thread.run_id in job and "timer" in job]
    seconds, micros = await redis.time()
    return asyncio.get_running_loop().time() + at - seconds - micros / 1e6


async def until_time(at):
    await asyncio.sleep(at - asyncio.get_running_loop().time())


async def test_each_fires_once_with_two_replicas_and_across_a_restart(team):
    escalate = {"after": "2s", "approvers": ["di"]}
    team.needs(approvers=["bo"], remind_after="1s", escalate=escalate, timeout="4s")
    replicas = await team.serve(), await team.serve()
    thread = await team.ana.slack.start("grant")
    card = await thread.question()
    assert "Only bo" in await team.di.refusal(card)
    assert (await thread.shows("Reminder:")).pings == {"@U0BO"}
    await asyncio.gather(*(replica.stop() for replica in replicas))
    await team.serve()
    await team.serve()

    assert (await thread.shows("Escalated:")).pings == {"@U0BO", "@U0DI"}
    await thread.ends("expired")
    assert "Nobody answered in time" in (await thread.settled(card)).words
    assert "in time" in await team.bo.refusal(card)
    _, reminder, escalation, ending = (message.words for message in thread.messages)
    assert "Reminder:" in reminder and "Escalated:" in escalation and "in time" in ending
    assert not team.granted


@pytest.mark.parametrize("question", ["approval", "confirmation"])
async def test_a_click_that_races_the_deadline_has_one_outcome(team, deployment, redis, question):
    terms = {"approvers": ["bo"], "timeout": "1.5s"}
    params = {"filePath": "{{ run.id }}", "content": "Granted."}
    step = {"id": "grant", "type": "tool", "tool": "skiller_createFile", "params": params}
    ask = {"id": "ask", "type": "confirmation", "message": "Grant it?", "approval": terms}
    ask["options"] = [{"label": "Approve", "action": "continue"}]
    steps, approval = ([step], terms) if question == "approval" else ([ask, step], "none")
    deployment.skill("grant", {"name": "Grant", "steps": steps})
    deployment.configure(policies=[{"tools": ["skiller_*"], "approval": approval}])
    await team.serve()
    await team.serve()

    async def race(thread, offset):
        card = await thread.question()
        await until_time(await deadline(redis, thread) + offset)
        await team.bo.press(card)
        words = (await thread.settled(card)).words
        approved = "Approved by Bo" in words or "Bo chose" in words
        assert approved != ("Nobody answered in time" in words)
        await thread.ends("completed" if approved else "expired")
        assert (deployment.folder / "workspace" / thread.run_id).exists() == approved
        return approved

    races = []
    for offset in (-2, -0.03, -0.01, 0, 0.05):
        races.append(asyncio.create_task(race(await team.ana.slack.start("grant"), offset)))
    early, *_, late = await asyncio.gather(*races)
    assert early and not late


async def test_a_timely_answer_stands_while_a_later_step_outlasts_its_deadline(
    team, deployment, model, redis
):
    deployment.skill(
        "ship",
        """
        name: Ship
        steps:
          - id: ask
            type: confirmation
            message: Ship it?
            output: reply
            options: [{label: Ship, action: continue}]
            approval: {approvers: [bo], timeout: 2s, remind_after: 1.5s}
          - {id: notes, type: llm, message: Write the notes.}
        output: {summary: "{{ outputs.reply.by.name }} shipped it."}
        """,
    )
    model.script(hold := Hold())
    await team.serve()
    thread = await team.ana.slack.start("ship")
    card = await thread.question()
    reminder_due = await deadline(redis, thread)
    await team.bo.press(card, "Ship")
    await eventually(hold.arrived.is_set)
    await until_time(reminder_due + 0.7)
    hold.release()
    await thread.ends("completed")
    assert "Bo shipped it." in thread.text and "Bo chose" in thread.text
    assert "Reminder" not in thread.text and "in time" not in thread.text
