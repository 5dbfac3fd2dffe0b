"""Views and forms as cards, read as a Teams client would read them."""

import pytest

from bots.teams import forms, render
from bots.views.blocks import (
    Action,
    Button,
    Form,
    Heading,
    Markdown,
    Mention,
    Row,
    Verbatim,
    View,
    say,
)
from engine.people import Person
from engine.skills.model import Input
from tests.fakes.teams import limits, reading

ANSWER = Action("answer", "r1", 2, 1)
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
    assert reading.words(card).endswith(f"\n{MARKUP}")


def test_a_diff_is_coloured_and_keeps_its_spaces():
    [card] = cards(Verbatim("   same\n-old\n+new  one", diff=True))
    assert [(run["text"], run.get("color")) for run in reading.nodes(card, "TextRun")] == [
        ("\xa0\xa0\xa0same", None),
        ("-old", "Attention"),
        ("+new\xa0\xa0one", "Good"),
    ]


def test_markdown_keeps_its_lists_links_and_tables():
    source = "1. **a**\n2. [b](https://example.com)\n\n> c\n\n| k |\n|---|\n| v |"
    [card] = cards(Markdown(source))
    assert reading.words(card) == "1. a\n2. b\n▎ c\nk: v"
    assert reading.links(card) == ["https://example.com"]


@pytest.mark.parametrize("kind", [Markdown, Verbatim, say])
@pytest.mark.parametrize("text", ["😀" * 45_000, "😀\n" * 900], ids=["one line", "many lines"])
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
