"""The live graph of a run with parallel items, an ask, chosen calls, a key and a fail step."""

import pytest
from playwright.async_api import expect

from bots.links import Links
from tests.acceptance.web.test_graph_page import edge, question, states
from tests.fakes.rest import FakeRest
from tests.harness.team import Team

RELEASE = """
name: Release
steps:
  - {id: tell, type: message, message: Releasing today., notify: [sre]}
  - {id: checks, type: tool, tool: check, for_each: [unit, slow, smoke], parallel: 3,
     params: {name: "{{ item }}"}}
  - {id: poll, type: ask, people: [bo, cy], message: Ship it, options: [Ship, Hold], output: said}
  - {id: ship, type: tool, tool: ship, for_each: [eu, us], params: {name: "{{ item }}"},
     approval: {each: true}}
  - {id: gate, type: fail, when: said.counts.Hold > 0, message: Somebody said hold.}
"""


@pytest.fixture(autouse=True)
def public_url(deployment):
    deployment.configure(public_url="https://relay.example")


async def test_items_answers_and_a_failing_gate_show_as_they_happen(page, deployment, redis):
    team = Team(deployment)
    async with FakeRest() as rest:
        tools = {"check": rest.tool("GET", "/check/{name}", read_only=True)}
        deployment.configure(http_tools=tools | {"ship": rest.tool("POST", "/ship/{name}")})
        deployment.skill("release", RELEASE)
        rest.answer("hang", path="/check/slow")
        links = Links(redis, (await team.serve()).url)
        thread = await team.ana.slack.start("release")
        await page.goto(await links.url_for(thread.run_id))
        visit = page.locator(".visit[open]")

        await expect(page.locator("#step-checks .count")).to_have_text("2/3")
        await expect(visit).to_contain_text("Item 3 · Tool call")
        await expect(visit).not_to_contain_text("Item 2")
        rest.release()

        card = await thread.question("Ship it")
        await team.bo.press(card, "Hold")
        await expect(page.locator("#step-poll .count")).to_have_text("1/2")
        await states(page, checks="completed", poll="awaiting-input")
        await expect(visit).to_contain_text("Bo chose “Hold”")
        await team.cy.press(card, "Ship")

        [ticks] = (await thread.open_form("Choose")).inputs
        first = ticks["element"]["options"][0]["text"]["text"]
        await thread.person.submit({ticks["label"]["text"]: [first]})
        await states(page, poll="completed", ship="completed", gate="error", end="error")
        await expect(edge(page, "fails if")).to_contain_class("taken")
        await expect(visit).to_contain_text("Somebody said hold.")
        await page.locator("#step-ship").click()
        await expect(visit).to_contain_text("Item 2, rejected by Ana")
        await page.locator("#step-tell").click()
        await expect(visit).to_contain_text("Releasing today.")


async def test_a_run_shows_whom_it_waits_for_and_who_replaced_it(page, deployment, redis, ana):
    for id in ("queue", "replace"):
        concurrency = {"key": "all", "on_conflict": id}
        deployment.skill(id, {"name": id, "concurrency": concurrency, "steps": [question("go")]})
    links = Links(redis, (await deployment.serve()).url)
    first, second = await ana.start("queue"), await ana.start("queue")
    await page.goto(await links.url_for(second.run_id))
    await expect(page.locator("#status")).to_have_text("Queued")
    await expect(page.locator(".visit[open]")).to_contain_text(f"Waits for run {first.run_id}")
    await first.choose("Go")
    await states(page, start="completed", go="awaiting-input")
    await expect(page.locator("#status")).to_have_text("Awaiting input")

    older = await ana.start("replace")
    await page.goto(await links.url_for(older.run_id))
    await states(page, go="awaiting-input")
    newer = await ana.start("replace")
    await states(page, go="stopped", end="stopped")
    await expect(page.locator(".visit[open]")).to_contain_text(f"Replaced by run {newer.run_id}")
