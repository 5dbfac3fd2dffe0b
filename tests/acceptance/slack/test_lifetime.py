"""A run over time: edited skills, unanswered questions, retention and newer replicas."""

import asyncio
import json

from tests.harness.waiting import eventually


async def test_a_run_keeps_the_content_it_started_with_and_the_next_gets_the_edit(
    deployment, ana, model
):
    def write(edition):
        steps = [
            {"id": "check", "type": "confirmation", "message": f"Ready for {edition}?"},
            {"id": "say", "type": "llm", "file": "say.md"},
        ]
        manifest = {"name": "Edited", "steps": steps, "output": {"summary": f"End of {edition}"}}
        deployment.skill("edited", manifest, {"say.md": f"Prompt of {edition}"})

    model.respond = lambda body: "Said."
    write("one")
    first = await deployment.serve()
    old = await ana.start("edited")
    await old.question("Ready for one?")

    write("two")
    new = await ana.start("edited")
    await new.question("Ready for two?")
    await first.stop()
    await deployment.serve()

    for thread, edition in [(old, "one"), (new, "two")]:
        await thread.choose("Continue")
        await thread.shows(f"End of {edition}")
    assert model.prompts == ["Prompt of one", "Prompt of two"]


async def test_an_unanswered_question_ends_the_run_visibly(deployment, ana):
    deployment.configure(question_timeout="2s")
    await deployment.serve()
    thread = await ana.start("gate")
    card = await thread.question()

    await thread.ends("expired")

    assert "Nobody answered" in (await thread.settled(card)).words
    assert "Nobody answered" in (await ana.reply_to(ana.person.press(card, "Open"))).words
    assert "The gate is open." not in thread.text


async def test_a_timely_answer_stands_though_the_next_step_outlasts_the_timeout(
    deployment, ana, model
):
    deployment.configure(question_timeout="2s")
    await deployment.serve()
    model.script("A draft.")
    thinking = model.hold("Polished.")
    thread = await ana.start("note tides")
    await thread.choose("Keep")

    await (await ana.start("gate")).ends("expired")  # so the first deadline has passed too
    thinking.release()

    await thread.ends("completed")
    assert "nobody answered" not in thread.text.lower()
    assert len(model.requests) == 2


async def test_at_the_deadline_the_answer_or_the_timeout_wins_and_the_card_says_which(
    deployment, ana, slack
):
    slack.rate_limits = False
    deployment.configure(question_timeout="2s")
    await deployment.serve()

    async def race(thread, card, delay):
        await asyncio.sleep(delay)
        await ana.person.press(card, "Open")
        answered = "chose “Open”" in (await thread.settled(card)).words
        await thread.ends("completed" if answered else "expired")
        # An expired card has the ending's words too, so `ends` can return early.
        await ana.until(lambda: len(thread.messages) > 1)
        assert len(thread.messages) == 2
        assert ("The gate is open." in thread.text) == answered

    async with asyncio.TaskGroup() as races:
        for delay in (1.9, 1.94, 1.97, 1.99, 2.02):
            thread = await ana.start("gate")
            races.create_task(race(thread, await thread.question(), delay))


async def test_an_ended_run_is_forgotten_after_retention_and_a_waiting_one_is_not(
    deployment, ana, redis
):
    deployment.configure(retention="1s")
    await deployment.serve()
    waiting, ended = await ana.start("gate"), await ana.start("gate")
    await ended.choose("Open")
    await ended.ends("completed")

    async def is_forgotten():
        return not await redis.keys(f"sr:*{ended.run_id}*")

    await eventually(is_forgotten)

    assert "no run" in (await ana.ask(f"status {ended.run_id}")).words
    assert ended.run_id not in (await ana.ask("runs")).words
    await deployment.serve()  # which has the skill in no cache
    await waiting.choose("Open")
    await waiting.shows("The gate is open.")


async def test_a_run_stored_by_a_newer_version_is_left_untouched(deployment, ana, redis):
    deployment.configure(question_timeout="2s")
    await deployment.serve()
    thread = await ana.start("gate")
    card = await thread.question()
    key = f"sr:run:{thread.run_id}"
    current = await redis.hgetall(key)
    changed = json.loads(current["json"]) | {"added_later": True}
    await redis.hset(key, mapping={"format": 999, "json": json.dumps(changed)})
    newer = await redis.hgetall(key)

    assert (await ana.person.press(card, "Open")).status == 503
    assert "not confirmed" in (await ana.until(lambda: ana.person.private))[-1].words.lower()
    assert "not confirmed" in (await ana.ask(f"cancel {thread.run_id}")).words.lower()
    await (await ana.start("loop")).ends("expired")  # so the newer run's timer has come too

    assert await redis.hgetall(key) == newer
    assert thread.messages[0].labels == card.labels
    # A replica that can read the run finds its timer still there.
    await redis.hset(key, mapping=current)
    await thread.ends("expired")
