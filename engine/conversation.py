"""What a conversation is made of. Each message is a turn, and each turn an ordinary run."""

import hashlib
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from engine.people import Person, Place

#: The bundled conversational skill. Restrictions on it bind every SKILL.md skill too.
ASSISTANT = "assistant"

#: What a thread shows of a turn.
Activity = Literal["working", "waiting", "idle"]


class Assistant(BaseModel):
    """The configuration's `assistant`: who gets words that are no command, and what it may use."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    skill: str = ASSISTANT
    tools: tuple[str, ...] = ()
    skills: tuple[str, ...] = ("*",)


class Attachment(BaseModel):
    """A file in a chat. Its content stays there, and is fetched when a model is to see it."""

    model_config = ConfigDict(frozen=True)

    surface: str
    name: str
    #: What that surface needs to fetch it.
    source: str
    #: In bytes, if the platform says.
    size: int | None = None

    @property
    def id(self) -> str:
        """What a model asks for it by, since pasted pictures all have the same name."""
        return hashlib.blake2b(self.source.encode(), digest_size=3).hexdigest()


class Unfetchable(Exception):
    """Why an attachment cannot be had, as a sentence or two that say what to do."""


class Entry(BaseModel):
    """One item of a transcript."""

    kind: Literal["words", "reply", "result", "note"]
    text: str
    #: Whose words they are, or what gave the result.
    name: str = ""
    #: The key of the person who wrote the words, or of the only one who may see the result again.
    person: str = ""
    #: The platform's id for the message, and the run that it started.
    message: str | None = None
    turn: str | None = None
    attachments: list[Attachment] = Field(default_factory=list)


class Summary(BaseModel):
    """What stands for a transcript's entries up to and including the one with the id `through`."""

    text: str = ""
    through: str = ""
    #: The `through` of the summary that it takes the place of.
    replaces: str = ""


class Turn(BaseModel):
    """What a run has if it answers a message."""

    #: Where the reply goes. Without one, the turn opens a thread that shows its words.
    thread: Place | None = None
    #: An address that opens it.
    link: str | None = None
    #: The key of the conversation where the message is, and whether that is a direct chat.
    asked_in: str
    is_direct: bool = False
    #: The platform's id for the message, and its time by the platform's clock.
    message: str | None = None
    at: float
    #: The message's, and once the turn is placed, those that it found in the thread.
    attachments: list[Attachment] = Field(default_factory=list)
    #: The words with which this skill's conversation began.
    opening: str = ""
    #: Who wrote them, unless they are this message's.
    opener: Person | None = None
    #: Whether the transcript is known to lack nothing that the thread holds.
    is_caught_up: bool = False
    #: The run whose model passed the message on to this skill.
    handed_by: str | None = None
    #: The skills that have passed this message on, in order.
    passed_by: list[str] = Field(default_factory=list)
    is_transcribed: bool = False
    has_replied: bool = False
    #: The tools whose writes the thread has not been told of, since the reply is to do that.
    unsaid: list[str] = Field(default_factory=list)
    activity: Activity = "working"

    @property
    def is_handed_over(self) -> bool:
        return self.handed_by is not None

    def has_left_for(self, thread: Place) -> bool:
        return thread.conversation_key != self.asked_in

    def is_direct_in(self, thread: Place) -> bool:
        """The only other conversation that a turn moves to is its sender's direct chat."""
        return self.is_direct or self.has_left_for(thread)

    def handed_over(
        self, run_id: str, skill: str, thread: Place, link: str | None, words: str
    ) -> "Turn":
        """The same message, for another skill to answer in the thread where this turn is."""
        return Turn(
            thread=thread,
            link=link,
            asked_in=thread.conversation_key,
            is_direct=self.is_direct_in(thread),
            message=self.message,
            at=self.at,
            attachments=self.attachments,
            opening=words,
            handed_by=run_id,
            passed_by=[*self.passed_by, skill],
        )


def conversation_of(thread: Place, is_direct: bool) -> str:
    """What its turns share a transcript and take their order under."""
    return thread.conversation_key if is_direct else thread.thread_key
