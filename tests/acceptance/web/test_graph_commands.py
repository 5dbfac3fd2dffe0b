"""`graph` on the command line and in chat, and the run card's Graph button."""

import logging
import re

import pytest
from typer.testing import CliRunner

from bots.links import Links
from skillrelay.cli import app
from tests.fakes.slack import CHANNEL
from tests.harness.graphviz import needs_graphviz

PNG = b"\x89PNG"
PUBLIC = "https://bot.example.com"
IN_WORDS = "→ ask: Yes · No · Sometimes / Not sure"


@pytest.fixture
def graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.root, "handlers", [])
    return lambda *words: CliRunner().invoke(app, ["graph", *words])


def test_mermaid_and_dot_need_no_graphviz_and_a_picture_says_it_does(graph, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")

    assert 'n4 -.->|"Stop here"| n5' in graph("mind-reader").stdout
    assert '"step-verdict" -> "end"' in graph("mind-reader", "--format", "dot").stdout
    refused = graph("mind-reader", "-o", "a.png")
    assert (refused.exit_code, "Install the graphviz" in refused.stderr) == (2, True)
    assert not (tmp_path / "a.png").exists()


@needs_graphviz
def test_a_picture_goes_to_standard_output_or_to_a_file(graph, tmp_path):
    assert 'id="step&#45;ask"' in graph("mind-reader", "--format", "svg").stdout
    assert graph("mind-reader", "-o", "a.PNG").exit_code == 0
    assert (tmp_path / "a.PNG").read_bytes().startswith(PNG)
    assert graph("mind-reader", "-o", "a.pdf").exit_code == 0
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_a_wrong_skill_file_or_public_url_is_refused_with_the_cause(graph, tmp_path):
    assert "mind-reader" in graph("mind-raeder").stderr
    assert ".png, .svg or .pdf" in graph("mind-reader", "-o", "a.jpg").stderr
    assert "Check the path" in graph("mind-reader", "-o", "missing/a.dot").stderr
    (tmp_path / "skillrelay.yaml").write_text("public_url: bot.example.com\n")
    assert PUBLIC in graph("mind-reader").stderr


@needs_graphviz
async def test_in_slack_the_picture_comes_as_a_direct_message(bot, ana, slack):
    await ana.ask("graph mind-reader")

    await ana.until(lambda: any("direct messages" in m.words for m in ana.person.private))
    [upload] = [file for message in ana.person.private for file in message.files]
    assert (upload.name, upload.content[:4]) == ("mind-reader.png", PNG)
    assert slack.visible(CHANNEL) == []


async def test_without_graphviz_slack_gets_the_graph_in_words(bot, ana, monkeypatch):
    monkeypatch.setenv("PATH", "")

    assert IN_WORDS in (await ana.ask("graph mind-reader")).words
    assert "Name a skill" in (await ana.ask("graph")).words


@pytest.mark.platforms("teams")
async def test_teams_gets_the_graph_in_words(bot, ana):
    assert IN_WORDS in (await ana.ask("graph mind-reader")).words


async def test_without_a_public_url_the_run_card_has_no_graph_button(bot, ana):
    assert (await ana.start("gate")).run_card.labels == ["Cancel"]


async def test_the_graph_button_gives_a_private_link_even_after_the_end(deployment, ana, redis):
    deployment.configure(public_url=f"{PUBLIC}/")
    await deployment.serve()
    thread = await ana.start("gate")
    assert thread.run_card.labels == ["Cancel", "Graph"]
    await ana.person.press(thread.run_card, "Cancel")
    await thread.ends("cancelled")

    told = await ana.reply_to(ana.person.press(thread.run_card, "Graph"))

    [token] = re.findall(rf"{PUBLIC}/runs/{thread.run_id}\?t=([\w.]+)", str(told.blocks))
    assert await Links(redis, PUBLIC).expiry(thread.run_id, token)
    assert told.only_for == ana.person.id


async def test_someone_who_may_not_see_the_run_gets_no_link(deployment, ana, bo, slack):
    deployment.configure(public_url=PUBLIC)
    await deployment.serve()
    thread = await ana.run_from(ana.person.dm("gate"))
    elsewhere = (await bo.start("gate")).run_card
    [button] = [
        b
        for block in elsewhere.blocks
        for b in block.get("elements", ())
        if "graph:" in b.get("value", "")
    ]
    button["value"] = f"graph:0:0:{thread.run_id}"

    told = await bo.reply_to(bo.person.press(elsewhere, "Graph"))

    assert thread.run_id in told.words
    assert PUBLIC not in str(told.blocks)
