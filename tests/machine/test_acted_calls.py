"""Small models write calls, and even their results, as text, and repeat calls that worked."""

import pytest

from engine.approvals.policies import Policy
from engine.approvals.rules import Rules
from engine.machine import events
from engine.models.types import Completion, Offer
from tests.machine.bench import Bench, llm, skill_of

OFFER = Offer(names={"put": "put"}, definitions=[{"name": "put"}])


def turn_that_says(*replies):
    bench = Bench(skill_of(llm("a", tools=["*"]), conversational=True, inputs=[WORDS]))
    for text in replies:
        completion = Completion(text=text, model="small")
        bench.send(events.ModelReplied(bench.run.awaiting, completion, OFFER))
    return bench


WORDS = {"name": "words", "default": "File it."}


@pytest.mark.parametrize(
    "acted",
    [
        '<tool_response>\n{"result": {"title": "Front door squeaks"}}\n</tool_response>',
        'Filing it.\n<tool_call>[{"name": "put", "arguments": {}}]</tool_call>',
        '{"name": "put", "arguments": {"n": 1}}',
        "[The result of your call of put {}]\n> Filed as 12.",
    ],
)
def test_an_acted_call_is_never_shown(acted):
    mended = turn_that_says(acted, "I cannot file it.")
    assert [result.text for result in mended.posted("result")] == ["I cannot file it."]

    stubborn = turn_that_says(acted, acted)
    assert stubborn.posted("result") == []
    assert "nothing was done" in stubborn.run.failure.message


@pytest.mark.parametrize(
    "reply", ["Models write `<tool_call>` first.", "```\n<tool_call>\n```", '{"name": "Ana"}']
)
def test_talk_about_calls_is_shown(reply):
    assert len(turn_that_says(reply).posted("result")) == 1


def test_a_turn_makes_the_same_write_once_and_reads_as_often_as_it_likes():
    skill = skill_of(llm("a", tools=["put", "get"]), conversational=True, inputs=[WORDS])
    bench = Bench(skill, rules=Rules(policies=(Policy(approval="none"),)))
    for call in [("put", {"n": 1}), ("get", {}), ("put", {"n": 1})] * 2:
        bench.ask_for(call)
        bench.settle()
    assert "already made" in bench.requests[-1].messages[-1]["content"]
    bench.ask_for(("put", {"n": 2}))
    bench.settle().reply("Filed.")
    assert [(each["tool"], each["arguments"]) for each in bench.sent] == [
        ("put", {"n": 1}),
        ("get", {}),
        ("get", {}),
        ("put", {"n": 2}),
    ]
