"""The one atomic write: a change, applied only if a run is still at a known version."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

from pydantic_core import to_json
from redis.asyncio import Redis
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import NoScriptError

from state.commit import scripts
from state.commit.change import Change, Claim, Found, Wake
from state.commit.jobs import Job
from state.commit.recent import Recent
from state.timings import Timings


class Conflict(Exception):
    """Another commit came first: reload and apply the event again."""


class Workers(Protocol):
    def have_room_for(self, job: Job) -> bool:
        """Whether this process would perform the job itself, so that the commit may claim it."""

    def hand_over(self, claims: Sequence[Claim], jobs: Sequence[Job]) -> None:
        """The claims are this process's to perform. The jobs want a worker."""


class Committer:
    def __init__(self, redis: Redis, timings: Timings) -> None:
        self._redis = redis
        self._script = redis.register_script(scripts.COMMIT)
        self._timings = timings
        self._batch: list[tuple[Change, asyncio.Future[bool]]] = []
        self.recent = Recent()
        #: Without them, jobs wait for the sweeper.
        self.workers: Workers | None = None

    async def commit(self, change: Change, run_id: str | None = None, version: int = 0) -> None:
        """With a run, compare and set its version; 0 stands for a run that does not exist."""
        batch, self._batch = self._batch, []
        changes = [*(batched for batched, _ in batch), change]
        bodies = [self._body(each) for each in changes]
        if run_id:
            bodies[-1] |= {"run": run_id, "version": str(version)}
        replies, until = None, time.time() + self._timings.lease
        try:
            text = to_json(bodies)
            replies = await self._send(text)
            for each, body, reply in zip(changes, bodies, replies, strict=True):
                self._follow_up(each, body["token"], reply, until)
            if change.stores:
                self.recent.keep(change.stores, bodies[-1]["token"], len(text))
        finally:
            for _, sent in batch:
                sent.set_result(replies is not None)

    async def commit_batched(self, change: Change) -> None:
        """Commits with the next change, which saves a round trip. For one that nobody awaits."""
        batched = change, asyncio.get_running_loop().create_future()
        self._batch.append(batched)
        try:
            await asyncio.wait([batched[1]], timeout=self._timings.sweep / 2)
        finally:
            is_left = any(each is batched for each in self._batch)
            self._batch = [each for each in self._batch if each is not batched]
        if is_left or not await asyncio.shield(batched[1]):
            await self.commit(change)

    async def _send(self, text: bytes) -> Any:
        try:
            # The script's own call is slower, but loads it if Redis does not have it.
            with suppress(NoScriptError):
                return await self._redis.evalsha(self._script.sha, 0, text)
            return await self._script([], [text])
        except RedisConnectionError:
            # It may have been applied, which the token makes safe to find out.
            return await self._script([], [text])

    def _body(self, change: Change) -> dict[str, Any]:
        body: dict[str, Any] = {
            "token": secrets.token_hex(8),
            "lease": self._timings.lease,
            "commands": change.commands,
            "guarded": change.guarded,
            "wakes": [self._wake(job, how) for job, how in change.wakes.items()],
        }
        if change.needs:
            body["needs"] = change.needs
        if change.bounds:
            body["bounds"] = change.bounds
        if change.expected:
            body["expected"] = change.expected
        if change.even_if_full:
            body["even_if_full"] = True
        if (claim := change.finishes) and claim.found:
            body["finishes"] = [claim.job.for_script, claim.token, claim.found.wakes]
        return body

    def _follow_up(self, change: Change, token: str, reply: Any, until: float) -> None:
        if not reply:
            raise Conflict
        if change.finishes:
            change.finishes.found = Found(*reply[0]) if reply[0] else None
        claims, jobs = [], []
        for (job, how), woken in zip(change.wakes.items(), reply[1:], strict=True):
            if isinstance(woken, list):
                claims.append(Claim(job, token, Found(*woken), until, change.stores))
            elif woken and _is_urgent(job, how):
                jobs.append(job)
        if self.workers:
            self.workers.hand_over(claims, jobs)

    def _wake(self, job: Job, how: Wake) -> list[Any]:
        delay = 0 if job.own else self._timings.sweep * 2 if how.lazily else self._timings.grace
        here = _is_urgent(job, how) and bool(self.workers and self.workers.have_room_for(job))
        return [job.for_script, delay, how.unless_missing, here]


def _is_urgent(job: Job, how: Wake) -> bool:
    return not (how.lazily or job.own)
