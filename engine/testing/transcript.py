"""A run's records as the script of a test."""

import json
import re
from typing import Any, get_args

from engine.machine.effects import Record
from engine.machine.run import Run
from engine.models.types import BuiltIn
from engine.people import Person
from engine.replies import parse_reply
from engine.skills import person_values
from engine.skills.inputs import convert
from engine.skills.model import Input, Skill
from engine.testing.cast import Cast
from engine.testing.differences import step_of
from engine.testing.script import steps_by_path
from engine.testing.world import person_fields
from engine.testing.writing import present
from engine.tools.files import FILE_TOOLS

_Keys = dict[str, Any]
_NOBODY = re.compile(r'The lookup "(.*?)" found no approver\. (.*)', re.DOTALL)
_TICK = Input(name="tick", type="boolean")


class Transcript:
    """What the outside world did, by the records."""

    def __init__(self, skill: Skill, run: Run, cast: Cast) -> None:
        self._started, self._cast = int(run.started_at * 1000), cast
        self._is_turn = run.turn is not None
        self._person_fields = person_fields(skill)
        self._parallel = {path for path, step in steps_by_path(skill).items() if step.parallel > 1}
        #: When it got its key, if it had to wait for that.
        self.queued: str | None = None
        self._is_queued = False
        self.replies: dict[str, list[_Keys]] = {}
        self.tools: dict[str, list[_Keys]] = {}
        self.answers: list[_Keys] = []
        self.memory: list[_Keys] = []
        self.toolbox: _Keys = {}
        self.lookups: dict[str, list[_Keys]] = {}
        #: The time of the latest entry, which is as far as a replay's clock has come.
        self._clock: _Keys = {}
        self._microseconds = 0
        #: By parallel item that has a prepared call: when that was sent. The history tells that
        #: only of a write. For any other it is the last time before which it cannot have been.
        self._starts: dict[int | None, str | None] = {}
        #: The latest to be at work. A cancel's record has no step if a clean-up follows it.
        self._step = ""
        self._ended: tuple[float, int] | None = None
        self._spend: _Keys = {}
        self._prompts: dict[int | None, str] = {}
        self._kind: str | None = None
        self._question: str | None = None
        #: Whether a cancel has been recorded ahead of the run's end.
        self._is_closing = False

    def add(self, record: Record) -> None:
        detail = record.detail
        if record.what == "ended" and (failed := _NOBODY.search(detail.get("message") or "")):
            self._finding(failed[1], fail=failed[2])
        if record.what in ("prepared", "write_started") and self._is_parallel(record):
            self._starts[detail.get("item")] = self._time(record)
        match record.what:
            case "looked_up":
                for name, people in detail["found"].items():
                    self._finding(name, gives=people)
            # One press ends a card's approvals, and each has its record.
            case "standing_ended" if record.by and self._ended != (record.at, detail["question"]):
                self._ended = record.at, detail["question"]
                self._answer(record, do="end", question=None)
            case "prompt":
                self._prompts[detail.get("item")] = detail["text"]
            case "step_started":
                self._step, self._starts = step_of(record), {}
            case "step_resumed":
                self._step = step_of(record)
            case "step_woken" if self._is_parallel(record):
                self._starts = dict.fromkeys(self._starts, self._time(record))
            case "key_awaited":
                self._is_queued = True
            case "key_taken" if self._is_queued and self.queued is None:
                self.queued = self._time(record)
            case "surveyed":
                people = [Person.model_validate(each) for each in detail["people"]]
                self._cast.add_asked(people, detail["found"], detail["unlisted"])
            case "retrieved":
                self.memory.append(detail["passages"])
            case "charged":
                self._spend = {"tokens": detail["tokens"]}
                if detail["credits"] != detail["tokens"] / 1000:
                    self._spend["credits"] = detail["credits"]
            case "asked":
                self._kind = detail["kind"]
                self._question = detail["text"] if self._kind in ("confirmation", "ask") else None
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
            case "chose" if (self._kind, detail["label"]) == ("approval", "Choose"):
                self._answer(record, choose="Choose", calls=_ticked(detail["values"]))
            case "chose":
                fields = {name: self._typed(name, text) for name, text in detail["values"].items()}
                self._answer(record, choose=detail["label"], fields=fields or None)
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

    def _typed(self, name: str, text: str) -> str:
        person = person_values.read(text) if name in self._person_fields else None
        return self._cast.name_value(person) if person else text

    def _is_parallel(self, record: Record) -> bool:
        return step_of(record) in self._parallel

    def _time(self, record: Record) -> str | None:
        """Only their times order parallel items, so with those no time repeats or goes back."""
        passed = (int(record.at * 1000) - self._started) * 1000
        self._microseconds = max(passed, self._microseconds + 1) if self._parallel else passed
        seconds = f"{self._microseconds / 10**6:.6f}".removesuffix("000")
        self._clock = {"at": f"{seconds}s"} if self._microseconds > 0 else {}
        return self._clock.get("at")

    def _entry(self, record: Record, keys: _Keys) -> _Keys:
        return present(keys | {"at": self._time(record)})

    def _finding(self, lookup: str, **keys: Any) -> None:
        earlier = self.lookups.setdefault(lookup, [])
        if not (earlier and keys.items() <= earlier[-1].items()):
            earlier.append(keys | self._clock if earlier else keys)

    def _reply(self, record: Record, **keys: Any) -> None:
        item = record.detail.get("item")
        keys = {"item": item, "prompt": self._prompts.pop(item, None), **keys, **self._spend}
        entry = self._entry(record, keys)
        self.replies.setdefault(step_of(record), []).append(entry)
        self._spend = {}

    def _outcome(self, record: Record, **keys: Any) -> None:
        if self._is_parallel(record):
            item = record.detail.get("item")
            keys = {"item": item, **keys, "starts": self._starts.get(item)}
            if not keys.keys() & {"absent", "invalid"}:
                self._starts.pop(item, None)  # It is prepared anew.
        self.tools.setdefault(step_of(record), []).append(self._entry(record, keys))

    def _answer(self, record: Record, **keys: Any) -> None:
        by = self._cast.name(record.by[0]) if record.by else None
        if keys.get("do") == "cancel" and self._step in self._parallel:
            keys["during"] = self._step
        self.answers.append(self._entry(record, {"question": self._question, **keys, "by": by}))
        if keys.get("do") not in ("end", "cancel"):
            self._starts = dict.fromkeys(self._starts, self._clock.get("at"))
        self._question = None


def _ticked(values: dict[str, str]) -> list[int]:
    names = (name for name, text in values.items() if convert(_TICK, text) is True)
    return sorted(int(found[1]) for name in names if (found := re.fullmatch(r"call(\d+)", name)))


def _call(name: str, arguments: str) -> _Keys:
    parsed = parse_reply(arguments, reads_fields=False)
    if name == "call_tool" and isinstance(parsed, dict) and {"name", "arguments"} == parsed.keys():
        # The test has too few tools for a search, so it makes the call itself.
        inner = parsed["arguments"]
        return _call(str(parsed["name"]), inner if isinstance(inner, str) else json.dumps(inner))
    return {"tool": name, "arguments": parsed if isinstance(parsed, dict) else arguments}
