"""A run's history, written as a test that replays it."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from engine.approvals.rules import Rules
from engine.machine.effects import Record
from engine.machine.run import Run
from engine.refusal import Refused
from engine.skills.model import Skill
from engine.testing.cast import Cast
from engine.testing.differences import hand_overs_of, key_of, path_of, writes_of
from engine.testing.script import steps_by_path
from engine.testing.transcript import Transcript
from engine.testing.writing import present, to_yaml

_Keys = dict[str, Any]


def export(skill: Skill, run: Run, records: Sequence[Record], rules: Rules) -> str:
    if run.status == "running":
        raise Refused("That run is at work. Export it once it waits for someone or has ended.")
    if any(not sending.lost for sending in run.sendings.values()):
        raise Refused("That run has a write under way. Export it once its result has come.")
    if run.owed:
        raise Refused("That run has not been paid for, so it has taken no step. Export another.")
    if run.go_ahead == "owed":
        raise Refused("Nobody has pressed Run, so that run has taken no step. Export another.")
    reason = _beyond_a_test(run, records) or _stopped_by_a_key(run, records)
    if reason := reason or _cancelled_at_once(records):
        raise Refused(reason)
    # A test has no skill before it, so its policies are those that the hand-over left.
    rules = rules.for_run(run.via, lifts=run.go_ahead == "given")
    cast = Cast(run.requester, rules)
    transcript = Transcript(skill, run, cast)
    for record in _without_go_ahead(_without_purchase(records)):
        transcript.add(record)
    circumstances: _Keys = {
        "id": run.id,
        "requester": cast.name(run.requester),
        "on_behalf_of": run.on_behalf_of and cast.name(run.on_behalf_of),
        "owner": run.owner and cast.name(run.owner),
        "direct": run.is_direct or None,
        "surface": run.place.surface,
        "conversation": run.place.conversation,
        "link": run.link,
        "queued": transcript.queued,
        "start_time": int(run.started_at * 1000),
    }
    source = skill.model_dump_json(exclude_defaults=True)
    if "workspaceFolder" in source or "availableMcps" in source:
        circumstances |= {"workspace": rules.workspace, "servers": rules.servers}
    chain = [one.id for one in skill.with_called]
    policies = [
        policy.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"remember"})
        for policy in rules.policies
        if policy.restricts(chain) and (policy.approval or policy.deny or policy.run_by)
    ]
    inputs = _given(skill, run, records, cast)
    expect = {"status": run.status, "path": path_of(records), "writes": writes_of(records)}
    expect |= present({"data": run.data, "summary": run.summary, "key": key_of(records)})
    expect |= present({"posted": _posted(records, cast) or None, "error": _error(skill, run)})
    started = hand_overs_of(records)
    expect |= {"started": started} if run.turn else {}
    test: _Keys = {
        "inputs": inputs,
        "replies": transcript.replies,
        "tools": transcript.tools,
        "answers": transcript.answers,
        "memory": transcript.memory[0] if len(transcript.memory) == 1 else transcript.memory,
        "expect": expect,
        "run": present(circumstances),
        "people": cast.people(),
        "admins": rules.admins,
        "policies": policies,
        "lookups": _lookups(transcript.lookups),
        "toolbox": transcript.toolbox,
        "skills": list(dict.fromkeys(each["skill"] for each in started)),
    }
    groups = cast.groups(source + json.dumps(test, ensure_ascii=False))
    test["groups"] = {name: some for name, some in groups.items() if name not in test["lookups"]}
    # Left out, `admins` would mean everyone.
    kept = {key: value for key, value in test.items() if value or key == "admins"}
    notes = [f"Run {run.id} of {skill.id} {skill.version}.", *left_out(run)]
    return "".join(f"# {note}\n" for note in notes) + to_yaml(kept)


def _beyond_a_test(run: Run, records: Sequence[Record]) -> str | None:
    is_signing_in = run.question is not None and run.question.kind == "sign_in"
    if is_signing_in:
        return "That run waits for a sign-in, which a test never asks for. Export it afterwards."
    for record in records:
        if record.what == "asked":
            is_signing_in = record.detail["kind"] == "sign_in"
        elif record.what == "withdrawn" and "signed in" in record.detail.get("reason", ""):
            is_signing_in = False
        elif is_signing_in and record.what in ("expired", "closing", "ended"):
            return (
                "That run ended for want of a sign-in, which a test never asks for. Export another."
            )
        for covering in record.detail.get("standing", ()) if record.what == "write_started" else ():
            if covering["run"] != run.id:
                return (
                    f"A write of that run was approved for a while in the run {covering['run']}, "
                    "which is no part of its test. Export that one."
                )
    return None


def _stopped_by_a_key(run: Run, records: Sequence[Record]) -> str | None:
    """A test has no other runs, so it always gets its key."""
    if run.ended and run.ended.why:
        return f"That run was ended by another, which no test has. {run.ended.why}. Export another."
    had: Counter[str] = Counter()
    for record in records:
        if record.what in ("key_taken", "key_left"):
            skill = record.detail["skill"]
            had[skill] += 1 if record.what == "key_taken" else -1
            if had[skill] < 0:
                return f"That run never got its key for {skill}, unlike a test. Export another."
    return None


def _cancelled_at_once(records: Sequence[Record]) -> str | None:
    """In a test, what comes before a skill's first step takes no time, unless it is a question."""
    is_starting = False
    for record in records:
        if record.what in ("started", "child_started", "step_started", "asked"):
            is_starting = record.what in ("started", "child_started")
        elif record.what in ("closing", "ended") and record.by and is_starting:
            return "That run was cancelled as a skill started, too soon for a test. Export another."
    return None


