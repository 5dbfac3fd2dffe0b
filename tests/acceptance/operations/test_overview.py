"""What admins see of everyone's runs in chat, and the operator on the command line."""

import csv
import io
import json
from datetime import UTC, datetime

import pytest

from bots.chat import looking
from state import keys
from tests.harness import team as teamwork
from tests.harness import terminal
from tests.harness.local_chat import LocalChat
from tests.stored.released import file
from tests.stored.waiting_runs import restore

team, cli = teamwork.team, terminal.cli
ASK = {"id": "ask", "type": "confirmation", "message": "Ship?"}


async def listed(cli, *flags):
    done = await cli("runs", "--json", *flags)
    assert done.exit_code == 0, done.output
    return {run["run_id"]: run for run in json.loads(done.stdout)}


def line_of(run_id, card):
    [line] = [line for line in card.words.splitlines() if run_id in line]
    return " ".join(line.split())


@pytest.mark.platforms("slack", "teams")
async def test_an_admin_sees_who_is_awaited_and_only_the_id_of_what_is_private(
    team, deployment, cli, monkeypatch
):
    team.needs(approvers=["ana", "bo", "cy"], quorum=2, allow_self=False)
    deployment.skill("diary", {"name": "Diary", "visibility": "private", "steps": [ASK]})
    deployment.configure(admins=["di"])
    at_the_desk = json.loads((await cli("run", "gate", "--json")).stdout)["run_id"]
    replica = await team.serve()
    assert "No run is waiting" in (await team.di.slack.ask("runs waiting")).words
    grant = await team.ana.slack.start("grant")
    await team.bo.press(await grant.question())
    await grant.shows("Approve: Bo")
    over = await team.bo.slack.start("gate")
    await over.choose("Open")
    await over.ends("completed")
    await team.cy.slack.ask("diary")
    await team.cy.slack.until(lambda: any("Ship?" in m.words for m in team.slack.messages))
    team.cy.teams.conversation = team.cy.teams.person.chat
    direct = await team.cy.teams.start("gate")
    await direct.question()

    for chat in (team.di.slack, team.di.teams):
        waiting, everything = await chat.ask("runs waiting"), await chat.ask("Runs ALL")
        assert "Awaits 2 of Ana, Bo and Cy (not Ana); so far Bo · since " in waiting.words
        assert over.run_id not in waiting.words
        assert "completed, by Bo · ended" in line_of(over.run_id, everything)
        assert "Gate" not in line_of(at_the_desk, everything)
        for card in (waiting, everything):
            assert line_of(direct.run_id, card) == f"{direct.run_id} private"
            assert card.words.count("private") == 2
            assert "Diary" not in card.words
    refused = await team.ana.slack.ask("runs all")
    assert "Only those under admins" in refused.words

    monkeypatch.setattr(looking, "MOST_LISTED", 2)
    first, second = [await team.di.slack.ask(f"runs waiting {page}") for page in (1, 9)]
    assert grant.run_id in first.words and "1 to 2 of 3" in first.words
    assert "runs waiting 2` has the next" in first.words
    assert direct.run_id in second.words and "next" not in second.words
    pages = "".join([(await team.di.slack.ask(f"runs all {page}")).words for page in (1, 2, 3)])

    await replica.stop()
    assert [pages.count(run_id) for run_id in await listed(cli)] == [1] * 5
    assert [*await listed(cli, "--status", "Completed")] == [over.run_id]
    gates = await listed(cli, "--status", "waiting", "--skill", "GA*")
    assert [*gates] == [at_the_desk, direct.run_id]
    assert (await listed(cli, "--skill", "grant"))[grant.run_id]["awaited"] == ["cy"]
    assert "  awaits cy since 20" in (await cli("runs", "--skill", "grant")).stdout
    wrong = await cli("runs", "--status", "stuck")
    assert wrong.exit_code == 2 and "running, waiting" in wrong.stderr


async def test_an_ask_s_missing_people_and_the_run_ahead_for_a_key_are_named(team, deployment, cli):
    poll = {"id": "poll", "type": "ask", "people": ["sre"], "message": "Lunch?"}
    steps = [poll | {"options": ["Pizza", "Sushi"]}]
    deployment.skill("lunch", {"name": "Lunch", "concurrency": {"key": "one"}, "steps": steps})
    deployment.configure(admins=["di"])
    replica = await team.serve()
    first = await team.di.slack.start("lunch")
    await team.bo.press(await first.question("Lunch?"), "Pizza")
    second = await team.di.slack.start("lunch")
    await second.shows("same key")

    words = (await team.di.slack.ask("runs waiting")).words
    assert "Awaits Ana and Cy · since" in words
    assert f"Awaits run {first.run_id}, which has the same key · since" in words
    await replica.stop()
    awaited = [run["awaited"] for run in (await listed(cli)).values()]
    assert awaited == [["Ana", "Cy"], [f"run {first.run_id}"]]


