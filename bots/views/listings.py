"""The private views: help, skills and lists of runs."""

from collections.abc import Mapping, Sequence

from bots.views import standing
from bots.views.accounts import SIGN_IN
from bots.views.blocks import (
    Action,
    Block,
    Button,
    Heading,
    Inline,
    Link,
    Moment,
    Mono,
    Paragraph,
    Row,
    Strong,
    View,
    aside,
    say,
)
from bots.views.fields import default_text
from bots.views.question import heading
from engine.approvals.roster import Roster
from engine.conversation import Assistant
from engine.graph import graph_of
from engine.machine.questions.model import Question
from engine.machine.run import Run
from engine.models.settings import ModelSettings
from engine.people import Person, Place
from engine.skills.contents import some
from engine.skills.conversational import equipped
from engine.skills.model import Input, Skill
from engine.skills.permissions import permissions_of
from engine.tools.types import Tool
from state.lookups import MOST_LISTED

_FILES_NAMED = 20
_HELP = {
    "NAME [name=value …]": "start a skill",
    "list [WORD]": "the skills, or a search of them",
    "info NAME": "a skill's inputs, steps, permissions and price",
    "graph NAME": "the ways through a skill's steps",
    "#TOOL [name=value …]": "call one tool, such as #createFile",
    "tools [WORD]": "the tools",
    "models": "the models",
    "remember COLLECTION TEXT": "add a note to a memory collection",
    "inbox": "what waits for you",
    "usage": "your use, balance and budgets",
    "whoami": "your ids, for the configuration, and your accounts",
    "signout SERVER": "forget your account with a tool server",
    "where": "this conversation's id",
    "runs": "this conversation's runs",
    "runs all|waiting": "for admins: everyone's runs, and who is awaited",
    "status [RUN]": "where a run stands",
    "cancel [RUN] [force]": "end a run; with force, an admin skips its clean-up",
    "retry [RUN]": "go on from a failed step",
    "mute": "no follow-ups in this thread, until unmute",
}


def message(text: str) -> View:
    return View(text[:150], (say(text),))


def help_view(prefix: str) -> View:
    # One paragraph, or Slack would need two messages for it.
    parts = [
        part for how, does in _HELP.items() for part in ("\n", Mono(prefix + how), f" — {does}")
    ]
    # Only where a command needs a prefix does it need a mention in a thread.
    how = "mention me with the command and " if prefix else ""
    hint = aside(f"In a run's thread, {how}leave RUN out.")
    return View("Commands", (Heading("Commands"), say(*parts[1:]), hint))


def skill_info(skill: Skill, assistant: Assistant | None = None) -> View:
    skill = equipped(skill, assistant)
    author = f" · by {skill.author}" if skill.author else ""
    body: list[Block] = [Heading(skill.name), aside(Mono(skill.id), f" {skill.version}{author}")]
    if skill.description:
        body.append(say(skill.description))
    if skill.inputs:
        body.append(say(Strong("Inputs")))
        body += [say(Mono(field.name), f" — {_describe(field)}") for field in skill.inputs]
    steps = [
        f"{number}. {step.id} ({step.type})" + (f": {step.description}" if step.description else "")
        for number, step in enumerate(skill.steps, 1)
    ]
    files = [some(sorted(skill.files), _FILES_NAMED)] if skill.files else []
    permissions = _permissions(skill)
    if skill.is_from_markdown:
        steps = ["It talks with you in a thread, as its SKILL.md says. It never runs a script."]
        permissions += [] if skill.steps[0].tools else ["tools: none"]
    for name, lines in (
        ("Steps", steps),
        ("Files that it can read", files),
        ("Permissions", permissions),
        ("Price", [price.describe() for price in skill.prices]),
    ):
        body += [say(Strong(name)), say("\n".join(lines))] if lines else []
    return View(skill.name, tuple(body), buttons=(run_button(skill),))


def _permissions(skill: Skill) -> list[str]:
    """Its children's too, since they act for the same person."""
    return [
        f"{kind}{'' if each is skill else f' (through {each.id})'}: {', '.join(names)}"
        for each in skill.with_called
        for kind, names in permissions_of(each)
        if names
    ]