def _posted(records: Sequence[Record], cast: Cast) -> list[_Keys]:
    return [
        present(
            {
                "message": said["text"],
                "to": said["to"],
                "notify": [*map(cast.name_of, said["notify"])] or None,
                "attach": said["file"],
            }
        )
        for said in (record.detail for record in records if record.what == "said")
    ]


def _error(skill: Skill, run: Run) -> str | None:
    """Only a fail step's, since those words are the skill's own."""
    step = steps_by_path(skill).get(run.failure.step or "") if run.failure else None
    return run.failure.message if run.failure and step and step.type == "fail" else None


def _lookups(findings: dict[str, list[_Keys]]) -> _Keys:
    """Just the names, for one that always gave the same."""
    return {
        name: each[0]["gives"] if len(each) == 1 and "gives" in each[0] else each
        for name, each in findings.items()
    }


def left_out(run: Run) -> list[str]:
    """What the model had in that run, and has not in its test."""
    if not run.turn:
        return []
    return ["This is one turn, without earlier messages, attachments or the tools it did not call."]


def _without_go_ahead(records: Iterable[Record]) -> Iterator[Record]:
    """A test starts its skill by name, so nobody is asked to press Run."""
    asked = None
    for record in records:
        asked = record.detail["kind"] if record.what == "asked" else asked
        if not (asked == "start" and record.what == "chose"):
            yield record


def _without_purchase(records: Sequence[Record]) -> Iterator[Record]:
    """A test asks no price, so it has no use for the answer, or for a retry of the payment."""
    buying = False
    for record in records:
        if record.what == "asked" and record.detail["kind"] == "price":
            buying = True
        elif record.what == "purchased":
            buying = False
        elif not buying:
            yield record


def _given(skill: Skill, run: Run, records: Sequence[Record], cast: Cast) -> _Keys:
    """Without what was asked for or left to its default, so that the replay does the same."""
    given = dict(records[0].detail["inputs"])
    for item in skill.inputs:
        is_found = isinstance(run.frames[0].inputs.get(item.name), dict) and item.type == "person"
        if not (item.prompt or is_found) and given.get(item.name) == item.default:
            given.pop(item.name, None)
        elif is_found:
            given[item.name] = cast.name_value(run.frames[0].inputs[item.name])
    asked = set(run.frames[0].missing)
    for record in records:
        if record.what == "context":
            given |= record.detail["values"]
        elif record.what == "inputs" and not record.within:
            asked |= record.detail["values"].keys()
    return present({name: value for name, value in given.items() if name not in asked})
