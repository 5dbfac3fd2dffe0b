"""Skill tests of parallel items, Choose, messages, asks, people and keys, as authors write them."""

import pytest

from engine.machine import events
from engine.machine.hold import Line, Ticket
from engine.models.types import Completion
from engine.refusal import Refused
from engine.testing.suite import run_test, unreached
from tests.machine.bench import ANA, Bench, call, confirm, llm, skill_of, tool
from tests.machine.test_export import exported

ITEMS = {"for_each": [1, 2, 3, 4], "parallel": 3, "output": "made"}
OWNER = [{"name": "owner", "type": "person"}]
PAY = skill_of(tool("pay", "put", {"n": "{{ item }}"}, approval={"each": True}, **ITEMS))
THINK = skill_of(llm("think", "Say {{ item }}", **ITEMS))
SHIP = skill_of(
    {"id": "tell", "type": "message", "message": "Going", "to": "ops"}
    | {"notify": ["requester", "{{ inputs.owner }}"]},
    {"id": "show", "type": "message", "message": "Here"}
    | {"attach": {"name": "a.csv", "content": "n\r\n1\r\n"}},
    {"id": "gate", "type": "fail", "message": "Ask {{ inputs.owner.name }}."},
    inputs=OWNER,
    concurrency={"key": "of-{{ inputs.owner.id }}"},
)
LUNCH = skill_of(
    {"id": "lunch", "type": "ask", "people": ["team"], "message": "Lunch?", "output": "said"}
    | {"options": ["Pizza", "Sushi", "Soup"], "timeout": "2h"}
    | {"fields": [{"name": "guest", "type": "person", "required": False}]}
)
GRANT = skill_of(
    call("child", inputs={"owner": "{{ inputs.owner }}"}),
    inputs=OWNER,
    called=[
        skill_of(tool("w", approval={"approvers": ["{{ inputs.owner }}"]}), id="kid", inputs=OWNER)
    ],
)
SHIPPED = """
inputs: {owner: bo@example.com}
people: {bo: {id: U2, name: Bo, email: Bo@example.com}}
expect:
  key: of-U2
  posted:
    - {message: Going, to: ops, notify: [bo, requester]}
    - {to: thread, notify: [], attach: {name: a.csv, content: "n\\n1"}}
  reply: Here
  that: ["posted[1].attach.name == 'a.csv'"]
  error: Ask Bo.
"""
POLLED = """
groups: {team: [cy, bo, ana, zed]}
people: {zed: {unlisted: true}}
answers:
  - {by: bo, choose: Pizza}
  - {by: cy, choose: Sushi, fields: {guest: di}}
  - {by: bo, choose: Sushi, at: 1h}
  - {choose: Soup, refused: were asked}
  - {do: expire}
expect:
  that:
    - said.counts.Sushi == 2 and said.counts.Pizza == 0
    - said.answers[0].by.name == 'cy' and said.answers[0].fields.guest.name == 'di'
    - said.missing[0].name == 'ana' and said.missing[1].name == 'zed'
"""


async def problems(skill, text):
    return "\n".join(map(str, (await run_test(skill, text, "t.yaml")).problems))


async def written(text):
    verdict = await run_test(PAY, text, "t.yaml")
    assert verdict.problems == []
    return [r.detail["arguments"]["n"] for r in verdict.records if r.what == "write_started"]


async def test_a_failure_finds_the_others_under_way_and_retry_takes_what_is_left():
    entries = "[a, {fail: Down}, c, b, d]"
    made = "expect: {data: {made: [a, b, c, d]}}"
    assert not await problems(
        THINK, f"replies: {{think: {entries}}}\nanswers: [{{do: retry}}]\n{made}"
    )
    answers = "answers: [{choose: Approve}, {do: retry}, {choose: Approve}]"
    sent = await written(f"tools: {{pay: {entries}}}\n{answers}\n{made}")
    assert (sent[:3], sorted(sent[3:])) == ([1, 2, 3], [2, 4])


async def test_times_say_what_starts_before_a_failure():
    entries = "[{text: a, at: 1s}, {fail: Down, at: 2s}, {text: c, at: 3s}, {text: d, at: 4s}]"
    rest = "answers: [{choose: Approve}]\nexpect: {error: Down}"
    assert await written(f"tools: {{pay: {entries}}}\n{rest}") == [1, 2, 3, 4]


