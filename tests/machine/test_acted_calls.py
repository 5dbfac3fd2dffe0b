"""Small models write calls, and even their results, as text. Nobody may take that for a deed."""

import pytest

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
