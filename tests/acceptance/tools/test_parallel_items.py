"""A list of writes under way together, on a server that records what reaches it."""

import asyncio

from tests.fakes.rest import FakeRest
from tests.harness import terminal
from tests.harness.waiting import eventually

cli = terminal.cli


async def test_a_killed_replica_leaves_each_write_under_way_for_a_person_to_decide(deployment, ana):
    async with FakeRest() as rest:
        step = {"id": "pay", "type": "tool", "tool": "pay", "params": {"order": "{{ item }}"}}
        step |= {"for_each": ["a", "b", "c", "d"], "parallel": 2}
        deployment.configure(http_tools={"pay": rest.tool("POST", "/orders/{order}")})
        deployment.skill("pay", {"name": "Pay", "steps": [step]})
        for order in "ac":
            rest.answer("hang", path=f"/orders/{order}")
        replica = await deployment.spawn(model=False)
        thread = await ana.start("pay")
        await thread.choose("Approve")
        await ana.until(lambda: len(rest.received) == 3)
        replica.kill()
        await deployment.serve()
        await thread.choose("It happened")
        await thread.shows("chose “It happened”")
        await thread.choose("It happened")
        await thread.ends("completed")
        assert sorted(call.path[-1] for call in rest.received) == ["a", "b", "c", "d"]


async def test_items_overlap_in_the_terminal_too(deployment, cli):
    async with FakeRest() as rest:
        step = {"id": "see", "type": "tool", "tool": "see", "params": {"order": "{{ item }}"}}
        step |= {"for_each": ["a", "b", "c", "d"], "parallel": 3}
        deployment.configure(http_tools={"see": rest.tool("GET", "/{order}", read_only=True)})
        deployment.skill("see", {"name": "See", "steps": [step]})
        for order in "ab":
            rest.answer("hang", path=f"/{order}")
        running = asyncio.create_task(cli("run", "see"))
        try:
            await eventually(lambda: len(rest.received) == 4)
        finally:
            rest.release()
            result = await running
        assert result.exit_code == 0, result.output