def skill_graph(skill: Skill) -> View:
    """The graph in words, for where there is no picture."""
    graph = graph_of(skill)
    names = {node.id: node.label for node in graph.nodes}
    body: list[Block] = [Heading(skill.name)]
    for stage, nodes in graph.stages:
        for node in nodes:
            ways = [
                f"\n→ {names[edge.target]}"
                + (f": {' · '.join(edge.labels)}" if edge.labels else "")
                for edge in graph.edges
                if edge.source == node.id
            ]
            about = f"  {node.caption}" + (f", in {stage}" if stage else "") if node.step else ""
            if ways:
                body.append(say(Strong(node.label), about + "".join(ways)))
    return View(f"{skill.name}: graph", tuple(body))


def graph_link(run: Run, url: str) -> View:
    note = aside(
        "It works for one hour. Anyone who has it can read this run's prompts and replies."
    )
    return View(f"{run.title}: graph", (say(Link("Open the graph", url), f" of {run.title}"), note))


def run_button(skill: Skill) -> Button:
    return Button("Run", Action("start", skill.id), "primary")


def _describe(field: Input) -> str:
    facts = [" | ".join(field.enum) if field.enum else field.type]
    if field.default is not None:
        facts.append(f"default {default_text(field) or 'empty'}")
    elif not field.required:
        facts.append("optional")
    hint = field.description or field.prompt
    return ", ".join(facts) + (f": {hint}" if hint else "")


def run_list(title: str, runs: Sequence[Run], none: str) -> View:
    lines = [run_line(run) for run in runs]
    more = [aside(f"These are the latest {MOST_LISTED}.")] if len(runs) >= MOST_LISTED else []
    return View(title, (Heading(title), *(lines or [say(none)]), *more))


def run_line(run: Run) -> Paragraph:
    return say(*run_name(run), f"  {run.status}, by {run.requester.name}")


def run_name(run: Run) -> tuple[Inline, ...]:
    return Link(run.title, run.link) if run.link else Strong(run.title), "  ", Mono(run.id)


def _awaited(run: Run, question: Question) -> Paragraph:
    own = {"inputs": "Give its inputs", "price": "Agree to its price", "start": "Let it run"}
    what = (own | {"sign_in": f"Sign in to {question.server}"}).get(question.kind)
    is_question = question.kind in ("confirmation", "ask")
    what = what or ("Answer its question" if is_question else heading(question))
    asked = f"\n{what}\nAsked by {run.requester.name} · open until "
    # Being asked gives no right to see the run, so nothing leads to it.
    unlinked = Strong(standing.title(run, question)), "  ", Mono(run.id)
    return say(
        *(unlinked if question.survey else run_name(run)), asked, Moment(question.expires_at)
    )


def _opener(run: Run, question: Question) -> Button:
    if question.kind == "sign_in":
        return Button("Sign in", Action(SIGN_IN, run.id, question.number))
    return Button("Open", Action("show", run.id))


def inbox(runs: Sequence[Run]) -> View:
    rows: list[Block] = [
        Row(_awaited(run, run.question), _opener(run, run.question))
        for run in runs[:MOST_LISTED]
        if run.question
    ]
    note = aside(f"These are the latest {MOST_LISTED}; more wait.")
    more = [note] if len(runs) > MOST_LISTED else []
    title = "Waiting for you"
    return View(title, (Heading(title), *(rows or [say("Nothing waits for you.")]), *more))


def whoami(person: Person, roster: Roster) -> View:
    entry = f"{person.surface}: {person.id}" + (f", email: {person.email}" if person.email else "")
    names = sorted(roster.aliases(person) & roster.people.keys())
    groups = [group for group in roster.groups if roster.includes([group], person, person)]
    body = (
        say(Strong(person.name), ": ", Mono(person.key), ". For people: ", Mono(f"{{{entry}}}")),
        say(f"Linked as {', '.join(names)}." if names else "Not linked in people."),
        say(f"In the groups {', '.join(groups)}." if groups else "In no group."),
    )
    return View("Who you are", body)


def where(place: Place) -> View:
    entry = Mono(f'{{{place.surface}: "{place.conversation}"}}')
    return View("Where this is", (say("This conversation, for destinations: ", entry),))


def tool_list(tools: Sequence[Tool], troubles: Mapping[str, str]) -> View:
    lines = [f"{tool.name} ({'read' if tool.read_only else 'write'})" for tool in tools]
    down = [aside(Mono(server), f" is not available. {why}") for server, why in troubles.items()]
    return View("Tools", (Heading("Tools"), say("\n".join(lines) or "None matches."), *down))


def model_list(settings: ModelSettings) -> View:
    body = [say("Default: ", Mono(settings.default) if settings.default else "none is set")]
    body += [say(Mono(name), f"  {route.model}") for name, route in settings.available.items()]
    return View("Models", (Heading("Models"), *body))
