"""A strict fake Slack on loopback: the Web API, Socket Mode, and the people who use the app.

    async with FakeSlack() as slack:
        ...  # run the bot with slack.env(), and set slack.request_url
        await slack.person().command("mind-reader")
    assert slack.breaches == []

It refuses what Slack refuses, in Slack's shapes. Whatever the bot should never have sent is also
written to `breaches`, so a test fails even if the bot swallows the error.
"""

from tests.fakes.slack.delivery import Ack, Delivery
from tests.fakes.slack.people import Person
from tests.fakes.slack.server import FakeSlack
from tests.fakes.slack.workspace import BOT_USER, CHANNEL, OTHER_TEAM, TEAM, Message, Modal

__all__ = [
    "BOT_USER",
    "CHANNEL",
    "OTHER_TEAM",
    "TEAM",
    "Ack",
    "Delivery",
    "FakeSlack",
    "Message",
    "Modal",
    "Person",
]
