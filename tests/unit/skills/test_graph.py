"""A skill's graph, its drawings, and the signed links to a run's."""

import asyncio
import re
from typing import get_args
from xml.etree import ElementTree

import pytest

from bots.links import Links
from engine.graph import graph_of, picture, to_dot, to_mermaid
from engine.refusal import Refused
from engine.skills.catalog import Catalog
from engine.skills.model import Skill, Step
from engine.skills.step_types import STEP_TYPES
from skillrelay.settings import BUNDLED
from tests.harness.graphviz import needs_graphviz

SVG = "{http://www.w3.org/2000/svg}"
MIND_READER = Catalog([BUNDLED]).get("mind-reader")
MARKUP = [
    "<script>alert(1)</script>",
    '"]; x [URL="y"] {|}',
    "\\N \\G \\n \\l end\\",
    "&amp; &#65; #35; it's",
    "`**b**` _i_ %%{init:{}}%%",
]


def graph(*steps):
    return graph_of(Skill(name="Test", steps=[{"type": "llm"} | step for step in steps]))


def ways(found):
    steps = {node.id: node.step or node.id for node in found.nodes}
    return [(steps[e.source], e.kind, steps[e.target], *e.labels) for e in found.edges]


def saying(text):
    options = [{"label": text, "action": "continue"}]
    step = {"id": "end", "type": "confirmation", "name": text, "stage": text, "options": options}
    return graph(step)


async def groups(found):
    svg = ElementTree.fromstring(await picture.draw(found, "svg"))
    return {group.get("id"): group for group in svg.iter(f"{SVG}g")}


def test_every_type_of_step_has_its_keys_and_is_drawn_in_both_formats():
    types = get_args(Step.model_fields["type"].annotation)
    assert set(STEP_TYPES) == set(types)
    found = graph(*({"id": f"a{type}", "type": type} for type in types))
    for drawn in to_dot(found), to_mermaid(found):
        assert all(f"a{type}" in drawn for type in types)


def test_every_bundled_skill_is_drawn_in_both_formats():
    for loaded in Catalog([BUNDLED]).all():
        found = graph_of(loaded.skill)
        assert all(node.id in to_dot(found) for node in found.nodes)
        assert to_mermaid(found).count("\n") >= len(found.nodes) + len(found.edges)


def test_options_with_one_target_share_an_edge():
    assert ways(graph_of(MIND_READER)) == [
        ("start", "sequential", "ask"),
        ("ask", "sequential", "answer"),
        ("answer", "goto", "ask", "Yes", "No", "Sometimes / Not sure"),
        ("answer", "goto", "guess", "I'm ready — guess now!"),
        ("guess", "sequential", "verdict"),
        ("verdict", "sequential", "end", "Yes! 🎉 You got it"),
        ("verdict", "goto", "ask", "Nope — keep asking"),
        ("verdict", "abort", "end", "Stop here"),
    ]


def test_a_step_that_may_be_skipped_has_a_way_in_and_a_way_past():
    needs = [{"step": "a", "status": "failed"}]

    assert ways(graph({"id": "a", "when": "x"}, {"id": "b", "depends_on": needs})) == [
        ("start", "conditional", "a", "if x"),
        ("start", "else", "b", "else"),
        ("a", "conditional", "b", "if a failed"),
        ("a", "else", "end", "else"),
        ("b", "sequential", "end"),
    ]


def test_failures_and_rejections_lead_where_the_step_says():
    routes = {
        "error_handler": {"action": "continue"},
        "approval": {"on_reject": {"action": "goto", "goto_step": "a"}},
    }

    assert ways(graph({"id": "a"}, {"id": "b"} | routes))[3:] == [
        ("b", "error", "end", "on error"),
        ("b", "reject", "a", "if rejected"),
    ]


@needs_graphviz
@pytest.mark.parametrize("text", MARKUP)
async def test_markup_in_a_label_is_drawn_as_text(text):
    drawn = await groups(saying(text))

    for id in ("step-end", "stage-1", "edge-1"):
        assert " ".join(next(drawn[id].iter(f"{SVG}text")).text.split()) == text


