"""A write is sent once, whichever of the bot and the MCP server dies."""

import pytest

from tests.acceptance.tools.test_mcp_steps import CREATE, SEARCH, skill
from tests.fakes.mcp_server import FakeMcp


async def tracker_for(deployment, transport):
    tracker = await deployment.enter_async_context(FakeMcp(deployment.folder / "mcp", transport))
    deployment.configure(mcp_servers={"tracker": tracker.config})
    deployment.skill("ticket", skill(SEARCH, CREATE))
    return tracker


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_kill_9_during_a_write_leaves_its_outcome_to_a_person(deployment, ana, transport):
    tracker = await tracker_for(deployment, transport)
    process = await deployment.spawn(model=False)
    tracker.hold()
    thread = await ana.start("ticket")
    await thread.choose("Approve")
    await tracker.called("create_issue")

    process.kill()
    tracker.release()
    await deployment.serve()

    card = await thread.question("Outcome unknown")
    assert card.labels == ["It happened", "Run it again", "Stop"] and "Fix it" in card.words
    await thread.choose("It happened")
    await thread.ends("completed")
    assert tracker.calls("create_issue") == [{"title": "Fix it"}]


async def test_a_write_that_its_server_died_in_is_repeated_only_on_a_new_approval(deployment, ana):
    tracker = await tracker_for(deployment, "stdio")
    await deployment.serve()
    tracker.hold()
    thread = await ana.start("ticket")
    await thread.choose("Approve")
    await tracker.called("create_issue")

    await tracker.kill()
    tracker.release()

    await thread.choose("Run it again")
    await thread.question("Call ")
    assert len(tracker.calls("create_issue")) == 1
    await thread.choose("Approve")
    await thread.ends("completed")
    assert len(tracker.calls("create_issue")) == 2


async def test_a_server_that_restarted_during_an_approval_gets_the_write_once(deployment, ana):
    tracker = await tracker_for(deployment, "sessions")
    await deployment.serve()
    thread = await ana.start("ticket")
    await thread.question()

    await tracker.restart()
    await thread.choose("Approve")

    await thread.ends("completed")
    later = await ana.start("ticket Later")
    await later.choose("Approve")
    await later.ends("completed")
    assert tracker.calls("create_issue") == [{"title": "Fix it"}, {"title": "Later"}]
