"""Comparing a finished run with what its test expects."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import unified_diff
from itertools import pairwise
from typing import Any

from engine.limits import shortened
from engine.machine.effects import Farewell, Notice, Record, Result, Say
from engine.machine.run import Run
from engine.models.messages import Message
from engine.models.types import Offer
from engine.skills.terms import is_listed, listed
from engine.templates import TemplateError, condition_variables, evaluate, holds
from engine.testing.model import Attached, Expect, HandOver, Posted, Write
from engine.testing.script import Mismatch
from engine.testing.writing import to_yaml

_SHOWN = 300


@dataclass
class Observed:
    """What a run's records do not hold."""

    #: What it posted in its thread as results and messages, its summary included.
    said: list[str] = field(default_factory=list)
    messages: list[Say] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)
    offered: set[str] = field(default_factory=set)

    def post(self, notice: Notice) -> None:
        match notice:
            case Result(text=text) | Farewell(summary=str(text)) | Say(text=text, to=None):
                self.said.append(text)
        if isinstance(notice, Say):
            self.messages.append(notice)

    def request(self, messages: Sequence[Message], offer: Offer) -> None:
        for message in messages:
            content = message.get("content") or ""
            parts = [{"text": content}] if isinstance(content, str) else content
            self.shown += [part["text"] for part in parts if "text" in part]
            self.shown += [call["function"]["arguments"] for call in message.get("tool_calls", ())]
        self.offered |= {*offer.names.values(), *offer.skills.values(), *offer.built_ins}


def step_of(record: Record) -> str:
    return "/".join([*record.within, record.step or ""])


def path_of(records: Sequence[Record]) -> list[str]:
    return [step_of(record) for record in records if record.what == "step_started"]


def writes_of(records: Sequence[Record]) -> list[dict[str, Any]]:
    """Without those that were committed as started and then certainly not sent."""
    writes: list[dict[str, Any]] = []
    for record in records:
        detail = record.detail
        if record.what == "write_started":
            writes.append(detail)
        elif record.what == "write_not_sent":
            alike = [n for n, write in enumerate(writes) if write["tool"] == detail["tool"]]
            del writes[max(alike, key=lambda n: (writes[n].get("item") == detail.get("item"), n))]
    return [{"tool": write["tool"], "arguments": write["arguments"]} for write in writes]


def key_of(records: Sequence[Record]) -> str | None:
    """The run's own skill's. A called skill's is for its own tests."""
    return next((r.detail["key"] for r in records if r.what == "keyed" and not r.within), None)


def hand_overs_of(records: Sequence[Record]) -> list[dict[str, Any]]:
    return [
        {"skill": record.detail["skill"], "inputs": served.detail["arguments"]}
        for record, served in pairwise(records)
        if record.what == "handed_over"
    ]


def difference(what: str, expected: Any, actual: Any) -> str:
    before, after = (
        (value if isinstance(value, str) else to_yaml(value, sort=True)).split("\n")
        for value in (expected, actual)
    )
    if _looks(before) == _looks(after):
        before, after = [ascii(line) for line in before], [ascii(line) for line in after]
    lines = list(unified_diff(before, after, lineterm=""))[2:]
    shown = ["…" if line.startswith("@@") else line for line in lines[1:]]
    shown = shown or [f"-{expected!r}", f"+{actual!r}"]
    return "\n".join([f"{what} differs (- expected, + actual):", *shown]).rstrip()


def _looks(lines: list[str]) -> list[list[str]]:
    """Without what the eye misses, such as a no-break space or an accent typed apart."""
    return [unicodedata.normalize("NFKC", line).split() for line in lines]


def differences(
    expect: Expect,
    run: Run,
    records: Sequence[Record],
    scope: dict[str, Any],
    observed: Observed,
    name_of: Callable[[str], str],
) -> Iterator[Mismatch]:
    """`name_of` gives what the test calls a principal."""
    error = run.failure.describe() if run.failure else None
    if run.status != expect.final_status:
        why = error or (run.question and f"It asks: {run.question.text}") or ""
        message = f"The status is {run.status}, not {expect.final_status}. {why}"
        yield Mismatch(("expect", "status"), message.rstrip())
    elif expect.error and expect.error.strip() not in (error or ""):
        yield Mismatch(("expect", "error"), difference('"error"', expect.error, error))
    posted = [_as_posted(say, name_of) for say in observed.messages]
    writes, started, reply = writes_of(records), hand_overs_of(records), "\n\n".join(observed.said)
    compared: dict[str, tuple[Any, Any]] = {
        "path": (expect.path, path_of(records)),
        "writes": _comparable(expect.writes or (), writes, "tool"),
        "started": _comparable(expect.started or (), started, "skill"),
        "posted": _comparable_posts(expect.posted or (), posted, name_of),
        "key": (expect.key, key_of(records)),
        "reply": ((expect.reply or "").strip(), reply.strip()),
        "data": (expect.data, run.data),
        "summary": (expect.summary, run.summary),
    }
    for key, (expected, actual) in compared.items():
        if key in expect.model_fields_set and _exactly(expected) != _exactly(actual):
            yield Mismatch(("expect", key), difference(f'"{key}"', expected, actual))
    yield from _of_the_model(expect, observed)
    prompts: dict[str, list[str]] = {}
    for record in records:
        if record.what == "prompt":
            prompts.setdefault(step_of(record), []).append(record.detail["text"])
    # A step or an output of the same name comes first.
    scope = {"reply": reply, "started": started, "posted": posted} | scope
    scope |= {"data": run.data, "summary": run.summary, "error": error}
    scope |= {"writes": writes, "prompts": prompts, "ended": run.ended and run.ended.reason}
    for position, condition in enumerate(expect.that):
        if not holds(condition, scope):
            lines = [f"This is false: {condition}", *_values_read(condition, scope)]
            yield Mismatch(("expect", "that", position), "\n".join(lines))


