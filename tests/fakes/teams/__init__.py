"""A strict fake Teams on loopback: the keys, the login service, the Connector and its people.

    async with FakeTeams() as teams:
        ...  # run the bot with teams.env(), and set teams.endpoint
        await teams.person("Ana").mention("mind-reader")
    assert teams.breaches == []

It refuses what Teams refuses, in Teams' shapes. Whatever the bot should never have sent is also
written to `breaches`, so a test fails even if the bot swallows the error.
"""

from tests.fakes.teams.people import Person
from tests.fakes.teams.server import Ack, FakeTeams
from tests.fakes.teams.tenant import APP, BOT, CHANNEL, GROUP, OTHER_TENANT, TENANT, Message

__all__ = [
    "APP",
    "BOT",
    "CHANNEL",
    "GROUP",
    "OTHER_TENANT",
    "TENANT",
    "Ack",
    "FakeTeams",
    "Message",
    "Person",
]
