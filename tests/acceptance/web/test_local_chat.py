"""The local chat, in a real Chromium."""

import re

from playwright.async_api import expect

from state.connection import connect
from tests.fakes.model import Hold
from tests.harness.deployment import Deployment
from tests.harness.local_chat import LocalChat
from tests.harness.local_page import button, open_chat, press, type_command
from tests.harness.waiting import eventually

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


async def test_a_fresh_serve_takes_decision_log_from_form_to_file_across_a_restart(bare, page):
    first = await bare.spawn()
    printed = await eventually(lambda: re.search(r"http://\S+token=\S+", first.log))
    await open_chat(page, printed[0])
    await expect(page.locator("#gallery a", has_text="Mind reader")).to_contain_text("none is set")
    await page.get_by_text("How to set one").click()
    await expect(page.get_by_text("Set SKILLRELAY_MODEL")).to_be_visible()
    await type_command(page, "can you help?")
    await expect(page.locator("#reply")).to_contain_text('There is no skill "can"')
    await page.set_viewport_size({"width": 360, "height": 700})
    await type_command(page, "decision-log")
    await press(page, "Fill in")
    await page.locator("[name=decision]").fill(MARKUP + "x" * 200)
    await press(page, "Submit")
    await expect(page.locator("dialog p.error")).to_contain_text("title")
    await page.locator("[name=title]").fill("Use Redis")
    await press(page, "Submit")
    await expect(page.locator("#thread pre").last).to_contain_text(MARKUP)
    cut_off = "(all) => all.filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.outerHTML)"
    assert await page.locator("html, header, #scroll, .card, pre").evaluate_all(cut_off) == []
    assert not list(bare.folder.glob("workspace/**/*.md"))

    await first.stop()
    await page.unroute_all()
    await page.goto((await LocalChat.of(bare)).url + "#" + page.url.partition("#")[2])
    status = page.frame_locator("iframe").locator("#status")
    await expect(status).to_have_text("Awaiting input")
    # The pane's link ends, and it finds that out as it connects again.
    async with connect(None, bare.folder / "data") as connection:
        await connection.redis.delete(*await connection.redis.keys("*links:key"))
    await status.dispatch_event("visibilitychange")
    await press(page, "Approve")

    await expect(page.locator("#runs")).to_contain_text("Completed")
    (file,) = bare.folder.glob("workspace/**/*.md")
    assert MARKUP in file.read_text()
    await button(page, "Graph").click()
    await expect(status).to_have_text("Completed")
    await expect(page.get_by_role("main")).to_be_visible()
    assert (await page.title(), await page.locator("#thread img").count()) == ("skillrelay", 0)


async def test_the_page_says_who_is_awaited_and_what_is_wrong(bare, page):
    approval = {"approvers": ["leads"], "quorum": 2, "allow_self": False}
    step = {"id": "ask", "type": "confirmation", "message": MARKUP, "approval": approval}
    inputs = [{"name": "when", "default": "soon"}]
    bare.skill("ship", {"name": "Ship", "inputs": inputs, "steps": [step]})
    chat = await LocalChat.of(bare)
    await open_chat(page, f"{chat.url}#run={await chat.start('ship')}")
    await expect(page.get_by_role("region", name="Under way")).to_contain_text("Approver 3")
    await press(page, "Continue")
    await expect(page.locator("#reply")).to_contain_text("your own request")
    await press(page, "Act as Approver 1")
    await expect(page.locator("#reply")).to_be_empty()
    await page.reload()
    await expect(page.get_by_role("region", name="Waiting for you").locator(".title")).to_have_text(
        "Ship"
    )
    await press(page, "Continue")
    await expect(page.locator("#standing .buttons *")).to_have_text(["Approver 2", "Approver 3"])
    await expect(page.locator("#thread")).to_contain_text(MARKUP)

    await page.unroute_all()
    await press(page, "Run Greeter")
    await expect(page.locator("#reply")).to_contain_text("start skillrelay again")
    await expect(page.locator("#thread h3")).to_have_text("Greeter")
    await expect(page.frame_locator("iframe").locator("svg .node").first).to_be_visible()

    bare.skill("ship", {"name": "Ship", "steps": [step | {"mesage": "Hi"}]})
    await page.locator("#skills").get_by_text("Has errors").click()
    await expect(page.locator("#thread")).to_contain_text('Did you mean "message"?')
    await type_command(page, "gretter Bo")
    await expect(page.locator("#reply")).to_contain_text("greeter")
    await expect(page.get_by_label("Command")).to_have_value("gretter Bo")

    await chat.replica.stop()
    await expect(page.locator("#trouble")).to_contain_text("Not connected")
    await type_command(page, "ship it")
    await expect(page.locator("#reply")).to_contain_text("not confirmed")
    await expect(page.get_by_label("Command")).to_have_value("ship it")
    await page.route("**/chat/*", lambda route: route.fulfill(status=403))
    await expect(page.locator("#trouble")).to_contain_text("no longer works")


async def test_a_form_keeps_what_was_typed_and_a_model_shows_at_work(tmp_path, page, model):
    fields = [
        {"name": "why", "pattern": r"\S"},
        {"name": "regions", "type": "array", "enum": ["eu", "us", "apac"], "default": ["us"]},
        {"name": "note", "required": False, "default": "None yet"},
    ]
    option = {"label": "Send back", "action": "continue", "fields": fields}
    ask = {"id": "ask", "type": "confirmation", "message": "Ship?", "options": [option]}
    ask |= {"approval": {"approvers": ["slack:U0LEAD"]}, "output": "said"}
    think = {"id": "think", "type": "llm"}
    model.script(held := Hold())
    async with Deployment(tmp_path, model.env) as bare:
        bare.configure(people={"lead": {"slack": "U0LEAD"}})
        bare.skill(
            "ship",
            {"name": "Ship", "steps": [ask, think]},
            {"steps/02-think.md": "{{ said.fields | json }}"},
        )
        chat = await LocalChat.of(bare)
        await open_chat(page, f"{chat.url}#run={await chat.start('ship')}")
        await press(page, "Act as lead")
        await press(page, "Send back")
        await page.get_by_label("why").fill("It is Friday\nIt is late")
        await page.get_by_role("checkbox", name="eu").check()
        await page.get_by_label("note (optional)").clear()
        await page.keyboard.press("Escape")
        await press(page, "Send back")
        await expect(page.get_by_role("dialog")).to_be_visible()
        await page.evaluate("location.hash += '&elsewhere'")
        await expect(page.get_by_role("dialog")).to_be_hidden()
        await press(page, "Send back")
        await press(page, "Submit")

        await expect(page.locator("#standing")).to_contain_text("A model is at work…")
        await held.arrived.wait()
        prompt = model.requests[-1]["messages"][-1]["content"]
        assert re.search(r'It is Friday\\nIt is late.*"eu",\s*"us"', prompt, re.DOTALL)
        assert "None yet" not in prompt
        await press(page, "Cancel the run")
        await expect(page.locator("#thread")).to_contain_text("Cancelled by lead")
        await expect(page.locator("#standing")).to_be_empty()
        held.release()
