"""What each earlier format stored still opens, and its buttons still work."""

import json

import pytest

from state import keys
from state.commit import scripts
from state.ledger import Ledger
from state.runs import audit, formats
from state.runs.store import Store
from tests.fakes.rest import FakeRest
from tests.fakes.teams import Message
from tests.harness.chats import teams as in_teams
from tests.harness.chats.slack import SlackThread, run_cards
from tests.harness.chats.teams import TeamsChat, TeamsThread
from tests.harness.talks.slack import SlackTalk
from tests.harness.talks.stage import echo, replies
from tests.machine.drawing import Drawing
from tests.stored import busy_runs, team_runs
from tests.stored.released import file
from tests.stored.waiting_runs import configure, restore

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


def formats_with(ending):
    """Every format but the newest must have its file. That one has it from its release."""
    return [n for n in range(1, keys.FORMAT + 1) if n < keys.FORMAT or file(n, ending).exists()]


def slack_threads(stored, ana):
    ana.slack.rate_limits = False
    for old in stored["slack"]:
        details = {"user": old.get("user"), "blocks": old.get("blocks")}
        message = ana.slack.store(old["channel"], old["text"], **details)
        message.ts = old["ts"]
        message.thread_ts = None if old.get("thread_ts") == old["ts"] else old.get("thread_ts")
    return threads_of(stored["runs"], ana)


def threads_of(runs, ana):
    cards = {message.ts: message for message in ana.slack.messages}
    return {id: SlackThread(ana, cards[ts]) for id, ts in runs.items()}


async def drawn(redis, thread):
    store = Store(redis, None)
    run = (await store.load(thread.run_id)).run
    return Drawing(await store.skill(run), await store.history(run.id))


async def end_states(redis, thread):
    """Those in its graphs, other than of steps that went well."""
    calls = (await drawn(redis, thread)).states.values()
    return {state for call in calls for state in call.values()} - {"completed", "skipped"}


@pytest.mark.parametrize("format", formats_with(".json"))
async def test_every_kind_of_waiting_run_goes_on(format, deployment, redis, model, ana, bo):
    stored = json.loads(file(format, ".json").read_text(encoding="utf-8"))
    await restore(redis, stored["redis"])
    threads = slack_threads(stored, ana)
    model.respond = lambda request: "Done"

    async with FakeRest() as rest:
        # No skill is on disk: each run has its own.
        configure(deployment, rest)
        if team := stored.get("team"):
            wiki = await team_runs.configure(deployment, rest)
            await team_runs.move_account(team, redis, wiki)
        replica = await deployment.serve()
        for id in threads:
            state = {"failed": "error", "wait": "active"}.get(id, "awaiting-input")
            assert (await drawn(redis, threads[id])).standing.state == state
        for id, label in ANSWERS.items():
            await threads[id].choose(label)
        await ana.person.press(threads["failed"].run_card, "Retry")
        await ana.person.press(threads["wait"].run_card, "Cancel")
        for id, thread in threads.items():
            await thread.ends("cancelled" if id == "wait" else "completed")
            assert await end_states(redis, thread) == ({"stopped"} if id == "wait" else set())
        if team:
            added = threads_of(team["runs"], ana)
            await team_runs.finish(team, added, replica, model, wiki, ana, bo)
            threads |= added

    writes = ["loop", "quorum", "wait", *(team_runs.WRITES if team else ())]
    assert sorted(call.body["kind"] for call in rest.calls("POST")) == sorted(writes)
    assert await Ledger(redis, ()).balance("slack:U0ANA") == 3
    started = [
        entry["run_id"] async for entry in audit.entries(redis) if entry["what"] == "started"
    ]
    for thread in threads.values():
        assert started.count(thread.run_id) == 1
        assert (await Store(redis, None).history(thread.run_id))[0].what == "started"


def busy(format, deployment):
    """The file's contents, pointed at this test's servers."""
    text = file(format, "-busy.json").read_text(encoding="utf-8")
    for platform, url in json.loads(text)["urls"].items():
        text = text.replace(url, getattr(deployment, platform).url)
    return json.loads(text)


