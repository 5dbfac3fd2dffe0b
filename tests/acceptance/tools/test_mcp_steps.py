"""Tool steps in Slack on a real MCP server, which counts the writes."""

import asyncio
import json
import math

import pytest
from anyio.from_thread import start_blocking_portal

from tests.fakes.mcp_server import TOKEN, FakeMcp
from tests.harness.chats.slack import run_cards
from tests.harness.contents import everything_in
from tests.harness.deployment import QUICK

TITLE = {"title": "{{ inputs.title }}"}


def step(id, tool, params, **more):
    return {"id": id, "type": "tool", "tool": f"tracker_{tool}", "params": params, **more}


def skill(*steps, **more):
    inputs = [{"name": "title", "default": "Fix it"}]
    return {"name": "Ticket", "inputs": inputs, "steps": list(steps), **more}


CREATE = step("create", "create_issue", TITLE, output="made")
SEARCH = step("search", "search_issues", {"query": "doors"}, output="found")


@pytest.fixture(scope="module")
def shared_tracker(tmp_path_factory):
    """On a loop of its own, since each test's loop ends with the test."""
    server = FakeMcp(tmp_path_factory.mktemp("tracker"), "http")
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(server):
        yield server


@pytest.fixture(autouse=True)
def tracker(shared_tracker, deployment):
    shared_tracker.reset()
    deployment.configure(mcp_servers={"tracker": shared_tracker.config})
    deployment.skill("ticket", skill(CREATE, output={"summary": "{{ outputs.made }}"}))
    return shared_tracker


async def test_each_pass_of_a_loop_needs_its_own_approval(deployment, ana, tracker):
    options = [{"label": "Again", "action": "goto", "goto_step": "create"}]
    more = {"id": "more", "type": "confirmation", "message": "More?", "options": options}
    deployment.skill("ticket", skill(CREATE, more))
    await deployment.serve()
    thread = await ana.start("ticket")
    first = await thread.question()
    await thread.choose("Approve")
    await thread.choose("Again")
    second = await thread.question("tracker_create_issue")

    told = await ana.reply_to(ana.person.press(first, "Approve"))

    assert "approved" in told.words.lower()
    assert (await thread.question()).ts == second.ts != first.ts
    assert tracker.calls("create_issue") == [{"title": "Fix it"}]


async def test_approve_counts_before_slack_has_confirmed_the_card(deployment, ana, slack, tracker):
    slack.rate_limits = False
    deployment.configure(starts_per_minute=50)
    await deployment.serve()
    slack.fail(
        "chat.postMessage",
        "hold",
        when=lambda p: '"Approve"' in json.dumps(p),
        times=math.inf,
        stored=True,
    )

    titles = [f"t{number:02}" for number in range(50)]
    pressed = []

    async def approve(count):
        while len(pressed) < count:
            card = await ana.until(
                lambda: next(
                    (m for m in slack.messages if "Approve" in m.labels and m not in pressed), None
                )
            )
            pressed.append(card)
            await ana.person.press(card, "Approve")

    for title in titles:
        await ana.person.command(f"ticket {title}")
    # Each held post keeps a worker, so only the first few can be held at once.
    await approve(5)
    await tracker.called("create_issue", 5)
    slack.release()
    await approve(50)

    await ana.until(lambda: all("Completed" in card.words for card in run_cards(slack)))
    await ana.until(lambda: not any(card.labels for card in pressed))
    assert all("Approved by u0ana" in card.words for card in pressed)
    assert sorted(call["title"] for _, call in tracker.calls()) == titles


async def test_a_cancelled_run_cannot_be_approved(deployment, ana, tracker):
    deployment.skill("ticket", skill(CREATE, SEARCH, on_error="continue"))
    await deployment.serve()
    thread = await ana.start("ticket")
    card = await thread.question()
    await ana.person.press(thread.run_card, "Cancel")
    await thread.ends("cancelled")

    told = await ana.reply_to(ana.person.press(card, "Approve"))

    assert "cancelled" in told.words.lower()
    await thread.settled(card)
    assert tracker.calls() == []


