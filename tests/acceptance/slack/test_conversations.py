"""What is Slack's own in a conversation: its events, its threads and who can read them."""

import pytest

from tests.fakes.model import media_in
from tests.harness.talks.slack import SlackTalk

PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)


@pytest.fixture
def talk(slack, ana, bo):
    return SlackTalk(slack, ana.person, bo.person)


async def test_a_thread(deployment, talk, model):
    deployment.configure(assistant={})
    await deployment.serve()
    model.script("One.", "Two.")
    await talk.write("bo", "It is down", {"log.txt": b"disk full"})
    await talk.say("ana", "what is this?", {"shot.png": PNG})
    await talk.shows("One.")
    await talk.write("ana", "and then?")
    await talk.shows("Two.")
    assert "disk full" in model.prompts[0]
    assert media_in(model.requests[0]) == [("image/png", PNG)]