async def test_some_calls_are_chosen_and_a_cancel_finds_them_under_way():
    script = "tools: {pay: [{text: d, item: 4}, b]}\nanswers: [{calls: [2, 4]}]\n"
    assert await written(script + "expect: {data: {made: [null, b, null, d]}}") == [2, 4]
    assert await written("answers: [{calls: []}]\nexpect: {status: aborted}") == []
    script = "tools: {pay: [a, b, c]}\nanswers: [{choose: Approve}, {do: cancel, during: pay}]\n"
    assert await written(script + "expect: {status: cancelled}") == [1, 2, 3]


async def test_a_real_model_answers_each_parallel_item():
    async def model(work, offer):
        text = work.request.messages[-1]["content"]
        return events.ModelReplied(work.id, Completion(text=text, model="m"))

    text = "replies: {think: [a]}\nexpect: {data: {made: [Say 1, Say 2, Say 3, Say 4]}}"
    assert (await run_test(THINK, text, "t.yaml", model)).problems == []


async def test_a_poll_that_is_changed_and_runs_out_of_time():
    verdict = await run_test(LUNCH, POLLED, "t.yaml")
    assert verdict.problems == []
    assert unreached(LUNCH, [verdict]) == ['option “Soup” of step "lunch"']


@pytest.mark.parametrize("people", ["{}", "{bo: {id: U2}}"])
async def test_only_the_person_who_was_given_approves_also_in_a_called_skill(people):
    text = f"""
        inputs: {{owner: bo}}
        people: {people}
        answers:
          - {{choose: Approve}}
          - {{choose: Approve, by: cy, refused: ""}}
          - {{choose: Approve, by: bo}}
        tools: {{child/w: [done]}}
        expect: {{writes: [put]}}
    """
    assert not await problems(GRANT, text)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("of-U2", "of-U3", 't.yaml:5: "key" differs'),
        ("message: Going", "message: Gone", "+- message: Going"),
        ("to: ops", "to: thread", "+  to: ops"),
        ("[bo, requester]", "[requester]", "+  - bo"),
        ("name: a.csv,", "name: b.csv,", "+    name: a.csv"),
        ("n\\n1", "n\\n2", "+      1"),
        ("    - {to: thread", "    # {to: thread", "+  message: Here"),
        ("Ask Bo.", "Ask Cy.", 't.yaml:11: "error" differs'),
        ("id: U2,", "unlisted: true,", 'The input "owner" must be one person'),
    ],
)
async def test_each_expectation_can_fail(old, new, said):
    assert not await problems(SHIP, SHIPPED)
    assert said in await problems(SHIP, SHIPPED.replace(old, new))


@pytest.mark.parametrize(
    ("skill", "text", "said"),
    [
        (PAY, "answers: [{calls: [5]}]", "The card has no call 5."),
        (PAY, "answers: [{choose: Choose}]", 'needs "calls"'),
        (PAY, "answers: [{choose: Approve, calls: [1]}]", '"calls" is for “Choose”'),
        (PAY, "answers: [{choose: Approve}]\ntools: {pay: [a, b, c]}", "calls put for item 4"),
        (PAY, "tools: {pay: [{text: a, starts: 2s, at: 1s}]}", 'cannot be before "starts"'),
        (PAY, "answers: [{do: cancel, during: pey}]", 'no step "pey" with "parallel"'),
        (THINK, "replies: {think: [a, b]}", "calls the model for item 3"),
        (GRANT, "tools: {child/w: [{text: a, item: 1}]}", '"item" is for a step with "parallel"'),
        (LUNCH, "groups: {team: [bo, cy]}\nanswers: [{by: bo, choose: Soup}]", "It awaits cy."),
    ],
)
async def test_a_script_that_does_not_fit_is_told_why(skill, text, said):
    assert said in await problems(skill, text + "\nexpect: {}")


@pytest.mark.parametrize(
    ("on_conflict", "said"), [("queue", "never got its key"), ("replace", "Replaced by run other")]
)
def test_a_run_that_another_kept_from_its_key_is_not_exported(on_conflict, said):
    bench = Bench(skill_of(confirm("ask"), concurrency={"key": "k", "on_conflict": on_conflict}))
    mine, other = (
        bench.run.holds[0].ticket,
        Ticket(run="other", number=1, since=0, is_private=False),
    )
    bench.send(events.LineSeen(mine, Line([other, mine])))
    bench.send(
        events.Cancelled(ANA) if on_conflict == "queue" else events.Replaced(mine, other, ANA)
    )
    with pytest.raises(Refused, match=said):
        exported(bench)
