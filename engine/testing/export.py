"""A run's history, written as a test that replays it."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, get_args

from engine.approvals.roster import is_slack_group
from engine.approvals.rules import API, Rules
from engine.machine.effects import Record
from engine.machine.run import Run
from engine.models.types import BuiltIn
from engine.people import Person
from engine.refusal import Refused
from engine.replies import parse_reply
from engine.skills.model import Skill
from engine.skills.terms import listed
from engine.testing.differences import hand_overs_of, path_of, step_of, writes_of
from engine.testing.writing import to_yaml
from engine.tools.files import FILE_TOOLS

_Keys = dict[str, Any]
_NOBODY = re.compile(r'The lookup "(.*?)" found no approver\. (.*)', re.DOTALL)


def export(skill: Skill, run: Run, records: Sequence[Record], rules: Rules) -> str:
    if run.status == "running":
        raise Refused("That run is at work. Export it once it waits for someone or has ended.")
    if any(not sending.lost for sending in run.sendings.values()):
        raise Refused("That run has a write under way. Export it once its result has come.")
    if run.owed:
        raise Refused("That run has not been paid for, so it has taken no step. Export another.")
    if run.go_ahead == "owed":
        raise Refused("Nobody has pressed Run, so that run has taken no step. Export another.")
    if reason := _beyond_a_test(run, records):
        raise Refused(reason)
    # A test has no skill before it, so its policies are those that the hand-over left.
    rules = rules.for_run(run.via, lifts=run.go_ahead == "given")
    cast = _Cast(run.requester, rules)
    transcript = _Transcript(run, cast)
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
    people = cast.people()
    expect = {"status": run.status, "path": path_of(records), "writes": writes_of(records)}
    expect |= _present({"data": run.data, "summary": run.summary})
    started = hand_overs_of(records)
    expect |= {"started": started} if run.turn else {}
    test: _Keys = {
        "inputs": _given(skill, run, records),
        "replies": transcript.replies,
        "tools": transcript.tools,
        "answers": transcript.answers,
        "memory": transcript.memory[0] if len(transcript.memory) == 1 else transcript.memory,
        "expect": expect,
        "run": _present(circumstances),
        "people": people,
        "admins": rules.admins,
        "policies": policies,
        "lookups": _lookups(transcript.lookups),
        "toolbox": transcript.toolbox,
        "skills": list(dict.fromkeys(each["skill"] for each in started)),
    }
    test["groups"] = cast.groups(source + json.dumps(test, ensure_ascii=False))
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


def _present(keys: _Keys) -> _Keys:
    return {key: value for key, value in keys.items() if value is not None}


def _given(skill: Skill, run: Run, records: Sequence[Record]) -> _Keys:
    """Without what was asked for or left to its default, so that the replay does the same."""
    given = dict(records[0].detail["inputs"])
    for item in skill.inputs:
        if not item.prompt and given.get(item.name) == item.default:
            given.pop(item.name, None)
    asked = set(run.frames[0].missing)
    for record in records:
        if record.what == "context":
            given |= record.detail["values"]
        elif record.what == "inputs" and not record.within:
            asked |= record.detail["values"].keys()
    return _present({name: value for name, value in given.items() if name not in asked})


class _Cast:
    """The people who took part, each under one name whichever account they used."""

    def __init__(self, requester: Person, rules: Rules) -> None:
        self._requester, self._rules = requester, rules
        self._named: dict[str, Person] = {}
        self.name(requester)

    def name(self, person: Person) -> str:
        roster = self._rules.roster
        for name, known in self._named.items():
            if roster.same(person, known):
                groups = tuple({*known.groups, *person.groups})
                self._named[name] = known.model_copy(update={"groups": groups})
                return name
        configured = sorted(roster.aliases(person) & roster.people.keys())
        name = configured[0] if configured else re.sub(r"\W+", "-", person.name.lower()) or "person"
        while name in self._named or (not configured and roster.is_known(name)):
            name += "-2"
        self._named[name] = person
        return name

    def people(self) -> _Keys:
        found = {
            name: person.model_dump(include={"id", "name", "email", "surface"}, exclude_none=True)
            for name, person in self._named.items()
        }
        for name, person in self._named.items():
            if person.outside:
                # No rule trusts it, and a test has no outsiders.
                found[name].pop("email", None)
        token = self._rules.tokens.get(self._requester.id)
        if self._requester.surface == API and token and token.approvers:
            found[self.name(self._requester)]["approvers"] = listed(token.approvers)
        return found

    def groups(self, text: str) -> _Keys:
        """Only those that `text` mentions, and only their members who took part."""
        roster = self._rules.roster
        addresses = {a for entry in roster.people.values() for a in entry.addresses}
        addresses |= {member for group in roster.groups.values() for member in group}
        of_platform = {g for p in self._named.values() for g in p.groups if is_slack_group(g)}
        return {
            principal: [
                name
                for name, person in self._named.items()
                if roster.includes([principal], person, self._requester)
            ]
            for principal in sorted({*roster.groups, *roster.people, *addresses, *of_platform})
            if f'"{principal}"' in text
            and principal not in (*self._named, "requester", "anyone")
            and not any(principal == person.key for person in self._named.values())
        }


class _Transcript:
    """What the outside world did, by the records."""

    def __init__(self, run: Run, cast: _Cast) -> None:
        self._started, self._cast = int(run.started_at * 1000), cast
        self._is_turn = run.turn is not None
        self.replies: dict[str, list[_Keys]] = {}
        self.tools: dict[str, list[_Keys]] = {}
        self.answers: list[_Keys] = []
        self.memory: list[_Keys] = []
        self.toolbox: _Keys = {}
        self.lookups: dict[str, list[_Keys]] = {}
        #: The time of the latest entry, which is as far as a replay's clock has come.
        self._clock: _Keys = {}
        self._ended: tuple[float, int] | None = None
        self._spend: _Keys = {}
        self._prompt: str | None = None
        self._question: str | None = None
        #: Whether a cancel has been recorded ahead of the run's end.
        self._is_closing = False

    def add(self, record: Record) -> None:
        detail = record.detail
        if record.what == "ended" and (failed := _NOBODY.search(detail.get("message") or "")):
            self._finding(failed[1], fail=failed[2])
        match record.what:
            case "looked_up":
                for name, people in detail["found"].items():
                    self._finding(name, gives=people)
            # One press ends a card's approvals, and each has its record.
            case "standing_ended" if record.by and self._ended != (record.at, detail["question"]):
                self._ended = record.at, detail["question"]
                self._answer(record, do="end", question=None)
            case "prompt":
                self._prompt = detail["text"]
            case "retrieved":
                self.memory.append(detail["passages"])
            case "charged":
                self._spend = {"tokens": detail["tokens"]}
                if detail["credits"] != detail["tokens"] / 1000:
                    self._spend["credits"] = detail["credits"]
            case "asked":
                self._question = detail["text"] if detail["kind"] == "confirmation" else None
            case "prepared" if all(tool.name != detail["name"] for tool in FILE_TOOLS):
                facts = {"read_only": detail["read_only"], "schema": detail["parameters"]}
                personal = {"personal": True} if detail.get("personal") else {}
                self.toolbox[detail["name"]] = facts | personal
            case "prepared" if self._is_turn:
                self.toolbox[detail["name"]] = {}
            case "reply":
                calls = [_call(call["name"], call["arguments"]) for call in detail["calls"]]
                self._reply(record, text=detail["text"], calls=calls or None)
            case "model_failed":
                self._reply(record, fail=detail["message"])
            case "read" | "write_finished" if detail["is_error"]:
                self._outcome(record, fail=detail["result"])
            case "read" | "write_finished":
                self._outcome(record, text=detail["result"], data=detail.get("value"))
            case "read_failed" | "write_unknown":
                self._outcome(record, lost=detail.get("message") or detail["reason"])
            case "not_sent":
                # It may never have been prepared, and a turn is offered only what is described.
                for call in (
                    self.replies[step_of(record)][-1].get("calls", ())
                    if self._is_turn and step_of(record) in self.replies
                    else ()
                ):
                    if not call["tool"].startswith("skill_") and call["tool"] not in get_args(
                        BuiltIn
                    ):
                        self.toolbox.setdefault(call["tool"], {})
                # A test cannot script a fault of the worker. This too sends nothing and fails the
                # step: a model may put an invalid call right, and an optional tool may be absent.
                alike = "absent" if step_of(record) in self.replies else "invalid"
                why = alike if detail["why"] == "failed" else detail["why"]
                self._outcome(record, **{why: detail["message"]})
            case "chose":
                self._answer(record, choose=detail["label"], fields=detail["values"] or None)
            case "expired":
                self._answer(record, do="expire")
            case "withdrawn" if "out of time" in detail.get("reason", ""):
                self._answer(record, do="expire")
            case "closing":
                self._is_closing = True
                self._answer(record, do="cancel")
            case "ended" if detail["reason"] == "cancelled" and not self._is_closing:
                self._answer(record, do="cancel")
            case "retried":
                self._answer(record, do="retry")

    def _entry(self, record: Record, keys: _Keys) -> _Keys:
        ms = int(record.at * 1000) - self._started
        self._clock = {"at": f"{ms / 1000:.3f}s"} if ms > 0 else {}
        return _present(keys | self._clock)

    def _finding(self, lookup: str, **keys: Any) -> None:
        earlier = self.lookups.setdefault(lookup, [])
        if not (earlier and keys.items() <= earlier[-1].items()):
            earlier.append(keys | self._clock if earlier else keys)

    def _reply(self, record: Record, **keys: Any) -> None:
        entry = self._entry(record, {"prompt": self._prompt, **keys, **self._spend})
        self.replies.setdefault(step_of(record), []).append(entry)
        self._prompt, self._spend = None, {}

    def _outcome(self, record: Record, **keys: Any) -> None:
        self.tools.setdefault(step_of(record), []).append(self._entry(record, keys))

    def _answer(self, record: Record, **keys: Any) -> None:
        by = self._cast.name(record.by[0]) if record.by else None
        self.answers.append(self._entry(record, {"question": self._question, **keys, "by": by}))
        self._question = None


def _call(name: str, arguments: str) -> _Keys:
    parsed = parse_reply(arguments, reads_fields=False)
    if name == "call_tool" and isinstance(parsed, dict) and {"name", "arguments"} == parsed.keys():
        # The test has too few tools for a search, so it makes the call itself.
        inner = parsed["arguments"]
        return _call(str(parsed["name"]), inner if isinstance(inner, str) else json.dumps(inner))
    return {"tool": name, "arguments": parsed if isinstance(parsed, dict) else arguments}
