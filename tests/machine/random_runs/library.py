"""Random skills. Each call has an argument `at`, which says where it comes from.

`top/job1:50/kid0#3` is the third call that a model has made, in step kid0 of the child that step
job1 has called for the item 50. So the referee tells calls apart without asking the machine.
"""

import random
import tempfile
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from engine.skills import one_call
from engine.skills.loader import load_skill
from engine.tools.types import CREATE_FILE, Tool
from tests.machine.bench import call, confirm, llm, option, skill_of, tool
from tests.machine.random_runs.team import AMOUNTS, ON_CALL, random_approval, some

_SHAPE = {"type": "object", "properties": {"n": {}, "at": {}, "filePath": {}, "content": {}}}
TOOLS = {
    name: Tool(
        name=name,
        parameters=_SHAPE,
        read_only=name.startswith("get"),
        personal="wiki" if name == "get_own" else None,
    )
    for name in ("put", "drop", "get", "get_own", CREATE_FILE)
}
TALKERS = ("assistant", "desk", "notes")
#: Each with those that it may call.
PLAIN = {"leaf": (), "kid": ("leaf",), "job": ("kid", "kid", "leaf"), "short": ()}
#: What each may use. The desk's permissions are narrower than its patterns.
REACH = {
    "assistant": {"put", "get", "get_own", *TALKERS, *PLAIN},
    "desk": {"put", "get", "get_own", "assistant", "notes", "short", "leaf"},
}
REACH["notes"] = REACH["assistant"]
_AT = {"name": "at", "default": "top"}
_APPROVERS = ["di", "sre", "sre", "requester", ON_CALL]


@dataclass
class Library:
    skills: dict
    #: By id: each step as it was written, with its `skill` and its `position` there.
    steps: dict
    #: The skills that have a concurrency key.
    keyed: set


def _routes(rng, ids):
    return [
        {"action": "abort"},
        {"action": "continue"},
        {"action": "goto", "goto_step": rng.choice(ids)},
    ]


def _items(rng):
    return rng.sample(AMOUNTS, rng.choice([0, 1, 2, 2, 2, 3, 3, 4, 5]))


def _at(id, keys):
    return "{{ inputs.at }}/" + id + ":{{ item }}" * ("for_each" in keys)


def _guards(rng, ids, has_owner):
    keys = some(rng, 0.2, impact_level=["low", "medium", "medium", "high", "critical"])
    keys |= some(rng, 0.08, requires_approval=[True])
    if rng.random() < 0.22:
        approval = random_approval(rng, _APPROVERS, _routes(rng, ids))
        picked = {"approvers": ["{{ inputs.owner }}"]}
        keys["approval"] = picked if has_owner and rng.random() < 0.6 else approval
    return keys


def _tool_step(rng, id, keys):
    if "for_each" in keys:
        keys |= some(rng, 0.6, parallel=[2, 3, 20])
        if isinstance(own := keys.get("approval", {}), dict) and rng.random() < 0.5:
            keys["approval"] = own | {"each": True}
    n = "{{ item }}" if "for_each" in keys else rng.choice(AMOUNTS)
    params = rng.choice([{"n": n}] * 14 + [{"n": "7"}, {}, {"n": n, "x": 1}])
    name = rng.choice(["put"] * 4 + ["put?", "nick", "get", "get_own"])
    return tool(id, name, params | {"at": _at(id, keys)}) | keys


def _llm_step(rng, id, keys):
    if rng.random() < 0.6:
        keys |= {"tools": rng.choice([["put"], ["put", "get", "get_own"]])}
        keys |= some(rng, 0.7, tool_mode=["auto"])
    elif "for_each" in keys:
        keys |= some(rng, 0.7, parallel=[2, 3])
    keys |= some(rng, 0.1, output_schema=[{"type": "boolean"}], examples=[[{"file": "example.md"}]])
    return llm(id, instructions=f"at={_at(id, keys)}", **keys)


