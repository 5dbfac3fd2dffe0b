"""Random runs under conditions, denials, lookups and approvals for a while.

`gate_world.py` plays them, and `gate_referee.py` judges them. SKILLRELAY_TEST_SEEDS sets how many
worlds are played.
"""

import os
import random
from collections import Counter

from tests.machine.gate_world import World

SEEDS = int(os.environ.get("SKILLRELAY_TEST_SEEDS", "28"))


async def test_the_gate_agrees_with_a_plain_model_of_the_rules_on_every_call():
    seen = Counter()
    for seed in range(SEEDS):
        world = World(random.Random(seed), seen)
        try:
            for _ in range(250):
                await world.move()
        except AssertionError as breach:
            raise AssertionError(f"seed {seed}: {breach} under {world.policies}") from breach
    wanted = ["covered", "covered, and another rule asked", "covered token", "covered read"]
    wanted += ["lifted", "in doubt", "by a manager", "second sending", "grave", "child", "personal"]
    wanted += ["handed over", "denied", "denied read", "edit denied", "edit across", "shared card"]
    wanted += ["lookup failed", "held at the last moment", "signed in", "cancelled", "retried"]
    wanted += ["End it", "its rule has changed", "a voter no longer qualifies", "card told"]
    assert [each for each in wanted if not seen[each]] == []
