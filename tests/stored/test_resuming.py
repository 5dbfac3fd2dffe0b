"""What each earlier format stored still opens, and its buttons still work."""

import json

import pytest

from state import keys
from state.ledger import Ledger
from state.runs import audit
from tests.fakes.rest import FakeRest
from tests.fakes.slack import BOT_USER
from tests.harness.chats.slack import SlackThread
from tests.stored.waiting_runs import FOLDER, configure, restore

ANSWERS = {
    "inputs": "m",
    "confirmation": "Continue",
    "child": "Continue",
    "price": "Buy",
    "quorum": "Approve",
    "loop": "Approve",
    "proposal": "Approve",
    "outcome": "It happened",
}


@pytest.mark.parametrize("format", range(1, keys.FORMAT + 1))
async def test_every_kind_of_waiting_run_goes_on(format, deployment, redis, slack, model, ana):
    stored = json.loads((FOLDER / f"format-{format}.json").read_text(encoding="utf-8"))
    await restore(redis, stored["redis"])
    slack.rate_limits = False
    cards = {}
    for old in stored["slack"]:
        message = slack.store(old["channel"], old["text"], user=BOT_USER, blocks=old["blocks"])
        message.ts = old["ts"]
        message.thread_ts = None if old.get("thread_ts") == old["ts"] else old.get("thread_ts")
        cards[message.ts] = message
    threads = {id: SlackThread(ana, cards[ts]) for id, ts in stored["runs"].items()}
    model.respond = lambda request: "Done"

    async with FakeRest() as rest:
        # No skill is on disk: each run has its own.
        configure(deployment, rest)
        await deployment.serve()
        for id, label in ANSWERS.items():
            await threads[id].choose(label)
        await ana.person.press(threads["failed"].run_card, "Retry")
        await ana.person.press(threads["wait"].run_card, "Cancel")
        for id, thread in threads.items():
            await thread.ends("cancelled" if id == "wait" else "completed")

    assert sorted(call.body["kind"] for call in rest.received) == ["loop", "quorum", "wait"]
    assert await Ledger(redis, ()).balance("slack:U0ANA") == 3
    started = [entry async for entry in audit.entries(redis) if entry["what"] == "started"]
    assert len(started) == len(threads)
