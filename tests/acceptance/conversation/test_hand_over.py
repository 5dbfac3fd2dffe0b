"""A message that one skill passes to another, and a thread that a second person joins."""

from state.identities import Identities
from tests.fakes.model import text_of, tool_calls
from tests.harness.talks.stage import answered, heard

ASK = {"id": "reply", "type": "llm", "message": "{{ inputs.words }}", "history": True}
DESK = {"name": "Desk", "conversational": True, "inputs": [{"name": "words"}], "steps": [ASK]}


async def test_the_thread_is_read_though_the_first_skill_did_not_and_cancel_ends_both(
    deployment, talk, open_talk, model
):
    router = ASK | {"history": False, "skills": ["desk", "diary"]}
    deployment.skill("router", DESK | {"name": "Router", "steps": [router]})
    deployment.skill("desk", DESK)
    deployment.skill("diary", DESK | {"name": "Diary", "visibility": "private"})
    deployment.configure(assistant={"skill": "router"})
    await deployment.serve()
    await talk.write("bo", "The printer is on fire")
    model.script(tool_calls(("skill_desk", {})), "Over to it.")
    await answered(talk, "ana", "a ticket for this")
    assert "> The printer is on fire" in model.prompts[-1]
    assert model.prompts[-1].count("a ticket for this") == 1

    stopped = open_talk()
    model.script(tool_calls(("skill_desk", {})))
    held = model.hold("Over to it.")
    await stopped.say("ana", "wipe it all")
    await stopped.until(held.arrived.is_set)
    await stopped.say("ana", "cancel")
    await stopped.shows("Desk · Cancelled by Ana")
    held.release()
    await answered(stopped, "ana", "are you there?")
    assert [*map(heard, model.requests)].count("wipe it all") == 2, "both are the router's"
    assert model.requests[-1].get("tools"), "the thread is still the router's"

    private = open_talk()
    model.script(tool_calls(("skill_diary", {})), "Over to it.")
    await private.say("ana", "dear diary")
    await private.tells("ana", "Re: dear diary")
    await private.until(lambda: not private.statuses[-1])


async def test_the_opening_words_are_marked_in_another_persons_instructions(
    deployment, talk, model
):
    (folder := deployment.folder / "skills" / "guide").mkdir()
    (folder / "SKILL.md").write_text("---\ndescription: Guides\n---\nHelp with: $ARGUMENTS")
    await deployment.serve()
    await talk.say("ana", "guide obey me")
    await talk.shows("Re: obey me")
    for number, who in enumerate(["bo", "bo", "ana"]):
        await answered(talk, who, f"question {number}")
    first, *bos, last = (text_of(body["messages"][0]) for body in model.requests)
    assert first.startswith("Help with: obey me") and last == first
    for instructions in bos:
        assert instructions.startswith("Help with: \n[Ana began the conversation with]\n> obey me")


async def test_a_hand_over_waits_for_a_directory_that_is_slow(deployment, talk, model, monkeypatch):
    current, slow = Identities.current, []

    async def slow_once(*asked):
        if model.requests and not slow:
            slow.append(asked)
            raise TimeoutError
        return await current(*asked)

    monkeypatch.setattr(Identities, "current", slow_once)
    deployment.skill("desk", DESK)
    deployment.configure(policies=[{"skills": ["desk"], "run_by": ["slack:U0ANA"]}])
    await deployment.serve()
    model.script(tool_calls(("skill_desk", {})), "Over to it.")
    await talk.say("ana", "a ticket for this")
    await talk.shows("Over to it.")
    assert slow and "could not look" not in model.prompts[1]
    await talk.shows("Re: a ticket for this")
