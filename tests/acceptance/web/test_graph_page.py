"""The live graph, in a real Chromium."""

import json
import re
import time

import aiohttp
import pytest
from playwright.async_api import expect

from bots.links import Links
from skillrelay.settings import load_settings
from skillrelay.wiring import wired
from tests.acceptance.test_game import GUESS_NOW, guess, turn

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
NOTE_FIRINGS = """() => {
  window.fired = [];
  document.addEventListener("animationstart", ({ animationName, target }) => {
    if (animationName === "fire") fired.push(target.parentNode.id);
  });
}"""
FRAME = """async () => {
  const { graphFrame } = await import("/static/graph-frame.js");
  const frame = Object.assign(await graphFrame(link), { height: 600 });
  document.body.replaceChildren(frame, document.createElement("input"));
}"""


@pytest.fixture
async def bot(deployment):
    deployment.configure(public_url="https://relay.example")
    return await deployment.serve()


@pytest.fixture
def link(redis, bot):
    def make(thread, seconds=3600, replica=bot):
        links = Links(redis, replica.url, clock=lambda: time.time() - 3600 + seconds)
        return links.url_for(thread.run_id)

    return make


def question(id, *options, **keys):
    step = {"id": id, "type": "confirmation", "message": f"{id}?", **keys}
    return step | {"options": list(options or [{"label": "Go", "action": "continue"}])}


def edge(page, label):
    return page.locator(".edge", has_text=label)


async def states(page, **wanted):
    for id, state in wanted.items():
        node = page.locator(f"#{id}" if id in ("start", "end") else f"#step-{id}")
        await expect(node).to_have_attribute("data-state", state)


async def test_mind_reader_shows_each_state_and_edge_as_it_happens(page, bot, ana, model):
    first = model.hold(json.dumps(turn(1)))
    model.script(turn(2), turn(3), "not JSON", turn(4), guess("otter"))
    thread = await ana.start("mind-reader")
    reply = await ana.reply_to(ana.person.press(thread.run_card, "Graph"))
    await page.goto(bot.url + re.search(r"/runs/\w+\?t=[\w.]+", str(vars(reply)))[0])
    await states(page, start="awaiting-input", ask="pending", end="pending")
    await page.evaluate(NOTE_FIRINGS)

    await thread.choose("an animal")
    await states(page, start="completed", ask="active", answer="pending")
    first.release()
    await states(page, ask="completed", answer="awaiting-input")
    await expect(page.locator("#details")).to_contain_text("Is it question-1?")
    loop = edge(page, "Sometimes")
    await expect(loop).not_to_contain_class("taken")

    await thread.choose("Yes")
    await expect(loop).to_contain_class("taken")
    await page.wait_for_function("id => fired.includes(id)", arg=await loop.get_attribute("id"))
    await thread.choose("No")
    await thread.choose("No")
    await expect(loop.locator(".chosen, .count")).to_have_text(["Yes", "✓", "No", "×2"])
    await expect(page.locator("#step-ask .count")).to_have_text("×4")
    await thread.choose(GUESS_NOW)
    await states(page, answer="completed", guess="completed", verdict="awaiting-input")
    await expect(edge(page, "guess now")).to_contain_class("taken")
    await thread.choose("Yes! 🎉 You got it")
    await states(page, verdict="completed", end="completed")
    await expect(page.locator("#status")).to_have_text("Completed")
    await expect(page.locator(".edge:not(.taken)")).to_have_text([re.compile("Nope"), "Stop here"])

    await page.locator("#step-ask").click()
    latest = page.locator(".visit[open]")
    for shown in (
        "Visit 4",
        "notes-3",
        "Correction",
        "Is it question-4?",
        model.requests[0]["model"],
    ):
        await expect(latest).to_contain_text(shown)
    await page.keyboard.press("ArrowDown")
    await page.keyboard.press("Enter")
    await expect(page.locator(".visit summary").last).to_contain_text(
        f"{ana.person.name} chose “Yes”"
    )


