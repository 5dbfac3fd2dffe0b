"""The parts of an incoming activity that the bot reads.

The SDK's own model loses the tenant and the mentions, and is slow to parse.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from bots.chat.words import Typed
from bots.teams import reading
from bots.teams.connector import THREAD_MARK
from bots.teams.render import PREFIX, SURFACE
from engine.people import Person, Place


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class Account(_Part):
    id: str = ""
    name: str | None = None
    aad_object_id: str | None = None
    role: str | None = None
    #: For the bot: whether it alone was sent a message in a channel or a group chat.
    is_targeted: bool | None = None

    @property
    def is_person(self) -> bool:
        """An anonymous guest at a meeting is nobody that a rule could name."""
        is_bot = self.id.startswith("28:") or self.role == "bot"
        return bool(self.aad_object_id) and not is_bot

    @property
    def person(self) -> Person:
        """Without what only a look-up tells: their tenant, and whether they are a guest."""
        id = (self.aad_object_id or self.id).lower()
        return Person(surface=SURFACE, id=id, name=self.name or "")


class _Conversation(_Part):
    id: str = Field(min_length=1)
    conversation_type: str | None = None


class _Quoted(_Part):
    message_id: str | None = None
    sender_id: str | None = None
    preview: str | None = None


class _Entity(_Part):
    type: str = ""
    text: str | None = None
    mentioned: Account | None = None
    quoted_reply: _Quoted | None = None


class _Attachment(_Part):
    content_type: str | None = None
    content: Any = None
    content_url: str | None = None
    name: str | None = None


class _Channel(_Part):
    type: str | None = None


class _ChannelData(_Part):
    event_type: str | None = None
    channel: _Channel = _Channel()
    tenant: Account = Account()
    team: Account = Account()


class Envelope(_Part):
    """What is checked before anything else is read."""

    type: str
    channel_id: str | None = None
    service_url: Annotated[str, BeforeValidator(lambda url: url or "")] = ""
    channel_data: _ChannelData = _ChannelData()

    @property
    def tenant(self) -> str:
        return self.channel_data.tenant.id.lower()


class Incoming(Envelope):
    id: str = Field(min_length=1)
    sender: Account = Field(alias="from")
    recipient: Account
    conversation: _Conversation
    timestamp: AwareDatetime | None = None
    text: str | None = None
    entities: list[_Entity] | None = None
    attachments: list[_Attachment] | None = None
    name: str | None = None
    action: str | None = None
    value: Any = None
    members_added: list[Account] | None = None
    members_removed: list[Account] | None = None
    reply_to_id: str | None = None

    @property
    def place(self) -> Place:
        conversation, _, root = self.conversation.id.partition(THREAD_MARK)
        return Place(surface=SURFACE, conversation=conversation, thread=root or None)

    @property
    def kind(self) -> str:
        """channel, groupChat or personal."""
        return self.conversation.conversation_type or "groupChat"

    @property
    def installing(self) -> str | None:
        """What is done with the app, such as "add" or "remove"."""
        if self.type == "installationUpdate":
            return self.action or ""
        # A private or shared channel has no installation of its own: the bot joins as a member.
        action, members = {
            "channelmemberadded": ("add", self.members_added),
            "channelmemberremoved": ("remove", self.members_removed),
        }.get((self.channel_data.event_type or "").lower(), (None, None))
        return action if any(map(self.is_us, members or ())) else None

    @property
    def mentioned(self) -> list[Account]:
        return [e.mentioned for e in self.entities or () if e.type == "mention" and e.mentioned]

    @property
    def quoted(self) -> str | None:
        """The id of the message that this one quotes."""
        return next(
            (e.quoted_reply.message_id for e in self.entities or () if e.quoted_reply), None
        )

    @property
    def quotes(self) -> list[reading.Quote]:
        """Teams gives them as entities, or only in the HTML."""
        given = (entity.quoted_reply for entity in self.entities or () if entity.quoted_reply)
        quotes = [reading.Quote(each.sender_id or "", each.preview or "") for each in given]
        if any(quote.text for quote in quotes):
            return quotes
        return reading.quotes_in(self.html) or quotes

    @property
    def is_addressed(self) -> bool:
        is_private = self.kind == "personal" or self.recipient.is_targeted
        return is_private or any(map(self.is_us, self.mentioned))

    def is_us(self, account: Account) -> bool:
        return account.id.lower() == self.recipient.id.lower()

    @property
    def html(self) -> str:
        """Only this has a link's address, and the formatting."""
        found = (each for each in self.attachments or () if each.content_type == "text/html")
        return next((each.content for each in found if isinstance(each.content, str)), "")

    def command(self, people: Mapping[str, Person]) -> Typed:
        """What was typed, less the bot's mention. `people` has those mentioned, by their ids."""
        mentions = []
        for entity in self.entities or ():
            if entity.type == "mention" and (account := entity.mentioned):
                label = (entity.text or account.name or "").removeprefix("<at>")
                mention = reading.Mention(label.removesuffix("</at>"), account.id.lower())
                if person := people.get(account.id):
                    mention = replace(mention, name=person.name, principal=person.key)
                mentions.append(mention)
        bot, flat = self.recipient.id.lower(), self.text or ""
        spellings = filter(None, (self.html, reading.as_html(flat, mentions)))
        read = (reading.as_command(markup, mentions, bot) for markup in spellings)
        typed = next(filter(None, read), Typed(flat.strip()))
        # A command copied from one of the bot's own messages starts with its name as plain text.
        text, prose = (each.removeprefix(PREFIX) for each in (typed.text, typed.prose))
        return replace(typed, text=text, prose=prose)
