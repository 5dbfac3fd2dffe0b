"""Too few Redis replicas confirm for longer than a worker tries to store an ordinary result."""

import pytest

from engine.machine import events
from state import replication
from state.relay import Relay
from state.workers import effects
from tests.acceptance.operations import test_failover
from tests.harness.waiting import eventually

rest, replicated = test_failover.rest, test_failover.replicated


@pytest.mark.parametrize(
    ("kind", "is_committed"),
    [(events.CallStarting, True), (events.CallStarting, False), (events.CallReturned, False)],
)
async def test_a_write_goes_once_and_nobody_is_asked_again(
    deployment, replicated, ana, rest, monkeypatch, kind, is_committed
):
    monkeypatch.setattr(effects, "_COMMIT_ATTEMPTS", 2)
    nodes, apply, tries = await replicated(sentinels=0), Relay.apply, []

    async def pausing(relay, run_id, event, also=None, *, loaded=None):
        if not tries and isinstance(event, kind):
            loaded = await relay.store.load(run_id) if is_committed else None
            monkeypatch.setattr(replication, "_WAIT_MS", 100)
            nodes.cut_off(nodes.replicas[0])
        if tries or isinstance(event, kind):
            tries.append(event)
        return await apply(relay, run_id, event, also, loaded=loaded)

    monkeypatch.setattr(Relay, "apply", pausing)
    await deployment.serve()
    thread = await ana.start("grant")
    await ana.person.press(await thread._offering("Approve"), "Approve")
    await eventually(lambda: len(tries) > 4)
    assert len(rest.calls("POST")) == (kind is events.CallReturned)
    nodes.reconnect(nodes.replicas[0])
    await thread.ends("completed")
    assert len(rest.calls("POST")) == 1
