"""What a reader sees of a view, judged by the fake Slack's rules."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bots.slack import modals, render
from bots.views.blocks import (
    Action,
    Button,
    Form,
    Heading,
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
from bots.views.samples import samples
from engine.people import Person, Place
from engine.skills.model import Input
from tests.fakes.slack import CHANNEL, limits, reading
from tests.fakes.slack.workspace import Workspace

ANA = Person(surface="slack", id="U0ANA", name="Ana")
ACTION = Action("answer", "r1", 1)
LOUD = "<!channel> @here <!subteam^S1> <@U2> a&amp;b *x* _y_"


def shown(view):
    slack = Workspace()
    pages = [slack.store(CHANNEL, *slack.content(render.message(p))) for p in render.split(view)]
    assert slack.breaches == []
    return pages


def drawn(markdown):
    [message] = shown(View("t", (Markdown(markdown),)))
    return message


def squeezed(pages):
    return "".join("".join(page.words for page in pages).split())


def buttons(labels):
    return tuple(Button(text, replace(ACTION, choice=n)) for n, text in enumerate(labels))


@pytest.mark.parametrize(
    "block",
    [
        say(LOUD),
        aside(LOUD),
        aside(Strong(LOUD)),
        aside(Mono(LOUD)),
        Row(say(LOUD), Button("Run", ACTION)),
        Markdown(f"`{LOUD}`"),
        Markdown(f"```\n{LOUD}\n```"),
    ],
)
def test_literal_text_is_shown_exactly_and_pings_nobody(block):
    [message] = shown(View(LOUD, (block,)))
    assert message.words == LOUD
    assert message.pings == set()
    assert not any(
        node["type"] == "mrkdwn" for node in reading.nodes(message.blocks) if "type" in node
    )


def test_small_print_is_escaped():
    [message] = shown(View("t", (aside("<!channel> & <@U2> in ", Mono("a_b")),)))
    assert message.blocks[0]["type"] == "context"
    assert (message.words, message.pings) == ("<!channel> & <@U2> in `a_b`", set())


@pytest.mark.parametrize("paragraph", [say, aside])
def test_a_mention_notifies_only_on_its_own_surface(paragraph):
    bo = Person(surface="teams", id="U0BO", name="Bo")
    [message] = shown(View("t", (paragraph(Mention(ANA), " and ", Mention(bo)),)))
    assert (message.words, message.pings) == ("@U0ANA and Bo", {"@U0ANA"})
    assert message.text == "<@U0ANA> t"


def test_markdown_keeps_its_structure_but_has_no_header():
    message = drawn("# Plan\n\n3. **a**\n   - *b*\n4. ~~c~~\n\n> q\n\n```py\nx = 1\n```")
    [block] = message.blocks
    assert [
        (part["type"].removeprefix("rich_text_"), part.get("indent"), part.get("offset"))
        for part in block["elements"]
    ] == [
        ("section", None, None),
        ("list", 0, 2),
        ("list", 1, None),
        ("list", 0, 3),
        ("quote", None, None),
        ("preformatted", None, None),
    ]
    styles = {n["text"]: list(n.get("style", ())) for n in reading.nodes(block) if "text" in n}
    assert styles == {
        "Plan": ["bold"],
        "a": ["bold"],
        "b": ["italic"],
        "c": ["strike"],
        "q": [],
        "x = 1": [],
    }


@pytest.mark.parametrize(
    ("markdown", "words", "targets"),
    [
        ("[docs](https://a.example/x)", "docs", ["https://a.example/x"]),
        ("[a.example](https://a.example/)", "a.example", ["https://a.example/"]),
        (
            "[bank.example](https://b.example)",
            "bank.example (https://b.example)",
            ["https://b.example"],
        ),
        (
            "[https://a.example](https://b.example)",
            "https://a.example (https://b.example)",
            ["https://b.example"],
        ),
        ("![a cat](https://a.example/c.png)", "a cat", ["https://a.example/c.png"]),
        ("![](https://a.example/c.png)", "https://a.example/c.png", ["https://a.example/c.png"]),
        (
            "(see https://a.example/x_(y)).",
            "(see https://a.example/x_(y)).",
            ["https://a.example/x_(y)"],
        ),
        ("[open](slack://user?id=U1)", "open (slack://user?id=U1)", []),
        ("https://a.slack.com/archives/C1/p2", "https://a.slack.com/archives/C1/p2", []),
        ("<b>hi</b> <!-- note --> <@U2>", "<b>hi</b> <!-- note --> <@U2>", []),
        ("[note]: hidden", "[note]: hidden", []),
        ("0. none", "0. none", []),
        ("| a | bb |\n|-|-|\n| 日本 | 2 |", "a | bb\n日本 | 2", []),
        ("| a |\n|-|\n| [b](https://a.example) |", "a\nb", ["https://a.example"]),
        ("|a" * 21 + "\n" + "|-" * 21 + "\n" + "|1" * 21, "\n".join(["a: 1"] * 21), []),
    ],
)
def test_markdown_reads_as_written_and_hides_no_address(markdown, words, targets):
    message = drawn(markdown)
    assert (message.words, [url for url, _ in message.links]) == (words, targets)


@pytest.mark.parametrize(
    "markdown",
    [
        ">" * 40 + " needle",
        "".join(f"{'  ' * depth}- x\n" for depth in range(15)) + "  " * 15 + "- needle",
        "*a " * 900 + "needle" + " a*" * 900,
        "| a |\n|-|\n| 1 | needle |",
        '[a](https://a.example "needle")',
    ],
    ids=["quotes", "lists", "emphasis", "surplus cell", "link title"],
)
def test_nothing_that_the_parser_would_drop_is_lost(markdown):
    assert "needle" in squeezed(shown(View("t", (Markdown(markdown),))))


def test_long_code_stays_code_in_every_message():
    lines = [f"line {n} <&>" for n in range(2000)]
    pages = shown(View("t", (Markdown("```\n" + "\n".join(lines) + "\n```"),)))
    parts = [part for page in pages for block in page.blocks for part in block["elements"]]
    assert len(pages) > 1
    assert {part["type"] for part in parts} == {"rich_text_preformatted"}
    assert "\n".join(page.words for page in pages).splitlines() == lines


def test_a_long_table_repeats_its_head():
    rows = "".join(f"| {n} | row{n} |\n" for n in range(1200))
    pages = shown(View("t", (Markdown(f"| id | name |\n|-|-|\n{rows}"),)))
    assert len(pages) > 1
    assert all(page.words.startswith("id") for page in pages)
    assert squeezed(pages).count("row") == 1200


@pytest.mark.parametrize("cell", ["", "x" * 3500])
def test_each_table_is_a_table_block_in_a_message_of_its_own(cell):
    table = "| a | b |\n|-|-|\n" + f"| 1 | {cell} |\n" * 3
    text = Markdown(f"one\n\n{table}\ntwo\n\n{table}\nthree")
    pages = shown(View("t", (text,), buttons=buttons("x")))
    tables = [block for page in pages for block in page.blocks if block["type"] == "table"]
    assert sum(len(table["rows"]) - 1 for table in tables) == 6
    assert re.sub("[abx|]", "", squeezed(pages)) == "one111two111three"
    assert [page.labels for page in pages] == [[]] * (len(pages) - 1) + [["x"]]


@pytest.mark.parametrize("paragraph", [say, aside])
def test_a_time_is_left_to_the_readers_slack(paragraph):
    [message] = shown(View("t", (paragraph("until ", Moment(3600.5)),)))
    assert message.words == "until 1970-01-01 01:00 UTC"
    assert re.search(r"<!date\^3600\^|'timestamp': 3600,", repr(message.blocks))


def test_a_failure_is_marked_and_five_hundred_lines_take_two_messages():
    drawn = samples("slack")
    for name in ("failure", "run card, failed"):
        assert shown(drawn[name])[0].words.startswith("🔴")
    assert "🔴" not in shown(drawn["run card, completed"])[0].words
    first, last = shown(drawn["approval of 500 lines"])
    assert (first.words + last.words).count(" EUR") == 500
    assert "Open until" in last.words and "Open until" not in first.words and last.labels


@pytest.mark.parametrize("length", [75, 76, 400])
def test_fifty_options_can_each_be_read_and_told_apart(length):
    labels = [f"{n:x>{length}}" for n in range(50)]
    question = View("t", (Markdown("word " * 1100),), buttons=buttons(labels))
    pages = shown(question)
    assert len(set(pages[-1].labels)) == 50
    assert [Action.decode(a["value"]).choice for _, a in pages[-1].choices] == list(range(50))
    assert all(text in pages[-1].labels or text in squeezed(pages) for text in labels)
    settled = render.split(replace(question, footer=(aside("Ana chose"),), buttons=()))
    assert settled[-1].body == render.split(question)[-1].body


TEXT = st.builds(
    lambda unit, times: unit * times,
    st.text("ab \n&<é😀", min_size=1, max_size=8),
    st.sampled_from([1, 40, 2500]),
)
BLOCKS = st.one_of(
    TEXT.map(lambda text: (text, say(Strong(text[:9]), text[9:]))),
    TEXT.map(lambda text: (text, aside(text))),
    TEXT.map(lambda text: (text, Heading(text))),
    TEXT.map(lambda text: (text, Row(say(text), Button("Run", ACTION)))),
    TEXT.map(lambda text: (text, Markdown(f"```\n{text}\n```"))),
)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(BLOCKS, min_size=1, max_size=4), st.sampled_from([1, 30]), TEXT)
def test_any_view_fits_slack_and_loses_nothing(blocks, times, footer):
    blocks = [*blocks, *[("r*", Row(say("r*"), Button("Run", ACTION)))] * times]
    body = tuple(block for _, block in blocks)
    written = "".join("".join(text for text, _ in blocks).split())
    assert squeezed(shown(View("t", body))) == written
    with_footer = shown(View("t", body, (say(footer),), buttons("xyz")))
    assert sorted(squeezed(with_footer)) == sorted(written + "".join(footer.split()))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(TEXT | st.sampled_from(["```", "\n\n", " \t", LOUD])).map("".join).filter(bool))
def test_exact_text_keeps_every_character_over_any_number_of_messages(text):
    pages = shown(View("t", (Verbatim(text),)))
    assert "".join(page.words for page in pages) == text
    assert not any(page.pings for page in pages)


def test_a_diff_is_cut_between_lines_when_they_fit():
    diff = "+" + "a - b " * 1800 + "\n" + "+short\n" * 100 + "+" + "c - d " * 1800 + "\n"
    pages = shown(View("t", (Verbatim(diff, diff=True),)))
    assert len(pages) > 1 and all(page.words.startswith("+") for page in pages)


def modal(*fields, values=None):
    place = Place(surface="slack", conversation=CHANNEL)
    origin = modals.Origin(action=ACTION, place=place)
    view = modals.modal(Form("A title too long for a modal", ACTION, fields, values or {}), origin)
    assert list(limits.view_problems(view)) == []
    return view


def test_a_form_starts_with_its_values():
    view = modal(
        Input(name="city"),
        Input(name="size", enum=("s", "m")),
        Input(name="rush", type="boolean", required=False),
        values={"city": "Lima", "size": "m", "rush": "false"},
    )
    city, size, rush = (block for block in view["blocks"] if block["type"] == "input")
    assert city["element"]["initial_value"] == "Lima"
    assert size["element"]["initial_option"]["value"] == "m"
    assert rush["element"]["initial_option"]["text"]["text"] == "No"
    assert (city["optional"], rush["optional"]) == (False, True)


@pytest.mark.parametrize(("count", "length"), [(2, 100), (2, 200), (101, 5)])
def test_the_largest_form_shows_every_prompt_and_choice(count, length):
    enum = tuple(f"{n:x>{length}}" for n in range(count))
    fields = [Input(name=f"f{n}", prompt="p" * 2500, enum=enum) for n in range(40)]
    words = reading.words(modal(*fields)["blocks"])
    assert all(text in words for text in ("p" * 2500, *enum))


def submitted(view, **typed):
    inputs = (block for block in view["blocks"] if block["type"] == "input")
    elements = {block["block_id"]: block["element"] for block in inputs}
    return modals.read(
        {n: (e["action_id"], typed.get(n, e.get("initial_value", ""))) for n, e in elements.items()}
    )


@settings(derandomize=True, max_examples=60, deadline=None)
@given(TEXT, TEXT)
def test_an_untouched_form_comes_back_exactly_or_leaves_a_value_out(first, second):
    values = {"a": first + second, "b": second}
    back = submitted(modal(Input(name="a"), Input(name="b"), values=values))
    assert values | back == values
    assert "a" in back or len(values["a"]) > 20_000


def test_one_part_of_a_long_value_can_be_changed_or_deleted():
    lines = [letter * 1500 for letter in "abc"]
    view = modal(Input(name="text"), values={"text": "\n".join(lines)})
    assert submitted(view, **{"text:02": " B "}) == {"text": f"{lines[0]}\n B \n{lines[2]}"}
    assert submitted(view, text="") == {"text": f"{lines[1]}\n{lines[2]}"}


def test_a_value_too_long_for_a_form_is_kept_or_replaced_and_never_cut():
    view = modal(Input(name="text"), values={"text": "x" * 100_000})
    assert "too long to show" in reading.words(view["blocks"])
    assert submitted(view) == {}
    assert submitted(view, text="new") == {"text": "new"}
