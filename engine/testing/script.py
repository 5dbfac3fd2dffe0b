"""A test's replies, tool results and answers, handed out in order."""

from collections import deque
from collections.abc import Iterator
from math import inf

from engine.machine.transition import SINK
from engine.skills.model import Skill, Step
from engine.suggest import suggest_or_list
from engine.testing.model import Answer, Entry, Found, Outcome, Reply, Response, SkillTest
from engine.yaml_reader import KeyPath


class Mismatch(Exception):
    """The run and the test differ. `where` is the part of the test that is at fault."""

    def __init__(self, where: KeyPath, message: str) -> None:
        super().__init__(message)
        self.where = where


def for_item(item: int | None) -> str:
    return f" for item {item}" if item else ""


class Script:
    """A queue is named by its path in the file, such as ("replies", "ask")."""

    def __init__(self, test: SkillTest) -> None:
        self._queues: dict[KeyPath, deque[tuple[int, Reply | Outcome | Answer]]] = {}
        for step, replies in test.replies.items():
            spelt = (Reply(text=r) if isinstance(r, str) else r for r in replies)
            self._queues["replies", step] = deque(enumerate(spelt))
        for step, outcomes in test.tools.items():
            results = (Outcome(text=o) if isinstance(o, str) else o for o in outcomes)
            self._queues["tools", step] = deque(enumerate(results))
        self._queues["answers",] = deque(enumerate(test.answers))
        self._memory, self._retrievals = test.memory, 0

    def retrieve(self) -> Found:
        if isinstance(self._memory, dict):
            return self._memory
        if self._retrievals == len(self._memory):
            raise Mismatch(("memory",), "An entry is missing: the run reads memory. Add one.")
        self._retrievals += 1
        return self._memory[self._retrievals - 1]

    @property
    def next_answer(self) -> Answer | None:
        answer = self.peek("answers")
        return answer if isinstance(answer, Answer) else None

    def peek(self, *queue: str, item: int | None = None) -> Reply | Outcome | Answer | None:
        """For an item: the first entry that names it, or else the first that names none."""
        position = self._find(queue, item)
        return None if position is None else self._queues[queue][position][1]

    def reserve(self, *queue: str, item: int) -> Reply | Outcome | Answer | None:
        """What `peek` gives, which no other item can then have."""
        if (position := self._find(queue, item)) is not None:
            number, entry = self._queues[queue][position]
            self._queues[queue][position] = number, entry.model_copy(update={"item": item})
        return self.peek(*queue, item=item)

    def take(self, *queue: str, item: int | None = None) -> KeyPath:
        """Uses up what `peek` gives, and says where in the file it is."""
        entries, position = self._queues[queue], self._find(queue, item)
        assert position is not None
        number, _ = entries[position]
        del entries[position]
        return (*queue, number)

    def _find(self, queue: KeyPath, item: int | None) -> int | None:
        entries = self._queues.get(queue, deque())
        if item is None:
            return 0 if entries else None
        for wanted in (item, None):
            for position, (_, entry) in enumerate(entries):
                if isinstance(entry, Response) and entry.item == wanted:
                    return position
        return None

    def has_call_before_answer(self, step: str, item: int) -> bool:
        """Whether this item or a later one is to start before the next choice or Retry."""
        answers = (a for _, a in self._queues["answers",] if isinstance(a, Answer))
        until = next((answer.at for answer in answers if not answer.interrupts), None) or inf
        entries = self._queues.get(("tools", step), ())
        return any(
            isinstance(entry, Outcome)
            and (entry.item or item) >= item
            and (entry.starts or 0) < until
            for _, entry in entries
        )

    def is_due(self, entry: Entry) -> bool:
        """Whether nothing else is scripted for an earlier time."""
        times = [entries[0][1].at for entries in self._queues.values() if entries]
        others = (e for entries in self._queues.values() for _, e in entries if e is not entry)
        times += [other.starts for other in others if isinstance(other, Outcome)]
        return not any(at and entry.at and at < entry.at for at in times)

    def unused(self) -> list[Mismatch]:
        left = {queue: [n for n, _ in entries] for queue, entries in self._queues.items()}
        if isinstance(self._memory, tuple):
            left["memory",] = list(range(self._retrievals, len(self._memory)))
        return [
            Mismatch(
                (*queue, entries[0]),
                f"{len(entries)} of {'.'.join(map(str, queue))} went unused, from this one on. "
                "Remove what the run does not need.",
            )
            for queue, entries in left.items()
            if entries
        ]


def unknown_names(skill: Skill, test: SkillTest) -> Iterator[Mismatch]:
    yield from _unknown_steps(skill, test)
    yield from _unknown_collections(skill, test)
    yield from _not_parallel(skill, test)


def steps_by_path(root: Skill) -> dict[str, Step]:
    def within(skill: Skill) -> Iterator[tuple[str, Step]]:
        yield SINK.id, SINK
        for step in skill.steps:
            yield step.id, step
            if step.ref in root.called:
                yield from ((f"{step.id}/{p}", inner) for p, inner in within(root.called[step.ref]))

    return dict(within(root))


def _not_parallel(skill: Skill, test: SkillTest) -> Iterator[Mismatch]:
    """Keys that would be ignored, since their step takes one item at a time."""
    known = [path for path, step in steps_by_path(skill).items() if step.parallel > 1]
    for key, steps in (("replies", test.replies), ("tools", test.tools)):
        for step, entries in steps.items():
            for n, entry in enumerate(() if step in known else entries):
                for name in (name for name in ("item", "starts") if getattr(entry, name, None)):
                    fault = f'"{name}" is for a step with "parallel", and "{step}" has none.'
                    yield Mismatch((key, step, n, name), f"{fault} Remove it.")
    for n, answer in enumerate(test.answers):
        if answer.during is not None and answer.during not in known:
            hint = suggest_or_list(answer.during, known) or ' Use "at".'
            fault = f'The skill has no step "{answer.during}" with "parallel".{hint}'
            yield Mismatch(("answers", n, "during"), fault)


def _unknown_steps(skill: Skill, test: SkillTest) -> Iterator[Mismatch]:
    known = list(steps_by_path(skill))
    for key, steps in (("replies", test.replies), ("tools", test.tools)):
        for step in steps:
            if step not in known:
                hint = suggest_or_list(step, [path for path in known if SINK.id not in path])
                yield Mismatch((key, step), f'The skill has no step "{step}".{hint}')


def _unknown_collections(skill: Skill, test: SkillTest) -> Iterator[Mismatch]:
    known = sorted({wanted.collection for one in skill.with_called for wanted in one.memory})
    for found in [test.memory] if isinstance(test.memory, dict) else test.memory:
        for name in found:
            if name not in known:
                hint = suggest_or_list(name, known)
                yield Mismatch(("memory", name), f'The skill reads no collection "{name}".{hint}')
