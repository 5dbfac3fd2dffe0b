"""What the cards say, and which message has the button."""

import pytest

from bots.views import paging
from bots.views.blocks import (
    Fold,
    Heading,
    Mention,
    Paragraph,
    Strong,
    Verbatim,
    View,
    say,
    unfolded,
)
from bots.views.call import exactly
from bots.views.fields import control
from bots.views.listings import help_view
from bots.views.question import question_card, reminder
from bots.views.run import draw, run_card
from bots.views.samples import samples
from engine.machine import events
from engine.machine.effects import Edit, Farewell, Nudge, QuestionCard
from engine.refusal import Refused
from engine.tools.diff import unified
from engine.tools.types import CREATE_FILE, Call, FileChange, Tool
from tests.machine.bench import ANA, BO, Bench, confirm, llm, option, skill_of, tool, words
from tests.machine.test_rules_of_approval import CY, DI, refuses, rules
from tests.machine.test_step_keys import each, run

SAMPLES = samples("slack")


def card(bench, called=()):
    return question_card(bench.run, bench.run.question, called)


def headings(view):
    return [block.text for block in unfolded(view.body) if isinstance(block, Heading)]


def edited(bench, kind):
    cards = [effect.card for effect in bench.effects if isinstance(effect, Edit)]
    return [draw(bench.skill, bench.run, card, "") for card in cards if isinstance(card, kind)]


def file_card(path, content, summary=None):
    diff, _ = unified("", content)
    change = FileChange(summary=summary or f"Creates {path}.", diff=diff, covers=["content"])
    arguments = {"filePath": path, "content": content}
    bench = run(tool("w"))
    bench.run.question.call = Call(
        tool=Tool(name=CREATE_FILE, parameters={}), arguments=arguments, change=change
    )
    return card(bench)


@pytest.mark.parametrize(
    ("message", "value", "heading"),
    [
        ("Refund {{ inputs.x }} EUR?", "240", "Refund 240 EUR?"),
        ("Add {{ inputs.x | strip }}?", "a@b.example", "Add a@b.example?"),
        ("Refund {{ inputs.x }} EUR?", "0 (a dry run), not 240", "Call put?"),
        ("Refund {{ inputs.x }} EUR?", "2\u202e40", "Call put?"),
        ("Refund {{ inputs.x }}", "240?", "Call put?"),
        ("{{ inputs.x }}?", "Harmless", "Call put?"),
        ("{{ inputs.x }}", "Only read the file?", "Call put?"),
        ("Check the ticket first.", "", "Call put?"),
    ],
)
def test_only_the_authors_question_heads_an_approval(message, value, heading):
    step = tool("w", approval={"message": message})
    inputs = [{"name": "x", "required": False}]
    view = card(Bench(skill_of(step, inputs=inputs), {"x": value}).settle())
    assert headings(view) == [heading]
    assert ("Note: " in words(view)) == (heading == "Call put?")
    assert words(view).count("put") == 1 and "n: 1" in words(view)


def test_one_items_message_does_not_head_the_card_of_several():
    bench = run(each([1, 2], approval={"message": "Send {{ item }}?"}))
    assert headings(card(bench)) == ["Call put 2 times?"]
    bench = run(each([1, 2], approval={"message": "Send it?"}))
    assert headings(card(bench)) == ["Send it? (2 calls)"]


@pytest.mark.parametrize(
    ("path", "summary", "heading", "also"),
    [
        ("notes/a.md", None, "Create notes/a.md?", ""),
        ("a.md, or only a preview of it", None, "Create a file?", ""),
        ("/etc/a", "Creates /etc/a, outside the workspace.", "Create a file?", "outside the work"),
        ("link", "Overwrites other/b.md.", f"Call {CREATE_FILE}?", "Overwrites other/b.md."),
    ],
)
def test_a_files_path_is_said_once_and_heads_the_card_if_it_is_plain(path, summary, heading, also):
    view = file_card(path, "one\n+two\n", summary)
    assert headings(view) == [heading]
    assert words(view).count(path) == 1 and also in words(view)
    assert words(view).endswith("content\none\n+two\n")


def test_a_new_files_ends_can_be_told():
    assert "content (no line break at the end)\n{}" in words(file_card("a", "{}"))
    ends = "content (starts with an empty line; ends with 2 empty lines)\none\n"
    assert words(file_card("a", "\none\n\n\n")).endswith(ends)
    assert "+one\n+ \n" in words(file_card("a", "one\n \n"))
    [fold] = [b for b in file_card("a", "x\n" * 30 + "y").body if isinstance(b, Fold)]
    assert fold.summary == "content, 31 lines" and "no line break" in repr(fold.blocks[-1])


