"""Putting the parts together from the settings."""

import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import dataclass

from bots.delivery.jobs import Delivery
from bots.delivery.pacing import Pacing
from bots.surface import Surface
from engine.approvals.rules import API
from engine.imports import imported
from engine.models.client import Models
from engine.people import Person
from engine.skills.catalog import Catalog
from engine.skills.offered import Offered
from engine.tools.toolbox import Toolbox
from skillrelay.settings import Settings
from state.accounts import Accounts
from state.commit.change import Claim
from state.commit.committer import Committer
from state.commit.jobs import Later
from state.connection import Connection, connect
from state.identities import Identities
from state.ledger import Ledger
from state.memory import Memory
from state.packages import Packages
from state.pauses import Pauses
from state.relay import Relay
from state.runs.retention import Retention
from state.runs.store import NoSuchRun, Store
from state.runs.watch import Watch
from state.timings import Timings
from state.vault import Vault
from state.workers.claims import Handler
from state.workers.effects import EffectWorker
from state.workers.pool import WorkerPool
from state.workers.set_aside import guarded
from state.workers.terminal import TerminalWorker

#: Whether a process works on this requester's runs.
Serves = Callable[[Person], bool]


@dataclass(frozen=True)
class App:
    settings: Settings
    relay: Relay
    store: Store
    catalog: Catalog
    timings: Timings
    connection: Connection
    watch: Watch

    @property
    def retention(self) -> Retention:
        return Retention(self.settings.retention, self.settings.audit_retention)

    def runner(self, surface: Surface) -> TerminalWorker:
        work, show = self._handlers({surface.name: surface})
        return TerminalWorker(self.store, self.timings, self.retention, work, show)

    def pool(self, surfaces: Mapping[str, Surface], only_for: Serves | None = None) -> WorkerPool:
        # It brings in aiohttp, which the terminal starts quicker without.
        from bots.api.calls import SilentSurface

        work, show = self._handlers({**surfaces, API: SilentSurface()})
        if only_for:
            work, show = self._only_for(only_for, work), self._only_for(only_for, show)
        return WorkerPool(self.connection.url, self.store, self.timings, work, show)

    def _handlers(self, surfaces: Mapping[str, Surface]) -> tuple[Handler, Handler]:
        """For work, and for views."""
        relay, redis = self.relay, self.store.redis
        for name, surface in surfaces.items():
            relay.attachments.add(name, surface)
        work = EffectWorker(relay, self.timings).perform
        pacing = Pacing(Pauses(redis), self.timings)
        show = Delivery(relay, surfaces, self.timings, pacing, redis).perform
        return guarded(work, relay, redis), guarded(show, relay, redis)

    def _only_for(self, serves: Serves, handler: Handler) -> Handler:
        """For a process that must leave other people's runs alone."""

        async def perform(claim: Claim) -> None:
            with suppress(NoSuchRun):
                if not serves((await self.relay.read(claim.job.run)).requester):
                    raise Later(self.timings.backoff)
            await handler(claim)

        return perform


@asynccontextmanager
async def wired(
    settings: Settings, timings: Timings | None = None, *, serving: bool = False
) -> AsyncIterator[App]:
    # Internal: tests of a process that stops shorten these, so as not to wait for them.
    timings = timings or Timings(
        lease=float(os.environ.get("SKILLRELAY_LEASE", Timings.lease)),
        drain=float(os.environ.get("SKILLRELAY_DRAIN", Timings.drain)),
    )
    # Threads check arguments and skills with it.
    await imported("jsonschema")
    if serving and settings.mcp_servers:
        # Connecting goes on in the background, while the platforms and /mcp are imported.
        await imported("engine.tools.mcp_connection")
    async with AsyncExitStack() as stack:
        opening = connect(settings.env.redis_url, settings.data, settings.redis_replicas)
        connection = await stack.enter_async_context(opening)
        key = settings.env.skillrelay_secret_key
        vault = Vault(connection.redis, key) if key else None
        toolbox = Toolbox(
            settings.mcp_servers,
            settings.workspace,
            allow_outside=settings.allow_outside_workspace_writes,
            protected=settings.protected,
            timeout=settings.tool_timeout,
            connect=serving,
            http_tools=settings.http_tools,
            vault=vault,
        )
        await stack.enter_async_context(toolbox)
        store = Store(connection.redis, Committer(connection.redis, timings), settings.retention)
        catalog = settings.catalog()
        packages, offered = Packages(connection.redis, catalog), Offered(catalog)
        relay = Relay(
            store,
            Identities(settings.roster),
            settings.rules,
            packages,
            offered,
            models=Models(settings.models),
            toolbox=toolbox,
            ledger=Ledger(connection.redis, settings.budgets),
            memory=Memory(connection.redis),
            secrets=settings.secrets,
            starts_per_minute=settings.starts_per_minute,
            accounts=Accounts(settings.mcp_servers, vault, settings.public_url),
        )
        await packages.refresh()
        async with aclosing(offered), aclosing(Watch(connection.redis)) as watch:
            yield App(settings, relay, store, catalog, timings, connection, watch)
