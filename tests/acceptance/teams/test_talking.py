"""Conversations, in what is peculiar to Teams."""

import pytest

from tests.fakes.model import media_in
from tests.harness.talks.teams import TeamsTalk

pytestmark = pytest.mark.platforms("teams")

PNG = b"\x89PNG\r\n\x1a\n"


@pytest.fixture
async def bot(deployment, model):
    deployment.configure(assistant={})
    model.respond = lambda body: f"Reply {len(model.requests)}."
    return await deployment.serve()


@pytest.fixture
def talk(teams, ana, bo):
    return TeamsTalk(teams, ana.person, bo.person)


def pictures(model):
    return {content for _, content in media_in(model.requests[-1])}


async def test_a_thread_is_joined_with_its_pictures_and_followed_without_a_mention(
    bot, talk, teams, model
):
    await talk.write("bo", "The export is broken", {"a.png": PNG + b"first"})
    await talk.write("bo", "Here is more", {"b.png": PNG + b"second", "log.txt": b"Secret"})
    teams.store(talk.thread, text="Disk at 99%", sender="Monitor")

    await talk.say("ana", "what do you see?", {"c.png": PNG + b"hers"})

    await talk.shows("Reply 1.")
    assert pictures(model) == {PNG + b"first", PNG + b"second", PNG + b"hers"}
    assert all(words in model.prompts[0] for words in ("export is broken", "Disk at 99%"))
    assert "in a chat with me" in (await talk.shows("log.txt")).words
    assert teams.typing == [talk.thread]

    reads = len(teams.called("replies"))
    await talk.write("ana", "and why?")
    await talk.shows("Reply 2.")
    assert "Reply 1." in model.prompts[1] and len(teams.called("replies")) == reads
    assert teams.typing == [talk.thread]  # the channel's limit is for messages
