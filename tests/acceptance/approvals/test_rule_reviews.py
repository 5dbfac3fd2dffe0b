"""What a change of rules does to a looked-up approver, and to an approval for a while."""

import pytest

from tests.fakes.rest import FakeRest
from tests.harness import team as teamwork

team = teamwork.team
pytestmark = pytest.mark.platforms("slack", "teams")


async def test_both_follow_the_rules_with_no_further_call(team, deployment):
    async with FakeRest() as rest:
        rest.answer(200, {"deputy": "Cy@Example.com", "manager": "bo@example.com"})

        async def serve(field, standing):
            team.needs(approvers=["boss"], standing=standing)
            deployment.configure(
                http_tools={"hr": rest.tool("GET", "/person", read_only=True)},
                lookups={"boss": {"tool": "hr", "value": f"{{{{ result.{field} }}}}"}},
            )
            return await team.serve()

        bot = await serve("deputy", "1h")
        thread = await team.ana.slack.start("grant")
        await thread.question("needs @U0CY")
        assert thread.run_id in (await team.cy.teams.ask("inbox")).words
        await bot.stop()

        bot = await serve("manager", "1h")
        card = await thread.shows("needs @U0BO")
        assert "Nothing waits" in (await team.cy.teams.ask("inbox")).words
        assert thread.run_id in (await team.bo.slack.ask("inbox")).words
        await team.bo.press(card, "Approve for 1 hour")
        await thread.ends("completed")
        await team.shown("Also approved by Bo until", card)
        await bot.stop()

        await serve("manager", "2h")
        await team.shown("has ended: its rule or its voters changed", card)
        assert card.labels == []
