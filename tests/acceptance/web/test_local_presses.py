"""In the local chat, a press reaches only the button that it was meant for."""

import re

from playwright.async_api import expect

from tests.harness.local_chat import LocalChat
from tests.harness.local_page import (
    MOMENT,
    button,
    open_chat,
    press,
    ready,
    stopped_clock,
    type_command,
)


def write(name):
    params = {"filePath": f"{name}.md", "content": name}
    return {"id": name, "type": "tool", "tool": "skiller_createFile", "params": params}


def verbs_sent(page):
    """A list that grows by each press that the page sends."""
    sent = []

    def note(request):
        if request.post_data and (action := request.post_data_json.get("action")):
            sent.append(action.split(":")[0])

    page.on("request", note)
    return sent


async def is_too_soon(page, target, after):
    """A click `after` milliseconds is refused, and the page says so."""
    notice = page.locator("#too-soon")
    await expect(notice).to_be_empty()
    await page.clock.run_for(after)
    await target.click(force=True)
    await expect(notice).to_contain_text("too soon")
    await page.clock.run_for(5000)


async def test_a_double_click_starts_one_run_and_approves_one_write(bare, page):
    bare.skill("two", {"name": "Two", "steps": [write("a"), write("b")]})
    chat = await LocalChat.of(bare)
    other = await chat.start("decision-log Other x")
    await open_chat(page, chat.url)
    sent, approve, asked = verbs_sent(page), button(page, "Approve"), page.locator("#thread .asks")

    await (await ready(button(page, "Run Two"))).dblclick(delay=100)
    await expect(page.locator("#thread .card").first).to_contain_text("Waiting")
    await ready(approve)
    async with stopped_clock(page):
        await approve.evaluate("(b) => b.parentElement.before(document.createElement('hr'))")
        await is_too_soon(page, approve, MOMENT - 1)
        await (await ready(approve)).dblclick(force=True)
        await expect(asked).to_have_text([re.compile(r"b\.md")])
        await is_too_soon(page, approve, MOMENT - 1)
    assert sent == ["start", "answer"]
    assert [file.name for file in bare.folder.glob("workspace/**/*.md")] == ["a.md"]

    # Another tab's run does not take this one's place, nor a click that is half made.
    await page.locator("#runs a", has_text="Other").hover()
    await page.mouse.down()
    third = await chat.start("two")
    await chat.action(third, "Approve")
    for _ in range(2):
        await page.wait_for_event("request", lambda request: "/chat/state" in request.url)
    await expect(asked).to_contain_text("b.md")
    async with stopped_clock(page):
        await page.mouse.up()
        await expect(asked).to_contain_text("# Other")
        await is_too_soon(page, approve, MOMENT - 1)
    await expect(page.locator("#runs .yours")).to_have_count(3)

    await page.go_back()
    await type_command(page, "inbox")
    await (await ready(page.locator(f"#reply [data-action$='{other}']"))).dblclick()
    await expect(asked).to_contain_text("# Other")
    await (await ready(approve)).dblclick(delay=100)
    await expect(page.locator("#runs .completed")).to_contain_text("Other")
    assert sent[2:] == ["show", "answer"]
    assert len(list(bare.folder.glob("workspace/**/*.md"))) == 2

    # A request that gets no answer must not hold every button for ever.
    await page.route("**/chat/act", lambda route: None)
    await press(page, "Run Two")
    await page.clock.fast_forward(15_000)
    await expect(page.locator("#reply")).to_contain_text("not confirmed")


async def test_a_whole_run_takes_the_keyboard_alone_and_a_held_enter_answers_nothing(bare, page):
    await open_chat(page, (await LocalChat.of(bare)).url)
    keyboard = page.keyboard

    async def tab_to(name):
        target = await ready(button(page, name))
        for _ in range(12):
            await keyboard.press("Tab")
            if await target.evaluate("(button) => button === document.activeElement"):
                return
        raise AssertionError(f"Tab does not reach {name}")

    await tab_to("Run Decision log")
    async with stopped_clock(page):
        for _ in range(3):
            await keyboard.press("Enter")
    await expect(page.locator("#thread .asks")).to_be_focused()
    await tab_to("Fill in")
    async with stopped_clock(page):
        await keyboard.press("Space")
        await expect(page.locator("[name=title]")).to_be_focused()
        await keyboard.press("Control+Enter")
        await expect(page.locator("dialog #too-soon")).to_contain_text("too soon")
    await keyboard.type("Use Redis")
    await keyboard.press("Tab")
    await keyboard.type("It is there.\nIt is quick.")
    await tab_to("Submit")
    await keyboard.down("Enter")

    await expect(page.locator("#thread .asks", has_text="Approve")).to_be_focused()
    await tab_to("Approve")
    await keyboard.down("Enter")  # A key that is still down repeats.
    await keyboard.up("Enter")
    assert await button(page, "Approve").is_enabled()
    assert not list(bare.folder.glob("workspace/**/*.md"))
    await keyboard.press("Enter")
    await expect(page.locator("#runs .completed")).to_contain_text("Use Redis")
    await expect(page.locator("#runs li")).to_have_count(1)
    (file,) = bare.folder.glob("workspace/**/*.md")
    assert "It is there.\nIt is quick." in file.read_text()
