"""What the loader makes of messages, failing, asking many people, parallel items and keys."""

import pytest

from engine.skills.reads import reads_of
from tests.machine.bench import load

INPUTS = [{"name": "service"}, {"name": "owner", "type": "person"}]
SAY = {"id": "say", "type": "message", "message": "Hello"}
FAIL = {"id": "gate", "type": "fail", "message": "No", "when": "inputs.service"}
ASK = {"id": "ask", "type": "ask", "message": "Well?", "people": ["team"], "output": "said"}
FORM = ASK | {"fields": [{"name": "update"}]}
PIZZA = {"label": "Pizza", "action": "continue"}
POLL = ASK | {"options": [PIZZA]}
TOOL = {"id": "pay", "type": "tool", "tool": "pay", "for_each": [1, 2]}
LLM = {"id": "think", "type": "llm", "message": "Think", "output": "plan"}


def without(step, key):
    return {k: v for k, v in step.items() if k != key}


def saying(text):
    return SAY | {"message": text}


def problems(*steps, **keys):
    loaded = load({"inputs": INPUTS, "steps": list(steps), **keys})
    return [(problem.level, problem.message) for problem in loaded.problems]


def test_a_skill_with_every_key_loads_without_a_word():
    loop = "{% for a in said.answers %}{{ a.by.name }}: {{ a.fields.update }}{% endfor %}"
    assert not problems(
        LLM | {"for_each": [1, 2], "parallel": 2},
        TOOL | {"parallel": 20, "approval": {"each": True}},
        FORM | {"to": "dm", "people": ["team", "{{ inputs.owner }}"], "remind_after": "1h"},
        POLL | {"id": "poll", "output": "lunch"},
        saying(loop + "{{ said.missing.first.email }} {{ lunch.counts.Pizza }} {{ owner.id }}")
        | {"for_each": "{{ approvals.pay.items }}", "to": "ops", "notify": "{{ item.by }}"}
        | {"attach": {"name": "{{ item }}.csv", "content": "{{ said.answers.size }}"}},
        FAIL,
        concurrency={"key": "{{ service }}-{{ inputs.owner.id }}-{{ run.conversation }}"},
    )


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([without(TOOL, "for_each") | {"parallel": 3}], '"parallel" needs "for_each"'),
        ([LLM | {"for_each": [1], "parallel": 3, "tools": ["pay"]}], "a model with tools"),
        ([without(TOOL, "for_each") | {"approval": {"each": True}}], '"each" chooses among'),
        ([LLM | {"for_each": [1], "approval": [{}, {"each": True}]}], '"each" chooses among'),
        ([FORM | {"people": "team, anyone"}], '"people" cannot be "anyone"'),
        ([FORM | {"people": " "}], '"people" is empty'),
        ([without(FORM, "people")], 'needs "people"'),
        ([FORM | {"people": "{{ inputs.ownr }}"}], 'Did you mean "owner"'),
        ([ASK], 'needs "fields" for a form, or "options"'),
        ([POLL | {"options": [PIZZA | {"fields": [{"name": "a"}]}]}], "one form for all"),
        ([POLL | {"options": [PIZZA, PIZZA]}], 'Two options are labelled "Pizza"'),
        ([POLL | {"options": [PIZZA | {"action": "abort"}]}], "cannot steer the run"),
        ([FORM | {"fields": [{"name": "a"}, {"name": "a"}]}], '"a" is used twice'),
        ([FORM | {"for_each": [1]}, saying("{{ said.answers }}")], '"said" is a list'),
        ([FORM | {"run_mode": "propose"}], '"run_mode" cannot work on an ask'),
        ([SAY | {"notify": ["anyone"]}], '"notify" cannot be "anyone"'),
        ([SAY | {"notify": "{{ item }}"}], '"item" exists only'),
        ([SAY | {"to": "{{ inputs.service }}"}], "no template"),
        ([SAY | {"to": "dm"}], "Only an ask"),
        ([SAY | {"timeout": "1m"}], '"timeout" cannot work on a message'),
        ([SAY | {"attach": {"name": "a", "content": "{{ plan }}"}}, LLM], "does not exist yet"),
        ([FAIL | {"error_handler": {"action": "continue"}}], '"error_handler" cannot work'),
        ([without(FAIL, "message")], 'needs "message"'),
        ([saying("{{ inputs.owner.mail }}")], 'A person has no "mail". Did you mean "email"'),
        ([FORM, saying("{{ outputs.said.answer }}")], 'Did you mean "answers"'),
        ([FORM, saying("{{ said.answers.by }}")], '"answers" is a list'),
        (
            [FORM, saying("{% for a in said.answers %}{{ a.fields.updat }}{% endfor %}")],
            'The form of "ask" has no "updat". Did you mean "update"',
        ),
        ([POLL, FAIL | {"when": "said.counts.pizza > 2"}], 'Did you mean "Pizza"'),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(steps, said):
    [(level, message)] = problems(*steps)
    assert level == "error"
    assert said in message


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([without(FAIL, "when"), SAY | {"always": True}, LLM], 'so "think" never runs'),
        ([FAIL, SAY | {"requires": ["gate"]}], "is skipped or ends the run"),
        ([FORM | {"remind_after": "2h", "timeout": "1h"}], "the timeout comes first"),
        ([LLM, saying("{{ approvals.think.items }}")], 'with "for_each" has "items"'),
        ([SAY | {"for_each": [1], "parallel": 2}], '"parallel" does nothing'),
    ],
)
def test_what_does_less_than_it_seems_to_gets_a_warning(steps, said):
    [(level, message)] = problems(*steps)
    assert level == "warning"
    assert said in message


@pytest.mark.parametrize(
    ("key", "level", "said"),
    [
        ("{{ outputs.plan }}", "error", "before any step runs"),
        ("{{ plan }}", "error", "before any step runs"),
        ("{{ startTime }}", "error", 'Read only inputs and "run"'),
        ("{{ inputs.servce }}", "error", 'Did you mean "service"'),
        ("{{ run.id }}", "warning", "none ever waits"),
        ("inputs.service", "warning", 'Write "{{ inputs.service }}"'),
    ],
)
def test_a_key_reads_only_what_a_run_starts_with(key, level, said):
    [problem] = problems(LLM, concurrency={"key": key})
    assert problem[0] == level
    assert said in problem[1]


def test_a_model_owes_the_fields_that_messages_asks_and_failing_read():
    attach = {"name": "{{ plan.file }}", "content": "{{ plan.rows }}"}
    steps = [
        LLM,
        SAY | {"notify": "{{ plan.owner }}", "attach": attach},
        FORM | {"people": ["{{ plan.team }}"]},
        FAIL | {"when": "plan.risky", "message": "{{ plan.why }}"},
    ]
    reads = reads_of(load({"steps": steps}).skill, "plan")
    owed = dict.fromkeys(("owner", "file", "rows", "team", "risky"), False)
    assert {read.path[0]: read.optional for read in reads} == owed | {"why": True}
