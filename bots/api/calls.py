"""What the HTTP API and the MCP server share: a token's calls, each ending in the envelope."""

import asyncio
import hashlib
import hmac
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Literal

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from redis.exceptions import RedisError

from bots.surface import PlainSurface, Posted
from bots.views.blocks import View
from engine.approvals.policies import Token
from engine.approvals.rules import API
from engine.machine import access
from engine.machine.envelope import envelope
from engine.machine.holds import KeyBusy
from engine.machine.questions.model import Choice
from engine.machine.run import Run
from engine.people import Person, Place
from engine.refusal import InvalidValues, Refused, TooMany, Unanswered
from engine.skills.inputs import prepare
from engine.skills.model import Skill
from engine.suggest import suggest_or_list
from state.gateway import Gateway
from state.keys import NewerFormat
from state.relay import Relay
from state.runs import relayed
from state.runs.store import NoSuchRun
from state.runs.watch import Closed, Watch

Envelope = dict[str, Any]

#: Seconds for which a read that this process performs is awaited without asking Redis.
_NEARBY = 0.25
_UNCONFIRMED = (
    "Redis does not answer, so this is not confirmed. Sending it again is safe, except for a "
    "start with no Idempotency-Key."
)


class Denied(Exception):
    """A call that did not go through, with the HTTP status for why."""

    def __init__(self, status: HTTPStatus, message: str, **facts: object) -> None:
        super().__init__(message)
        self.status, self.facts = status, facts


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Wait(Arguments):
    wait: float = Field(30, ge=0, le=300, description="The most seconds to wait.")
    until: Literal["question", "end"] = Field(
        "question", description="With end, it also waits while people are being asked."
    )

    def is_over(self, run: Run) -> bool:
        return bool(run.ended or (run.question and self.until == "question"))


class Start(Arguments):
    skill: str
    inputs: dict[str, Any] = {}
    on_behalf_of: str | None = Field(None, min_length=1)


class Answer(Arguments):
    question: str = Field(pattern=r"^[0-9]{1,9}$", description="The question's id.")
    option: str = Field(description="The label of one of its options.")
    fields: dict[str, Any] = Field({}, description="The option's form, if it has one.")


@contextmanager
def denying(status: HTTPStatus = HTTPStatus.UNPROCESSABLE_ENTITY) -> Iterator[None]:
    """Whatever goes wrong becomes `Denied`. `status` is for a refusal of no special kind."""
    try:
        yield
    except ValidationError as error:
        faults = error.errors()
        text = " ".join(f"{'.'.join(map(str, f['loc'])) or 'body'}: {f['msg']}." for f in faults)
        raise Denied(HTTPStatus.BAD_REQUEST, text) from None
    except NoSuchRun as error:
        raise Denied(HTTPStatus.NOT_FOUND, str(error)) from None
    except InvalidValues as error:
        raise Denied(HTTPStatus.UNPROCESSABLE_ENTITY, " ".join(error.errors.values())) from None
    except KeyBusy as error:
        raise Denied(HTTPStatus.CONFLICT, str(error), run_id=error.run_id) from None
    except TooMany as error:
        raise Denied(HTTPStatus.TOO_MANY_REQUESTS, str(error)) from None
    except (NewerFormat, Unanswered) as error:
        raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None
    except Refused as error:
        raise Denied(status, str(error)) from None
    except (RedisError, TimeoutError):
        raise Denied(HTTPStatus.SERVICE_UNAVAILABLE, _UNCONFIRMED) from None


