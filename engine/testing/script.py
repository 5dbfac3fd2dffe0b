"""A test's replies, tool results and answers, handed out in order."""

from collections import deque
from collections.abc import Iterator

from engine.machine.transition import SINK
from engine.skills.model import Skill
from engine.suggest import suggest_or_list
from engine.testing.model import Answer, Entry, Found, Outcome, Reply, SkillTest
from engine.yaml_reader import KeyPath


class Mismatch(Exception):
    """The run and the test differ. `where` is the part of the test that is at fault."""

    def __init__(self, where: KeyPath, message: str) -> None:
        super().__init__(message)
        self.where = where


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

    def peek(self, *queue: str) -> Reply | Outcome | Answer | None:
        entries = self._queues.get(queue)
        return entries[0][1] if entries else None

    def take(self, *queue: str) -> KeyPath:
        """Uses up the next entry, and says where in the file it is."""
        return (*queue, self._queues[queue].popleft()[0])

    def is_due(self, entry: Entry) -> bool:
        """Whether nothing else is scripted for an earlier time."""
        times = (entries[0][1].at for entries in self._queues.values() if entries)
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


def _step_paths(root: Skill, skill: Skill) -> Iterator[str]:
    yield SINK.id
    for step in skill.steps:
        yield step.id
        if step.ref in root.called:
            yield from (f"{step.id}/{path}" for path in _step_paths(root, root.called[step.ref]))


def _unknown_steps(skill: Skill, test: SkillTest) -> Iterator[Mismatch]:
    known = list(_step_paths(skill, skill))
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
