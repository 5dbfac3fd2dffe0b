"""Ask steps, as the people who are asked meet them."""

import asyncio
import re
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from state import keys
from tests.fakes.slack import CHANNEL
from tests.harness import audit_log, terminal
from tests.harness import recipes as cookbook
from tests.harness import team as teamwork
from tests.harness.chats.slack import SlackChat
from tests.harness.chats.teams import TeamsChat
from tests.harness.chats.terminal import TerminalChat
from tests.harness.clock import Clock
from tests.harness.deployment import QUICK
from tests.harness.programs import Caller, token

recipes, team, cli = cookbook.recipes, teamwork.team, terminal.cli
both = pytest.mark.platforms("slack", "teams")
TALLY = "{% for a in outputs.said.answers %}{{ a.by.name }}={{ a.selectedOption }} {% endfor %}."


def lunch(deployment, **keys):
    step = {"id": "lunch", "type": "ask", "message": "Lunch?", "options": ["Pizza", "Sushi"]}
    skill = {"name": "Lunch", "steps": [step | {"output": "said"} | keys]}
    deployment.skill("lunch", skill | {"output": {"summary": TALLY}})
    deployment.env.pop("SKILLRELAY_MODEL", None)


@pytest.fixture
def skip(monkeypatch, redis):
    """Moves the runs' time on, and lets their timers fire."""
    ahead = []
    monkeypatch.setattr("state.relay.time", SimpleNamespace(time=lambda: time.time() + sum(ahead)))

    async def skip(seconds):
        ahead.append(seconds)
        timers = [job for job in await redis.zrange(keys.DUE, 0, -1) if job.endswith(":timer")]
        await redis.zadd(keys.DUE, dict.fromkeys(timers, 0))

    return skip


async def told(chat, words):
    return (await chat.until(lambda: [m for m in chat.person.private if words in m.words]))[-1]


async def fill(chat, card, label, values):
    """Returns the form as it opened."""
    ack = await chat.person.press(card, label)
    if isinstance(chat, TeamsChat):
        assert not (await chat.person.press(ack.shown, "Submit", values)).shown
        return ack.shown
    modal = await chat.until(lambda: chat.person.modal)
    await chat.person.submit(values)
    assert not modal.open, modal.errors
    return modal


@both
async def test_the_stand_up_recipe(recipes, deployment, slack, teams, model, skip):
    here = ("Ana", "Bo", "Cy", "Di")
    people = [
        SlackChat(slack.person(f"U0{n.upper()}", name=n, email=f"{n.lower()}@example.com"))
        for n in here
    ] + [TeamsChat(teams.person(name)) for name in ("Ed", "Flo")]
    ana, bo, cy, di, ed, flo = people
    recipes.follow_page("stand-up")
    model.script("Bo waits for a key.")
    clock = Clock(deployment, "2027-01-04T07:00Z")
    await deployment.serve(role="web")
    await ed.person.install()
    async with clock.replica("worker"):
        clock.set("2027-01-04T08:00Z")
        cards = {chat: await told(chat, "What did you do") for chat in people}
        await asyncio.gather(
            fill(ana, cards[ana], "Answer", {"done": "Billing"}),
            fill(bo, cards[bo], "Answer", {"done": "Serch", "blocked": "A key"}),
            fill(cy, cards[cy], "Answer", {"done": "Exports"}),
            fill(ed, cards[ed], "Answer", {"done": "Alerts"}),
        )
        await told(bo, "Your answer")
        form = await fill(bo, cards[bo], "Change answer", {"done": "Search"})
        assert "Serch" in str(form.inputs)
        await skip(3600)
        await told(flo, "Reminder")
        await skip(3600)
        summary = await recipes.posted(recipes.ops, "No answer from Di, Flo.")
        await ana.until(lambda: not any(card.labels for card in cards.values()))

    assert "Bo waits for a key." in summary.words
    (prompt,) = model.prompts
    said = re.findall(r"(\w+) did: (\w+)", prompt)
    assert said == [("Ana", "Billing"), ("Bo", "Search"), ("Cy", "Exports"), ("Ed", "Alerts")]
    assert "Bo is blocked by: A key" in prompt
    reminded = [c for c in people if any("Reminder" in m.words for m in c.person.private)]
    assert reminded == [di, flo]
    shown = {chat: card.words for chat, card in cards.items()}
    assert "Search" in shown.pop(bo)
    assert not any(re.search("Search|Bo", words) for words in shown.values())
    assert not any("Billing" in message.words for message in slack.visible(recipes.ops))


