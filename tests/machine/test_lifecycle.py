"""The seven steps around a skill's own: prices, memory, the model, permissions and charges."""

import pytest

from engine.approvals.policies import Policy
from engine.approvals.rules import Rules
from engine.credits import Price
from engine.machine import events
from engine.machine.effects import PrepareCall, Purchase, Retrieve
from engine.models.types import Completion, Spend
from engine.refusal import Refused
from engine.skills.sections import Permissions
from tests.machine.bench import ANA, BO, Bench, call, llm, skill_of

PRICE = Price(skill="demo", plan="one_time", credits=5)
RECALL = [{"collection": "runbooks", "query": "about {{ skill.id }}"}]
SPEND = Spend(model="m", tokens=10, credits=0.01)


def kid(*steps, **keys):
    return skill_of(*steps, **keys).model_copy(update={"id": "kid"})


def granting(*skills):
    return Rules(policies=(Policy(skills=list(skills), memory=["runbooks"]),))


def test_a_models_call_to_an_undeclared_tool_is_refused_and_the_model_is_told():
    bench = Bench(skill_of(llm("a", tools=["get"]), permissions={"tools": ["get", "put"]}))
    bench.ask_for(("put", {"n": 1}))
    assert not any(isinstance(effect, PrepareCall) for effect in bench.settle().effects)
    assert "There is no tool put" in bench.requests[-1].messages[-1]["content"]


def test_permissions_hold_at_run_time_for_a_skill_that_the_loader_never_saw():
    narrow = {"permissions": Permissions(), "on_error": "continue"}
    bench = Bench(skill_of(llm("a", tools=["get"])).model_copy(update=narrow))
    bench.ask_for(("get", {}))
    assert (bench.settle().sent, bench.run.status) == ([], "failed")
    assert "permissions.tools" in bench.run.failure.message

    bench = Bench(skill_of(call("c"), called=[kid(llm("a"))]).model_copy(update=narrow))
    assert "permissions.skills" in bench.run.failure.message

    recalling = skill_of(llm("a"), memory=RECALL).model_copy(update=narrow)
    assert "permissions.memory" in Bench(recalling, rules=granting("demo")).run.failure.message


@pytest.mark.parametrize("rules", [Rules(), granting("other")])
def test_an_ungranted_collection_refuses_the_start(rules):
    with pytest.raises(Refused, match='No policy grants the memory collection "runbooks"'):
        Bench(skill_of(llm("a"), memory=RECALL), rules=rules)


def test_a_child_reads_no_ungranted_collection_whatever_on_error_says():
    child = kid(llm("a"), memory=RECALL)
    bench = Bench(skill_of(call("c"), llm("b"), called=[child], on_error="continue"))
    assert "No policy grants" in bench.run.failure.message
    assert not bench.requests
    assert not any(isinstance(effect, Retrieve) for effect in bench.effects)


def test_the_price_is_agreed_by_the_requester_and_paid_before_memory_and_the_model():
    skill = skill_of(llm("a", "Use {{ memory.runbooks[0].text }}"), memory=RECALL)
    bench = Bench(skill, rules=granting("demo"), owed=[PRICE])
    assert "5 credits" in bench.run.question.text
    assert bench.work is None
    with pytest.raises(Refused):
        bench.choose("Buy", by=BO)

    bench.choose("Buy")
    assert isinstance(bench.work, Purchase)
    bench.send(events.Purchased(bench.work.id, [PRICE]))
    assert [query.text for query in bench.work.queries] == ["about demo"]
    passages = {"runbooks": [{"text": "the lever", "source": "a.md"}]}
    bench.send(events.Retrieved(bench.work.id, passages))
    assert bench.requests[0].messages[-1]["content"] == "Use the lever"


def test_a_declined_price_buys_nothing():
    bench = Bench(skill_of(llm("a")), owed=[PRICE])
    bench.choose("Cancel")
    assert (bench.run.status, bench.requests) == ("aborted", [])
    assert not any(isinstance(effect, Purchase) for effect in bench.effects)


def test_a_steps_own_model_wins_over_the_skills_mode():
    bench = Bench(skill_of(llm("a"), llm("b", model="big"), models={"mode": "fast"}))
    bench.reply("Done.")
    assert [(r.model, r.mode) for r in bench.requests] == [(None, "fast"), ("big", None)]


def test_a_callers_limit_covers_its_child_and_neither_on_error_nor_retry_moves_past_it():
    child = kid(llm("a"), llm("b"))
    keys = {"limits": {"credits": 0.01}, "on_error": "continue"}
    bench = Bench(skill_of(call("c"), called=[child], **keys))
    bench.reply("One.")
    bench.send(events.Retried(ANA))
    assert (bench.run.status, len(bench.requests)) == ("failed", 1)
    assert "demo has used 0.01 credits" in bench.run.failure.message


def test_a_childs_limit_counts_only_its_own_use():
    child = kid(llm("b"), limits={"credits": 0.01})
    bench = Bench(skill_of(llm("a"), call("c"), called=[child]))
    bench.reply("One.")
    bench.reply("Two.")
    assert bench.run.status == "completed"
    assert [record.detail["skill"] for record in bench.recorded("charged")] == ["demo", "kid"]


@pytest.mark.parametrize("usable", [True, False])
def test_a_call_is_charged_once_even_if_the_run_was_cancelled_meanwhile(usable):
    bench = Bench(skill_of(llm("a")))
    effect = bench.work.id
    bench.send(events.Cancelled(ANA))
    replied = events.ModelReplied(effect, Completion(text="Late.", model="m", spend=SPEND))
    for _ in range(2):
        bench.send(replied if usable else events.WorkFailed(effect, "Cut off.", SPEND))
    assert (bench.run.usage.credits, len(bench.recorded("charged"))) == (0.01, 1)
    assert bench.run.status == "cancelled"
