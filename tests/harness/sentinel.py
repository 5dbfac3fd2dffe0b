"""A Redis primary, its replicas and their Sentinels on loopback, which a test may fail over."""

import asyncio
import subprocess
from contextlib import ExitStack, suppress

import redis

from tests.harness.machine import free_port, program
from tests.harness.redis_server import RedisServer
from tests.harness.waiting import eventually

NAME = "runs"
# Milliseconds until Sentinel takes a primary for down: in `promoted`, and at other times. It
# reconnects only once a second, so with less than that it would depose each new primary in turn.
_WATCHFUL, _PATIENT = 1500, 60_000


def _ask(port, *command, password=None):
    """None while it does not answer."""
    with (
        suppress(redis.ConnectionError, redis.TimeoutError),
        redis.Redis(
            "127.0.0.1", port, password=password, decode_responses=True, retry=None, protocol=2
        ) as client,
    ):
        return client.execute_command(*command)


class Replicated(ExitStack):
    """`await start()` inside the block. `url` is the Sentinels', or without any the primary's."""

    def __init__(self, folder, *, replicas=1, sentinels=1, password=None):
        super().__init__()
        folder.mkdir(exist_ok=True)
        self.folder, self._password = folder, password
        self.servers = [
            RedisServer(folder / f"node-{n}", durable=True) for n in range(replicas + 1)
        ]
        self.primary = self.servers[0]
        self.sentinel_ports, self.sentinels = [free_port() for _ in range(sentinels)], []
        places = ",".join(f"127.0.0.1:{port}" for port in self.sentinel_ports)
        self.url = f"redis+sentinel://{places}/{NAME}/0" if sentinels else self.primary.url

    @property
    def replicas(self):
        return [server for server in self.servers if server is not self.primary]

    async def start(self):
        self.enter_context(self.primary)
        for replica in self.replicas:
            replica.follows = self.primary
            self.enter_context(replica)
        await self.in_step()
        for port in self.sentinel_ports:
            self._start_sentinel(port)
        await eventually(self._is_watched)
        return self

    def _start_sentinel(self, port):
        lines = [
            f"port {port}",
            "bind 127.0.0.1",
            f"logfile sentinel-{port}.log",
            *([f"requirepass {self._password}"] if self._password else []),
            f"sentinel monitor {NAME} 127.0.0.1 {self.primary.port} "
            f"{len(self.sentinel_ports) // 2 + 1}",
            f"sentinel down-after-milliseconds {NAME} {_PATIENT}",
            f"sentinel failover-timeout {NAME} 3000",
        ]
        file = self.folder / f"sentinel-{port}.conf"
        file.write_text("\n".join(lines) + "\n")
        process = subprocess.Popen([program("redis-server"), file, "--sentinel"], cwd=self.folder)
        self.sentinels.append(process)
        self.callback(process.wait)
        self.callback(process.kill)

    def _views(self):
        asked = ("SENTINEL MASTER", NAME)
        return [_ask(port, *asked, password=self._password) for port in self.sentinel_ports]

    def _is_watched(self):
        known = len(self.replicas), len(self.sentinels) - 1
        return all(
            v and (v["num-slaves"], v["num-other-sentinels"]) == known for v in self._views()
        )

    async def in_step(self, replicas=None):
        """Waits until every replica, or that many, confirms a write."""
        wanted = len(self.replicas) if replicas is None else replicas

        def confirmed():
            with redis.Redis.from_url(self.primary.url) as client:
                client.publish("probe", "")
                return client.wait(wanted, 20) >= wanted

        await eventually(confirmed, seconds=60)

    def cut_off(self, replica):
        """Its primary sends it nothing more. It still answers Sentinel, and can be promoted."""
        _ask(replica.port, "CONFIG", "SET", "masteruser", "nobody", "masterauth", "wrong")
        _ask(replica.port, "CLIENT", "KILL", "TYPE", "master")

    def reconnect(self, replica):
        _ask(replica.port, "CONFIG", "SET", "masteruser", "", "masterauth", "")

    def lag(self):
        """How many bytes of the primary's stream the first replica lacks."""
        ahead, behind = (
            _ask(s.port, "INFO", "replication") for s in (self.primary, self.replicas[0])
        )
        return ahead["master_repl_offset"] - behind["master_repl_offset"]

    def _down_after(self, milliseconds):
        setting = ("down-after-milliseconds", milliseconds)
        for port in self.sentinel_ports:
            _ask(port, "SENTINEL", "SET", NAME, *setting, password=self._password)

    async def promoted(self):
        """After the primary was killed or frozen: waits for its successor, and returns the old one.

        Without Sentinels, the first replica is promoted here.
        """
        old = self.primary
        if not self.sentinels:
            self.primary = self.replicas[0]
            _ask(self.primary.port, "REPLICAOF", "NO", "ONE")
            return old

        def successor():
            ports = {view and view["port"] for view in self._views()}
            return next((server for server in self.replicas if ports == {server.port}), None)

        self._down_after(_WATCHFUL)
        self.primary = await eventually(successor, seconds=60)
        self._down_after(_PATIENT)
        return old

    async def switch_over(self):
        """As a hosted Redis may: the address moves, and the demoted server keeps its clients."""
        old, new = self.primary, self.replicas[0]
        address, aside = old.port, free_port()
        _ask(new.port, "REPLICAOF", "NO", "ONE")
        _ask(address, "CONFIG", "SET", "port", aside)
        _ask(new.port, "CONFIG", "SET", "port", address)
        _ask(aside, "REPLICAOF", "127.0.0.1", address)
        new.port, new.url, self.primary = address, old.url, new
        old.port, old.url = aside, f"redis://127.0.0.1:{aside}/0"
        await self.in_step()

    async def rejoin(self, server):
        """Starts a killed server as a replica, which Sentinel would take some seconds to do."""
        server.follows = self.primary
        await asyncio.to_thread(server.start)
        await self.in_step()

    async def demote(self, server):
        """As `rejoin`, for an old primary that still runs."""
        _ask(server.port, "REPLICAOF", "127.0.0.1", self.primary.port)
        await self.in_step()
