"""Running all of a skill's tests, and finding what none of them reaches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from engine.machine.effects import Record
from engine.machine.transition import SINK
from engine.problems import Problem
from engine.skills.files import SkillFiles, Unreadable
from engine.skills.model import Skill
from engine.suggest import suggest_or_list
from engine.testing.differences import path_of
from engine.testing.model import SkillTest
from engine.testing.player import Model, Player
from engine.testing.script import Mismatch
from engine.yaml_reader import read_yaml

FOLDER = "tests"


@dataclass(frozen=True)
class Verdict:
    file: str
    #: Empty if it passed.
    problems: list[Problem]
    records: list[Record] = field(default_factory=list)
    #: It was not run, because it does not suit a real model.
    left_out: bool = False


def find_tests(files: SkillFiles) -> list[PurePosixPath]:
    paths = sorted(map(PurePosixPath, files.beside(f"{FOLDER}/*")))
    return [p for p in paths if p.suffix in (".yaml", ".yml") and not p.name.startswith(".")]


async def run_tests(
    skill: Skill,
    files: SkillFiles,
    model: Model | None = None,
    after_each: Callable[[], None] = lambda: None,
) -> list[Verdict]:
    verdicts = []
    for path in find_tests(files):
        file = str(files.folder / path)
        try:
            verdicts.append(await run_test(skill, files.read(str(path)), file, model))
        except Unreadable as error:
            verdicts.append(Verdict(file, [Problem(file, None, "error", f"The file {error}")]))
        after_each()
    return verdicts


async def run_test(skill: Skill, text: str, file: str, model: Model | None = None) -> Verdict:
    document = read_yaml(text, SkillTest, file)
    if (test := document.value) is None:
        return Verdict(file, document.problems)
    if model and not test.suits_a_real_model:
        return Verdict(file, [], left_out=True)
    # Only the skill knows that `version: 1.10` or `zip: 007` is text.
    inputs = dict(test.inputs)
    for item in skill.inputs:
        node = document.node("inputs", item.name)
        if node and isinstance(node.value, str) and not node.is_null and item.type == "string":
            inputs[item.name] = node.value
    player = Player(skill, test.model_copy(update={"inputs": inputs}))
    found = [*_unknown_steps(skill, test), *_unknown_collections(skill, test)]
    found = found or await player.play(model)
    problems = [Problem(file, document.line(*m.where), "error", str(m)) for m in found]
    return Verdict(file, problems, player.records)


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


def unreached(skill: Skill, verdicts: Sequence[Verdict]) -> list[str]:
    """Of the skill's own steps and options. A child's are for its own tests to reach."""
    records = [record for verdict in verdicts for record in verdict.records if not record.within]
    started = set(path_of(records))
    chosen = {(r.step, r.detail.get("label")) for r in records if r.what == "answered"}
    found = []
    for step in skill.steps:
        if step.id not in started:
            found.append(f'step "{step.id}"')
        else:
            labels = [o.label for o in step.options if (step.id, o.label) not in chosen]
            found += [f'option “{label}” of step "{step.id}"' for label in labels]
    return found
