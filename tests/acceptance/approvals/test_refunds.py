"""The recipe for tiered refunds: conditions on the amount, and a manager who is looked up."""

import pytest

from tests.harness import recipes as cookbook
from tests.harness import team as teamwork
from tests.harness import terminal
from tests.harness.audit_log import entries
from tests.harness.chats import surfaces
from tests.harness.waiting import eventually

recipes, team, cli = cookbook.recipes, teamwork.team, terminal.cli


@pytest.fixture
def hr(recipes, team, deployment):
    """Says who Ana's manager is, which at first is Bo."""
    recipes.follow("tiered-refunds")
    deployment.configure(starts_per_minute=1000)
    del deployment.env["SKILLRELAY_MODEL"]
    team.slack.rate_limits = False

    def says(manager, status=200):
        recipes.rest.answer(status, {"manager": manager}, method="GET")

    says("bo@example.com")
    return says


def paid(recipes):
    return [call.body["amount"] for call in recipes.rest.calls("POST")]


async def edit(thread, amount):
    """Returns the form's errors, if it is refused."""
    form = await thread.open_form("Edit")
    if hasattr(thread, "submit"):
        shown = await thread.submit(form, {"amount": amount})
        return shown.words if shown and shown.inputs else ""
    await thread.person.submit({"amount": amount})
    return str(form.errors) if form.open else ""


@pytest.mark.parametrize("surface", surfaces.IN_CHAT)
async def test_each_amount_gets_its_tier_also_after_an_edit(recipes, team, hr, cli, surface):
    bot = await team.serve()
    ana, bo = getattr(team.ana, surface), getattr(team.bo, surface)

    await (await ana.start("refund order=1 amount=99.5")).ends("completed")
    assert paid(recipes) == [99.5] and not recipes.rest.calls("GET")

    middle = await ana.start("refund order=2 amount=100")
    card = await middle.question("(not Ana)")
    assert "ana" in recipes.rest.calls("GET")[0].path
    assert "your own request" in await team.ana.refusal(card)
    assert "may vote" in await team.cy.refusal(card)
    await team.bo.press(card)
    await middle.ends("completed")

    large = await ana.start("refund order=3 amount=5001")
    await large.ends("failed")
    assert "Finance pays refunds over 5000." in large.text and "Approve" not in large.text
    assert paid(recipes) == [99.5, 100]

    edited = await ana.start("refund order=4 amount=400")
    edited.person = bo.person
    assert "Finance pays refunds over 5000." in await edit(edited, "6000")
    assert await edit(edited, "40") == ""
    # Under 100 needs nobody, but Ana did not ask for this amount.
    await team.ana.press(await edited.question("edited by Bo"))
    await edited.ends("completed")
    assert paid(recipes) == [99.5, 100, 40] and "refunded: 40" in edited.text

    await bot.stop()
    [denied] = await entries(cli, "denied")
    assert denied["run_id"] == large.run_id
    assert denied["detail"]["arguments"] == {"order": 3, "amount": 5001}
    looked_up = (await entries(cli, "looked_up"))[0]
    assert looked_up["detail"]["found"] == {"manager": ["bo@example.com"]}


async def test_nothing_is_paid_on_a_lookup_that_fails_or_has_changed(recipes, team, hr):
    await team.serve()
    for answer, cause in [((None, 503), "503"), ((None,), "nobody"), (("anyone",), "anyone")]:
        hr(*answer)
        thread = await team.ana.slack.start("refund order=1 amount=200")
        await thread.ends("failed")
        assert 'The lookup "manager"' in thread.text and cause in thread.text

    hr("bo@example.com")
    await team.ana.press(thread.run_card, "Retry")
    first = await thread.question("needs @U0BO")
    hr("cy@example.com")
    await team.bo.press(first)
    second = await thread.question("needs @U0CY")
    assert "The vote of Bo no longer counts" in thread.text and paid(recipes) == []
    assert "may vote" in await team.bo.refusal(second)
    await team.cy.press(second)
    await eventually(lambda: paid(recipes) == [200])
