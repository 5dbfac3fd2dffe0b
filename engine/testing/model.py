"""The keys of a skill's test file. docs/testing-skills.md describes them."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator, model_validator

from engine.approvals.policies import Policy
from engine.durations import Duration
from engine.machine.events import Why
from engine.skills.model import Input
from engine.skills.terms import Principals, listed
from engine.templates import TemplateError, condition_variables


class _Keys(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def _one_of(self, *keys: str) -> Self:
        if len(self.model_fields_set & set(keys)) != 1:
            raise ValueError(f"Give exactly one of {', '.join(keys)}")
        return self


class Entry(_Keys):
    """Something that the outside world does."""

    #: How long after the run's start.
    at: Duration | None = None


class Response(Entry):
    #: In a `parallel` step: the item that it is for, from 1. By default, the next that needs one.
    item: PositiveInt | None = None


class ScriptedCall(_Keys):
    tool: str
    arguments: Any = Field(default_factory=dict)


class Reply(Response):
    text: str = ""
    data: Any = None
    calls: tuple[ScriptedCall, ...] = ()
    fail: str | None = None
    prompt: str | None = None
    tokens: int = 0
    #: One for each 1,000 tokens, unless given.
    credits: float | None = Field(default=None, ge=0)

    @property
    def is_failure(self) -> bool:
        return self.fail is not None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        return self._one_of("calls" if self.calls else "text", "data", "fail")


class Outcome(Response):
    """What becomes of a tool call."""

    text: str | None = None
    data: Any = None
    fail: str | None = None
    lost: str | None = None
    absent: str | None = None
    invalid: str | None = None
    outdated: str | None = None
    #: In a `parallel` step: when the call is sent. By default, as soon as it can be.
    starts: Duration | None = None

    @property
    def why(self) -> Why | None:
        """Why the call is not sent, if it is not."""
        return next((why for why in get_args(Why) if getattr(self, why) is not None), None)

    @property
    def is_failure(self) -> bool:
        return self.why is not None or self.fail is not None or self.lost is not None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.starts and self.at and self.at < self.starts:
            raise ValueError('"at" is when its result comes, so it cannot be before "starts"')
        result = "text" if self.data is None else "data"
        return self._one_of(result, "fail", "lost", "absent", "invalid", "outdated")


class Answer(Entry):
    choose: str | None = None
    fields: dict[str, str] | None = None
    #: For Choose: the calls to tick, by their numbers on the card.
    calls: tuple[PositiveInt, ...] | None = None
    by: str | None = None
    question: str | None = None
    refused: str | None = None
    do: Literal["expire", "cancel", "retry", "end"] | None = None
    #: The `parallel` step whose items a cancel finds under way.
    during: str | None = None

    @property
    def interrupts(self) -> bool:
        return self.do in ("cancel", "end")

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.during is not None and self.do != "cancel":
            raise ValueError('"during" goes only with "do: cancel"')
        if self.calls is not None:
            return self._one_of("calls", "fields", "do")
        return self._one_of("choose" if self.fields is None else "fields", "do")


class Finding(Entry):
    """What a lookup gives, from its time on."""

    gives: Principals | None = None
    fail: str | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        return self._one_of("gives", "fail")


class Passage(_Keys):
    text: str
    heading: str = ""
    source: str = "test"


#: What one retrieval finds, by collection.
Found = dict[str, tuple[Passage | str, ...]]


class Write(_Keys):
    tool: str
    arguments: dict[str, Any] | None = None


class HandOver(_Keys):
    skill: str
    inputs: dict[str, Any] | None = None


class Attached(_Keys):
    name: str | None = None
    content: str | None = None


class Posted(_Keys):
    """What a message step says. A key that is left out is not compared."""

    message: str | None = None
    #: A destination, or "thread".
    to: str | None = None
    notify: tuple[str, ...] | str | None = None
    attach: Attached | str | None = None


class Expect(_Keys):
    status: Literal["completed", "aborted", "cancelled", "failed", "waiting"] = "completed"
    #: Part of why the run failed. The status is then "failed", unless it is given.
    error: str | None = Field(default=None, min_length=1)
    posted: tuple[Posted | str, ...] | None = None
    #: The skill's `concurrency.key`, as rendered.
    key: str | None = None
    path: tuple[str, ...] | None = None
    writes: tuple[Write | str, ...] | None = None
    that: tuple[str, ...] = ()
    data: Any = None
    summary: str | None = None
    reply: str | None = None
    started: tuple[HandOver | str, ...] | None = None
    #: Texts in what the model was sent.
    shown: tuple[str, ...] = ()
    not_shown: tuple[str, ...] = ()
    #: Tools by full name, and skills by id.
    offered: tuple[str, ...] = ()
    not_offered: tuple[str, ...] = ()

    @property
    def final_status(self) -> str:
        return "failed" if self.error and "status" not in self.model_fields_set else self.status

    @field_validator("that")
    @classmethod
    def _are_conditions(cls, conditions: tuple[str, ...]) -> tuple[str, ...]:
        for condition in conditions:
            try:
                condition_variables(condition)
            except TemplateError as error:
                raise ValueError(f'"{condition}" is not a condition. {error}') from None
        return conditions


class Someone(_Keys):
    """A person whose details matter. The id and name default to what the test calls them."""

    id: str | None = None
    name: str | None = None
    email: str | None = None
    surface: str | None = None
    #: Whether no directory has them, so that they cannot be asked or be an input.
    unlisted: bool = False
    #: For a token: who approves in its place.
    approvers: tuple[str, ...] | None = None


class Circumstances(_Keys):
    """What templates read as `run` and `startTime`."""

    id: str = "test"
    requester: str = "me"
    on_behalf_of: str | None = None
    #: The person behind a token.
    owner: str | None = None
    #: Whether the conversation is the requester's direct chat.
    direct: bool = False
    surface: str = "slack"
    conversation: str = "general"
    link: str | None = None
    #: How long it waits for its skill's key.
    queued: Duration | None = None
    #: In milliseconds. 2026-01-01 at noon, UTC.
    start_time: int = Field(default=1_767_268_800_000, ge=1, le=10**14)
    workspace: str = ""
    servers: tuple[str, ...] = ()


class ToolFacts(_Keys):
    description: str = ""
    read_only: bool = False
    #: Whether it uses the requester's own account.
    personal: bool = False
    json_schema: dict[str, Any] = Field(default={"type": "object"}, alias="schema")


class SkillFacts(_Keys):
    """A skill that a model may start. It is not played."""

    description: str = ""
    conversational: bool = False
    #: If they are left out, it takes any.
    inputs: tuple[Input, ...] | None = None


Replies = tuple[Reply | str, ...]
Outcomes = tuple[Outcome | str, ...]


class Message(_Keys):
    """What someone writes in the thread, and the script of the turn that it starts."""

    sender: str | None = Field(default=None, alias="from")
    says: str | None = None
    #: In place of `says`: words that are not for the bot.
    aside: str | None = None
    #: Files beside the test, or texts by name.
    attachments: tuple[str, ...] | dict[str, str] = ()
    replies: Replies | dict[str, Replies] = ()
    tools: Outcomes | dict[str, Outcomes] = ()
    answers: tuple[Answer, ...] = ()
    expect: Expect = Expect()

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.aside is not None and (keys := sorted(self.model_fields_set & _OF_A_RUN)):
            raise ValueError(f'An aside starts no turn, so it has no "{keys[0]}". Use "says"')
        return self._one_of("says", "aside")


_OF_A_RUN = {"inputs", "replies", "tools", "answers", "expect"}


class SkillTest(_Keys):
    #: For a conversational skill, in place of the keys of one run.
    messages: tuple[Message, ...] = Field(default=(), min_length=1)
    inputs: dict[str, Any] = Field(default_factory=dict)
    replies: dict[str, Replies] = Field(default_factory=dict)
    tools: dict[str, Outcomes] = Field(default_factory=dict)
    answers: tuple[Answer, ...] = ()
    #: The same for every retrieval, or one for each in order.
    memory: Found | tuple[Found, ...] = Field(default_factory=dict)
    expect: Expect = Expect()
    #: False if it rests on replies that a real model would not give.
    live: bool = True

    run: Circumstances = Circumstances()
    people: dict[str, Someone] = Field(default_factory=dict)
    groups: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    admins: tuple[str, ...] = ("admins",)
    policies: tuple[Policy, ...] = ()
    lookups: dict[str, Annotated[tuple[Finding | str, ...], Field(min_length=1)] | str] = {}
    toolbox: dict[str, ToolFacts] = Field(default_factory=dict)
    skills: tuple[str, ...] | dict[str, SkillFacts] = ()

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        keys = sorted(self.model_fields_set & _OF_A_RUN)
        if self.messages and keys:
            remedy = 'Each message "says" its own' if "inputs" in keys else "Put it in a message"
            raise ValueError(f'"{keys[0]}" cannot go beside "messages". {remedy}')
        if self.messages and all(message.says is None for message in self.messages):
            raise ValueError('No message is for the bot. Add one with "says"')
        if not (self.messages or "expect" in keys):
            raise ValueError('"expect" is missing. Add it')
        return self

    def findings(self, lookup: str) -> list[Finding]:
        """Bare names together are one finding, which holds from the start."""
        given = self.lookups[lookup]
        entries = (given,) if isinstance(given, str) else given
        names = tuple(entry for entry in entries if isinstance(entry, str))
        timed = [entry for entry in entries if isinstance(entry, Finding)]
        return [Finding(gives=names), *timed] if names else timed

    @property
    def looked_up(self) -> list[str]:
        """Everyone whom a lookup gives."""
        findings = (finding for lookup in self.lookups for finding in self.findings(lookup))
        return [name for finding in findings for name in listed(finding.gives)]

    @property
    def suits_a_real_model(self) -> bool:
        scripts = [self.replies, *(message.replies for message in self.messages)]
        steps = (step for s in scripts for step in (s.values() if isinstance(s, dict) else [s]))
        replies = (reply for step in steps for reply in step)
        return self.live and not any(isinstance(r, Reply) and r.fail is not None for r in replies)
