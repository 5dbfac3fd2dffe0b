"""A list of writes under way together, on a server that records what reaches it."""

from tests.fakes.rest import FakeRest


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
