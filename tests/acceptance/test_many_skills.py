"""With many skills, `list` is one short message with pages and a search."""

import re

import pytest

from state import keys
from tests.fakes.teams import CHANNEL as TEAMS_CHANNEL
from tests.harness.repeating import traffic

COUNT = 42
READS = {
    "name": "Summary",
    "description": "Sums up the open incidents. " * 36,
    "inputs": [{"name": "text", "from": "message"}],
    "steps": [{"id": "ask", "type": "confirmation", "message": "Sum up {{ inputs.text }}?"}],
}


@pytest.fixture
async def many(deployment):
    for number in range(COUNT):
        deployment.skill(f"aa-{number:02}", READS)
    deployment.skill("rollout", READS | {"description": "Deploys a service."})
    deployment.skill("zz-deploy", READS)
    deployment.skill("zz-typo", "name: Typo\nsteps: 3")
    deployment.configure(assistant={})
    await deployment.serve()


def ids(card):
    return re.findall(r"aa-\d\d|rollout|zz-\w+", card.words)


async def test_slack_pages_through_every_skill_and_searches_them(many, ana, model):
    pages = [await ana.ask("list")]
    while "Next" in pages[-1].labels:
        pages.append(await ana.reply_to(ana.person.press(pages[-1], "Next")))

    assert ana.person.private == pages
    total = int(re.search(r"There are (\d+) skills. Here are 1 to 10.", pages[0].words)[1])
    assert sum(page.labels.count("Run") for page in pages) == total - 1
    assert [id for page in pages for id in ids(page)][:COUNT] == [
        f"aa-{number:02}" for number in range(COUNT)
    ]
    assert max(len(page.words) for page in pages) < 3000
    assert "list broken" in pages[0].words and "shows the 1 with errors" in pages[0].words
    assert (await ana.reply_to(ana.person.press(pages[1], "Previous"))).words == pages[0].words
    assert "zz-typo" in ids(await ana.ask("list broken"))
    found = await ana.ask("list `DEPLOY`")
    assert ids(found) == ["zz-deploy", "rollout"] and f"2 of {total} skills" in found.words
    second = await ana.reply_to(ana.person.press(await ana.ask("list sums  incidents"), "Next"))
    assert "“sums incidents”. Here are 11 to 20." in second.words
    nothing = await ana.ask("list anything-else " + "x" * 3000)
    assert "No skill matches" in nothing.words and ids(nothing) == ids(pages[0])

    assert ids(await ana.reply_to(ana.person.mention("list deploy"))) == ids(found)
    model.respond = lambda request: "None."
    for sentence in ("list the open incidents", "list it", "list giraffes"):
        await ana.person.mention(sentence)
        await ana.until(lambda: any(sentence in prompt for prompt in model.prompts))  # noqa: B023


async def test_the_shortcut_keeps_its_message_through_a_page_and_a_search(many, ana, bo):
    root = bo.person.write("the outage")
    first = await ana.reply_to(ana.person.shortcut(root))
    second = await ana.reply_to(ana.person.press(first, "Next"))
    await ana.person.press(second, "Search")
    found = await ana.reply_to(ana.person.submit({"words": "service"}))

    assert ids(found) == ["rollout"] and not ana.person.modal
    for card in (second, found):
        thread = await ana.run_from(ana.person.press(card, "Run"))
        assert thread.ts == root.ts
        await thread.question("the outage")

    await ana.person.open_home()
    home = await ana.until(lambda: ana.person.home)
    assert ids(home) == ids(first) and "more than fits" not in home.words
    assert ids(await ana.reply_to(ana.person.press(home, "Next"))) == ids(second)
    await ana.person.press(home, "Search")
    assert ids(await ana.reply_to(ana.person.submit({"words": "service"}))) == ["rollout"]


@pytest.mark.platforms("teams")
@pytest.mark.parametrize("is_targeted", [True, False])
async def test_teams_turns_the_page_in_place_and_runs_where_it_was_asked(
    many, ana, teams, is_targeted
):
    if not is_targeted:
        teams.targeting = "refused"
    first = await ana.ask("list")
    second = (await ana.person.press(first, "Next")).shown

    assert ana.person.private == [first]
    assert ids(second) == [f"aa-{number}" for number in range(10, 20)]
    dialog = (await ana.person.press(second, "Search")).shown
    found = await ana.reply_to(ana.person.press(dialog, "Search", {"words": "service"}))
    assert ids(found) == ["rollout"]
    # A dialog does not say which card opened it, so in the personal chat its results stay there.
    for card in (second, found) if is_targeted else (second,):
        thread = await ana.run_from(ana.person.press(card, "Run"))
        assert thread.conversation.startswith(f"{TEAMS_CHANNEL};")


async def test_a_long_skill_goes_to_redis_once_and_again_if_it_has_gone(
    deployment, ana, model, redis
):
    folder = deployment.folder / "skills/handbook"
    folder.mkdir()
    (folder / "SKILL.md").write_text("---\ndescription: The handbook.\n---\nAnswer from it.")
    (folder / "rules.md").write_text("A rule. " * 100_000)
    await deployment.serve()

    async def bytes_of_turn(reply):
        before = await traffic(redis)
        model.script(reply)
        await ana.person.mention("handbook what now?")
        await ana.until(lambda: any(message.words == reply for message in ana.slack.messages))
        return await traffic(redis) - before

    assert await bytes_of_turn("One.") > 800_000
    assert await bytes_of_turn("Two.") < 200_000
    (pinned,) = await redis.keys(keys.skill("*"))
    assert await redis.hget(pinned, "runs") == "2"
    await redis.delete(pinned)
    assert await bytes_of_turn("Three.") > 800_000
    assert "A rule." in await redis.hget(pinned, "json")
