"""A run card that Slack will not let the bot edit yet says nothing untrue."""

import math

import pytest


@pytest.mark.parametrize(("count", "plan"), [(2, "s0 → s1"), (13, "13 steps")])
async def test_it_names_the_steps_and_claims_no_place(deployment, ana, slack, count, plan):
    steps = [{"id": f"s{n}", "type": "confirmation", "message": "Go?"} for n in range(count)]
    deployment.skill("walk", {"name": "Walk", "steps": steps})
    await deployment.serve()
    slack.fail("chat.update", "ratelimited", times=math.inf, retry_after=600)

    thread = await ana.start("walk")
    await thread.question()

    assert thread.run_card.words.splitlines()[-2:] == [plan, "In progress"]
