"""Choose: a form with a tick for each call, on every surface, and the recipe that uses it."""

import pytest
from playwright.async_api import expect

from engine.machine.questions.rejections import labels
from engine.tools.types import Call, Tool
from tests.fakes.rest import FakeRest
from tests.harness import recipes as cooking
from tests.harness import team as teamwork
from tests.harness import terminal
from tests.harness.local_chat import LocalChat
from tests.harness.local_page import open_chat, press, type_command

recipes, cli, team = cooking.recipes, terminal.cli, teamwork.team

REASON = "The parcel arrived *broken*, and [the customer](x) has sent us photographs of it"
QUEUE = [{"order": 1100 + n, "amount": 10 * n, "reason": f"{n} {REASON}"} for n in range(1, 13)]


@pytest.fixture
async def rest():
    async with FakeRest() as rest:
        yield rest


def pays(deployment, rest):
    params = {name: f"{{{{ item.{name} }}}}" for name in ("reason", "order", "amount")}
    step = {"id": "pay", "type": "tool", "tool": "pay", "for_each": QUEUE, "params": params}
    deployment.skill("pay", {"name": "Pay", "steps": [step | {"approval": {"each": True}}]})
    deployment.configure(http_tools={"pay": rest.tool("POST", "/pay")})


def paid(rest):
    return [call.body["amount"] // 10 for call in rest.calls("POST")]


async def test_a_manager_approves_some_of_a_list_of_refunds(recipes, ana):
    recipes.follow_page("refunds")
    recipes.rest.answer(200, QUEUE, method="GET")
    await recipes.deployment.serve()
    thread, manager = await ana.start("refunds"), recipes.manager.person
    own = await thread.question()
    await ana.reply_to(ana.person.press(own, "Choose"))
    assert not ana.person.modal

    await manager.press(await recipes.posted(recipes.leads, "Call 12 of 12"), "Choose")
    modal = await ana.until(lambda: manager.modal)
    first, last = (block["element"] for block in modal.inputs)
    assert first["initial_options"] == first["options"] and len(last["options"]) == 2
    ticks = [option["text"]["text"] for option in first["options"]]
    assert ticks[1].startswith("Call 2: order 1102, amount 20")
    await manager.submit({"Calls 1 to 10": [ticks[1], ticks[9]], "Calls 11 to 12": []})

    await thread.shows("Paid 2 of 12 refunds.")
    assert [call.path for call in recipes.rest.calls("POST")] == [
        "/orders/1102/refunds",
        "/orders/1110/refunds",
    ]
    assert "Item 11 is not sent: order 1111, amount 110" in thread.text

    again = await ana.start("refunds")
    await manager.press(await again.question(), "Choose")
    await ana.until(lambda: manager.modal)
    await manager.submit({"Calls 1 to 10": [], "Calls 11 to 12": []})
    await again.ends("rejected")
    assert len(recipes.rest.calls("POST")) == 2


async def test_each_call_needs_its_own_quorum(team, rest):
    pays(team.deployment, rest)
    approval = {"approvers": ["sre"], "quorum": 2}
    team.deployment.configure(policies=[{"tools": ["pay"], "approval": approval}])
    await team.serve()
    thread = await team.di.slack.start("pay")
    for voter, heading, kept in (
        (team.bo, "Call 12 of 12", (1, 4, 6)),
        (team.cy, "3 of 3", (0, 2)),
    ):
        person = voter.slack.person
        await person.press(await thread.question(heading), "Choose")
        modal = await voter.slack.until(lambda person=person: person.modal)
        assert paid(rest) == []
        first = modal.inputs[0]
        ticks = [first["element"]["options"][n]["text"]["text"] for n in kept]
        await person.submit({b["block_id"]: ticks if b is first else [] for b in modal.inputs})
    await thread.ends("completed")
    assert paid(rest) == [2, 7]


@pytest.mark.platforms("teams")
async def test_teams_has_a_toggle_for_each_call(deployment, rest, ana):
    pays(deployment, rest)
    await deployment.serve()
    thread = await ana.start("pay")
    form = await thread.open_form("Choose")
    assert [(each["type"], each["value"]) for each in form.inputs] == [
        ("Input.Toggle", "true")
    ] * 12
    assert form.inputs[2]["title"] == "Call 3"
    assert "amount 30, order 1103, reason “3 The parcel arrived *broken*" in form.words
    await thread.submit(form, {f"field_call{n}": "false" for n in range(2, 12)})
    await thread.ends("completed")
    assert paid(rest) == [1, 12]


async def test_the_terminal_takes_numbers_and_ranges(deployment, rest, cli):
    pays(deployment, rest)
    refused = await cli("run", "pay", "--choose", "Choose", "--choose", "1, 13")
    assert "The calls are 1 to 12." in refused.output and paid(rest) == []
    done = await cli("run", "pay", "--choose", "Choose", "--choose", "1, 10 - 12")
    assert done.exit_code == 0 and "Call 3: amount 30, order 1103" in done.output
    assert paid(rest) == [1, 10, 11, 12]


async def test_the_local_chat_has_a_checkbox_for_each_call(bare, rest, page):
    pays(bare, rest)
    await open_chat(page, (await LocalChat.of(bare)).url)
    await type_command(page, "pay")
    await press(page, "Choose")
    await expect(page.get_by_role("checkbox", checked=True)).to_have_count(12)
    await page.get_by_role("button", name="Tick none").click()
    await page.get_by_label("Call 4: amount 40").check()
    await press(page, "Approve ticked")
    await expect(page.locator("#thread")).to_contain_text("Completed")
    assert paid(rest) == [4]


def test_long_values_that_start_alike_are_told_apart():
    tool, start = Tool.model_construct(name="drop"), "https://files.example.com/" + "folder/" * 9
    calls = [
        Call.model_construct(tool=tool, arguments={"force": True, "url": start + name})
        for name in ("a.txt", "b.txt")
    ]
    assert labels(calls) == ["url …lder/folder/a.txt", "url …lder/folder/b.txt"]
