"""The graph of one skill. A skill that it calls is one node, and has a graph of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from engine.skills.model import Option, Skill, Step
from engine.skills.terms import Route, listed

START, END = "start", "end"

Kind = Literal["sequential", "goto", "abort", "conditional", "else", "error", "reject", "fail"]

_WORDS = {"else": "else", "error": "on error", "reject": "if rejected", "fail": "fails"}


@dataclass(frozen=True)
class Node:
    #: `start`, `end` or `step-<step id>`.
    id: str
    step: str | None
    #: The step's type, or `start` or `end`.
    type: str
    label: str
    stage: str | None = None
    #: The skill that the step calls.
    ref: str | None = None
    #: The step's type, with its model, tools and skills, or whom it is for.
    caption: str = ""


@dataclass(frozen=True)
class Edge:
    id: str
    #: Both are ids of nodes.
    source: str
    target: str
    kind: Kind
    #: The labels of the options that lead this way.
    options: tuple[str, ...] = ()
    #: conditional: what must hold for the target to run. fail: for the run to fail.
    condition: str | None = None
    #: Where each of `options` stands among its step's.
    positions: tuple[int, ...] = ()

    @property
    def is_plain(self) -> bool:
        """Whether it is just the way on to the next step."""
        return self.kind in ("sequential", "conditional") and not self.options

    @property
    def labels(self) -> list[str]:
        words = " ".join(
            filter(None, (_WORDS.get(self.kind), self.condition and f"if {self.condition}"))
        )
        return [*self.options, *([words] if words else [])]


@dataclass(frozen=True)
class Graph:
    #: `start`, the steps in order, `end`.
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]

    @property
    def stages(self) -> list[tuple[str | None, list[Node]]]:
        """Every node, in groups of neighbours with the same stage."""
        return [(stage, list(nodes)) for stage, nodes in groupby(self.nodes, lambda n: n.stage)]


def node_id(step_id: str) -> str:
    return f"step-{step_id}"


def graph_of(skill: Skill) -> Graph:
    nodes = (
        Node(START, None, START, "Start"),
        *(_node(skill, step) for step in skill.steps),
        Node(END, None, END, "End"),
    )
    steps = [(step, nodes[i + 2].id) for i, step in enumerate(skill.steps)]
    edges = [Edge("", START, nodes[1].id, "sequential")]
    for step, following in steps:
        edges += _ways_out(step, following)
    for step, following in steps:
        # The run passes through a fail step, whose condition is on its way to the end.
        if step.type != "fail" and (condition := _condition(step)):
            edges = _guard(edges, node_id(step.id), condition, following)
    position = {node.id: i for i, node in enumerate(nodes)}
    edges.sort(key=lambda edge: position[edge.source])
    return Graph(nodes, tuple(replace(edge, id=f"edge-{n}") for n, edge in enumerate(edges)))


def _node(skill: Skill, step: Step) -> Node:
    uses = [skill.model_for(step) if step.facts.asks_model else None, step.ref]
    tools = (skill.tool_for(name)[0] for name in (step.tool, *step.tools) if name)
    uses += ["any tool" if name == "*" else name for name in tools]
    if step.skills:
        uses.append("any skill" if "*" in step.skills else f"skills: {', '.join(step.skills)}")
    uses += [", ".join(listed(step.people)), step.to and f"to {step.to}"]
    kind = "SKILL.md" if skill.is_from_markdown else step.type
    each = "for each" if step.for_each is not None else None
    each = f"{each}, {step.parallel} at once" if step.parallel > 1 else each
    always = "clean-up" if step.always else None
    caption = " · ".join(filter(None, (always, kind, each, *uses)))
    label, stage = (step.name or "").strip() or step.id, (step.stage or "").strip() or None
    return Node(node_id(step.id), step.id, step.type, label, stage, step.ref, caption)


def _ways_out(step: Step, following: str) -> Iterator[Edge]:
    source = node_id(step.id)

    def target(route: Option | Route) -> str:
        if route.action == "goto":
            return node_id(route.goto_step or "")
        return END if route.action == "abort" else following

    if step.type == "fail":
        condition = _condition(step)
        if condition:
            yield Edge("", source, following, "sequential")
        yield Edge("", source, END, "fail", condition=condition or None)
        return
    shared: dict[tuple[str, bool], dict[int, Option]] = {}
    # A poll's options are answers, and lead nowhere.
    for position, option in enumerate(step.options if step.facts.is_question else ()):
        shared.setdefault((target(option), option.action == "abort"), {})[position] = option
    for (to, aborts), options in shared.items():
        kind: Kind = "goto" if all(o.action == "goto" for o in options.values()) else "sequential"
        labels = tuple(option.label for option in options.values())
        yield Edge("", source, to, "abort" if aborts else kind, labels, positions=tuple(options))
    if not shared:
        yield Edge("", source, following, "sequential")
    # Any step can end the run by failing, so that goes without saying.
    if step.error_handler and step.error_handler.action != "abort":
        yield Edge("", source, target(step.error_handler), "error")
    for to in dict.fromkeys(target(s.on_reject) for _, s in step.stages if s.on_reject):
        yield Edge("", source, to, "reject")


def _condition(step: Step) -> str:
    verbs = {"completed": "completed", "failed": "failed", "any": "ran"}
    needs = [f"{need.step} {verbs[need.status]}" for need in step.dependencies]
    when = (step.when or "").strip()
    return " and ".join([*needs, f"({when})" if needs else when] if when else needs)


def _guard(edges: list[Edge], node: str, condition: str, following: str) -> list[Edge]:
    """Put the condition on the way into a step that may be skipped, and add the ways past it."""
    into = [edge for edge in edges if edge.target == node]
    # An else that follows an else is drawn only if no other is: n such steps would need n² edges.
    direct = [edge for edge in into if edge.kind != "else"] or into
    sources = dict.fromkeys(edge.source for edge in direct)
    return [
        replace(edge, kind="conditional", condition=condition)
        if edge.target == node and edge.kind == "sequential"
        else edge
        for edge in edges
    ] + [Edge("", source, following, "else") for source in sources]
