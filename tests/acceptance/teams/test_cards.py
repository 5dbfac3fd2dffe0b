"""Clicks and forms on Adaptive Cards."""

import pytest

from tests.acceptance.slack.test_forms import RELEASE, TRIP
from tests.harness.chats.teams import TeamsChat

pytestmark = pytest.mark.platforms("teams")


@pytest.fixture(autouse=True)
def trip(deployment):
    deployment.skill("trip", TRIP)


async def test_one_form_asks_for_everything_with_defaults_preselected(bot, ana):
    thread = await ana.start("trip")
    card = await thread.question()

    await thread.fill({"city": "Lima", "pets": "No"})

    await thread.question("Lima/4/brisk/false/.")
    assert "Ana" in (await thread.settled(card)).words


async def test_in_a_personal_chat_the_card_is_the_form(bot, ana):
    thread = await TeamsChat(ana.person, ana.person.chat).start("trip")
    card = await thread.question("Which city?")
    assert card.labels == ["Submit"]

    again = await thread.submit(card, {"city": "lima", "pets": "No"})
    assert '"Which city?" must match' in again.words
    await thread.submit(again, {"city": "Lima"})

    await thread.question("Lima/4/brisk/false/.")
    assert not (await thread.settled(card)).inputs


async def test_a_form_can_be_cancelled_empty_which_ends_the_run(bot, ana):
    thread = await ana.start("trip")
    form = await thread.open_form()
    assert form.input("city")["isRequired"]
    assert form.action("Cancel the run")["associatedInputs"] == "none"

    await ana.person.press(form, "Cancel the run")

    await thread.ends("cancelled")


async def test_an_incomplete_form_comes_back_with_the_field_named_and_the_rest_kept(bot, ana):
    thread = await ana.start("trip")
    form = await thread.open_form()

    again = await thread.submit(form, {"days": "9", "pace": "slow", "pets": "No", "stops": "Puno"})

    (complaint,) = set(again.words.splitlines()) - set(form.words.splitlines())
    assert "city" in complaint.lower()
    await thread.submit(again, {"city": "Lima"})
    await thread.question("Lima/10/slow/false/Puno.")


async def test_each_field_has_the_control_that_it_needs(bot, deployment, ana):
    deployment.skill("release", RELEASE)
    thread = await ana.start("release")
    form = await thread.open_form()
    title, changes, regions, tone = form.inputs
    assert (title["isMultiline"], changes["isMultiline"]) == (False, True)
    assert (regions["isMultiSelect"], regions["value"]) == (True, "eu")
    assert title["isRequired"] and "isRequired" not in tone

    values = {"title": "A", "changes": "a\nb", "regions": ["eu", "us"], "tone": ""}
    assert await thread.submit(form, values) is None

    await thread.question("3/eu+us/.")


async def test_a_client_may_send_numbers_and_booleans_as_they_are(bot, ana, teams):
    thread = await ana.start("trip Lima")
    form = await thread.open_form()
    click = ana.person.click(form, form.labels[0])
    native = {"days": 5, "pets": True, "stops": ""}
    click["value"]["data"] |= {form.input(n)["id"]: v for n, v in native.items()}

    await teams.deliver(click)

    await thread.question("Lima/6/brisk/true/.")


async def test_inputs_cannot_overwrite_what_a_button_carries(bot, deployment, ana):
    button = (await (await ana.start("gate")).question()).action("Open")
    names = [*button["data"], "other"]
    step = {"id": "ask", "type": "confirmation", "message": "Got {{ inputs.other }}."}
    inputs = [{"name": name} for name in names]
    deployment.skill("clash", {"name": "Clash", "inputs": inputs, "steps": [step]})
    thread = await ana.start("clash")

    await thread.fill(dict.fromkeys(names, "it"))

    await thread.question("Got it.")


async def test_only_the_requester_is_given_the_form(bot, ana, bo):
    card = await (await ana.start("trip")).question()

    assert "Ana" in (await bo.reply_to(bo.person.press(card, "Fill in"))).words


async def test_a_click_that_names_no_message_still_settles_its_card(bot, ana, teams):
    thread = await ana.start("gate")
    card = await thread.question()
    click = ana.person.click(card, "Open")
    del click["replyToId"]

    await teams.deliver(click)

    assert "Ana chose" in (await thread.settled(card)).words


async def test_a_refresh_or_a_malformed_click_decides_nothing(bot, ana, teams):
    thread = await ana.start("gate")
    click = ana.person.click(await thread.question(), "Keep shut")
    action = click["value"]["action"]
    garbled = [{"action": action | {"data": data}} for data in ("text", None, {}, [1])]

    for value in (click["value"] | {"trigger": "automatic"}, "text", {}, *garbled):
        assert (await teams.deliver(click | {"value": value})).status == 200, value

    await thread.choose("Open")
    await thread.ends("completed")


async def test_every_one_of_many_options_can_be_chosen(bot, deployment, ana):
    labels = [f"Option {number}" for number in range(14)]
    options = [{"label": label, "action": "continue"} for label in labels]
    step = {"id": "ask", "type": "confirmation", "message": "Which?", "options": options}
    deployment.skill("many", {"name": "Many", "steps": [step]})
    thread = await ana.start("many")
    card = await thread.question()

    assert card.labels == labels
    await thread.choose("Option 13")
    assert "Option 13" in (await thread.settled(card)).words


async def test_a_models_text_pings_nobody_and_loads_nothing(bot, ana, bo, model):
    model.script("<at>Bo</at> ![x](https://example.com/x.png) {{TIME(2030-01-01T00:00:00Z)}}")

    card = await (await ana.start("note tides")).question()

    assert "<at>Bo</at>" in card.words
    assert "{{TIME(2030-01-01T00:00:00Z)}}" in card.words
    assert card.pings == {f"@{ana.person.id}"}
    assert "'Image'" not in str(card.card)