async def test_children_skips_failures_and_tool_calls_show_and_markup_stays_text(
    page, deployment, link, ana, model
):
    inner = question("inner", {"label": MARKUP, "action": "continue"})
    deployment.skill("child", {"name": MARKUP, "steps": [inner]})
    file = {"filePath": "note.md", "content": "Hello"}
    steps = [
        {"id": "think", "type": "llm", "name": MARKUP, "stage": MARKUP, "message": MARKUP},
        question("never", when="false"),
        {"id": "call", "type": "skill", "ref": "child"},
        {"id": "save", "type": "tool", "tool": "skiller_createFile", "params": file},
        {"id": "fail", "type": "llm", "message": "Reply.", "output_schema": {"type": "object"}},
    ]
    deployment.skill("parent", {"name": MARKUP, "steps": steps})
    model.script(f"Reply: {MARKUP}", *["not JSON"] * 3)
    thread = await ana.start("parent")
    await page.goto(await link(thread) + "&embed=1")
    await states(page, start="completed", inner="awaiting-input")
    await expect(page.locator("#ways li")).to_have_text([f"{MARKUP} → End"])
    await page.locator("#callers button").click()
    await states(page, think="completed", never="skipped", call="awaiting-input", save="pending")
    await expect(edge(page, "else")).to_contain_class("taken")
    await expect(edge(page, "if false")).not_to_contain_class("taken")

    await page.locator("#step-think").click()
    await expect(page.locator(".visit pre")).to_have_text([MARKUP, f"Reply: {MARKUP}"])
    await expect(page.locator("h1, #selected-name")).to_have_text([MARKUP, MARKUP])
    await expect(page.locator(".stage-name").first).to_contain_text("<img src=x")
    assert await page.locator("body :is(img, image, script)").count() == 0

    await thread.choose(MARKUP)
    await states(page, call="completed", save="awaiting-input")
    await thread.choose("Approve")
    await states(page, save="completed", fail="error", end="pending")
    await page.get_by_role("button", name="Follow the run").click()
    await expect(page.locator(".visit")).to_contain_text("The run failed")
    await page.locator("#step-save").click()
    written = re.compile("Approved by.*skiller_createFile.*note.md.*Result", re.DOTALL)
    await expect(page.locator(".visit")).to_contain_text(written)
    await page.locator("#step-call").click()
    await page.locator("#open-child").click()
    await states(page, inner="completed", end="completed")


async def test_states_are_right_around_a_childs_failure_a_clean_up_and_its_retry(
    page, deployment, link, ana, model
):
    think = {"id": "think", "type": "llm", "message": "Go.", "output_schema": {"type": "object"}}
    deployment.skill("kid", {"name": "Kid", "steps": [think]})
    file = {"filePath": "note.md", "content": "Undone"}
    steps = [
        {"id": "each", "type": "skill", "ref": "kid", "for_each": [1, 2, 3, 4]},
        question("never"),
        {
            "id": "undo",
            "type": "tool",
            "tool": "skiller_createFile",
            "params": file,
            "always": True,
        },
    ]
    title = {"title": "For {{ inputs.who }}", "inputs": [{"name": "who", "enum": ["Bo", "Cy"]}]}
    deployment.skill("batch", {"name": "Batch", "steps": steps, **title})
    model.script({}, "not JSON")
    thread = await ana.start("batch")
    await page.goto(await link(thread))
    await states(page, start="awaiting-input")
    await thread.choose("Bo")
    await expect(page.locator("h1")).to_have_text("For Bo")

    await states(page, each="error", never="pending", undo="awaiting-input", end="pending")
    await page.locator("#step-each").click()
    await expect(page.locator(".gist")).to_contain_text("does not match")
    await page.locator("#open-child").click()
    await expect(page.locator("#callers b")).to_have_text("Kid · item 2 of 4")
    await states(page, think="error", end="pending")
    await page.get_by_label("Previous call").click()
    await expect(page.locator("#callers b")).to_have_text("Kid · item 1 of 4")
    await states(page, think="completed", end="completed")
    await expect(page.locator(".count")).to_have_count(0)
    await page.go_back()
    await page.go_back()
    await expect(page.locator("#selected-name")).to_have_text("each")

    await thread.choose("Reject")
    await states(page, each="error", undo="error", end="error")
    await ana.until(lambda: "Retry" in thread.run_card.labels)
    await ana.person.press(thread.run_card, "Retry")
    await states(page, undo="awaiting-input", end="pending")
    await thread.choose("Approve")
    await states(page, each="error", undo="completed", end="error")


async def test_the_keyboard_alone_reaches_steps_a_child_and_the_zoom_and_leaves_a_frame(
    page, deployment, bot, link, redis, ana
):
    deployment.skill("kid", {"name": "Kid", "steps": [question("inner")]})
    steps = [question("a"), question("b"), {"id": "c", "type": "skill", "ref": "kid"}]
    deployment.skill("two", {"name": "Two", "steps": steps})
    await page.goto(await Links(redis, bot.url).url_for_skill("two"))
    await states(page, start="pending", a="pending")
    await expect(page.locator("#status")).to_have_text("Not started")
    thread = await ana.start("two")
    await page.goto(f"{bot.url}/runs/none")  # any page of the site can hold the frame
    await page.expose_function("link", lambda: link(thread))
    await page.evaluate(FRAME)
    framed = page.frame_locator("iframe")
    await states(framed, a="awaiting-input")

    async def press(keys, then):
        for key in keys.split():
            await page.keyboard.press(key)
        await expect(framed.locator(then)).to_be_focused()

    await press("Tab Tab", "#step-a")
    await press("ArrowDown Tab Enter", "#step-c")
    await expect(framed.locator("#selected-name")).to_have_text("c")
    await press("End Tab Tab Tab Tab Tab Tab", "#open-child")
    await press("Enter Tab", "#step-inner")
    await press("Escape", "#step-a")
    picture = framed.locator("#canvas > svg")
    before = float(await picture.get_attribute("width"))
    await press("+", "#step-a")
    assert float(await picture.get_attribute("width")) == pytest.approx(before * 1.25)
    await press("End Tab Enter", "[popovertarget]")
    await expect(framed.locator("#key")).to_be_visible()
    await press("Escape Tab Tab Tab Tab Tab", ".visit pre")
    await page.keyboard.press("Tab")
    await expect(page.locator("input")).to_be_focused()

    await redis.delete(*await redis.keys("*links:key"))  # which ends every link
    await page.frames[1].evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    await thread.choose("Go")
    await states(framed, a="completed", b="awaiting-input")
    await expect(framed.get_by_role("alert")).to_be_hidden()


