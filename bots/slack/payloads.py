"""The parts of Slack's requests that the bot reads."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, Json, PlainValidator

from bots.slack.modals import Origin, read
from bots.views.blocks import Action

Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
Ts = Annotated[str, Field(pattern=r"^[0-9]{1,11}(\.[0-9]+)?$")]


class Command(BaseModel):
    text: str = ""
    user_id: Id
    user_name: str | None = None
    team_id: str | None = None
    channel_id: Id
    response_url: str | None = None
    trigger_id: str


class Message(BaseModel):
    type: str
    user: Id
    user_team: str | None = None
    team: str | None = None
    channel: Id
    text: str = ""
    blocks: list[dict[str, Any]] | None = None
    attachments: list[dict[str, Any]] | None = None
    files: list[dict[str, Any]] | None = None
    ts: Ts
    thread_ts: str | None = None


class Overheard(BaseModel):
    """A message in a thread that is not addressed to the bot. The rest is read only if needed."""

    model_config = ConfigDict(extra="allow")

    user: Id | None = None
    bot_id: str | None = None
    channel: Id
    ts: Ts
    thread_ts: str


class Stopped(BaseModel):
    user: Id
    channel: Id
    thread_ts: str
    event_ts: str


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


class _Clicked(_Subject):
    metadata: dict[str, Any] | None = None


class _Container(BaseModel):
    is_ephemeral: bool = False
    #: None on the Home tab.
    channel_id: Id | None = None
    message_ts: str | None = None
    thread_ts: str | None = None


class _Pressed(BaseModel):
    action_id: str
    value: Annotated[Action, PlainValidator(lambda text: Action.decode(str(text)))]


class Click(Interaction):
    container: _Container
    message: _Clicked | None = None
    actions: list[_Pressed] = Field(min_length=1)


class _Option(BaseModel):
    value: str


class _Entry(BaseModel):
    value: str | None = None
    selected_option: _Option | None = None
    selected_options: list[_Option] | None = None
    selected_user: Id | None = None

    @property
    def text(self) -> str:
        if self.selected_user:
            return f"slack:{self.selected_user}"
        if self.selected_options:
            return ", ".join(option.value for option in self.selected_options)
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
