"""Whatever befalls a turn, the messages behind it are answered."""

import math

from state import keys
from state.commit.jobs import SET_ASIDE
from tests.harness.talks.stage import answered, replies, told
from tests.harness.waiting import eventually


async def held_with_one_behind(talk, model):
    held = model.hold("Re: first")
    await talk.say("ana", "first")
    await talk.until(held.arrived.is_set)
    await talk.say("bo", "second")
    return held


async def working(redis):
    [line] = await redis.keys(keys.line("*"))
    return await redis.lindex(line, 0)


async def test_when_the_post_that_ends_it_is_set_aside(deployment, talk, model, slack, redis):
    await deployment.serve()
    held = await held_with_one_behind(talk, model)
    run = await working(redis)
    posting = slack.fail("chat.postMessage", "hold", stored=True)
    held.release()
    await talk.until(lambda: posting.hits)
    # As five workers leave it that died just after the reply was posted.
    async with redis.pipeline() as pipe:
        pipe.lpop(keys.posts(run)).delete(keys.claim(f"{run}:post"))
        pipe.sadd(keys.attempts(f"{run}:post"), *range(SET_ASIDE))
        await pipe.execute()
    await talk.shows("set aside")
    await talk.shows("Re: second")


async def test_when_its_run_is_removed_before_its_reply_can_be_posted(
    deployment, talk, model, slack
):
    deployment.configure(retention="1s")
    await deployment.serve()
    held = await held_with_one_behind(talk, model)
    first = lambda call: "Re: first" in str(call)  # noqa: E731
    slack.fail("chat.postMessage", "internal_error", when=first, times=math.inf)
    held.release()
    await talk.shows("Re: second")


async def test_when_its_reply_is_given_up_or_redis_is_full(
    deployment, talk, open_talk, model, slack, redis_server
):
    await deployment.serve()
    held = await held_with_one_behind(talk, model)
    slack.fail("chat.postMessage", "restricted_action")
    held.release()
    await talk.tells("ana", "Re: first")
    await talk.shows("Re: second")

    talk = open_talk()
    held = await held_with_one_behind(talk, model)
    posting = slack.fail("chat.postMessage", "hold", stored=True)
    held.release()
    await talk.until(lambda: posting.hits)
    refusals = redis_server.refusals()
    with redis_server.full():
        posting.release()
        await eventually(lambda: redis_server.refusals() > refusals + 3)
    await talk.shows("Re: second")
    assert replies(talk) == ["first", "second"]


async def test_when_the_thread_that_it_opened_is_deleted(deployment, talk, model, slack, redis):
    await deployment.serve()
    held = model.hold("Re: first")
    await talk.people["ana"].command("assistant first")
    await talk.until(held.arrived.is_set)
    [root] = slack.visible(talk.channel)
    talk.ts = root.ts
    await talk.say("bo", "second")
    for message in [talk.latest, root]:
        slack.delete(message)
    held.release()
    await talk.until(lambda: [m for m in slack.messages if m.words == "Re: second"])

    async def is_tidy():
        return not await redis.keys(keys.line("*"))

    await eventually(is_tidy)


async def test_when_it_cannot_be_placed_and_is_retried(deployment, talk, model, slack):
    await deployment.serve()
    await answered(talk, "ana", "first")
    step = {"id": "reply", "type": "llm", "message": "{{ inputs.words }}"}
    diary = {"name": "Diary", "conversational": True, "visibility": "private", "steps": [step]}
    deployment.skill("diary", diary | {"inputs": [{"name": "words"}]})
    await deployment.serve()
    slack.fail("conversations.open", "user_disabled")
    failure = await told(talk, "ana", "diary second")
    await answered(talk, "bo", "third")
    await talk.press("ana", failure, "Retry")
    await talk.tells("ana", "Re: second")
    await answered(talk, "bo", "fourth")
    assert replies(talk) == ["first", "third", "fourth"]
