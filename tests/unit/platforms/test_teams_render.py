"""Views and forms as cards, read as a Teams client would read them."""

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bots.teams import forms, render
from bots.views.blocks import (
    Action,
    Button,
    Fold,
    Form,
    Heading,
    Link,
    Markdown,
    Mention,
    Moment,
    Mono,
    Row,
    Strong,
    Verbatim,
    View,
    aside,
    say,
)
from engine.people import Person
from engine.skills.model import Input
from tests.fakes.teams import limits, reading

ANSWER = Action("answer", "r1", 2, 1)
ANA, BO = (Mention(Person(surface="teams", id=name, name=name)) for name in ("Ana", "Bo"))
MARKUP = "rm *_old_* [docs](https://example.com) <at>Ana</at> {{DATE(2030-01-01T00:00:00Z)}}"


def valid(card):
    assert list(limits.card_faults(card)) == []
    assert limits.size(card) < limits.MAX_BYTES - 1000
    return card


def cards(*body, **rest):
    return [valid(render.card(page)) for page in render.split(View("Title", body, **rest))]


@pytest.mark.parametrize(
    "block",
    [say(MARKUP), Heading(MARKUP), Verbatim(MARKUP), Row(say(MARKUP), Button("Go", ANSWER))],
)
def test_literal_text_is_never_markup(block):
    [card] = cards(block)
    assert reading.words(card) == MARKUP
    assert reading.links(card) == []


def test_a_name_cannot_put_a_link_in_its_mention():
    person = Person(surface="teams", id="1", name="[Ana](https://example.com)</at>")
    [card] = cards(say(Mention(person), " ", MARKUP))
    assert reading.links(card) == []
    assert [entity["mentioned"]["id"] for entity in limits.mentions(card)] == ["1"]
    assert reading.words(card).endswith(f"\n {MARKUP}")


def test_mentions_stay_in_their_sentence_unless_it_holds_markup():
    [card] = cards(say("Needs ", ANA, ", ", BO, "."), say("*", ANA, "* ", MARKUP))
    assert reading.formatted(card) == ["Needs <at>Ana</at>, <at>Bo</at>.", "<at>Ana</at>"]


def test_a_line_with_a_mention_and_a_time_is_broken_between_its_phrases():
    [card] = cards(say("Needs ", ANA, " · one so far · open until ", Moment(0)))
    assert reading.words(card) == "Needs Ana · one so far\nopen until 1/1/2030 1/1/2030"


def texts(element):
    return [node["text"] for node in reading.nodes(element, "TextRun", "TextBlock")]


def test_a_diff_is_tinted_behind_plain_text_and_keeps_its_spaces():
    [card] = cards(Verbatim("   same\n-old\n+new  one\n+\ttwo ", diff=True))
    assert [(band["style"], *texts(band)) for band in card["body"]] == [
        ("emphasis", "\xa0\xa0\xa0same"),
        ("attention", "-old"),
        ("good", "+new\xa0 one\n+⇥\xa0two\xa0"),
    ]
    assert "color" not in str(card)


@pytest.mark.parametrize("word", ["to=" + "ann_lee@example.com," * 6, "9f86d081" * 8])
def test_a_long_word_with_no_markup_is_left_whole_for_the_client_to_wrap(word):
    [card] = cards(Verbatim(word), Heading(word), say("See ", Mono(word)))
    assert reading.formatted(card) == [word] * 3


def test_a_long_word_with_markup_is_cut_and_no_text_can_pose_as_a_cut():
    [card] = cards(Verbatim("*" * 80 + "\n↳x\n⤷y⇥"))
    assert "".join(texts(card)).splitlines() == [
        "*" * 38,
        "↳" + "*" * 35,
        "↳" + "*" * 7,
        "⟨U+21B3⟩x",
        "⟨U+2937⟩y⟨U+21E5⟩",
    ]


def test_a_heading_is_as_exact_as_the_path_that_it_names():
    [card] = cards(Heading("Create a  b\t↳.md?"))
    assert texts(card) == ["Create a\xa0 b⇥\xa0⟨U+21B3⟩.md?"]


def test_japanese_needs_no_cuts():
    [card] = cards(say(Strong("注意"), sentence := "この操作は元に戻せません*" * 9))
    assert texts(card) == ["注意", sentence]


PIECES = [*"*_`~\\<>[]()&;#!-+=.1a \n", "amp", "1. ", "___", "{{", "x" * 45, "😀", "漢"]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=7), st.integers(0, 7))
def test_any_exact_text_with_a_long_word_reads_back_and_holds_no_markup(pieces, at):
    value = "".join([*pieces[:at], "w" * 50, *pieces[at:]]).rstrip("\n")
    card = render.card(View("Title", (Verbatim(value),)))
    assert reading.words(card) == "\n".join(line or " " for line in value.split("\n"))
    for source in reading.formatted(card):
        assert MarkdownIt("js-default").render(source) == f"<p>{html.escape(source)}</p>\n"
    for run in reading.nodes(card, "TextRun"):
        assert max(map(len, re.split("[ \n]", run["text"]))) <= 38 or "-" in run["text"]


def test_a_time_is_left_to_the_client_and_is_utc_in_plain_words():
    line = say("Until {", Moment(0))
    [card] = cards(line)
    at = "1970-01-01T00:00:00Z"
    assert texts(card) == ["Until {", "{{DATE(" + at + ", SHORT)}} {{TIME(" + at + ")}}"]
    assert render.words(View("Title", (line,))) == "Until {1970-01-01 00:00 UTC"


