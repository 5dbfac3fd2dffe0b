"""What an approval card shows, and which calls share one."""

import pytest

from bots.views.call import visible
from bots.views.question import question_card
from tests.machine.bench import ANA, BO, tool
from tests.machine.test_rules_of_approval import BOARD, CY, DI, refuses, rules, sent_after
from tests.machine.test_step_keys import each, numbers, run

SCOTLAND = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"


@pytest.mark.parametrize(
    "emoji",
    [
        "❤\ufe0f",
        "1\ufe0f\u20e3",
        "👩🏽\u200d💻",
        "🏳\ufe0f\u200d🌈",
        "👨\u200d👩\u200d👧\u200d👦",
        "🏃\u200d♀\ufe0f",
        SCOTLAND,
    ],
)
def test_an_emoji_is_shown_as_it_is(emoji):
    assert visible(f"a{emoji}{emoji}\u202e") == f"a{emoji}{emoji}⟨U+202E⟩"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\ufe0f", "a⟨U+FE0F⟩"),
        ("1\ufe0f0", "1⟨U+FE0F⟩0"),
        ("❤\ufe0f\ufe0f", "❤\ufe0f⟨U+FE0F⟩"),
        ("❤\ufe01", "❤⟨U+FE01⟩"),
        ("👩\u200da", "👩⟨U+200D⟩a"),
        ("😀\u200d😀", "😀⟨U+200D⟩😀"),
        ("🏴\U000e0078\U000e007f", "🏴⟨U+E0078⟩⟨U+E007F⟩"),
    ],
)
def test_what_hides_beside_an_emoji_is_spelt_out(text, shown):
    assert visible(text) == shown


@pytest.mark.parametrize(
    "keys",
    [
        {"run_mode": "propose"},
        {"approval": {"editable": ["n"]}},
        {"approval": {"message": "For {{ item }}"}},
        {"approval": {"approvers": "{% if item %}requester{% endif %}"}},
    ],
)
def test_a_for_each_has_one_card_whatever_asks_for_it(keys):
    bench = run(each([1, 2, 3], **keys))
    assert (sent_after(bench, ANA), bench.run.questions) == (3, 1)


def test_one_card_has_each_items_message_and_an_escalation_holds_for_all_its_calls():
    escalate = {"after": "1m", "approvers": "di"}
    terms = {"approvers": "bo", "message": "For {{ item }}.", "escalate": escalate}
    bench = run(each([1, 2, 3], approval=terms), rules=rules())
    card = repr(question_card(bench.run, bench.run.question))
    assert [card.count(f"For {n}.") for n in (1, 2, 3)] == [1, 1, 1]
    bench.wait(60)
    assert sent_after(bench, DI) == 3


def test_items_with_other_approvers_get_another_card():
    bench = run(each(["bo", "bo", "cy"], approval={"approvers": "{{ item }}"}), rules=rules())
    assert len(bench.run.question.more_calls) == 1
    assert sent_after(bench, BO) == 2
    refuses(bench, BO, "Only cy")
    assert sent_after(bench, CY) == 3


def test_editing_one_by_one_keeps_the_votes_on_the_calls_that_stay_as_they_were():
    terms = {"approvers": "sre", "quorum": 2, "editable": ["n"]}
    bench = run(each([1, 2, 3], approval=terms), rules=rules())
    bench.choose("Approve", by=BO)
    refuses(bench, DI, "Only sre", "Edit one by one")
    bench.choose("Edit one by one", by=CY)
    assert sent_after(bench, CY) == 1
    bench.choose("Edit", by=CY, values={"n": "7"})
    assert sent_after(bench.settle()) == 1
    assert sent_after(bench, ANA) == 2
    assert (sent_after(bench, CY), numbers(bench)) == (3, [1, 7, 3])


def test_an_edit_that_needs_no_more_votes_is_posted_settled_wherever_the_card_went():
    bench = run(tool("w", approval={"editable": ["n"], "to": "board"}), rules=rules())
    bench.choose("Edit", values={"n": "2"})
    final = bench.settle().posted("question")[-1].question
    assert (final.call.arguments, final.poll.to) == ({"n": 2}, {"board": BOARD})
    assert (final.settled.how, final.settled.by) == ("approved", [ANA])
    assert [record.question for record in bench.recorded("approved")] == [final.number]


@pytest.mark.parametrize(("admins", "remedy"), [((), "set admins"), (("ana",), "someone else")])
def test_a_critical_step_that_nobody_can_approve_points_to_admins(admins, remedy):
    bench = run(tool("w", impact_level="critical"), rules=rules(admins=admins))
    assert remedy in bench.run.failure.message
    own = tool("w", impact_level="critical", approval={"approvers": "bo", "quorum": 2})
    assert "admins" not in run(own, rules=rules(admins=admins)).run.failure.message


def test_a_call_that_is_run_again_has_a_card_to_itself_and_the_rest_keep_their_votes():
    bench = run(each([1, 2, 3]))
    bench.choose("Approve")
    bench.begin()
    bench.fail()
    bench.choose("Run it again")
    assert bench.settle().run.question.more_calls == []
    assert (sent_after(bench, ANA), numbers(bench)) == (4, [1, 1, 2, 3])


def test_a_call_that_gets_its_own_card_gets_its_own_time():
    terms = {"approvers": "sre", "quorum": 2, "editable": ["n"], "timeout": "1h"}
    bench = run(each([1, 2], approval=terms), rules=rules())
    bench.choose("Approve", by=BO)
    bench.wait(3000)
    bench.choose("Edit one by one", by=CY)
    bench.choose("Edit", by=CY, values={"n": "7"})
    bench.settle().wait(3000)
    assert sent_after(bench, ANA) == 1
    assert sent_after(bench, CY) == 1, "Bo's vote on the second call is over an hour old"
    assert (sent_after(bench, BO), numbers(bench)) == (2, [7, 2])


def test_a_quorum_on_a_full_card_covers_none_of_the_rest():
    bench = run(each(list(range(52)), approval={"approvers": "sre", "quorum": 2}), rules=rules())
    assert (sent_after(bench, BO), sent_after(bench, CY)) == (0, 50)
    assert (sent_after(bench, CY), sent_after(bench, BO)) == (50, 52)
    assert numbers(bench) == list(range(52))
