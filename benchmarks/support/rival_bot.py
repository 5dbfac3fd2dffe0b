"""The bot that skillrelay is compared with: Bolt, LangGraph and a SQLite checkpointer.

`python rival_bot.py PORT DATABASE DURABILITY`. docs/benchmarks.md says what it does and does not.
It shares our speed-ups: uvloop, one pool of connections to Slack, and a frozen heap.
"""

import asyncio
import gc
import json
import os
import secrets
import sys
from functools import partial
from pathlib import Path
from typing import TypedDict

import aiohttp
import litellm
import uvloop
from aiohttp import web
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

PROMPT = Path(__file__).parents[2] / "skills/mind-reader/steps/01-ask.md"
INSTRUCTIONS = PROMPT.read_text(encoding="utf-8").rpartition("%}")[2]
LABELS = ["Yes", "No", "Sometimes / Not sure", "I'm ready — guess now!"]
SKILLS = {
    "loop": ("Loop", "▶ answer"),
    "mind-reader": ("Mind reader", "✓ ask   ▶ answer   ○ guess   ○ verdict"),
}


class State(TypedDict, total=False):
    answered: int
    question: str
    notes: str
    reply: str


async def ask(state):
    prompt = (
        f"You are playing twenty questions. Your notes so far:\n{state.get('notes')}\n"
        f"Your last question: {state['question']}\nThe player answered: {state.get('reply')}"
    )
    messages = [{"role": "user", "content": prompt + INSTRUCTIONS}]
    response = await litellm.acompletion(os.environ["SKILLRELAY_MODEL"], messages, max_retries=0)
    return json.loads(response.choices[0].message.content)


async def answer(state):
    return {"reply": interrupt(state["question"]), "answered": state["answered"] + 1}


def cycle(saver, *nodes):
    graph, names = StateGraph(State), [node.__name__ for node in nodes]
    for node in nodes:
        graph.add_node(node)
    for source, target in zip([START, *names], [*names, names[0]], strict=True):
        graph.add_edge(source, target)
    return graph.compile(checkpointer=saver)


def small(text):
    return {"type": "context", "elements": [{"type": "mrkdwn", "text": text, "verbatim": True}]}


def body(text):
    section = {"type": "rich_text_section", "elements": [{"type": "text", "text": text}]}
    return {"type": "rich_text", "elements": [section]}


def plain(text):
    return {"type": "plain_text", "text": text}


def buttons(labels, value):
    elements = [
        {"type": "button", "action_id": f"press{n}", "text": plain(label), "value": value}
        for n, label in enumerate(labels)
    ]
    return {"type": "actions", "elements": elements}


def run_card(skill, run, name, status):
    title, steps = SKILLS[skill]
    blocks = [{"type": "header", "text": plain(title)}, small(f"Started by {name} · run `{run}`")]
    blocks += [small(steps), body(status), buttons(["Cancel"], run)]
    return {"text": f"{title}, started by {name}", "blocks": blocks}


def bolt_app(slack, saver, durability):
    app = AsyncApp(client=slack, signing_secret=os.environ["SLACK_SIGNING_SECRET"])
    graphs = {"loop": cycle(saver, answer), "mind-reader": cycle(saver, ask, answer)}
    post = partial(slack.chat_postMessage, unfurl_links=False, unfurl_media=False)
    locks = {}

    def config(run):
        return {"configurable": {"thread_id": run}}

    async def advance(skill, run, given, channel, thread, ping=""):
        state = await graphs[skill].ainvoke(given, config(run), durability=durability)
        title, labels = SKILLS[skill][0], LABELS[:2] if skill == "loop" else LABELS
        blocks = [small(f"{ping}{title} · `{run}`"), body(state["__interrupt__"][0].value)]
        blocks.append(buttons(labels, f"{skill}:{run}:{state['answered']}"))
        text = f"{ping}{title} has a question"
        await post(channel=channel, thread_ts=thread, text=text, blocks=blocks)

    @app.command("/skill")
    async def start(ack, command):
        await ack()
        skill, run = command["text"].split()[0], secrets.token_hex(6)
        channel, name = command["channel_id"], command["user_name"]
        card = await post(channel=channel, **run_card(skill, run, name, "Starting"))
        first = {"answered": 0, "question": "Go on?"}
        await advance(skill, run, first, channel, card["ts"], f"<@{command['user_id']}> ")
        waiting = run_card(skill, run, name, "Waiting for an answer")
        await slack.chat_update(channel=channel, ts=card["ts"], **waiting)

    @app.action("press0")
    async def press(ack, action, body):
        await ack()
        skill, run, number = action["value"].split(":")
        channel, card, label = body["channel"]["id"], body["message"], action["text"]["text"]
        async with locks.setdefault(run, asyncio.Lock()):
            # Otherwise a second press of one card would answer the next question.
            if (await graphs[skill].aget_state(config(run))).values["answered"] != int(number):
                return
            blocks = [*card["blocks"][:-1], small(f"{body['user']['username']} chose “{label}”.")]
            await asyncio.gather(
                slack.chat_update(channel=channel, ts=card["ts"], text=card["text"], blocks=blocks),
                advance(skill, run, Command(resume=label), channel, card["thread_ts"]),
            )

    return app


async def serve(port, database, durability):
    async with (
        aiohttp.ClientSession() as session,
        AsyncSqliteSaver.from_conn_string(database) as saver,
    ):
        await saver.setup()
        await saver.conn.execute("PRAGMA synchronous=FULL")  # as Redis's appendfsync always
        token, url = os.environ.pop("SLACK_BOT_TOKEN"), os.environ["SLACK_API_URL"]
        slack = AsyncWebClient(token, base_url=url, session=session)
        runner = web.AppRunner(bolt_app(slack, saver, durability).web_app(), access_log=None)
        await runner.setup()
        gc.freeze()
        await web.TCPSite(runner, "127.0.0.1", int(port)).start()
        await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