async def test_six_answers_at_once_on_two_replicas_all_count_and_cost_few_edits(
    deployment, slack, ana, cli
):
    people = [slack.person(f"U0P{n}", name=f"P{n}") for n in range(7)]
    lunch(deployment, people=[f"slack:{slack.add_group(*people)}", "slack:U0P0"])
    timings = replace(QUICK, sweep=0.1)
    replicas = [await deployment.serve(timings=timings) for _ in range(2)]
    thread = await ana.start("lunch")
    card, live = await thread.question("Lunch?"), await thread.shows("Lunch?")
    assert sorted(card.pings) == [f"@{person.id}" for person in people]
    assert "you are not one" in (await ana.reply_to(ana.person.press(card, "Pizza"))).words
    await people[0].press(card, "Sushi")
    await ana.until(lambda: "Sushi: 1 (P0)" in live.words.replace("*", ""))
    await people[6].post("Sushi", CHANNEL, thread.ts)
    refused = await SlackChat(people[6]).ask(f"cancel {thread.run_id}")
    assert "can cancel or retry" in refused.words

    acks = await asyncio.gather(
        *(p.press(card, "Pizza", via=replicas[n % 2].slack_url) for n, p in enumerate(people[:6]))
    )
    assert {ack.status for ack in acks} == {200}
    await ana.until(lambda: "6 of 7 answered" in live.words)
    await people[6].press(card, "Sushi")
    await thread.shows("P0=Pizza P1=Pizza P2=Pizza P3=Pizza P4=Pizza P5=Pizza P6=Sushi .")
    await thread.settled(card)
    assert live.edits < 7

    for replica in replicas:
        await replica.stop()
    replies = await audit_log.entries(cli, "replied")
    assert [e["by"][0]["name"] for e in replies if e["detail"]["changed"]] == ["P0"]
    assert len(replies) == 8


@both
async def test_someone_who_is_asked_answers_from_either_account_and_has_no_part_in_the_run(
    team, deployment, teams
):
    ana, bo, cy, di = team.ana, team.bo, team.cy, team.di
    teams.person("Far", reachable=False)
    lunch(deployment, people=["bo", "bo@example.com", "cy", "far@example.com", "x@y.z"], to="dm")
    await team.serve()
    thread = await ana.slack.start("lunch")
    await thread.shows("x@y.z could not be asked")
    await thread.shows("For Far: ")
    await told(cy.slack, "Lunch?")
    assert len([m for m in bo.slack.person.private if "Lunch?" in m.words]) == 1

    # Elsewhere than in the run's own channel, whose readers may all see it.
    away = SlackChat(bo.slack.person, team.slack.add_channel())
    for command in ("status", "cancel", "retry"):
        assert "no run" in (await away.ask(f"{command} {thread.run_id}")).words.lower()
    assert "Nothing waits" in (await di.slack.ask("inbox")).words
    await bo.teams.person.dm("inbox")
    await bo.teams.person.press(await told(bo.teams, "Answer its question"), "Open")
    await bo.teams.person.press(await told(bo.teams, "Lunch?"), "Sushi")
    assert "Sushi" in (await told(bo.slack, "Your answer")).words
    assert "Nothing waits" in (await away.ask("inbox")).words
    assert "Sushi" not in (await thread.shows("1 of 4 answered")).words

    stale = bo.slack.person.click(await told(bo.slack, "Lunch?"), "Pizza")
    await ana.slack.person.press(thread.run_card, "Cancel")
    await told(cy.slack, "withdrawn")
    assert "has closed" in (await bo.slack.reply_to(team.slack.deliver(stale))).words