@needs_graphviz
@pytest.mark.parametrize("text", ["\0\x1b\uffff", " ", "x" * 50_000], ids=len)
async def test_a_label_that_is_unprintable_or_huge_still_draws(text):
    assert "step-end" in await groups(saying(text))


@needs_graphviz
async def test_within_a_stage_the_way_back_is_drawn_clear_of_the_way_on():
    again = [{"label": "Again", "action": "goto", "goto_step": "a"}]
    ask = {"id": "b", "type": "confirmation", "options": again}
    found = graph({"id": "a", "stage": "One"}, ask | {"stage": "One"})
    drawn = await groups(found)

    on, back = (
        float(re.match(r"M([\d.]+)", drawn[edge.id].find(f"{SVG}path").get("d"))[1])
        for edge in found.edges
        if {edge.source, edge.target} == {"step-a", "step-b"}
    )
    assert abs(back - on) > 10


def test_wide_characters_count_double_and_are_given_their_room():
    drawn = to_dot(graph({"id": "a", "name": "公" * 15}))

    assert re.findall(r'width="(\d+)"><font point-size="13">(公+)', drawn) == [
        ("191", "公" * 14),
        ("14", "公"),
    ]


@pytest.mark.parametrize("text", MARKUP)
def test_markup_in_a_label_is_escaped_for_mermaid(text):
    [label] = re.findall(r'\|"(.*)"\|', to_mermaid(saying(text)))

    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == text
    assert not set(re.sub(r"#\d+;", "", label)) & set('"<>`*_%&#|\\')


@needs_graphviz
async def test_sixty_steps_are_drawn_in_order_each_with_its_id_and_class():
    steps = [{"id": f"s{n}", "stage": f"Stage {n // 10}"} for n in range(60)]
    for n in range(5, 60, 6):
        options = [
            {"label": "Next", "action": "continue"},
            {"label": "Again", "action": "goto", "goto_step": f"s{n - 4}"},
            {"label": "Skip", "action": "goto", "goto_step": f"s{min(n + 3, 59)}"},
            {"label": "Stop", "action": "abort"},
        ]
        steps[n] |= {"type": "confirmation", "options": options}
        steps[n - 2] |= {"when": "inputs.more"}
    found = graph(*steps)

    drawn = await groups(found)

    heights = [float(drawn[node.id].find(f"{SVG}text").get("y")) for node in found.nodes]
    assert heights == sorted(set(heights))
    assert all(drawn[node.id].get("class") == f"node {node.type}" for node in found.nodes)
    assert all(drawn[edge.id].get("class") == f"edge {edge.kind}" for edge in found.edges)
    assert sum(id.startswith("stage-") for id in drawn) == 6


@needs_graphviz
async def test_a_drawing_that_takes_too_long_is_given_up():
    with pytest.raises(Refused, match="took over"):
        await picture.draw(graph_of(MIND_READER), "png", seconds=0)


async def test_replicas_that_sign_at_once_accept_each_others_links(redis):
    replicas = [Links(redis, "https://bot.example.com/", lambda: 1000) for _ in range(5)]

    [url] = set(await asyncio.gather(*(links.url_for("abc") for links in replicas)))

    address, token = url.split("?t=")
    assert address == "https://bot.example.com/runs/abc"
    assert [await links.expiry("abc", token) for links in replicas] == [4600] * 5


async def test_a_wrong_expired_or_other_runs_token_opens_nothing(redis):
    links = Links(redis, "", lambda: 1000)
    token = (await links.url_for("abc")).split("?t=")[1]

    for wrong in ("", ".", token[:-1], f"9{token}", f"0{token}", f"{token}é", "9" * 5000):
        assert await links.expiry("abc", wrong) is None
    assert await links.expiry("abd", token) is None
    assert await Links(redis, "", lambda: 4599).expiry("abc", token) == 4600
    assert await Links(redis, "", lambda: 4600).expiry("abc", token) is None