async def test_an_approval_that_expires_writes_nothing(deployment, ana, tracker):
    deployment.skill("ticket", skill(CREATE, SEARCH, on_error="continue"))
    deployment.configure(question_timeout="2s")
    await deployment.serve()

    await (await ana.start("ticket")).ends("expired")

    assert tracker.calls() == []


async def test_a_write_that_outlasts_its_claim_is_sent_once(deployment, bot, ana, tracker):
    await deployment.serve(role="worker")
    tracker.hold()
    thread = await ana.start("ticket")
    await thread.choose("Approve")
    await tracker.called("create_issue")

    await asyncio.sleep(3 * QUICK.lease)  # nothing is to happen, so there is no condition
    tracker.release()

    await thread.ends("completed")
    assert "Created issue 1: Fix it" in thread.text and "unknown" not in thread.text
    assert len(tracker.calls()) == 1


@pytest.mark.parametrize(("on_error", "ending"), [("abort", "failed"), ("continue", "completed")])
async def test_a_tools_error_fails_its_step(deployment, ana, tracker, on_error, ending):
    failing = step("try", "fail", {})
    deployment.skill("ticket", skill(failing, SEARCH, on_error=on_error))
    await deployment.serve()
    thread = await ana.start("ticket")

    await thread.choose("Approve")

    await thread.ends(ending)
    assert "The tracker is read-only today" in thread.text and "is done" not in thread.text
    assert "✗ try" in thread.run_card.words
    assert len(tracker.calls("search_issues")) == (on_error == "continue")


@pytest.mark.parametrize("wrapping", ["{}", "```json\n{}\n```"])
async def test_a_models_data_reaches_the_tool_unchanged_and_typed(
    deployment, ana, model, tracker, wrapping
):
    data = {"title": "Run it", "body": "Try:\n```sh\nls -l\n```\n", "labels": ["a", "b"]}
    model.script(wrapping.format(json.dumps(data)))
    draft = {"id": "draft", "type": "llm", "message": "Draft it", "output": "draft"}
    params = {name: f"{{{{ outputs.draft.{name} }}}}" for name in data} | {"priority": "3"}
    deployment.skill("ticket", skill(draft, step("create", "create_issue", params)))
    await deployment.serve()
    thread = await ana.start("ticket")

    await thread.question(data["body"].strip())
    await thread.choose("Approve")

    await thread.ends("completed")
    assert tracker.calls("create_issue") == [data | {"priority": 3}]


async def test_editing_a_mention_repeats_no_write(bot, ana, slack, tracker):
    message = ana.person.write_mention("ticket doors")
    thread = await ana.run_from(slack.deliver(ana.person.event(message)))
    await thread.choose("Approve")
    await thread.ends("completed")

    message.text = message.text.replace("doors", "windows")
    edit = ana.person.event(message, edited={"user": ana.person.id, "ts": slack.new_ts()})

    assert (await slack.deliver(edit)).status == 200
    assert (await ana.ask("runs")).words.count("Ticket") == 1
    assert tracker.calls("create_issue") == [{"title": "doors"}]


async def test_of_approve_and_reject_through_two_replicas_one_stands(deployment, bot, ana, tracker):
    other = await deployment.serve()
    thread = await ana.start("ticket")
    card = await thread.question()

    await asyncio.gather(
        ana.person.press(card, "Approve", via=bot.slack_url),
        ana.person.press(card, "Reject", via=other.slack_url),
    )

    approved = "approved" in (await thread.settled(card)).words.lower()
    await thread.ends("completed" if approved else "rejected")
    await ana.person.press(card, "Approve")
    await ana.until(lambda: len(ana.person.private) == 2)
    for told in ana.person.private:
        assert "u0ana" in told.words
        assert ("approved" if approved else "rejected") in told.words.lower()
    assert len(tracker.calls()) == approved