async def finish_busy_runs(stored, deployment, redis, model, ana):
    await restore(redis, stored["redis"])
    slack, teams, threads = deployment.slack, deployment.teams, slack_threads(stored, ana)
    slack.person("U0BO")
    teams.messages += [Message(**old | {"pings": set(old["pings"])}) for old in stored["teams"]]
    while teams.new_id() < teams.messages[-1].id:
        pass  # new messages must come after the old ones
    threads["teams"] = TeamsThread(TeamsChat(teams.person("Ana")), *in_teams.run_cards(teams))
    answered = [thread.messages[0] for id, thread in threads.items() if id.startswith("queued")]
    assert all(card.labels for card in answered)
    old_cards = len(run_cards(slack))
    model.respond, newer = echo, busy_runs.SINCE_2 if "talk" in stored else {}

    async with FakeRest() as rest:
        busy_runs.configure(deployment, rest)
        if newer:
            deployment.configure(assistant={})
        await deployment.serve()
        await ana.until(lambda: not any(card.labels for card in answered))
        for id in ("queued-post", "half-posted"):
            await threads[id].shows("Really?")
            await ana.until(lambda id=id: not threads[id].messages[0].labels)
            await threads[id].choose("Continue")
        await threads["each"].choose("It happened")
        for id in ("closing", "escalated", "escalating", "teams", "queued-prepare"):
            await threads[id].choose("Approve")
        await ana.until(lambda: "Retry" in threads["closing"].run_card.labels)
        await ana.person.press(threads["closing"].run_card, "Retry")
        (new_card,) = await ana.until(lambda: run_cards(slack)[old_cards:])
        threads["queued-start"] = SlackThread(ana, new_card)
        if newer:
            await threads["queued-ask"].choose("Yes")
            talk = SlackTalk(slack, ana.person, None)
            talk.ts = stored["talk"]
            await ana.until(lambda: replies(talk) == busy_runs.TURNS)
            await ana.until(lambda: slack.called("files.completeUploadExternal"))
        for id, thread in threads.items():
            await thread.ends("cancelled" if id == "closing" else "completed")
            assert await end_states(redis, thread) == ({"stopped"} if id == "closing" else set())

    assert threads.keys() == (busy_runs.STEPS | newer).keys()
    assert sorted(call.body["kind"] for call in rest.received) == [
        "closing",
        "each 3",
        "escalated",
        "escalating",
        *(["item 1", "item 2", "item 3"] if newer else []),
        "queued-call",
        "queued-prepare",
        "queued-start",
        "shelved",
        "teams",
    ]
    for id in ("queued-post", "half-posted"):
        assert sum("Really?" in message.words for message in threads[id].messages) == 1


@pytest.mark.platforms("slack", "teams")
@pytest.mark.parametrize("format", formats_with("-busy.json"))
async def test_every_kind_of_busy_run_goes_on(format, deployment, redis, model, ana):
    await finish_busy_runs(busy(format, deployment), deployment, redis, model, ana)


def _boxed(text):
    value = json.loads(text)
    return json.dumps([{"box": x} for x in value] if isinstance(value, list) else {"box": value})


def _box_everything(dumped):
    for key, _, value in dumped:
        match key.split(":")[1]:
            case "history":
                for _, entry in value:
                    entry["json"] = _boxed(entry["json"])
            case "posts":
                value[:] = map(_boxed, value)
            case "run" | "skill" | "edits" | "cards":
                value |= {name: _boxed(text) for name, text in value.items() if text[0] in "[{"}


@pytest.mark.platforms("slack", "teams")
async def test_an_upgrade_is_applied_once_to_what_is_older_and_to_nothing_else(
    deployment, redis, model, ana, monkeypatch
):
    """Made-up data is in a box, and reading fails if it is opened twice or not at all."""
    stored, now, opened = busy(1, deployment), keys.FORMAT, set()
    _box_everything(stored["redis"])
    monkeypatch.setattr(keys, "FORMAT", now + 1)
    for name in ("COMMIT", "TAKE"):
        lua = getattr(scripts, name).replace(f"EDIT = {now},", f"EDIT = {now + 1},")
        monkeypatch.setattr(scripts, name, lua)
    names = {"run", "skill", "work", "post", "edit", "record", "copy", "progress"}
    for name in names:
        real = formats.UPGRADES.get(name, {})

        def unbox(old, name=name, real=real):
            opened.add(name)
            return real.get(2, dict)(old["box"])

        monkeypatch.setitem(formats.UPGRADES, name, real | {2: unbox})

    deployment.skill("teams", {"name": "teams", "steps": busy_runs.STEPS["teams"]})
    await finish_busy_runs(stored, deployment, redis, model, ana)

    store, pinned = Store(redis, None), set()
    for key in await redis.keys(keys.run("*")):
        run = (await store.load(key.removeprefix(keys.run("")))).run
        assert await redis.hget(key, "format") == str(now + 1)
        assert (await store.history(run.id))[0].what == "started"
        pinned.add(keys.skill(run.digest))
    assert opened == names
    assert pinned == {key for key, _, _ in stored["redis"] if key.startswith(keys.skill(""))}

    # The same text, pinned anew, is not taken for the older format's.
    await (await ana.run_from(ana.person.mention("teams"))).question()
    (new,) = set(await redis.keys(keys.skill("*"))) - pinned
    assert await redis.hget(new, "format") == str(now + 1)
