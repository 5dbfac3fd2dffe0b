"""An outside agent's calls of single tools. Each is a run, which a repeat of the call joins."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, cast

import structlog
from redis.exceptions import RedisError

from engine.approvals.judging import is_always_denied
from engine.machine import access, events, reducer
from engine.machine.effects import Effect, PrepareCall
from engine.machine.run import Run
from engine.people import Person, Place
from engine.refusal import Refused, TooMany
from engine.skills import one_call
from engine.skills.model import Skill
from engine.tools.toolbox import Toolbox
from engine.tools.types import Call, SignInNeeded, Tool, ToolError
from state import keys, starts
from state.commit.change import Change
from state.commit.committer import Conflict
from state.relay import Relay, run_id_for
from state.runs import indexes, relayed
from state.runs.store import NoSuchRun
from state.workers.tool_calls import check_no_secret, prepared

log = structlog.get_logger()

OPEN_CARDS = 20
#: Seconds to wait for a server that is still connecting.
_CONNECTING = 20
#: Seconds for which a cancellation is remembered: longer than any request waits.
_CANCELLED = 360


class NotOffered(Refused):
    """The same for a tool that is hidden from the token as for one that does not exist."""

    def __init__(self, name: str) -> None:
        super().__init__(f'This token has no tool "{name}".')


@dataclass(frozen=True)
class Gateway:
    """As one token has it."""

    _relay: Relay
    _person: Person
    _place: Place
    _has_hung_up: Callable[[], bool]

    async def tools(self) -> list[Tool]:
        token = self._relay.rules.token_of(self._person)
        if not (token and token.tools):
            return []
        owner = await self._relay.owner_of(self._person)
        return [tool for tool in await self._toolbox(owner).tools() if self._offers(tool, owner)]

    async def call(self, name: str, given: Mapping[str, Any]) -> Run:
        """The run that this call repeats, or else a new one."""
        token = self._relay.rules.token_of(self._person)
        if not (token and token.grants(f"#{name}")):
            raise NotOffered(name)
        # Before the tool is looked at: its server may be down, or its file changed by this call.
        joined, failed = await self._earlier(name, given)
        if joined:
            return joined
        owner = await self._relay.owner_of(self._person)
        call = await self._prepare(name, given, owner)
        arguments = call.arguments if call else given
        while True:
            if self._has_hung_up():
                # While this request lay here, a repeat of it may have been made and answered.
                log.info("call not started, as its agent has hung up", tool=name)
                raise Refused("Nothing was sent.")
            with suppress(Conflict):
                return await self._start(name, arguments, call, owner, failed)
            joined, failed = await self._earlier(name, arguments)
            if joined:
                return joined

    async def delivered(self, run: Run, request: str | None = None, since: float = 0) -> None:
        """The agent has been sent the ended run's result, in reply to a request made at `since`."""
        async with self.delivering(run, request, since):
            pass

    @asynccontextmanager
    async def delivering(
        self, run: Run, request: str | None = None, since: float = 0
    ) -> AsyncIterator[None]:
        """Round the sending of that result. A repeat that comes meanwhile waits for it."""
        store, call = self._relay.store, relayed.name_for(run)
        async with store.releasing.setdefault(call, asyncio.Lock()):
            yield
            # If this is lost, the agent is given the result once more, and nothing is sent twice.
            with suppress(RedisError):
                at = request and await store.redis.get(keys.cancelled(self._person.id, request))
                if not (at and float(at) >= since):
                    change = Change(even_if_full=True)
                    relayed.release(change, call, run.id)
                    await store.committer.commit(change)

    async def cancelled(self, request: str) -> None:
        """The agent no longer listens for the reply to this request, which any replica may have."""
        key = keys.cancelled(self._person.id, request)
        await self._relay.store.redis.set(key, time.time(), ex=_CANCELLED)

    def _toolbox(self, owner: Person | None) -> Toolbox:
        return self._relay.toolbox.of(self._relay.account_of(owner or self._person))

    def _offers(self, tool: Tool, owner: Person | None) -> bool:
        rules, chain = self._relay.rules, [f"#{tool.name}"]
        return not (
            (tool.personal and not owner)
            or is_always_denied(tool.name, tool.read_only, chain, rules)
            or any(access.why_not_run(self._person, chain, rules, t, owner) for t in (None, tool))
        )

    async def _prepare(
        self, name: str, given: Mapping[str, Any], owner: Person | None
    ) -> Call | None:
        """None if the owner must sign in first, which the run then waits for."""
        relay, toolbox = self._relay, self._toolbox(owner)
        blind = not access.may_see_old_content(self._person, [f"#{name}"], name, relay.rules)
        try:
            check_no_secret(dict(given), relay.secrets)
            await self._check_offered(name, toolbox, owner)
            return await prepared(toolbox, relay.secrets, name, given, blind=blind)
        except SignInNeeded:
            return None
        except ToolError as error:
            raise Refused(relay.secrets.scrub(f"Nothing was sent. {error}")) from None

    async def _check_offered(self, name: str, toolbox: Toolbox, owner: Person | None) -> None:
        try:
            tool = await toolbox.find(name, wait=_CONNECTING)
        except SignInNeeded:
            tool = Tool(name=name, parameters={})
        except (ToolError, TimeoutError) as error:
            # The toolbox's own words name other tools and servers.
            is_down = any(name.startswith(f"{server}_") for server in toolbox.troubles())
            if is_down or isinstance(error, TimeoutError):
                raise ToolError("Its server cannot be reached now. Try again later.") from None
            raise NotOffered(name) from None
        if tool.name != name or not self._offers(tool, owner):
            raise NotOffered(name)

    async def _earlier(
        self, name: str, arguments: Mapping[str, Any]
    ) -> tuple[Run | None, str | None]:
        """The run to join, and the id of one in which this write was sent and did not succeed."""
        store, call = self._relay.store, relayed.name_of(self._person.id, f"#{name}", arguments)
        # An agent that has its result can make the next call before Redis has heard of that.
        async with store.releasing.get(call) or nullcontext():
            found = await store.redis.mget(keys.relayed(call), keys.relayed_failure(call))
        joined, failed = cast(list[str | None], found)
        if joined:
            with suppress(NoSuchRun):
                return await self._relay.read(joined), failed
            change = Change(even_if_full=True)
            relayed.release(change, call, joined)
            await store.committer.commit(change)
        return None, failed

    async def _start(
        self,
        name: str,
        arguments: Mapping[str, Any],
        call: Call | None,
        owner: Person | None,
        failed: str | None,
    ) -> Run:
        """Raises `Conflict` if what `_earlier` found no longer holds."""
        relay, person = self._relay, self._person
        skill = one_call.relayed(name, failed)
        run, effects = self._at_the_gate(skill, arguments, call, owner)
        change, same, cards = Change(), relayed.name_for(run), indexes.cards_of(person.key)
        change.require("EXISTS", keys.relayed(same), at_most=0)
        if not failed:
            change.require("EXISTS", keys.relayed_failure(same), at_most=0)
        if relayed.holds_card(run):
            change.require("ZCARD", cards, at_most=OPEN_CARDS - 1)
        is_counted = not (call and call.tool.read_only)
        if is_counted:
            starts.count_in(change, person, relay.starts_per_minute)
        try:
            await relay.store.create(skill, run, effects, change)
        except Conflict:
            # The commit's reply may have been lost, and others have moved the run on since.
            with suppress(NoSuchRun):
                return await relay.read(run.id)
            async with relay.store.redis.pipeline() as pipe:
                pipe.exists(keys.relayed(same))
                pipe.zcard(cards)
                pipe.get(keys.starts(person.key))
                is_repeat, open_cards, started = await pipe.execute()
            if not is_repeat and relayed.holds_card(run) and open_cards >= OPEN_CARDS:
                raise TooMany(
                    f"Nothing was sent. This token has {OPEN_CARDS} calls that wait for people, "
                    "which is the limit. Try again once some are answered."
                ) from None
            if not is_repeat and is_counted:
                starts.check(int(started or 0) + 1, relay.starts_per_minute)
            raise
        return run

    def _at_the_gate(
        self, skill: Skill, arguments: Mapping[str, Any], call: Call | None, owner: Person | None
    ) -> tuple[Run, list[Effect]]:
        """A new run after the events that need no worker, so that one commit stores them all."""
        rules, place, now = self._relay.rules, self._place, time.time()
        run_id, inputs = run_id_for(secrets.token_hex()), {one_call.ARGUMENTS: arguments}
        started = events.Started(
            run_id=run_id, inputs=inputs, requester=self._person, place=place, owner=owner
        )
        run, first = reducer.start(skill, started, now, rules)
        run, second = reducer.advance(skill, run, events.Placed(place, place), now, rules)
        effects = [*first, *second]
        work = next((each for each in effects if isinstance(each, PrepareCall)), None)
        if call and work:
            run, third = reducer.advance(skill, run, events.CallPrepared(work.id, call), now, rules)
            effects = [*(each for each in effects if each is not work), *third]
        return run, effects
