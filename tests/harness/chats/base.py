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


class Talk(Protocol):
    """One thread of a channel, in which Ana and Bo talk with the bot. It starts empty.

    `tests/harness/talks/` has one for each surface. `who` is "ana" or "bo".
    """

    #: The bot's messages in the thread, in order.
    posts: list[Card]

    async def say(self, who: str, text: str, files: dict[str, bytes] | None = None) -> None:
        """Mention the bot. The first message of all starts the thread. It is acknowledged."""

    async def write(self, who: str, text: str, files: dict[str, bytes] | None = None) -> None:
        """The same, with no mention."""

    async def redeliver(self) -> None:
        """The latest message reaches the bot again."""

    async def shows(self, words: str) -> Card:
        """The bot's first message in the thread that holds this."""

    async def tells(self, who: str, words: str) -> Card:
        """The same, among what that person alone is told."""

    async def press(self, who: str, card: Card, label: str) -> None: ...
