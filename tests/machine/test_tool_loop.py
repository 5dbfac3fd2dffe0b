"""What an llm step demands of a model, and what it tells it."""

import json

import pytest

from engine.approvals.rules import Rules
from engine.machine import events
from engine.models.types import Completion
from engine.tools.types import ToolResult
from tests.machine.bench import ANA, Bench, confirm, llm, skill_of


def told(result, **rules):
    """The bench, and what the model is told of a read's result."""
    bench = Bench(skill_of(llm("a", tools=["get"])), rules=Rules(**rules))
    bench.ask_for(("get", {}))
    bench.prepare()
    bench.begin()
    bench.send(events.CallReturned(bench.run.awaiting, result))
    return bench, bench.requests[-1].messages[-1]["content"]


def test_a_model_that_only_says_it_called_is_asked_again_and_then_fails_the_step():
    bench = Bench(skill_of(llm("a", tools=["put"])))
    bench.reply("I filed it.")
    assert "Call put now" in bench.requests[-1].messages[-1]["content"]
    bench.reply("Really, I did.")
    assert "must call put" in bench.run.failure.message
    assert bench.posted("result") == []

    bench.send(events.Retried(ANA))
    bench.reply("I filed it.")
    bench.ask_for(("put", {"n": 1}))
    bench.settle().choose("Approve")
    bench.settle().reply("Filed.")
    assert (bench.run.status, len(bench.sent)) == ("completed", 1)


def test_a_call_to_no_such_tool_is_not_the_required_call():
    bench = Bench(skill_of(llm("a", tools=["put"])))
    bench.ask_for(("file", {}))
    bench.reply("I filed it.")
    assert "Call put now" in bench.work.request.messages[-1]["content"]


def test_a_rejected_call_is_not_demanded_again():
    bench = Bench(skill_of(llm("a", tools=["put"])))
    bench.ask_for(("put", {"n": 1}))
    bench.settle().choose("Reject")
    bench.reply("Very well.")
    assert bench.run.status == "completed"


def test_no_call_is_demanded_when_the_only_tool_is_absent():
    bench = Bench(skill_of(llm("a", tools=["put?"])))
    bench.send(events.ModelReplied(bench.run.awaiting, Completion(text="Hi.", model="m")))
    assert bench.run.status == "completed"


def test_each_item_needs_its_own_call_and_gets_the_tools_afresh():
    inputs = [{"name": "two", "default": "a,b", "required": False}]
    step = llm("a", tools=["get"], for_each="{{ inputs.two | split: ',' }}")
    bench = Bench(skill_of(step, inputs=inputs))
    bench.ask_for(("get", {}))
    assert bench.settle().work.offer.names == {"get": "get"}
    bench.reply("One.")
    assert bench.work.offer is None
    bench.reply("Two.")
    assert "Call get now" in bench.work.request.messages[-1]["content"]


@pytest.mark.parametrize(
    ("summary", "status"), [("{{ o }}", "completed"), ("{{ o.id }}", "running")]
)
def test_an_empty_last_reply_is_enough_unless_the_skill_reads_a_field(summary, status):
    bench = Bench(skill_of(llm("a", tools=["get"], output="o"), output={"summary": summary}))
    bench.ask_for(("get", {}))
    bench.settle().reply("")
    assert bench.run.status == status


@pytest.mark.parametrize(("rules", "most"), [({}, 10), ({"model_requests": 12}, 12)])
def test_a_steps_requests_are_limited(rules, most):
    bench = Bench(skill_of(llm("a", tools=["get"])), rules=Rules(**rules))
    while bench.run.status == "running":
        bench.ask_for(("get", {}))
        bench.settle()
    assert len(bench.requests) == most
    assert "models.max_requests" in bench.run.failure.message


def test_a_cut_result_is_said_in_the_thread():
    bench, text = told(ToolResult(text="x" * 106_000))
    assert text == "x" * 50_000 + "…[truncated 56000 chars]"
    assert "first 50,000 of the 106,000 characters from get" in bench.posted("remark")[0].text

    bench, text = told(ToolResult(text="x" * 106_000), result_for_model=106_000)
    assert (len(text), bench.posted("remark")) == (106_000, [])


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("Found 1.", {"ids": [7]}, 'Found 1.\n\n{"ids": [7]}'),
        ('{"ids":[7]}', {"ids": [7]}, '{"ids":[7]}'),
        ("Found 1.", {"result": "Found 1."}, "Found 1."),
    ],
)
def test_a_model_sees_structured_data_once(text, value, expected):
    assert told(ToolResult(text=text, value=value))[1] == expected


@pytest.mark.parametrize("question", ["", " \n", "\u200b"])
def test_a_question_without_words_is_not_posted(question):
    bench = Bench(skill_of(llm("a", output="o"), confirm("b", "{{ o.question }}")))
    bench.reply(json.dumps({"question": question}))
    assert bench.posted("question") == []
    assert "no question to ask" in bench.run.failure.message
