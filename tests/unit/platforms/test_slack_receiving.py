"""What only Slack's side of a request decides, through a replica in this process."""

import pytest

from tests.fakes.slack import CHANNEL, TEAM, Delivery, reading
from tests.harness.chats.slack import SlackChat

ORDER = {
    "name": "Order",
    "inputs": [
        {"name": "count", "type": "number"},
        {"name": "size", "enum": ["s", "l" * 100], "default": "s", "prompt": "Which size?"},
        {"name": "rush", "type": "boolean"},
    ],
    "steps": [
        {"id": "sure", "type": "confirmation", "message": "{{ count }} {{ size }} {{ rush }}?"}
    ],
}


@pytest.fixture(autouse=True)
async def replica(deployment):
    deployment.skill("order", ORDER)
    return await deployment.serve()


def shortcut(person, message):
    payload = {
        "type": "message_action",
        "callback_id": "run_skill",
        "trigger_id": person.slack.new_trigger(person.id),
        "team": {"id": TEAM},
        "user": {"id": person.id, "username": "ana", "team_id": TEAM},
        "channel": {"id": CHANNEL},
        "response_url": person.slack.new_response_url(person.id, CHANNEL),
        "message": message.as_json(),
    }
    return person.slack.deliver(Delivery("interactive", payload))


@pytest.mark.parametrize("on_a_reply", [True, False])
async def test_the_shortcut_starts_a_run_in_the_messages_thread(ana, on_a_reply):
    root = ana.person.write("root")
    message = ana.person.write("reply", thread_ts=root.ts) if on_a_reply else root
    skills = await ana.reply_to(shortcut(ana.person, message))
    assert skills.thread_ts == (root.ts if on_a_reply else None)
    thread = await ana.run_from(ana.person.press(skills, skills.labels[0]))
    assert thread.run_card.thread_ts == root.ts


async def test_each_kind_of_field_comes_back_as_its_value(ana):
    thread = await ana.start("order")
    await thread.fill({"count": "3", "size": "l" * 70 + "… (2)", "rush": "No"})
    await thread.shows(f"3 {'l' * 100} false?")


async def test_a_form_that_is_too_late_says_so_in_its_place(ana):
    thread = await ana.start("order")
    modal = await thread.open_form()
    await ana.person.press(thread.run_card, "Cancel")
    await ana.person.submit({"count": "3", "rush": "Yes"})
    assert modal.inputs == []
    assert "cancelled" in reading.words(modal.view["blocks"]).lower()


async def test_a_reply_too_long_for_the_ack_arrives_whole(deployment, ana):
    words = [f"word{number}" for number in range(2500)]
    inputs = [{"name": f"i{n}", "description": " ".join(words[n::30])} for n in range(30)]
    deployment.skill("wordy", ORDER | {"inputs": ORDER["inputs"] + inputs})
    await deployment.serve()
    await ana.person.command("info wordy")
    await ana.until(lambda: set(words) <= {w for m in ana.person.private for w in m.words.split()})
    assert len(ana.person.private) > 1


async def test_someone_whose_workspace_is_unknown_starts_nothing(slack):
    stranger = SlackChat(slack.person())
    slack.fail("users.info", "fatal_error")
    event = stranger.person.event(stranger.person.write_mention("order"), team=None)
    reply = await stranger.reply_to(slack.deliver(event))
    assert "which workspace" in reply.words
    assert [message.user for message in slack.visible(CHANNEL)] == [stranger.person.id]


async def test_the_shortcuts_message_reaches_the_skill_through_the_run_button(deployment, ana):
    step = {"id": "sure", "type": "confirmation", "message": "Got {{ inputs.said }}"}
    deployment.skill(
        "a-quote",
        {"name": "A quote", "inputs": [{"name": "said", "from": "selection"}], "steps": [step]},
    )
    await deployment.serve()
    root = ana.person.write("the root")
    skills = await ana.reply_to(
        ana.person.shortcut(ana.person.write("this one", thread_ts=root.ts))
    )
    thread = await ana.run_from(ana.person.press(skills, skills.labels[0]))
    assert "the root" not in (await thread.shows("this one")).words


async def test_a_press_on_the_home_tab_starts_a_run_in_direct_messages_and_refreshes(slack, ana):
    person = ana.person
    await person.open_home(tab="messages")
    await person.open_home()
    home = await ana.until(lambda: person.home)
    assert len(slack.called("views.publish")) == 1
    thread = await ana.run_from(person.press(home, home.labels[0]))
    assert thread.run_card.channel == slack.dm(person.id)
    await ana.until(lambda: thread.run_id in person.home.words)
