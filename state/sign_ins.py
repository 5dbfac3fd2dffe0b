"""The runs that wait for a person's own account, and letting them go on once it is connected.

A run is listed before the account is looked at, and the account is connected before the list is
read, so one of the two always finds the other.
"""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import cast

import structlog
from redis.exceptions import RedisError

from engine.machine import events
from engine.machine.run import Run
from engine.people import Person
from engine.refusal import Refused, Unanswered
from state import keys
from state.commit.jobs import not_cancelled
from state.relay import Relay
from state.runs.store import NoSuchRun
from state.timings import Timings

log = structlog.get_logger()

#: By time: the codes that are being confirmed, each as a token and its account.
_CONFIRMING = keys.index("confirming")
#: Far longer than a request may take.
_CONFIRMING_SECONDS = 60
#: Past the life of a link and then of its code.
_OPEN_SECONDS = 3600


class SignIns:
    def __init__(self, relay: Relay) -> None:
        self._relay, self._accounts, self._redis = relay, relay.accounts, relay.redis

    async def account_of(self, person: Person) -> str:
        """For someone in chat, whom `people` may know only by their address."""
        return self._relay.account_of(await self._relay.identities.complete(person, ())) or ""

    async def link(self, account: str, server: str) -> str:
        await self._redis.set(_invited(account), "", ex=_OPEN_SECONDS)
        return await self._accounts.link(account, server)

    async def is_open(self, account: str) -> bool:
        """Whether they have lately had a link."""
        return bool(await self._redis.exists(_invited(account)))

    async def enlist(self, run: Run, account: str) -> None:
        assert run.question
        name = _waiting(account)
        async with self._redis.pipeline() as pipe:
            pipe.zadd(name, {f"{run.id}:{run.question.number}": run.question.asked_at})
            pipe.expire(name, int(self._relay.rules.question_timeout) + _OPEN_SECONDS)
            await pipe.execute()

    async def waiting(self, account: str) -> list[Run]:
        """Oldest first."""
        runs, name = [], _waiting(account)
        for member in cast(list[str], await self._redis.zrange(name, 0, -1)):
            run_id, _, number = member.partition(":")
            with suppress(keys.NewerFormat):
                if run := await self._asking(run_id, int(number)):
                    runs.append(run)
                else:
                    await self._redis.zrem(name, member)
        return runs

    async def _asking(self, run_id: str, number: int) -> Run | None:
        with suppress(NoSuchRun):
            run = await self._relay.read(run_id)
            if run.question and run.question.number == number:
                return run
        return None

    async def confirm(self, account: str, code: str) -> tuple[str, int]:
        """The server that is now connected, and how many runs go on."""
        member = f"{secrets.token_hex(4)}:{account}"
        # If this process gets no further than connecting, `resuming` does the rest.
        await self._redis.zadd(_CONFIRMING, {member: time.time()})
        try:
            connected = await self._accounts.confirm(account, code)
        except Refused as refusal:
            if not isinstance(refusal, Unanswered):  # That may have connected it.
                await self._redis.zrem(_CONFIRMING, member)
            raise
        resumed = await self.resume(account)
        await self._redis.zrem(_CONFIRMING, member)
        return connected.server, resumed

    async def resume(self, account: str) -> int:
        """Lets each run go on whose server is connected. Returns how many."""
        runs, count = await self.waiting(account), 0
        connected = await self._accounts.connected(account)
        for run in runs:
            if run.question and (server := run.question.server) and server in connected:
                await self._relay.apply(run.id, events.SignedIn(server))
                count += 1
        return count

    async def catch_up(self) -> None:
        begun = await self._redis.zrange(_CONFIRMING, 0, -1, withscores=True)
        for member, at in cast(list[tuple[str, float]], begun):
            is_over = time.time() - at > _CONFIRMING_SECONDS
            await self.resume(member.partition(":")[2])
            if is_over:
                await self._redis.zrem(_CONFIRMING, member)


@asynccontextmanager
async def resuming(relay: Relay, timings: Timings) -> AsyncIterator[None]:
    """Finishes what a process began that connected an account and then died."""
    task = asyncio.create_task(_keep_up(relay, timings))
    try:
        yield
    finally:
        # A library's time-out can swallow a cancel.
        while task.cancel():
            await asyncio.wait([task], timeout=1)


async def _keep_up(relay: Relay, timings: Timings) -> None:
    while relay.accounts.servers and not_cancelled():
        try:
            await SignIns(relay).catch_up()
        except (RedisError, Unanswered) as error:
            log.warning("sign-ins left for later", reason=str(error))
        except Exception:
            log.exception("sign-ins failed and will be tried again")
        await asyncio.sleep(timings.grace)


def _waiting(account: str) -> str:
    return keys.index(f"signing_in:{account}")


def _invited(account: str) -> str:
    return keys.mark(f"invited:{account}")