async def test_the_local_chat_has_the_same_lists_though_an_assistant_listens(modelled):
    modelled.skill("ship", {"name": "Ship", "steps": [ASK]})
    modelled.configure(people={"lead": {"email": "lead@example.com"}}, admins=["lead"])
    chat = await LocalChat.of(modelled)
    run = await chat.start("ship")
    await chat.action(run, "Continue")
    assert run in str((await chat.act("lead", text="runs waiting"))["reply"])
    assert run not in str((await chat.act(text="runs waiting"))["reply"])


async def test_runs_of_format_1_are_listed_and_follow_what_its_replicas_do(
    deployment, redis, cli, ana
):
    stored = json.loads(file(1, ".json").read_text(encoding="utf-8"))
    await restore(redis, stored["redis"])
    by_skill = {run["skill"]: run for run in (await listed(cli)).values()}
    assert by_skill.keys() == stored["runs"].keys()
    ids = {skill: run["run_id"] for skill, run in by_skill.items()}
    waiting = {ids[skill] for skill in ids.keys() - {"failed", "wait"}}
    assert (await listed(cli, "--status", "waiting")).keys() == waiting

    async def shown(command):
        words = (await ana.ask(command)).words
        return {run_id for run_id in ids.values() if run_id in words}, words

    deployment.configure(admins=["slack:U0ANA"])
    await deployment.serve(role="web")
    assert (await shown("runs waiting"))[0] == waiting
    assert (await shown("runs all"))[0] == {*ids.values()}

    # Such a replica takes an answer to one and removes another, and keeps neither index.
    key = keys.run(ids["confirmation"])
    answered = json.loads(await redis.hget(key, "json")) | {"question": None, "status": "running"}
    await redis.hset(key, "json", json.dumps(answered))
    await redis.delete(keys.run(ids["inputs"]))
    assert (await shown("runs waiting"))[0] == waiting - {ids["confirmation"], ids["inputs"]}


async def test_the_audit_log_is_exported_between_dates_with_cells_that_stay_text(redis, cli):
    name = '=HYPERLINK("http://x"),\x1b Zoë'
    for at in ("02-28T23:59:59", "03-01T00:00:00", "03-31T23:59:59", "04-01T00:00:00"):
        seconds = datetime.fromisoformat(f"2020-{at}").replace(tzinfo=UTC).timestamp()
        entry = {"run": "r", "skill": "pay", "step": "send", "at": seconds, "what": "approved"}
        entry |= {"by": [{"surface": "slack", "id": "U1", "name": name}], "detail": {"tool": "t"}}
        fields = {"format": keys.FORMAT, "json": json.dumps(entry)}
        await redis.xadd(keys.AUDIT, fields, f"{int(seconds * 1000)}-0")

    async def rows(*flags):
        printed = (await cli("audit", "--csv", *flags)).stdout_bytes
        assert printed.startswith(b"\xef\xbb\xbfat,")
        return [*csv.DictReader(io.StringIO(printed.decode("utf-8-sig"), newline=""))]

    first, last = await rows("--since", "2020-03-01", "--until", "2020-03-31")
    assert (first["at"], last["at"]) == ("2020-03-01T00:00:00Z", "2020-03-31T23:59:59Z")
    assert first["by"] == '\'=HYPERLINK("http://x"),\\u001b Zoë (slack:U1)'
    assert (first["tool"], json.loads(first["detail"])) == ("t", {"tool": "t"})
    assert len(await rows("--until", "2020-03-01T02:00+02:00")) == 1
    assert [len(await rows(flag, "7d")) for flag in ("--since", "--until")] == [0, 4]
    for flags, why in {
        ("--since", "03/01/2020"): "2026-03-31",
        ("--since", "1d", "--until", "7d"): "is not before",
        ("--csv", "--json"): "just one",
    }.items():
        done = await cli("audit", *flags)
        assert done.exit_code == 2 and why in done.stderr