@both
async def test_a_token_starts_an_ask_at_a_destination_and_cannot_answer_it(team, deployment):
    solo = SlackChat(team.slack.person("U0SOLO", name="Solo"))
    lunch(deployment, people=["bo", "slack:U0SOLO"], to="board")
    deployment.configure(api_tokens=token("ci"))
    replica = await team.serve()
    ci = Caller(replica, "ci")
    run = await ci.start("lunch")
    assert (run["question"]["kind"], run["question"]["options"]) == ("ask", ["Pizza", "Sushi"])
    assert "A token cannot" in str(await ci.answer(run, "Pizza", status=403))

    await solo.person.press(await told(solo, "Lunch?"), "Pizza")
    (card,) = [m for m in team.teams.posted(team.board) if "Lunch?" in m.words]
    assert "Bo" in card.words
    board = TeamsChat(team.bo.teams.person, team.board)
    assert "no run" in (await board.ask(f"status {run['run_id']}")).words.lower()
    await team.bo.press(card, "Pizza")
    said = (await ci.read(run, until="end"))["outputs"]["said"]
    bo = {"id": "U0BO", "name": "Bo", "email": "bo@example.com"}
    assert said["answers"][0] == {"by": bo, "fields": {}, "selectedOption": "Pizza"}
    assert (said["missing"], said["counts"]) == ([], {"Pizza": 2, "Sushi": 0})


async def test_the_terminal_answers_for_each_person_in_turn(team, deployment, cli):
    lunch(deployment, people=["ana", "bo"], to="dm")
    thread = await TerminalChat(cli).start("lunch")
    for name, label in (("ana", "Sushi"), ("bo", "Pizza")):
        await thread.question(f"Answering for {name}")
        await thread.choose(label)
    await thread.shows("ana=Sushi bo=Pizza .")


async def test_a_private_run_s_title_stays_from_those_who_are_asked(team, deployment, skip):
    ana, bo, cy = team.ana.slack, team.bo.slack, team.cy.slack
    channel = team.slack.add_channel()
    ask = {"type": "ask", "people": ["bo", "cy"], "fields": [{"name": "why"}], "remind_after": "1h"}
    steps = [
        ask | {"id": "a", "message": "Alone?"},
        ask | {"id": "b", "message": "All?", "to": "hr"},
    ]
    skill = {"name": "Review", "title": "Dismiss {{ inputs.who }}", "visibility": "private"}
    deployment.skill("review", skill | {"inputs": [{"name": "who"}], "steps": steps})
    deployment.configure(destinations={"hr": {"slack": channel}})
    await team.serve()
    await ana.person.command("review Zed")
    await told(ana, "Dismiss Zed")
    card = await told(bo, "Alone?")
    await skip(3600)
    await told(bo, "Reminder")
    await bo.ask("inbox")
    forms = [await fill(bo, card, "Answer", {"why": "<!channel> *no*"})]
    assert not (await told(bo, "<!channel> *no*")).pings
    await fill(cy, await told(cy, "Alone?"), "Answer", {"why": "No"})
    await bo.until(lambda: team.slack.visible(channel))
    await skip(3600)
    await bo.until(lambda: team.slack.visible(channel)[1:])

    seen = [m.words for m in (*bo.person.private, *team.slack.visible(channel))]
    assert [words for words in seen if "Review" not in words or "Zed" in words] == []
    assert "Zed" not in str(vars(forms[0]))


async def test_answers_outlive_a_kill_and_a_second_click_on_the_last_is_not_called_lost(
    team, deployment
):
    bo, cy = team.bo.slack, team.cy.slack
    lunch(deployment, people=["bo", "cy"], to="dm")
    first = await deployment.spawn(model=False)
    thread = await team.ana.slack.start("lunch")
    cards = [await told(chat, "Lunch?") for chat in (bo, cy)]
    await team.bo.press(cards[0], "Sushi")
    first.kill()

    await team.serve()
    await told(bo, "Your answer")
    again = cy.person.click(cards[1], "Pizza")
    await team.cy.press(cards[1], "Pizza")
    await thread.shows("Bo=Sushi Cy=Pizza .")
    assert "still counts" in (await cy.reply_to(team.slack.deliver(again))).words