def _step(rng, ids, position, earlier, children, has_owner):
    """`earlier` are the outputs that it can read."""
    id = ids[position]
    keys = some(rng, 0.1, name=["Named"], stage=["One"], tags=[["t"]], metadata=[{"k": 1}])
    if earlier and rng.random() < 0.25:
        other = rng.choice(earlier)
        on = {"step": other, "status": rng.choice(["completed", "failed", "any"])}
        keys |= rng.choice(
            [{"when": f"outputs.{other}"}, {"requires": [other]}, {"depends_on": [on]}]
        )
    kinds = {"tool": 10, "llm": 4, "skill": 7 * bool(children), "confirmation": 2}
    kinds |= {"wait": 1, "message": 1, "ask": 1, "fail": 0.7}
    [kind] = rng.choices([*kinds], kinds.values())
    said = {"id": id, "type": kind, "message": "Well?"}
    if kind == "fail":
        return said | keys | {"when": rng.choice(["true", "false"])}
    keys |= {"output": id} | some(rng, 0.3, error_handler=_routes(rng, ids))
    if kind == "ask":
        form = rng.choice([{"options": ["Tea", "Coffee"]}, {"fields": [{"name": "news"}]}])
        keys |= some(rng, 0.5, timeout=["5m"], remind_after=["40s"], to=["dm", "board"])
        return said | keys | form | {"people": rng.choice([["sre"], ["di", "requester"]])}
    keys |= _guards(rng, ids, has_owner and kind == "tool")
    if kind == "wait":
        return {
            "id": id,
            "type": kind,
            "for": rng.choice(["90s", "{{ 2 }}m", "{{ 'soon' }}"]),
        } | keys
    if kind == "message":
        file = {"name": "a.txt", "content": "A"}
        said["message"] = rng.choice(["Hm", *(f"{{{{ outputs.{each} }}}}" for each in earlier)])
        return said | keys | some(rng, 0.3, to=["board"], notify=[["sre"]], attach=[file])
    keys |= some(rng, 0.2, timeout=["90s"])
    if kind == "confirmation":
        jump = option("Jump", "goto", rng.choice(ids)) | some(rng, 0.3, fields=[[{"name": "why"}]])
        return confirm(id, options=[option("On"), jump, option("Stop", "abort")], **keys)
    keys |= some(rng, 0.4, retry_policy=[{"max_attempts": 3, "delay": "20s"}])
    keys |= some(rng, 0.08, run_mode=["propose"])
    keys |= some(rng, 0.5 if kind == "tool" else 0.25, for_each=[_items(rng)])
    if kind == "skill":
        keys |= {"for_each": keys["for_each"][:2]} if "for_each" in keys else {}
        keys |= some(rng, 0.5, response_format=["envelope", "conversational_output"])
        return call(id, rng.choice(children), inputs={"at": _at(id, keys)}, **keys)
    return (_tool_step if kind == "tool" else _llm_step)(rng, id, keys)


def _clean_up(rng, id, steps, children):
    keys = some(rng, 0.25, error_handler=_routes(rng, [step["id"] for step in steps])[1:])
    keys |= {"always": True} | some(rng, 0.15, timeout=["90s"], requires_approval=[True])
    other = rng.choice(steps)
    if other.get("tool") in ("put", "nick") and other.get("for_each"):
        keys |= {"for_each": f"{{{{ outputs.{other['id']} }}}}", "parallel": rng.choice([1, 3])}
        keys |= {"depends_on": [other["id"]], "metadata": {"undoes": other["id"]}}
        return tool(id, "drop", {"n": "{{ item }}", "at": _at(id, keys)}, **keys)
    keys |= some(rng, 0.5, depends_on=[[other["id"]]]) | some(rng, 0.2, for_each=[[1, 50]])
    if children and rng.random() < 0.4:
        return call(id, rng.choice(children), inputs={"at": _at(id, keys)}, **keys)
    return tool(id, "drop", {"n": 1, "at": _at(id, keys)}, **keys)