def test_an_arguments_name_cannot_pose_as_another_line():
    call = Call(tool=Tool(name="put", parameters={}), arguments={"a\nTool": "get"})
    assert '"a\\\\nTool"' in repr(exactly(call))
    call.arguments = {"Tool": "get"}
    assert words(View("", tuple(exactly(call, "tool")))) == '"Tool"\nget\n'


def test_a_long_values_name_stands_apart_from_the_short_values():
    call = Call(tool=Tool(name="put", parameters={}), arguments={"n": 1, "text": "a\nb"})
    assert exactly(call)[1:] == [say(Strong("text")), Verbatim("a\nb")]


def test_a_message_does_not_head_a_call_that_its_author_did_not_write():
    edited = words(SAMPLES["approval after an edit"])
    assert headings(SAMPLES["approval after an edit"]) == ["Call shop_refund?"]
    assert "edited by Rhea Kapoor" in edited and "amount: 120" in edited
    assert "Note from before the edit: Refund 240 EUR" in edited
    bench = Bench(skill_of(llm("a", tools=["put"], approval={"message": "Save the notes?"})))
    bench.ask_for(("put", {"n": 1}))
    assert headings(card(bench.settle())) == ["Call put?"]


@pytest.mark.parametrize(
    ("name", "verdict", "tone"),
    [
        ("approval, approved", "✓ Approved by Rhea Kapoor and Omar Haddad.", "good"),
        ("approval, rejected", "✗ Rejected by Lin Wei.", "bad"),
        ("approval, expired", "✗ Nobody answered in time.", "bad"),
    ],
)
def test_the_verdict_follows_the_heading(name, verdict, tone):
    view = SAMPLES[name]
    assert (view.body[1].parts, view.tone) == ((Strong(verdict),), tone)
    assert words(view).count(verdict[2:]) == 1


def test_an_approver_is_named_by_who_they_are_and_not_by_a_like_name():
    assert "for approval from 2 of Rhea, Omar and Lin" in words(SAMPLES["run card, waiting"])
    assert "needs 2 of Rhea Kapoor, Omar Haddad" in words(SAMPLES["approval after an edit"])
    bench = run(tool("w", approval={"approvers": ["bo", "sre"]}), rules=rules())
    namesake = CY.model_copy(update={"name": "Bo Other"})
    view = question_card(bench.run, bench.run.question, [namesake], bench.rules.roster)
    assert "needs Bo or sre" in words(view) and "For Bo Other" in words(view)


def test_a_number_is_edited_on_one_line():
    form = SAMPLES["edit form"]
    assert [control(f, form.values[f.name]).kind for f in form.fields] == ["line", "lines"]


def test_info_and_help_say_only_what_applies():
    info = words(SAMPLES["info"])
    assert "announce — boolean, default true" in info and "Price" not in info
    assert "mention" in words(SAMPLES["help"]) and "mention" not in words(help_view(""))


def test_long_content_is_folded_whole():
    [fold] = [b for b in SAMPLES["approval of 500 lines"].body if isinstance(b, Fold)]
    assert fold.summary == "content, 500 lines"
    assert fold.blocks[0].text.count(" EUR") == 500


def test_each_person_is_named_once_and_a_settled_card_needs_nobody():
    assert (
        "Asked by Sam Ortiz · needs 2 of Rhea Kapoor, Omar Haddad and Lin Wei\nOpen until"
    ) in words(SAMPLES["approval"])
    parts = [p for b in SAMPLES["approval"].body if isinstance(b, Paragraph) for p in b.parts]
    assert sum(isinstance(part, Mention) for part in parts) == 4
    assert "until" not in words(SAMPLES["approval, approved"])
    assert words(SAMPLES["approval of a new file"]).count("Sam") == 1
    bench = run(tool("w", approval={"approvers": "sre"}), rules=rules())
    assert f"\nFor Bo, {CY.name}\n" in words(card(bench, [BO, CY]))


def test_a_long_cards_messages_are_cut_alike_when_it_is_settled():
    bench = run(tool("w", params={"text": "line\n" * 400}))
    before = card(bench)
    bench.choose("Approve")
    rooms = paging.Room(700, 9, alone=1000), paging.Room(700, 9)
    first, second = (
        paging.split(view, lambda block: len(repr(block)), *rooms)
        for view in (before, *edited(bench, QuestionCard))
    )
    assert len(first) > 2 and [p.body for p in first] == [p.body for p in second]


