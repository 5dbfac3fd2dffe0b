"""What a person can do on any surface. A test written against these runs on each of them."""

from typing import Protocol


class Card(Protocol):
    words: str
    labels: list[str]


class Thread(Protocol):
    """One run, as its requester sees it. Every coroutine waits until it can do its job."""

    #: Everything that the run has shown, in order.
    text: str

    async def question(self, holding: str = "") -> Card:
        """The open question whose words hold this."""

    async def choose(self, label: str) -> None:
        """Answer the next question that offers this."""

    async def fill(self, values: dict[str, str], label: str = "Fill in") -> None:
        """Submit the form behind this option, with these fields changed."""

    async def shows(self, words: str) -> Card: ...

    async def ends(self, status: str) -> None:
        """The run is shown as completed, aborted, rejected, expired, cancelled or failed."""


class Chat(Protocol):
    """One person in one conversation."""

    async def start(self, text: str) -> Thread:
        """Start a run: `text` is a skill's id and its arguments."""

    async def ask(self, text: str) -> Card:
        """Give a command, and return the private reply."""
