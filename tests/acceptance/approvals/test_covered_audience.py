"""Where a token's write is shown when an approval for a while covers it."""

from tests.fakes.rest import FakeRest
from tests.harness import team as teamwork
from tests.harness.programs import Caller, token

team = teamwork.team


async def test_a_vote_from_the_inbox_does_not_bring_later_writes_to_that_channel(team, deployment):
    async with FakeRest() as rest:
        deployment.skill(
            "put", {"name": "Put", "steps": [{"id": "p", "type": "tool", "tool": "crm_put"}]}
        )
        deployment.configure(
            http_tools={"crm_put": rest.tool("POST", "/put")},
            policies=[{"tools": ["crm_put"], "approval": {"approvers": ["bo"], "standing": "1h"}}],
            api_tokens=token("ci", approvers=["bo"], to="dm"),
        )
        ci, bo = Caller(await team.serve()), team.bo.slack
        first = await ci.start("put")
        await bo.until(lambda: bo.person.private)
        card = await bo.reply_to(bo.person.press(await bo.ask("inbox"), "Open"))
        await bo.person.press(card, "Approve for 1 hour")
        await ci.read(first, until="end")
        before = len(team.slack.messages)
        assert (await ci.start("put"))["status"] == "completed"
        told = await bo.until(
            lambda: [m for m in team.slack.messages[before:] if "End it" in m.labels]
        )
    assert [message.channel for message in told] == [team.slack.dm(bo.person.id)]
