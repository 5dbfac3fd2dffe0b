import pytest

from engine.approvals.rules import Rules
from engine.machine import events
from engine.people import Place
from engine.refusal import Refused
from tests.machine.bench import ANA, Bench, call, llm, skill_of, tool

OPS = Place(surface="slack", conversation="C9")
GO_ON = {"action": "continue"}


def message(text, id="tell", **keys):
    return {"id": id, "type": "message", "message": text, **keys}


def gate(when, text="No.", **keys):
    return {"id": "gate", "type": "fail", "when": when, "message": text, **keys}


def test_a_message_is_posted_for_each_item_and_the_run_goes_on():
    attach = {"name": "../{{ item }}\n.csv", "content": "{{ item }}"}
    step = message("Hi {{ item }}", for_each=["a", "b"], to="ops", attach=attach, output="said")
    bench = Bench(skill_of(step), rules=Rules(destinations={"ops": OPS}))
    assert [(s.text, s.place, s.file.name, s.file.content) for s in bench.posted("say")] == [
        ("Hi a", OPS, ".._a .csv", "a"),
        ("Hi b", OPS, ".._b .csv", "b"),
    ]
    assert (bench.run.status, bench.outputs) == ("completed", {"said": ["Hi a", "Hi b"]})


@pytest.mark.parametrize(
    ("when", "status", "words"),
    [
        ('outputs.check == "done"', "failed", "No."),
        ('outputs.check == "other"', "completed", None),
        ("outputs.check.verdict == 1", "failed", '"outputs.check.verdict" is undefined'),
        ("outputs.check > 0", "failed", '">" cannot compare "done" with 0'),
        ("totalSteps contains 1", "failed", '"contains" cannot compare 3 with 1'),
        ("outputs.check.verdict | default: false", "completed", None),
    ],
)
def test_a_gate_in_doubt_fails_the_run_whatever_its_callers_say(when, status, words):
    steps = tool("check", "get", output="check"), gate(when), tool("after", "get_after")
    kid = skill_of(*steps, id="kid", on_error="continue")
    caller = call("c", error_handler=GO_ON, retry_policy={"max_attempts": 3})
    bench = Bench(skill_of(caller, tool("tidy", "get_tidy", always=True), called=[kid])).settle()
    assert bench.run.status == status
    after = [] if words else ["get_after"]
    assert [sent["tool"] for sent in bench.sent] == ["get", *after, "get_tidy"]
    if words:
        assert (bench.run.failure.step, words in bench.run.failure.message) == ("c/gate", True)


def test_retry_cannot_pass_a_gate():
    bench = Bench(skill_of(gate("totalSteps > 1"), tool("after")))
    assert bench.posted("farewell")[0].number == 0
    with pytest.raises(Refused, match="Start it again"):
        bench.send(events.Retried(ANA))


@pytest.mark.parametrize(("keys", "results"), [({}, 0), ({"to": "ops"}, 1)])
def test_the_thread_reads_a_reply_once(keys, results):
    steps = llm("write", output="draft"), message("{{ outputs.draft }}", **keys)
    bench = Bench(skill_of(*steps), rules=Rules(destinations={"ops": OPS}))
    bench.reply("Words")
    assert (len(bench.posted("result")), bench.posted("say")[0].text) == (results, "Words")