@dataclass(frozen=True)
class ApiCaller:
    """The holder of one token."""

    relay: Relay
    watch: Watch
    name: str
    has_hung_up: Callable[[], bool] = lambda: False

    @property
    def person(self) -> Person:
        return Person(surface=API, id=self.name, name=self.name)

    @property
    def place(self) -> Place:
        return Place(surface=API, conversation=self.name)

    @property
    def token(self) -> Token:
        return self.relay.rules.tokens[self.name]

    @property
    def gateway(self) -> Gateway:
        return Gateway(self.relay, self.person, self.place, self.has_hung_up)

    async def skills(self) -> list[Skill]:
        if not self.token.skills:
            return []
        owner = await self.relay.owner_of(self.person)
        listed = (each.skill for each in await self.relay.skills() if each.skill)
        return [s for s in listed if not (s.conversational or self._why_not(s.id, owner))]

    async def start(self, start: Start, wait: Wait, key: str | None = None) -> Envelope:
        run = await self.relay.start(
            await self._skill(start.skill),
            start.inputs,
            self.person,
            self.place,
            key=key and json.dumps([API, self.name, key]),
            on_behalf_of=start.on_behalf_of,
        )
        if key and not await self._was_started_by(run, start):
            raise Denied(
                HTTPStatus.CONFLICT,
                f"This Idempotency-Key started run {run.id}, with another request. Use a new key.",
            )
        return await self._envelope(run, wait)

    async def read(self, run_id: str, wait: Wait) -> Envelope:
        return await self._envelope(await self.relay.read_as(run_id, self.person, self.place), wait)

    async def answer(self, run_id: str, answer: Answer, wait: Wait) -> Envelope:
        run = await self.relay.read_as(run_id, self.person, self.place)
        asked, number = run.question, int(answer.question)
        # For a question that is not open, any choice gets to hear what became of it.
        choice, values, refusal = -1, None, HTTPStatus.CONFLICT
        if asked and asked.number == number:
            choice = _position(asked.choices, answer.option)
            values = _form(asked.choices[choice], answer.fields)
            refusal = refusal if asked.is_open_to_tokens else HTTPStatus.FORBIDDEN
        with denying(refusal):
            run = await self.relay.answer(run_id, self.person, self.place, number, choice, values)
        return await self._envelope(run, wait)

    async def cancel(self, run_id: str, wait: Wait) -> Envelope:
        with denying(HTTPStatus.CONFLICT):
            run = await self.relay.cancel(run_id, self.person, self.place)
        return await self._envelope(run, wait)

    def _why_not(self, skill: str, owner: Person | None) -> str | None:
        if skill.startswith("#"):
            return f"This token may not start {skill}. A tool is called over MCP, by its name."
        return access.why_not_run(self.person, [skill], self.relay.rules, owner=owner)

    async def _skill(self, ref: str) -> Skill:
        """No refusal tells of a skill outside the token's list, not even that it exists."""
        name = ref.partition("@")[0]
        if reason := self._why_not(name, await self.relay.owner_of(self.person)):
            raise Denied(HTTPStatus.FORBIDDEN, reason)
        try:
            return await self.relay.skill(ref)
        except Refused:
            if any(loaded.id == name for loaded in await self.relay.skills()):
                raise
        hint = suggest_or_list(name, [skill.id for skill in await self.skills()])
        raise Denied(HTTPStatus.NOT_FOUND, f'There is no skill "{name}".{hint}')

    async def _was_started_by(self, run: Run, start: Start) -> bool:
        """Whether this request made the run. Only the run says, so a refusal uses up no key."""
        behalf = run.on_behalf_of.name if run.on_behalf_of else None
        skill = await self.relay.skill_of(run)
        refs = (skill.id, f"{skill.id}@{skill.version}")
        if start.skill not in refs or behalf != start.on_behalf_of:
            return False
        people = self.relay.named_people(run.acting, run.place)
        given = await people.in_inputs(skill, self.relay.secrets.scrub(start.inputs))
        inputs, _ = prepare(skill.inputs, given)
        started, *_ = await self.relay.history(run.id, question=0)
        return bool(inputs == started.detail["inputs"])

    async def _envelope(self, run: Run, wait: Wait) -> Envelope:
        return envelope(await self.relay.skill_of(run), await self.waited_for(run, wait))

    async def waited_for(self, run: Run, wait: Wait) -> Run:
        # The call has gone through, so whatever cuts the wait short, the caller learns of its run.
        with suppress(TimeoutError, RedisError, Closed):
            async with asyncio.timeout(wait.wait) as limit:
                if relayed.is_fleeting(run) and not run.ended and self.relay.store.works_on(run):
                    run = await self.relay.store.next_saved(run.id, _NEARBY) or run
                while wait.wait and not (wait.is_over(run) or limit.expired()):
                    await self.watch.entries(run.id, (run.questions, run.records))
                    run = await self.relay.read(run.id)
        return run


def authenticated(relay: Relay, watch: Watch, request: web.Request) -> ApiCaller:
    offered, tokens = bearer_of(request), relay.rules.tokens.items()
    names = [name for name, each in tokens if is_same_secret(each.token, offered)]
    if not names:
        error = "Send the header Authorization: Bearer TOKEN, with a token from api_tokens."
        raise web.HTTPUnauthorized(
            text=json.dumps({"error": error}),
            content_type="application/json",
            headers={"WWW-Authenticate": "Bearer"},
        )
    return ApiCaller(relay, watch, names[0], lambda: request.transport is None)


def bearer_of(request: web.Request) -> str:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else ""


def idempotency_key(request: web.Request) -> str | None:
    key = request.headers.get("Idempotency-Key")
    if key == "":
        # As from an unset variable: the caller believes that repeating this is safe.
        raise Denied(HTTPStatus.BAD_REQUEST, "Idempotency-Key is empty. Fill it or leave it out.")
    return key


def too_large(request: web.Request) -> Denied:
    limit = f"The body is over the limit of {request.client_max_size} bytes. Send less."
    return Denied(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, limit)


def is_same_secret(ours: str, offered: str) -> bool:
    return hmac.compare_digest(_digest(ours), _digest(offered))


def _digest(token: str) -> bytes:
    """A hash of fixed length, so that comparing takes the same time whatever was sent."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _position(choices: Sequence[Choice], label: str) -> int:
    labels = [choice.label for choice in choices]
    if label not in labels:
        raise Refused(f'The option "{label}" is not one of: {", ".join(labels)}.')
    return labels.index(label)


def _form(choice: Choice, given: Mapping[str, Any]) -> dict[str, str] | None:
    """The values as a person would type them."""
    names = [field.name for field in choice.fields]
    for name in given:
        if name not in names:
            raise Refused(f'“{choice.label}” has no field "{name}".{suggest_or_list(name, names)}')
    typed = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in given.items()
        if value is not None
    }
    return typed if names else None


class SilentSurface(PlainSurface):
    """A program reads the envelope, so what its runs post goes nowhere."""

    name = API
    prefix = ""

    async def post(self, place: Place, view: View, key: str) -> Posted:
        return Posted(place=place, id=None, thread=place)

    async def edit(self, posted: Posted, view: View) -> None:
        return None

    async def direct(self, person: Person) -> Place:
        return Place(surface=API, conversation=person.id)