def test_a_failure_colours_its_first_line_that_has_no_link():
    [card] = cards(say(Link("thread", "https://example.com")), say("Failed"), tone="bad")
    assert [element.get("style") for element in card["body"]] == [None, "attention"]


def test_a_question_or_a_summary_is_in_the_colour_and_what_follows_is_not():
    for body, coloured in (
        ((aside("Demo"), Markdown("Ship it?\n\nMore")), "Demo\nShip it?"),
        ((Markdown("Shipped."), aside("Demo")), "Shipped."),
    ):
        [card] = cards(*body, tone="good")
        band, _ = card["body"]
        assert (band["style"], reading.words(render.adaptive([band]))) == ("good", coloured)


def test_the_buttons_of_an_unknown_outcome_share_a_row():
    labels = ("It happened", "Run it again", "Stop")
    [card] = cards(say("?"), buttons=tuple(Button(x, Action("answer", "r1")) for x in labels))
    assert len(card["body"][-1]["actions"]) == 3


def test_markdown_keeps_its_lists_and_links():
    [card] = cards(Markdown("1. **a**\n2. [b](https://example.com)\n\n> c"))
    assert reading.words(card) == "1. a\n2. b\n▎ c"
    assert reading.links(card) == ["https://example.com"]


def test_a_table_is_a_table_unless_it_is_too_wide_for_a_phone():
    [card] = cards(Markdown("|Region|Starts|Users|Owner|\n|-|-|-|-|\n|eu|Thursday|12,400||"))
    assert [texts(row) for row in reading.nodes(card, "TableRow")] == [
        ["Region", "Starts", "Users", "Owner"],
        ["eu", "Thursday", "12,400", "\xa0"],
    ]
    [card] = cards(Markdown("|Region" * 7 + "|\n" + "|-" * 7 + "|\n" + "|eu" * 7 + "|"))
    assert reading.words(card).splitlines() == ["Region: eu"] * 7


def buttons(*labels):
    return tuple(Button(label, Action("answer", "r" * 12, 2, n)) for n, label in enumerate(labels))


def test_buttons_take_rows_that_fit_a_phone_and_a_long_label_stands_beside_its_own():
    long = "Roll back checkout to the previous release in staging only"
    [card] = cards(say("Which?"), buttons=buttons("Yes", "No", "I'm ready for your guess", long))
    rows = [[a["title"] for a in row["actions"]] for row in reading.nodes(card, "ActionSet")]
    assert rows == [["Yes", "No"], ["I'm ready for your guess"], ["Choose"]]
    assert texts(card["body"][-1]) == [long]


@pytest.mark.parametrize("length", [7, 14, 200])
def test_the_fullest_card_fits_a_message_with_every_label(length):
    labels = [f"{'😀' * length}{number}" for number in range(50)]
    people = [Mention(Person(surface="teams", id=f"29:{n:0100}", name=f"P{n}")) for n in range(99)]
    for blocks in ([say(*people[:60])], [say(*people)], [say("x " * 12_900)]):
        pages = cards(*blocks, footer=(say("y " * 400),), buttons=buttons(*labels))
        words = "".join(map(reading.words, pages)) + str(pages[-1])
        assert [label for label in labels if label not in words] == []


@pytest.mark.parametrize(("width", "messages"), [(45, 1), (95, 2), (180, 3)])
def test_a_file_of_500_lines_is_folded_and_fills_its_messages(width, messages):
    rows = [f"{number:03} {'some words ' * 20}"[: width - 1] + "." for number in range(500)]
    pages = cards(Heading("Write it?"), Fold("500 lines", (Verbatim("\n".join(rows)),)))
    assert len(pages) == messages
    hidden = [page["body"][-1] for page in pages]
    assert "\n".join(map(reading.words, hidden)).splitlines() == rows
    for page, inside in zip(pages, hidden, strict=True):
        [toggle] = reading.nodes(page, "Action.ToggleVisibility")
        assert inside["isVisible"] is False
        assert inside["id"] in toggle["targetElements"]


@pytest.mark.parametrize("kind", [Markdown, Verbatim, say])
@pytest.mark.parametrize(
    "text", ["😀" * 45_000, ("😀" * 9 + "\n") * 1500], ids=["one line", "many lines"]
)
def test_long_text_is_spread_over_cards_with_the_buttons_on_the_last(kind, text):
    pages = cards(kind(text), buttons=(Button("Approve", ANSWER),))
    assert sum(reading.words(page).count("😀") for page in pages) == text.count("😀")
    *first, last = (len(list(reading.nodes(page, "Action.Execute"))) for page in pages)
    assert (set(first), last) == ({0}, 1)


def submitted(card, **inputs):
    submit, _ = reading.nodes(card, "Action.Execute")
    return forms.read({"action": {"data": submit["data"] | inputs}})


def test_a_forms_values_come_back_as_text_whatever_the_fields_are_called():
    fields = (Input(name="action"), Input(name="fields", type="boolean"), Input(name="empty"))
    card = valid(forms.card(Form("Title", ANSWER, fields)))
    first, second, _ = (node["id"] for node in reading.nodes(card, "Input."))
    values = {"action": " x ", "fields": "true", "empty": ""}
    assert submitted(card, **{first: " x ", second: True}) == (ANSWER, values)


def test_a_value_too_long_for_a_card_is_left_out_and_not_emptied():
    fields = (Input(name="path"), Input(name="content"))
    card = valid(forms.card(Form("Title", ANSWER, fields, {"content": "😀" * 30_000})))
    assert "content is too long to edit here" in reading.words(card)
    assert submitted(card) == (ANSWER, {"path": ""})
