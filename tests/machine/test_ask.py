"""The ask step in the machine."""

import jsonschema
import pytest

from engine import limits
from engine.approvals.roster import Roster
from engine.approvals.rules import Rules
from engine.machine import events
from engine.people import Person
from engine.refusal import InvalidValues, Refused
from engine.skills.schema import json_schema
from tests.machine.bench import ANA, BO, THREAD, Bench, call, confirm, load, skill_of

CROWD = [Person(surface="slack", id=f"U9{n}", name=f"P{n}") for n in range(limits.ASKED + 1)]


def ask(id="poll", **keys):
    keys = {"people": ["slack:U1", "slack:U2"], "output": id} | keys
    form = {} if "fields" in keys else {"options": ["Yes", "No"]}
    return {"id": id, "type": "ask", "message": "Well?", **form, **keys}


def find(bench, *people, unlisted=()):
    bench.send(events.PeopleFound(bench.work.id, {bench.work.principals[0]: people}, unlisted))
    return bench


def test_time_running_out_completes_it_and_the_missing_can_be_asked_again():
    fields = [{"name": "n", "type": "number"}, {"name": "sure", "type": "boolean", "default": "no"}]
    first = ask(options=["Yes", "No"], fields=fields, timeout="2h", remind_after="1h")
    again = [ask(id, people=f"{{{{ outputs.{of}.missing }}}}") for id, of in ("bp", "cb")]
    bench = find(Bench(skill_of(first | {"output": "p"}, *again)), ANA, BO, unlisted=["x@y.z"])
    with pytest.raises(InvalidValues, match="must be a number"):
        bench.choose("Yes", values={"n": "many"})
    with pytest.raises(Refused, match="Words cannot"):
        bench.send(events.Answered(ANA, THREAD, 1, 0, {"n": "1"}, in_words=True))
    bench.choose("Yes", values={"n": "1"})
    bench.choose("No", values={"n": "2"})
    for seconds in (3600, 1, 3599):
        bench.wait(seconds)

    assert [r.detail["people"] for r in bench.recorded("reminded")] == [["Bo"]]
    ana, bo = ({"id": p.id, "name": p.name, "email": None} for p in (ANA, BO))
    assert bench.outputs["p"] == {
        "answers": [{"by": ana, "fields": {"n": 2, "sure": False}, "selectedOption": "No"}],
        "missing": [bo, {"id": "x@y.z", "name": "x@y.z", "email": None}],
        "counts": {"Yes": 0, "No": 1},
    }
    assert bench.work.principals == ["slack:U2", "x@y.z"]
    find(bench, BO).choose("Yes", by=BO)
    bench.send(events.PeopleFound(bench.work.id, {}))
    assert bench.outputs["c"] == {"answers": [], "missing": [], "counts": {"Yes": 0, "No": 0}}
    assert bench.run.status == "completed"


def test_answers_outlast_a_failure_and_retry_but_not_their_item():
    kid = skill_of(ask(for_each=[1, 2]), id="kid")
    bench = find(Bench(skill_of(call("go", timeout="1m", output="got"), called=[kid])), ANA, BO)
    bench.choose("No", by=BO)
    bench.wait(60)
    assert bench.run.status == "failed"
    bench.send(events.Retried(ANA))
    bench.choose("Yes")
    find(bench, ANA, BO).choose("Yes")
    bench.choose("Yes", by=BO)
    counts = [each["counts"] for each in bench.outputs["got"]["poll"]]
    assert counts == [{"Yes": 1, "No": 1}, {"Yes": 2, "No": 0}]


@pytest.mark.parametrize(
    ("people", "found", "why"),
    [
        ("all", None, '"anyone", which "all" includes'),
        ("{{ 'anyone' }}", None, "must name someone in particular"),
        ("slack:S1", CROWD, "more than 100 people, which is the limit, so nobody was asked"),
        ("x@y.z", [], "x@y.z could not be asked"),
    ],
)
def test_it_fails_before_anyone_is_asked(people, found, why):
    rules = Rules(roster=Roster(groups={"all": ("staff",), "staff": ("anyone",)}))
    bench = Bench(skill_of(ask(people=people), on_error="continue"), rules=rules)
    if found is not None:
        find(bench, *found, unlisted=[] if found else [people])
    assert why in bench.run.failure.message
    assert not bench.posted("question")


def test_the_longest_answers_of_the_most_people_fit_the_output():
    bench = find(Bench(skill_of(ask(fields=[{"name": "text"}]))), *CROWD[1:])
    with pytest.raises(InvalidValues, match="can have 9,000 characters"):
        bench.choose("Answer", by=CROWD[1], values={"text": "x" * 9000})
    for person in CROWD[1:]:
        event = events.Answered(person, THREAD, 1, 0, {"text": "x" * 8980})
        bench.send(event)
    assert len(bench.outputs["poll"]["answers"]) == limits.ASKED


def test_only_an_ask_takes_plain_labels_in_the_loader_and_the_schema():
    validator = jsonschema.Draft202012Validator(json_schema())
    labels = {"options": ["Pizza", 1, True]}
    for step, is_valid in ((ask(**labels), True), (confirm("c", **labels), False)):
        assert validator.is_valid({"name": "Demo", "steps": [step]}) == is_valid
        assert bool(load({"steps": [step]}).skill) == is_valid
    assert Bench(skill_of(ask(**labels))).skill.steps[0].options[2].label == "true"
