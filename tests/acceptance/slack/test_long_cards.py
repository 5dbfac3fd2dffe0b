"""A card of several messages, which an earlier version may have cut in other places."""

import json

from state import keys
from tests.harness.waiting import eventually

LINES = [f"line {number} of the file" for number in range(1200)]


def long_write(deployment):
    params = {"filePath": "a.md", "content": "\n".join(LINES)}
    step = {"id": "save", "type": "tool", "tool": "skiller_createFile", "params": params}
    step["approval"] = {"approvers": ["slack:U0ANA", "slack:U0BO"], "quorum": 2}
    deployment.skill("long", {"name": "Long", "steps": [step]})


async def forget(redis, thread, note, field):
    """Leave a note as format 1 wrote it."""
    cards = keys.cards(thread.run_id)
    stored = json.loads(await eventually(lambda: redis.hget(cards, note)))
    del (stored[0] if isinstance(stored, list) else stored)[field]
    await redis.hset(cards, note, json.dumps(stored, separators=(",", ":")))


async def test_no_line_is_lost_unannounced(deployment, ana, bo, slack, redis):
    slack.rate_limits = False
    long_write(deployment)
    await deployment.serve()

    ours = await ana.start("long")
    card = await ours.question()
    await ana.person.press(card, "Approve")
    await ours.shows("1 so far")
    await bo.person.press(card, "Approve")
    await ours.settled(card)
    assert [line for line in ours.text.splitlines() if line in LINES] == LINES

    older = await ana.start("long")
    card = await older.question()
    await forget(redis, older, "q1", "part")
    await ana.person.press(card, "Approve")
    await eventually(lambda: no_edits_left(redis, older))
    assert (await older.question()).words == card.words
    await bo.person.press(card, "Approve")
    assert "may repeat or skip" in (await older.settled(card)).words

    def is_last(params):
        return LINES[-1] in json.dumps(params["blocks"])

    busy = slack.fail("chat.postMessage", "ratelimited", when=is_last, retry_after=1)
    half_posted = await ana.start("long")
    await eventually(lambda: has_failed_once(redis, half_posted))
    await forget(redis, half_posted, "progress", "sent")
    await half_posted.question()
    shown = [line for line in half_posted.text.splitlines() if line in LINES]
    assert busy.hits == 1 and len(shown) > len(LINES) and shown[-len(LINES) :] == LINES


async def no_edits_left(redis, thread):
    return not await redis.exists(keys.edits(thread.run_id))


async def has_failed_once(redis, thread):
    return '"failures":1' in (await redis.hget(keys.cards(thread.run_id), "progress") or "")
