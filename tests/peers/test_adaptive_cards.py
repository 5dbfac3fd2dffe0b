"""Our Teams cards at a phone's width in Microsoft's own renderer."""

import re

import pytest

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
from bots.views.samples import samples
from engine.people import Person
from tests.peers.renderer import THEMES, Renderer

ANSWER = Action("answer", "r1", 2, 1)
LONG = [
    "TO=" + ",".join(f"{name}@example.com" for name in ("finance", "payroll", "audit", "everyone")),
    "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
    "https://example.com/a_b/" + "report%20" * 12 + "?from=1&copy=2",
    "*_[x](y)`<b>&amp;\\~{{DATE(2030-01-01T00:00:00Z)}}" * 3,
    *(unit * 70 for unit in ("W", "@", "m*", "0-", "Ж*", "漢字", "。*", "ー", "한*", "ก*", "﷽*")),
    *(unit * 40 for unit in ("😀", "👍🏽*", "👨‍👩‍👧‍👦*", "🇩🇪*", "⟨U+202E⟩*", ") ", "e\u0301*")),
]


@pytest.fixture(params=THEMES)
async def teams(request, page):
    return await Renderer.open(page, request.param)


@pytest.fixture
async def light(page):
    return await Renderer.open(page, "light")


async def shown(teams, *body, **rest):
    """What a reader makes of the view, once it has been found whole and legible."""
    assert await teams.draw(View("Title", body, **rest)) == []
    assert await teams.faults() == []
    return re.sub("\n↳|\u200b", "", await teams.text()).replace("\xa0", " ")


async def test_every_kind_of_card_is_whole_and_legible(teams):
    for name, sample in samples(render.SURFACE, render.PREFIX).items():
        if isinstance(sample, Form):
            assert (
                await teams.draw_cards([forms.dialog(sample)["value"]["card"]["content"]]) == []
            ), name
        else:
            assert await teams.draw(sample) == [], name
        await teams.unfold()
        await teams.page.mouse.move(0, 0)  # or the next card has a button under the pointer
        assert await teams.faults() == [], name


async def test_the_measure_finds_a_cut_word_and_faint_text(light):
    runs = [
        {"type": "TextRun", "text": "x" * 99},
        {"type": "TextRun", "text": " y", "color": "Good"},
    ]
    await light.draw_cards([render.adaptive([{"type": "RichTextBlock", "inlines": runs}])])
    assert await light.faults() == [f"cut: {'x' * 99}", "2.1:1:  y"]


async def test_exact_text_can_be_read_back_exactly(teams):
    for value in LONG:
        assert await shown(teams, Verbatim(value)) == value
        diff = f"@@ -1 +1 @@\n {value}\n-{value}\n+{value}\n+\n+  a   b{' ' * 90}c"
        assert await shown(teams, Verbatim(diff, diff=True)) == diff


@pytest.mark.parametrize(
    "place",
    [
        Heading,
        lambda value: say("Before ", Mono(value), ", after"),
        lambda value: aside(Strong(value[:20]), Mono(value[20:40]), value[40:]),
        lambda value: say(Link(value, "https://example.com")),
        lambda value: say(Mention(Person(surface="slack", id="1", name=value))),
        lambda value: Row(say(Strong(value)), Button("Open", ANSWER)),
        lambda value: Fold(value, (Verbatim("inside"),)),
        lambda value: Markdown(f"- a\n  - *{escaped(value)}*\n\n> {escaped(value)}"),
        lambda value: Markdown(f"| k | v |\n|-|-|\n| a | {escaped(value)} |"),
        lambda value: Markdown(f"|k|l|m|n|\n|-|-|-|-|\n{f'|{escaped(value)}' * 4}|"),
    ],
)
async def test_a_long_word_is_whole_wherever_it_stands(light, place):
    for value in LONG:
        words = await shown(light, place(value), tone="bad")
        assert "".join(value.split()) in "".join(words.split())


def escaped(value):
    return re.sub(r"([*_\[\]`<&\\~])", r"\\\1", value.strip())


async def test_a_long_name_in_a_mention_is_whole(light):
    person = Person(surface="teams", id="1", name="W" * 80)
    assert "W" * 80 in await shown(light, say("Needs ", Mention(person), "."))


@pytest.mark.parametrize(
    "labels",
    [
        [
            f"Roll back checkout to the previous release in {x} only"
            for x in ("staging", "production")
        ],
        ["Yes", "No", "Sometimes / not sure", "I'm ready for your guess"],
        [*"ABCDEFGH", "W" * 18, "W" * 60, "漢" * 14, "😀" * 30, "Cancel"],
        [f"{'A long way round. ' * 20}{number}" for number in range(50)],
    ],
    ids=["alike", "mind-reader", "wide", "fifty"],
)
async def test_every_label_can_be_read(light, labels):
    words = await shown(light, say("Which?"), buttons=tuple(Button(x, ANSWER) for x in labels))
    assert [label for label in labels if label not in words] == []
    assert await light.page.get_by_role("button").count() == len(labels)


async def test_each_fold_opens_and_closes_alone_by_keyboard(light):
    folds = [Fold(f"part {n}", (Verbatim(f"secret {n}"),)) for n in (1, 2)]
    assert "secret" not in await shown(light, *folds)

    await light.page.get_by_role("button", name="part 2").press("Enter")
    assert (await light.text()).splitlines() == ["▸ Show part 1", "▾ Hide part 2", "secret 2"]

    await light.page.keyboard.press("Enter")
    assert "secret" not in await light.text()


async def test_a_time_is_the_readers_own(light):
    session = await light.page.context.new_cdp_session(light.page)
    await session.send("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    words = await shown(light, say("Until ", Moment(1_772_481_600)))  # 2026-03-02 20:00 UTC
    assert " ".join(words.split()) == "Until Tue, Mar 3, 2026 5:00 AM"
