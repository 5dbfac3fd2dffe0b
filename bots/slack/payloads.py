"""The parts of Slack's requests that the bot reads."""

import re
from typing import Annotated

from pydantic import BaseModel, Field, Json, PlainValidator

from bots.slack.modals import Origin, read
from bots.views.blocks import Action

Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]

_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


class Command(BaseModel):
    text: str = ""
    user_id: Id
    user_name: str | None = None
    team_id: str | None = None
    channel_id: Id
    response_url: str | None = None
    trigger_id: str


class Message(BaseModel):
    user: Id
    user_team: str | None = None
    team: str | None = None
    channel: Id
    text: str = ""
    ts: str
    thread_ts: str | None = None


class HomeOpened(BaseModel):
    user: Id
    channel: Id
    tab: str = ""


class User(BaseModel):
    id: Id
    username: str | None = None
    #: The person's own workspace. The payload's `team` is ours even on an outsider's click.
    team_id: str | None = None


class Interaction(BaseModel):
    user: User
    trigger_id: str
    response_url: str | None = None


class _Channel(BaseModel):
    id: Id


class _Subject(BaseModel):
    ts: str
    thread_ts: str | None = None


class Shortcut(Interaction):
    channel: _Channel
    message: _Subject


class _Container(BaseModel):
    #: None on the Home tab.
    channel_id: Id | None = None
    message_ts: str | None = None
    thread_ts: str | None = None


class _Pressed(BaseModel):
    action_id: str
    value: Annotated[Action, PlainValidator(lambda text: Action.decode(str(text)))]


class Click(Interaction):
    container: _Container
    message: _Subject | None = None
    actions: list[_Pressed] = Field(min_length=1)


class _Option(BaseModel):
    value: str


class _Entry(BaseModel):
    value: str | None = None
    selected_option: _Option | None = None

    @property
    def text(self) -> str:
        return self.selected_option.value if self.selected_option else self.value or ""


class _State(BaseModel):
    values: dict[str, dict[str, _Entry]] = Field(min_length=1)


class _Modal(BaseModel):
    private_metadata: Json[Origin]
    state: _State


class Submission(Interaction):
    view: _Modal

    @property
    def values(self) -> dict[str, str]:
        blocks = self.view.state.values.items()
        return read({block: (a, e.text) for block, held in blocks for a, e in held.items()})


def as_typed(text: str, bot_user: str) -> str:
    """What the person typed, without the mention that addressed the bot."""
    text = re.sub(rf"<@{re.escape(bot_user)}(\|[^<>]*)?>[:,]?\s?", "", text, count=1)
    return _unescape(_MARKUP.sub(_unmark, text))


def readable(text: str) -> str:
    """A message as it is read, with each link's label and address."""

    def shown(markup: re.Match[str]) -> str:
        plain, label = _unmark(markup), markup[2]
        return f"{label} ({plain})" if label and label != plain and "://" in plain else plain

    return _unescape(_MARKUP.sub(shown, text))


def _unescape(text: str) -> str:
    text = text.replace("\xa0", " ")
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def _unmark(markup: re.Match[str]) -> str:
    target, label = markup[1], markup[2]
    if target.startswith(("@", "#")):
        return target[0] + (label or target[1:])
    if target.startswith("!"):
        return label or f"@{target[1:]}"
    # Slack adds the scheme to an address that was typed without one.
    if label and target in (f"{scheme}{label}" for scheme in ("http://", "mailto:", "tel:")):
        return label
    return target