def _plain(rng, id, made):
    children, has_owner = PLAIN[id], rng.random() < 0.15
    ids, steps = [f"{id}{n}" for n in range(rng.choice([1, 1, 2, 2, 3]))], []
    for position in range(len(ids)):
        earlier = [step["id"] for step in steps if "output" in step]
        steps.append(_step(rng, ids, position, earlier, children, has_owner))
    tidy = [child for child in children if not any(step.always for step in made[child].steps)]
    steps += [
        _clean_up(rng, f"{id}{n}", steps, tidy) for n in (8, 9)[: rng.choice([0, 0, 1, 1, 2])]
    ]
    inputs = [_AT, *[{"name": "owner", "type": "person", "default": "cy"}] * has_owner]
    inputs += [{"name": "size", "enum": ["s", "m"], "default": "s", "prompt": "Size?"}] * (
        rng.random() < 0.12
    )
    sinks = ["file:{{ inputs.at }}/" + f"{id}_sink", "destination:board"]
    output = {"summary": "Done"} | some(rng, 0.2, to=sinks) | some(rng, 0.2, data=[{"a": 1}])
    output |= some(rng, 0.06, schema=[{"required": ["a"]}])
    conflicts = [{"key": "all", "on_conflict": each} for each in ("queue", "replace", "skip")]
    keys = some(rng, 0.3, concurrency=conflicts, on_error=["continue"])
    keys |= some(rng, 0.08, memory=[[{"collection": "docs", "query": "How?"}]])
    keys |= some(rng, 0.08, limits=[{"credits": 0.02}], visibility=["private"])
    if id in ("job", "short"):
        keys |= some(rng, 0.12, pricing=[{"plan": "credit_premium", "credits": 1}])
    return steps, keys | {"inputs": inputs, "output": output, "tools": {"aliases": {"nick": "put"}}}


def _reply(id, **keys):
    return llm(id, "{{ inputs.words }}", instructions=f"at=top/{id}", history=True, **keys)


def _talker(id, steps, **keys):
    return skill_of(*steps, id=id, conversational=True, inputs=[{"name": "words"}, _AT], **keys)


@cache
def _fixed():
    with tempfile.TemporaryDirectory() as parent:
        (folder := Path(parent, "notes")).mkdir()
        head = "---\ndescription: Notes\nallowed-tools: drop\n---\n"
        (folder / "SKILL.md").write_text(head + "at=top/reply")
        notes = load_skill(folder).skill
    return {"assistant": _talker("assistant", [_reply("assistant0")]), "notes": notes}


@lru_cache(maxsize=1)
def library(seed):
    rng, skills = random.Random(f"library {seed}"), dict(_fixed())
    written = {"assistant": [_reply("assistant0")], "notes": [_reply("reply")]}
    for id, children in PLAIN.items():
        written[id], keys = _plain(rng, id, skills)
        called = [
            skills[child] for child in children if child in [s.get("ref") for s in written[id]]
        ]
        skills[id] = skill_of(*written[id], id=id, called=called, **keys)
    bounds = {"tools": ["get*", "put"], "skills": ["assistant", "notes", "short", "leaf"]}
    written["desk"] = [_reply("desk0", tools=["put*", "dr*", "get*"], skills=["*"])]
    if rng.random() < 0.6:
        written["desk"].append(_step(rng, ["desk0", "desk1"], 1, [], ["leaf"], False))
    skills["desk"] = _talker(
        "desk",
        written["desk"],
        called=[skills["leaf"]] * ("ref" in written["desk"][-1]),
        permissions=bounds | {"context": ["thread"]},
        tools={"aliases": {"nick": "put"}},
    )
    steps = {}
    for id, each in written.items():
        steps |= {step["id"]: step | {"skill": id, "position": n} for n, step in enumerate(each)}
        steps[f"{id}_sink"] = {"id": "output.to", "type": "tool", "skill": id, "position": 99}
    for name in TOOLS:
        relayed = {"id": one_call.STEP, "type": "tool", "skill": f"#{name}", "position": 0}
        steps |= {name: relayed, f"{name}_again": relayed | {"requires_approval": True}}
    return Library(skills, steps, {id for id, skill in skills.items() if skill.concurrency})