def _exactly(value: Any) -> str:
    """Python takes True for 1."""
    return json.dumps(value, sort_keys=True)


def _comparable(
    expected: Sequence[Write | HandOver | str], actual: list[dict[str, Any]], name: str
) -> tuple[list[Any], list[Any]]:
    """What is expected by its name alone is compared by that alone."""
    spelt = [{name: e} if isinstance(e, str) else e.model_dump() for e in expected]
    brief = {n for n, e in enumerate(spelt) if all(e[key] is None for key in e.keys() - {name})}
    wanted, got = (
        [each[name] if n in brief else each for n, each in enumerate(side)]
        for side in (spelt, actual)
    )
    return wanted, got


def _as_posted(say: Say, name_of: Callable[[str], str]) -> dict[str, Any]:
    file = say.file and {"name": say.file.name, "content": say.file.content}
    notify = sorted({*map(name_of, say.notify)})
    return {"message": say.text, "to": say.to or "thread", "notify": notify, "attach": file}


def _comparable_posts(
    expected: Sequence[Posted | str], actual: list[dict[str, Any]], name_of: Callable[[str], str]
) -> tuple[list[Any], list[Any]]:
    """Of each message, only the keys that its test gives."""
    wanted = []
    for each in expected:
        post = Posted(message=each) if isinstance(each, str) else each
        file = Attached(name=post.attach) if isinstance(post.attach, str) else post.attach
        keys = {"message": post.message, "to": post.to}
        spelt: dict[str, Any] = keys | {"notify": sorted({*map(name_of, listed(post.notify))})}
        spelt["attach"] = file and file.model_dump(exclude_unset=True)
        wanted.append({key: spelt[key] for key in post.model_fields_set})
    got = [_like(a, wanted[n] if n < len(wanted) else a) for n, a in enumerate(actual)]
    return [_like(each, each) for each in wanted], got


def _like(value: Any, model: Any) -> Any:
    """With only the model's keys, and its texts as YAML can be asked to spell them."""
    if isinstance(value, dict):
        keys = model if isinstance(model, dict) else value
        return {key: _like(value[key], keys[key]) for key in keys}
    return value.replace("\r\n", "\n").strip("\ufeff \n") if isinstance(value, str) else value


def _of_the_model(expect: Expect, observed: Observed) -> Iterator[Mismatch]:
    # Without the marks on quoted lines and the line breaks, which a test cannot be asked to know.
    shown = [_unwrapped(text) for text in observed.shown]
    for key in ("shown", "not_shown"):
        for position, text in enumerate(getattr(expect, key)):
            if (was := any(_unwrapped(text) in each for each in shown)) != (key == "shown"):
                fault = f"The model was {'' if was else 'not '}shown: {text}"
                yield Mismatch(("expect", key, position), fault)
    for key in ("offered", "not_offered"):
        for position, name in enumerate(getattr(expect, key)):
            if (was := any(is_listed(n, [name]) for n in observed.offered)) != (key == "offered"):
                had = ", ".join(sorted(observed.offered)) or "nothing"
                fault = f"The model was {'' if was else 'not '}offered {name}. It had: {had}."
                yield Mismatch(("expect", key, position), fault)


def _unwrapped(text: str) -> str:
    return " ".join(re.sub(r"(?m)^(> )+", "", text).split())


def _values_read(condition: str, scope: dict[str, Any]) -> Iterator[str]:
    for root, *keys in dict.fromkeys(v.path for v in condition_variables(condition)):
        name = str(root) + "".join(
            f".{key}" if str(key).isidentifier() else f"[{key!r}]" for key in keys
        )
        try:
            shown = json.dumps(evaluate(f"{{{{ {name} }}}}", scope), ensure_ascii=False)
        except TemplateError:
            shown = "not defined"
        yield f"{name} is {shortened(shown, _SHOWN)}"