def test_whoever_was_asked_can_send_it_back_after_a_colleague_has_approved():
    terms = {"approvers": "anyone", "on_reject": {"action": "goto", "goto_step": "w"}}
    bench = run(tool("w", approval=terms))
    assert "anyone" not in words(card(bench))
    bench.choose("Approve", by=BO)
    refuses(bench, CY, "Only Ana")
    bench.choose("Revise", by=CY, values={"reason": "Shorter."})
    assert f"Sent back by {CY.name}: Shorter." in words(edited(bench, QuestionCard)[-1])
    refuses(run(tool("w", approval={"approvers": "sre"}), rules=rules()), DI, "Only sre", "Reject")


def test_an_answered_form_shows_its_values_but_no_secret():
    fields = [
        {"name": "city"},
        {"name": "apiToken"},
        {"name": "pin", "schema": {"writeOnly": True}},
        {"name": "story"},
    ]
    bench = Bench(skill_of(confirm("c"), inputs=fields))
    typed = {"city": "Lima", "apiToken": "hunter22", "pin": "x4711", "story": "s" * 5000}
    bench.choose("Fill in", values=typed)
    shown = words(edited(bench, QuestionCard)[0])
    assert "city: Lima\napiToken: (hidden)\npin: (hidden)\n" in shown
    assert "s… (5,000 characters in all)" in shown


def test_a_private_runs_values_stay_off_a_card_that_has_copies():
    agree = option("Agree") | {"fields": [{"name": "limit"}]}
    step = confirm("c", options=[agree], approval={"to": "board"})
    for visibility, is_shown in (("private", False), ("conversation", True)):
        bench = Bench(skill_of(step, visibility=visibility), rules=rules())
        bench.choose("Agree", values={"limit": "4711"})
        assert ("4711" in words(edited(bench, QuestionCard)[0])) == is_shown


@pytest.mark.parametrize("kind", [confirm, tool])
def test_a_private_runs_title_stays_off_its_questions(kind):
    step = kind("c", approval={"to": "board", "remind_after": "1m"})
    for visibility, is_shown in (("private", False), ("conversation", True)):
        bench = Bench(skill_of(step, visibility=visibility, title="Dismiss Bo"), rules=rules())
        if kind is tool:
            bench.prepare()
        views = card(bench), reminder(bench.run, Nudge(question=bench.run.question), [])
        assert [("Dismiss Bo" in repr(view)) for view in views] == [is_shown] * 2


def test_a_failure_has_retry_until_it_is_used_and_an_old_button_retries_nothing():
    bench = Bench(skill_of(llm("a")))
    bench.fail()
    failure = draw(bench.skill, bench.run, bench.posted("farewell")[0], "")
    [retry] = failure.buttons
    assert (retry.label, failure.tone) == ("Retry", "bad")
    assert run_card(bench.skill, bench.run).tone == "bad"
    with pytest.raises(Refused, match="Only"):
        bench.send(events.Retried(BO, retry.action.question))
    bench.send(events.Retried(ANA, retry.action.question))
    with pytest.raises(Refused, match="Only a failed run"):
        bench.send(events.Retried(ANA, retry.action.question))
    [after] = edited(bench, Farewell)
    assert (after.buttons, after.body, after.footer) == ((), failure.body, ())
    bench.fail()
    with pytest.raises(Refused, match="has been retried"):
        bench.send(events.Retried(ANA, retry.action.question))


def test_a_cancel_is_announced_before_its_clean_up_and_stays_on_the_run_card():
    bench = run(confirm("c"), tool("undo", always=True))
    bench.send(events.Cancelled(ANA))
    assert bench.posted("remark")[0].text.startswith("Ana cancelled the run.")
    bench.settle().choose("Reject")
    assert "Cancelled by Ana" in words(run_card(bench.skill, bench.run))


def test_only_a_slow_model_is_announced_and_never_twice_in_a_row():
    steps = [llm(id, output=id, output_schema={"type": "object"}) for id in "abc"]
    steps[1]["description"] = "Drafting"
    bench = Bench(skill_of(*steps, confirm("q"), llm("d")))
    bench.wait(5)
    bench.reply("{}")
    assert bench.posted("at_work") == [] and bench.run.wake_at == bench.now + 3
    assert not any(isinstance(effect, Edit) for effect in bench.wait(3))
    bench.reply("{}")
    assert bench.run.wake_at is None
    bench.reply("{}")
    bench.wait(60)
    assert [line.what for line in bench.posted("at_work")] == ["Drafting"]
    bench.choose("Continue")
    assert bench.run.wake_at == bench.now + 8
