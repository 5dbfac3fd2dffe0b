"""Prometheus metrics. Counters are this process's own; the gauges are read from Redis."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from engine.machine.effects import Effect, Record
from engine.machine.run import Run
from state import keys
from state.connection import is_full
from state.replication import Replication

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.01, 0.05, 0.25, 1, 5, 15, 60, 300)
_WAITS = (10, 60, 600, 3600, 4 * 3600, 86400, 7 * 86400)

STARTED = Counter("skillrelay_runs_started", "Runs started.", ["skill", "surface"])
ENDED = Counter("skillrelay_runs_ended", "Runs ended.", ["skill", "status"])
WRITES = Counter("skillrelay_writes", "Writes, by how far they came.", ["state"])
TOKENS = Counter("skillrelay_model_tokens", "Tokens used.", ["model"])
ERRORS = Counter("skillrelay_errors", "Warnings and errors.", ["level"])
WAITED = Histogram("skillrelay_wait_seconds", "How long questions were open.", buckets=_WAITS)
QUEUE_DELAY = Histogram(
    "skillrelay_queue_delay_seconds", "From a job's hand-over to its start.", buckets=_SECONDS
)
MODEL_CALLS = Histogram(
    "skillrelay_model_call_seconds", "Model calls.", ["outcome"], buckets=_SECONDS
)
PLATFORM_CALLS = Histogram(
    "skillrelay_platform_call_seconds",
    "Posts and edits.",
    ["surface", "call", "outcome"],
    buckets=_SECONDS,
)
REDIS_UP = Gauge("skillrelay_redis_up", "Whether Redis answered at this scrape.")
SOCKET_UP = Gauge("skillrelay_socket_up", "Whether Socket Mode is connected.", ["surface"])
PLATFORM_UP = Gauge("skillrelay_platform_up", "Whether the bot is signed in.", ["surface"])
REDIS_FULL = Gauge("skillrelay_redis_full", "Whether Redis refuses writes for lack of memory.")
REDIS_SHORT = Gauge("skillrelay_redis_unconfirmed", "Whether too few Redis replicas confirm.")
WAITING = Gauge("skillrelay_runs_waiting", "Runs that wait for a person, on all replicas.")
OVERDUE = Gauge("skillrelay_jobs_overdue", "Jobs that no worker has taken in time.")


def committed(before: Run | None, run: Run, effects: Sequence[Effect]) -> None:
    for record in (effect for effect in effects if isinstance(effect, Record)):
        if record.what == "started":
            STARTED.labels(run.skill, run.requester.surface).inc()
        elif record.what == "ended":
            ENDED.labels(run.skill, run.status).inc()
        elif record.what == "charged":
            TOKENS.labels(record.detail["model"]).inc(record.detail["tokens"])
        elif record.what.startswith("write_"):
            WRITES.labels(record.what.removeprefix("write_")).inc()
    asked = before.question if before else None
    if asked and not (run.question and run.question.number == asked.number):
        WAITED.observe(time.time() - asked.asked_at)


@contextmanager
def timed(histogram: Histogram, *labels: str) -> Iterator[None]:
    """The last label is the outcome: ok, or the kind of failure."""
    started, outcome = time.monotonic(), "ok"
    try:
        yield
    except BaseException as error:
        outcome = type(error).__name__
        raise
    finally:
        histogram.labels(*labels, outcome).observe(time.monotonic() - started)


async def read_gauges(replication: Replication) -> None:
    redis = replication.redis
    REDIS_UP.set(0)
    WAITING.set(int(await redis.get(keys.WAITING) or 0))
    OVERDUE.set(await redis.zcount(keys.DUE, "-inf", time.time()))
    REDIS_FULL.set(await is_full(redis))
    REDIS_SHORT.set(await replication.shortfall() is not None)
    REDIS_UP.set(1)
