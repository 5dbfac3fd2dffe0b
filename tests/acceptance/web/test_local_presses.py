"""In the local chat, a press reaches only the button that it was meant for."""

from playwright.async_api import expect

from tests.harness.local_chat import LocalChat


def write(name):
    params = {"filePath": f"{name}.md", "content": name}
    return {"id": name, "type": "tool", "tool": "skiller_createFile", "params": params}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def takes_click_after(page, change):
    """Whether the newest Approve takes a click that comes the moment after it appears or moves.

    The click is made in the page, so that a busy machine cannot make it late. The page sends its
    request as it takes a click, so nothing has to be waited for.
    """
    await page.evaluate(
        """() => {
          const newest = () => [...document.querySelectorAll("#thread .asks .primary")].at(-1);
          const where = () => newest()?.dataset.action + newest()?.getBoundingClientRect().y;
          const before = where();
          window.taken = new Promise((done) => new MutationObserver((_, observer) => {
            if (!newest() || where() === before) return;
            observer.disconnect();
            const send = window.fetch;
            window.fetch = (...request) => (done(true), send(...request));
            newest().click();
            window.fetch = send;
            done(false);
          }).observe(document.body, { childList: true, subtree: true }));
        }"""
    )
    await change()
    return await page.evaluate("window.taken")


async def test_a_double_click_starts_one_run_and_approves_one_write(bare, page):
    bare.skill("two", {"name": "Two", "steps": [write("a"), write("b")]})
    chat = await LocalChat.of(bare)
    other = await chat.start("decision-log Other x")
    await page.goto(chat.url)
    sent = []
    page.on("request", lambda request: request.post_data and sent.append(request.post_data_json))

    await button(page, "Run Two").dblclick(delay=100)
    await expect(button(page, "Approve")).to_be_enabled()
    shift = "(card) => card.append(document.createElement('hr'))"
    assert not await takes_click_after(page, lambda: page.locator(".card").first.evaluate(shift))
    assert not await takes_click_after(page, button(page, "Approve").dblclick)
    await expect(page.locator("#thread .asks")).to_contain_text("b.md")
    assert [request["action"].split(":")[0] for request in sent] == ["start", "answer"]
    assert [file.name for file in bare.folder.glob("workspace/**/*.md")] == ["a.md"]

    # Another tab's run does not take this one's place, and Open in the inbox goes to its thread.
    await chat.start("two")
    await expect(page.locator("#runs .yours")).to_have_count(3)
    await expect(page.locator("#thread .asks")).to_contain_text("b.md")
    await page.get_by_label("Command").fill("inbox")
    await page.keyboard.press("Enter")
    await page.locator(f"#reply [data-action$='{other}']").dblclick()
    await expect(page.locator("#thread .asks")).to_contain_text("# Other")
    await button(page, "Approve").dblclick(delay=100)
    await expect(page.locator("#runs .completed")).to_contain_text("Other")
    assert [r["action"].split(":")[0] for r in sent[3:]] == ["show", "answer"]
    assert len(list(bare.folder.glob("workspace/**/*.md"))) == 2


async def test_a_whole_run_takes_the_keyboard_alone_and_a_held_enter_answers_nothing(bare, page):
    await page.goto((await LocalChat.of(bare)).url)
    keyboard = page.keyboard

    async def tab_to(name):
        target = button(page, name)
        await expect(target).to_be_enabled()
        for _ in range(12):
            await keyboard.press("Tab")
            if await target.evaluate("(button) => button === document.activeElement"):
                return
        raise AssertionError(f"Tab does not reach {name}")

    await tab_to("Run Decision log")
    for _ in range(3):
        await keyboard.press("Enter")
    await expect(page.locator("#thread .asks")).to_be_focused()
    await tab_to("Fill in")
    await keyboard.press("Space")
    await expect(page.locator("[name=title]")).to_be_focused()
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