async def test_a_bystander_alone_is_told_who_may_approve(bot, ana, bo, tracker):
    thread = await ana.start("ticket")
    card = await thread.question()

    told = await bo.reply_to(bo.person.press(card, "Approve"))

    assert told.only_for == bo.person.id and "u0ana" in told.words
    assert (await thread.question()).blocks == card.blocks
    assert tracker.calls() == []
    await thread.choose("Approve")
    await thread.ends("completed")
    assert len(tracker.calls()) == 1


async def test_mentions_in_an_argument_or_a_tools_error_ping_nobody(deployment, ana, slack):
    pings = "<!channel> @here <!subteam^S1> <@U2> https://a.example/page"
    text = f"{pings} `{pings}`\n```\n{pings}\n```"
    save = {"id": "save", "type": "tool", "tool": "skiller_createFile"}
    save["params"] = {"filePath": "<@U2> @here.md", "content": text}
    deployment.skill("ticket", skill(save, step("try", "fail", {"reason": text})))
    await deployment.serve()
    thread = await ana.start("ticket")

    for tool in ("skiller_createFile", "tracker_fail"):
        assert (await thread.question(tool)).words.count(pings) == 3
        await thread.choose("Approve")

    await thread.ends("failed")
    assert thread.messages[-1].words.count(pings) == 3
    assert set().union(*(message.pings for message in slack.sent)) == {"@U0ANA"}


async def test_a_long_argument_can_be_read_whole_before_its_buttons(deployment, ana, tracker):
    body = "\n".join(f"line {number:04} of the body" for number in range(950))
    deployment.skill("ticket", skill(step("create", "create_issue", TITLE | {"body": body})))
    await deployment.serve()
    thread = await ana.start("ticket")

    card = await thread.question()

    before = "".join(message.words for message in thread.messages if message.ts <= card.ts)
    assert len(body) > 20_000 and body.replace("\n", "") in before.replace("\n", "")
    await thread.choose("Approve")
    await thread.ends("completed")
    assert tracker.calls("create_issue") == [{"title": "Fix it", "body": body}]


async def test_a_tool_command_cannot_reach_a_servers_tool(bot, ana, slack, tracker):
    told = await ana.ask("#tracker_create_issue title=Doors")

    assert "#createFile" in told.words
    assert run_cards(slack) == [] and tracker.calls() == []


async def test_a_dead_server_breaks_only_the_skills_that_need_it(deployment, ana, tracker):
    dead = {"command": str(deployment.folder / "not-installed")}
    deployment.configure(mcp_servers={"tracker": tracker.config, "wiki": dead})
    page = {"id": "page", "type": "tool", "tool": "wiki_add_page"}
    deployment.skill("page", skill(page))
    deployment.skill("ticket", skill(page | {"tool": "wiki_add_page?"}, CREATE))
    await deployment.serve()

    assert "wiki" in (await ana.ask("page")).words
    thread = await ana.start("ticket")
    await thread.choose("Approve")

    await thread.ends("completed")
    assert 'Step "page" is skipped' in thread.text
    assert len(tracker.calls("create_issue")) == 1


async def test_a_servers_secret_stays_out_of_threads_and_redis(
    deployment, ana, slack, redis, tracker
):
    # The server's own words are made a secret, so that it reveals one that no skill holds.
    secrets = ["read-only today", "2 issues about", TOKEN]
    server = tracker.config
    server["headers"] |= {"X-One-Key": secrets[0], "X-Other-Key": secrets[1]}
    deployment.configure(mcp_servers={"tracker": server})
    create = step("create", "fail", {"note": "{{ outputs.found }} {{ inputs.title }}"})
    deployment.skill("ticket", skill(SEARCH, create))
    await deployment.serve()
    thread = await ana.start(f"ticket {TOKEN}")
    await thread.choose("Approve")
    await thread.ends("failed")
    await ana.ask("tools")

    stored = await everything_in(redis)
    for text in (stored, json.dumps([message.as_json() for message in slack.sent])):
        assert "Found" in text and "The tracker is" in text
        assert [secret for secret in secrets if secret in text] == []
