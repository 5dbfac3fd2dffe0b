"""A team whose people have an account on both platforms, and a skill that needs their votes."""

from dataclasses import dataclass

import pytest

from tests.harness.chats.slack import SlackChat
from tests.harness.chats.teams import TeamsChat

GRANT = {"filePath": "grants.log", "content": "Granted."}


@dataclass
class Member:
    slack: SlackChat
    teams: TeamsChat

    def on(self, card):
        return self.slack if hasattr(card, "ts") else self.teams

    async def press(self, card, label="Approve", via=None):
        """With their account on the card's platform."""
        ack = await self.on(card).person.press(card, label, via=via)
        assert ack.status == 200, ack

    async def refusal(self, card, label="Approve"):
        """What they alone are told about the press."""
        chat = self.on(card)
        return (await chat.reply_to(chat.person.press(card, label))).words


class Team:
    """Ana, Bo and Cy are the group `sre`. Di is not. `board` is a Teams channel."""

    def __init__(self, deployment):
        self.deployment, self.slack, self.teams = deployment, deployment.slack, deployment.teams
        self.board, people = self.teams.channel("board"), {}
        for name in ("Ana", "Bo", "Cy", "Di"):
            email = f"{name.lower()}@example.com"
            here = self.slack.person(f"U0{name.upper()}", name=name, email=email)
            there = self.teams.person(name, email=email)
            setattr(self, name.lower(), Member(SlackChat(here), TeamsChat(there)))
            people[name.lower()] = {"slack": here.id, "teams": there.object_id}
        deployment.configure(
            people=people,
            groups={"sre": ["ana", "bo", "cy"]},
            destinations={"board": {"teams": self.board}},
        )

    def needs(self, **approval):
        """The skill `grant` makes one write, for which a policy asks this."""
        step = {"id": "grant", "type": "tool", "tool": "skiller_createFile", "params": GRANT}
        self.deployment.skill("grant", {"name": "Grant", "steps": [step]})
        self.deployment.configure(policies=[{"tools": ["skiller_*"], "approval": approval}])

    async def serve(self):
        replica = await self.deployment.serve()
        if "TEAMS_APP_ID" in self.deployment.env:
            await self.di.teams.person.install(self.board)
        return replica

    async def on_board(self):
        """The open card there."""
        cards = lambda: [m for m in self.teams.posted(self.board) if "Approve" in m.labels]  # noqa: E731
        return (await self.ana.teams.until(cards))[-1]

    async def shown(self, words, *cards):
        """Waits until each of these messages says this."""
        await self.ana.slack.until(lambda: all(words in card.words for card in cards))

    @property
    def granted(self):
        return (self.deployment.folder / "workspace" / GRANT["filePath"]).exists()


@pytest.fixture
def team(deployment):
    return Team(deployment)
