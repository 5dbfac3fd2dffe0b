"""What the graph page is sent."""

from dataclasses import asdict
from typing import Any

from engine.graph import graph_of, to_dot
from engine.graph.changes import Change, Noted
from engine.graph.labels import captions
from engine.machine.run import Run
from engine.machine.steps.llm import examples_of
from engine.skills.model import Skill

Json = dict[str, Any]

#: Points beside an edge's labels, for the page's counts.
_COUNT_ROOM = 34
#: The page shows none of these, so they stay on the server.
_UNSHOWN_DETAILS = {"tags", "metadata", "value", "on_behalf_of", "notify"}


def of_skill(root: Skill) -> Json:
    graphs = {ref: _graph(skill) for ref, skill in {"": root, **root.called}.items()}
    return {"title": root.name, "graphs": graphs}


def of_run(root: Skill, run: Run) -> Json:
    started = {"id": run.id, "requester": run.requester.name, "started_at": run.started_at}
    return of_skill(root) | {"title": run.title, "run": started}


def _graph(skill: Skill) -> Json:
    graph = graph_of(skill)
    steps = {
        step.id: {
            "description": step.description,
            "examples": examples_of(step),
            # It is no template, so no record holds it.
            "body": step.instructions if skill.is_from_markdown else None,
        }
        for step in skill.steps
    }
    return {
        "name": skill.name,
        "description": skill.description,
        "dot": to_dot(graph, room=_COUNT_ROOM),
        "nodes": [asdict(node) | steps.get(node.step or "", {}) for node in graph.nodes],
        "edges": [
            {
                "id": edge.id,
                "source": edge.source,
                "target": edge.target,
                "labels": edge.labels,
                "captions": [caption._asdict() for caption in captions(edge)],
            }
            for edge in graph.edges
        ],
    }


def of_change(change: Change) -> Json:
    """People are only named: their ids, addresses and groups are left out."""
    described = {"is": type(change).__name__, **vars(change)}
    if isinstance(change, Noted):
        record = change.record
        shown = record.model_dump(mode="json", exclude={"by": True, "detail": _UNSHOWN_DETAILS})
        detail = shown["detail"]
        if record.what == "looked_up":
            detail["found"] = {name: len(people) for name, people in detail["found"].items()}
        if record.what == "surveyed":
            detail["people"] = [person["name"] for person in detail["people"]]
            detail["unlisted"] = len(detail["unlisted"])
        for covering in detail.get("standing", ()):
            del covering["by"]
        by = [person.name for person in record.by]
        described["record"] = {"what": record.what, "detail": detail, "by": by}
    return described
