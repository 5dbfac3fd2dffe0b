"""What a long `for_each` costs."""

import pytest

from tests.fakes.rest import FakeRest
from tests.harness import repeating


@pytest.mark.parametrize(
    ("skill", "roles"), [("reads", ["all"]), ("children", ["all"]), ("writes", ["web", "worker"])]
)
async def test_ten_times_the_items_take_at_most_15_times_the_bytes(
    skill, roles, deployment, redis, slack, ana
):
    slack.rate_limits, costs = False, []
    async with FakeRest() as rest:
        repeating.configure(deployment, rest)
        for role in roles:
            await deployment.serve(role=role)
        for count in (20, 200):
            before = await repeating.traffic(redis)
            await repeating.play(ana, rest, skill, count)
            costs.append(await repeating.traffic(redis) - before)
    sent = [call.body["title"] for call in rest.calls("POST")]
    assert sent == repeating.titles(20) + repeating.titles(200)
    assert costs[1] <= 15 * costs[0]
