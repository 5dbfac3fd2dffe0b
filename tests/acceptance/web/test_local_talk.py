"""Talking with the bot in the local chat, in a real Chromium."""

import re

from playwright.async_api import expect

from tests.acceptance.test_game import guess, turn
from tests.fakes.model import Hold, media_in, text_of, tool_calls
from tests.harness.local_chat import LocalChat
from tests.harness.local_page import button, open_chat, press, type_command

MARKUP = '<img src=x onerror="document.title=1">'
PNG = b"\x89PNG\r\n\x1a\n" + bytes(32)
#: Playwright can neither paste nor drop a file.
HAND_IN = """(box, [how, name, size]) => {
  const data = new DataTransfer();
  data.items.add(new File([name.padEnd(size)], name));
  const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
  box.dispatchEvent(new (how === "paste" ? ClipboardEvent : DragEvent)(how, options));
}"""


async def test_two_people_talk_with_files_and_stop_and_nothing_is_sent_twice(modelled, page, model):
    await open_chat(page, (await LocalChat.of(modelled)).url)
    box, said, log = page.get_by_label("Message"), page.locator(".said"), page.get_by_role("log")
    model.script("A chart.", "Still a chart.", held := Hold(), "Hello again.")
    await expect(box).to_have_attribute("placeholder", re.compile("Say something"))
    async with page.expect_file_chooser() as chooser:
        await button(page, "Attach").click()
    await (await chooser.value).set_files({"name": "a.png", "mimeType": "image/png", "buffer": PNG})
    for file in ("paste", "pasted.txt", 0), ("drop", "b.txt", 0), ("drop", "big", 10 * 2**20 + 1):
        await box.evaluate(HAND_IN, file)
    await expect(page.locator("#unattached")).to_have_text("big is not attached: it is over 10 MB.")
    await button(page, "Remove b.txt").click()
    await page.keyboard.type(f"what is {MARKUP}")
    for key in "Shift+Enter", "?", "Enter", "Enter":
        await page.keyboard.press(key)
    await expect(log).to_contain_text("A chart.")
    await expect(box).to_be_focused()
    (request,) = model.requests
    assert len(media_in(request)) == 1
    words = text_of(request["messages"][-1])
    assert (f"{MARKUP}\n?" in words, "pasted.txt" in words, "b.txt" in words) == (True, True, False)

    async def lose_the_reply(route):
        await route.fetch()
        await route.abort()

    await page.get_by_label("Acting as").select_option("approver-1")
    await expect(page.locator("#graph")).to_contain_text("for the person who asked")
    await page.route("**/chat/act", lose_the_reply, times=1)
    await type_command(page, "are you sure?")
    await expect(page.locator("#reply")).to_contain_text("not confirmed")
    await expect(box).to_have_value("are you sure?")
    await box.press("Enter")
    await expect(page.locator("#reply")).to_be_empty()
    await expect(log).to_contain_text("Still a chart.")

    await type_command(page, "think harder")
    await held.arrived.wait()
    await expect(page.locator("#standing")).to_contain_text("Working…")
    await button(page, "Stop").click()
    await expect(page.locator("#standing")).to_be_empty()
    await page.reload()
    await expect(said.locator("strong")).to_have_text(["Local user", "Approver 1", "Approver 1"])
    await expect(said.first.get_by_role("listitem")).to_have_text(["a.png", "pasted.txt"])
    assert (await page.title(), await log.locator("img").count()) == ("skillrelay", 0)

    await page.get_by_role("link", name="New conversation").click()
    await expect(box).to_be_focused()
    await type_command(page, "hello")
    await expect(log).to_contain_text("Hello again.")
    assert "A chart." not in str(model.requests[-1])
    listed = page.get_by_role("region", name="Conversations").get_by_role("link")
    await expect(listed).to_have_text([re.compile("^hello"), re.compile("Local user, Approver 1")])


async def test_a_turn_hands_over_to_a_skill_that_is_played_by_typing(modelled, page, model):
    await open_chat(page, (await LocalChat.of(modelled)).url)
    log, asked = page.get_by_role("log"), page.locator("#thread .asks")
    model.script(tool_calls(("skill_mind-reader", {})), "Here we go.")
    await type_command(page, "shall we play a game?")
    await expect(log).to_contain_text("Here we go.")
    model.script(turn(1), turn(2), guess("otter"))
    for question, answer in (
        ("What kind of thing", "an animal"),
        ("question-1", "yes"),
        ("question-2", "I'm ready, guess now"),
    ):
        await expect(asked).to_have_text([re.compile(question)])
        await type_command(page, answer)
    await expect(log).to_contain_text("otter")
    await press(page, "Yes! 🎉 You got it")
    await expect(page.get_by_role("region", name="Ended")).to_contain_text("Mind reader")
    await expect(page.locator(".said")).to_have_count(4)

    await page.unroute_all()
    await button(page.locator(".said"), "Show graph").click()
    graph = page.frame_locator("iframe")
    await expect(graph.locator("#status")).to_have_text("Completed")
    await expect(graph.locator("#step-reply")).to_contain_text("any skill")
    await graph.locator("#step-reply").click()
    titles = ["Instructions", "Prompt", "Reply", "Handed over to mind-reader", "Built-in call"]
    await expect(graph.locator(".visit li b")).to_have_text([*titles, "Result", "Reply"])


async def test_one_of_500_skills_is_found_and_talked_with_by_keyboard(modelled, page, model):
    for number in range(500):
        folder = modelled.folder / "skills" / f"topic-{number}"
        folder.mkdir()
        (folder / "SKILL.md").write_text(f"---\ndescription: On no. {number}x.\n---\nBe brief.")
    chat = await LocalChat.of(modelled)
    offer = await chat.call("skills")
    assert await chat.call("skills", seen=offer["version"]) is None
    await open_chat(page, chat.url)
    await expect(page.locator("#found")).to_have_text(f"The first 40 of {len(offer['skills'])}.")
    await page.get_by_role("searchbox").fill("NO. 499x")
    await expect(page.locator("#skills li")).to_have_count(1)
    await page.unroute_all()
    for key in "Tab", "Enter":
        await page.keyboard.press(key)
    await expect(page.get_by_role("log")).to_contain_text("On no. 499x.")
    graph = page.frame_locator("iframe")
    await graph.locator("#step-reply", has_text="SKILL.md").press("Enter")
    await expect(graph.locator("#body")).to_contain_text("Be brief.")

    await page.route("**/*embed=1", lambda route: route.fulfill(content_type="text/html"))
    model.script("Briefly, yes.")
    await type_command(page, "topic-499 is it so?")
    await expect(page.get_by_role("log")).to_contain_text("Briefly, yes.")
    assert "Be brief." in text_of(model.requests[-1]["messages"][0])
