"""Lookups, denials and approvals for a while, in the local chat, its graph and the terminal."""

import pytest
from playwright.async_api import expect

from tests.fakes.rest import FakeRest
from tests.harness import terminal
from tests.harness.local_chat import LocalChat
from tests.harness.local_page import button, open_chat, press, type_command

cli = terminal.cli


@pytest.fixture
async def rest():
    async with FakeRest() as rest:
        yield rest


def pays(deployment, rest, approvers, *amounts):
    schema = {"type": "object", "properties": {"amount": {"type": "number"}}}
    steps = [
        {"id": f"pay{n}", "type": "tool", "tool": "pay", "params": {"amount": n}} for n in amounts
    ]
    deployment.skill("pay", {"name": "Pay", "steps": steps})
    deployment.configure(
        http_tools={
            "pay": rest.tool("POST", "/pay", schema=schema),
            "hr": rest.tool("GET", "/hr", read_only=True),
        },
        lookups={"manager": {"tool": "hr", "value": "{{ result.manager }}"}},
        policies=[
            {"tools": ["pay"], "approval": {"approvers": approvers, "standing": "1h"}},
            {"tools": ["pay"], "if": "params.amount > 100", "deny": "That is too much."},
        ],
    )


async def test_one_can_act_as_whom_a_lookup_gives_and_the_graph_tells_what_followed(
    bare, rest, page
):
    pays(bare, rest, ["manager"], 1, 2, 300)
    rest.answer(200, {"manager": "Boss@example.com"}, method="GET")
    chat = await LocalChat.of(bare)
    await open_chat(page, chat.url)
    thread = page.locator("#thread")

    await type_command(page, "pay")
    await button(page, "Act as boss@example.com").click()
    await expect(page.locator("#person")).to_have_value("boss@example.com")
    await press(page, "Approve for 1 hour")
    await expect(thread).to_contain_text("That is too much.")
    await expect(thread).to_contain_text("Approved in advance")
    assert [call.body for call in rest.calls("POST")] == [{"amount": 1}, {"amount": 2}]
    await press(thread.locator(".card", has_text="Approved in advance"), "End it")
    await expect(thread).to_contain_text("Ended by boss@example.com")
    [run] = (await chat.state())["runs"]

    rest.answer(200, {"manager": "slack:U0FAR"}, method="GET")
    await type_command(page, "pay")
    await expect(page.locator("#standing")).to_contain_text("waits for slack:U0FAR, from a lookup")

    await page.goto(chat.replica.url + await chat.call(f"graph/run/{run['id']}", person="you"))
    for step, state, *lines in [
        ("pay1", "completed", "Looked up “manager”", "approved further calls", "was ended by boss"),
        ("pay2", "completed", "Approved in advance, until"),
        ("pay300", "error", "Call, not sent", "That is too much."),
    ]:
        await expect(page.locator(f"#step-{step}")).to_have_attribute("data-state", state)
        await page.locator(f"#step-{step}").click()
        for line in lines:
            await expect(page.locator("#visits")).to_contain_text(line)


async def test_in_the_terminal_an_approval_for_a_while_ends_with_its_run(deployment, rest, cli):
    pays(deployment, rest, ["requester"], 1, 2)
    done = await cli("run", "pay", "--choose", "Approve for 1 hour")
    words = " ".join(done.output.split())
    assert done.exit_code == 0 and len(rest.calls("POST")) == 2
    assert "in the rest of this run" in words and "Approved in advance: Call pay" in words
    assert " until " in words.partition("Approved in advance")[2]

    again = await cli("run", "pay")
    assert "Approve for 1 hour" in again.output and len(rest.calls("POST")) == 2
