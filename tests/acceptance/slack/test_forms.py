"""Asking for missing inputs."""

import pytest

TRIP = """
    name: Plan a trip that takes a very long title to describe
    inputs:
      - {name: city, prompt: Which city?, pattern: "^[A-Z]"}
      - {name: days, type: number, prompt: How many days?, default: 3}
      - {name: pace, prompt: At what pace?, enum: [slow, brisk], default: brisk}
      - {name: pets, type: boolean, prompt: Any pets?}
      - {name: stops, type: array, prompt: Any stops?, required: false}
    steps:
      - id: check
        type: confirmation
        message: "{{ city }}/{{ days | plus: 1 }}/{{ pace }}/{{ pets }}/{{ stops | join: '+' }}."
"""
RELEASE = """
    name: Release
    inputs:
      - {name: title, prompt: Called what?}
      - {name: changes, prompt: What changed?, pattern: "[a-z]"}
      - {name: regions, prompt: Where?, type: array, enum: [eu, us, asia], default: [eu]}
      - {name: tone, prompt: What tone?, default: dry, required: false}
    steps:
      - id: check
        type: confirmation
        message: "{{ changes | size }}/{{ regions | join: '+' }}/{{ tone }}."
"""


@pytest.fixture(autouse=True)
def trip(deployment):
    deployment.skill("trip", TRIP)


async def test_one_form_asks_for_everything_with_defaults_preselected(bot, ana):
    thread = await ana.start("trip")
    card = await thread.question()
    assert card.pings == {"@U0ANA"}

    await thread.fill({"city": "Lima", "pets": "No"})

    await thread.question("Lima/4/brisk/false/.")
    assert ana.person.name in (await thread.settled(card)).words


async def test_the_form_leaves_out_what_the_command_gave(bot, ana):
    thread = await ana.start("trip Lima days=9 pets=yes")
    form = await thread.open_form()

    assert [block["label"]["text"] for block in form.inputs] == ["At what pace?", "Any stops?"]
    await ana.person.submit({"pace": "slow", "stops": "Cusco, Puno"})
    await thread.question("Lima/10/slow/true/Cusco+Puno.")


async def test_a_refused_value_keeps_the_form_open_with_each_reason_by_its_field(bot, ana):
    thread = await ana.start("trip")
    form = await thread.open_form()

    await ana.person.submit({"city": "lima", "days": "a few", "pets": "Yes", "stops": "Puno"})

    assert form.open
    assert form.errors.keys() == {"city", "days"}
    assert "number" in form.errors["days"]
    await ana.person.submit({"city": "Lima", "days": "2"})
    await thread.question("Lima/3/brisk/true/Puno.")


async def test_each_field_has_the_control_that_it_needs(bot, deployment, ana):
    deployment.skill("release", RELEASE)
    thread = await ana.start("release")
    title, changes, regions, _ = (each["element"] for each in (await thread.open_form()).inputs)
    assert (title["multiline"], changes["multiline"]) == (False, True)
    assert [option["value"] for option in regions["initial_options"]] == ["eu"]

    await ana.person.submit({"title": "A", "changes": "a\nb", "regions": ["eu", "us"], "tone": ""})

    await thread.question("3/eu+us/.")


async def test_a_single_boolean_is_asked_with_buttons(bot, ana):
    thread = await ana.start("trip Lima 1 slow stops=Puno")

    assert (await thread.question("Any pets?")).labels == ["Yes", "No"]
    await thread.choose("No")
    await thread.question("Lima/2/slow/false/Puno.")


async def test_a_form_submitted_after_its_question_closed_says_so(bot, ana):
    thread = await ana.start("trip")
    first, second = await thread.open_form(), await thread.open_form()
    await ana.person.submit({"city": "Lima", "pets": "No"}, first)

    late = await ana.person.submit({"city": "Oslo", "pets": "No"}, second)

    assert "already settled" in str(late.body)
    await thread.choose("Continue")
    await thread.ends("completed")
    assert "Oslo" not in thread.text


async def test_a_form_opens_with_no_worker_free(deployment, ana):
    await deployment.serve(role="web")
    worker = await deployment.serve(role="worker")
    thread = await ana.start("trip")
    await thread.question()
    await worker.stop()

    assert (await thread.open_form()).open


@pytest.mark.parametrize("how", ["expired_trigger_id", "hold"])
async def test_when_the_form_does_not_open_the_next_press_works(bot, ana, slack, how):
    thread = await ana.start("trip")
    card = await thread.question()
    slack.fail("views.open", how)

    told = await ana.reply_to(ana.person.press(card, "Fill in"))

    assert "press again" in told.words
    assert ana.person.modal is None
    await thread.fill({"city": "Lima", "pets": "No"})
    await thread.question("Lima/")