async def test_the_page_catches_up_from_another_replica_and_says_when_its_link_expires(
    page, deployment, link, redis, ana
):
    deployment.skill("three", {"name": "Three", "steps": [question(id) for id in "abc"]})
    other = await deployment.serve()
    thread = await ana.start("three")
    leaving = await deployment.serve(role="web")
    ana.alternate(other)
    await page.goto(await link(thread, replica=leaving))
    await states(page, a="awaiting-input")
    await leaving.stop()
    await expect(page.locator("#connection")).to_have_text("Reconnecting…")
    await thread.choose("Go")
    await thread.question("b?")

    def balance(route):
        return route.continue_(url=route.request.url.replace(leaving.url, other.url))

    await page.route("**/events?*", balance)
    await states(page, a="completed", b="awaiting-input")
    await page.locator("#step-a").click()
    await expect(page.locator(".visit")).to_have_count(1)

    await redis.flushall()  # the signing key goes with it
    await other.stop()
    other = await deployment.serve()
    await expect(page.get_by_role("alert")).to_contain_text("This link has expired")


async def test_a_wrong_expired_or_other_runs_link_gets_nothing(deployment, bot, link, redis, ana):
    deployment.skill("one", {"name": "Confidential", "steps": [question("a")]})
    thread, other = await ana.start("one"), await ana.start("one")
    address, token = (await link(thread)).split("?")
    refused = [(await link(thread, -1)).split("?")[1], (await link(other)).split("?")[1]]
    of_skill = (await Links(redis, bot.url).url_for_skill("one")).split("?")[1]
    async with aiohttp.ClientSession() as session:
        for skill, query, status in (
            ("one", of_skill, 200),
            ("one", token, 403),
            ("one", "", 403),
            ("greeter", of_skill, 403),
        ):
            async with session.get(f"{bot.url}/skills/{skill}/graph?{query}") as reply:
                assert reply.status == status
                assert ("Confidential" in await reply.text()) == (status == 200)
        for part in ("", "/graph", "/events"):
            for query in (*refused, of_skill, token[:-1], "t=é", ""):
                async with session.get(f"{address}{part}?{query}") as reply:
                    assert reply.status == 403
                    assert "Confidential" not in await reply.text()
            async with session.head(f"{address}{part}?{token}") as reply:
                assert reply.status == 200
                assert reply.headers["Referrer-Policy"] == "no-referrer"
                assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
            async with session.post(f"{address}{part}?{token}") as reply:
                assert reply.status == 405

        async with session.get((await link(thread, 2)).replace("?", "/events?")) as reply:
            until_it_expired = await reply.text()
    assert "a?" in until_it_expired
    assert "U0ANA" not in until_it_expired.replace(ana.person.name, "")


async def test_sixty_steps_and_two_hundred_turns_stay_readable(page, deployment, link, ana):
    again = {"action": "goto", "goto_step": "turn"}
    steps = [question(f"s{n}", when="false", stage=f"Stage {n // 10}") for n in range(59)]
    steps.append(question("turn", {"label": "Again", **again}))
    deployment.skill("long", {"name": "Long", "steps": steps})
    thread = await ana.start("long")
    await thread.question()
    async with wired(load_settings(deployment.config)) as app:  # far quicker than through Slack
        run = await app.relay.read(thread.run_id)
        for number in range(1, 200):
            await app.relay.answer(run.id, run.requester, run.thread, number, 0)

    await page.goto(await link(thread))
    await expect(page.locator("#step-turn .count")).to_have_text("×200")
    await expect(page.locator("#step-turn")).to_be_in_viewport(ratio=0.9)
    assert (await page.locator("#step-s0 text").first.bounding_box())["height"] >= 11
    await expect(page.locator(".visit")).to_have_count(20)
    await expect(page.locator(".visit[open]")).to_have_count(1)
    for _ in range(2):
        await page.get_by_role("button", name="Show earlier visits").click()
    await expect(page.locator(".visit")).to_have_count(200)
