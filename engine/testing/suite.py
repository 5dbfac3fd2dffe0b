"""Running all of a skill's tests, and finding what none of them reaches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from engine.machine.effects import Record
from engine.problems import Problem
from engine.skills.files import SkillFiles, Unreadable
from engine.skills.model import Skill
from engine.testing.conversation import Conversation
from engine.testing.differences import path_of
from engine.testing.model import SkillTest
from engine.testing.player import Player
from engine.testing.replying import Model
from engine.testing.script import unknown_names
from engine.yaml_reader import read_yaml

FOLDER = "tests"
_TEXTS = ("string", "person")
_ANSWERS = ("answered", "replied")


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
    source: Path | None = None,
) -> list[Verdict]:
    """`source` is the folder that a package was made from, which has its tests' attachments."""
    verdicts = []
    for path in find_tests(files):
        file = str((source or files.folder) / path)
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
        if node and isinstance(node.value, str) and not node.is_null and item.type in _TEXTS:
            inputs[item.name] = node.value
    player = (
        Conversation(skill, test, partial(_beside, Path(file)))
        if test.messages
        else Player(skill, test.model_copy(update={"inputs": inputs}))
    )
    found = list(unknown_names(skill, test)) or await player.play(model)
    problems = [Problem(file, document.line(*m.where), "error", str(m)) for m in found]
    return Verdict(file, problems, player.records)


def _beside(test: Path, name: str) -> bytes:
    """With a real model the file leaves this machine, so it comes from nowhere else."""
    folder = test.parent.resolve()
    try:
        if (path := (folder / name).resolve()).is_relative_to(folder):
            return path.read_bytes()
    except OSError as error:
        remedy = "Put it beside the test, or give its text as {NAME: TEXT}."
        raise ValueError(f"{name} cannot be read: {error.strerror}. {remedy}") from None
    raise ValueError(f"{name} is outside the test's folder. Copy it in.")


def unreached(skill: Skill, verdicts: Sequence[Verdict]) -> list[str]:
    """Of the skill's own steps and options. A child's are for its own tests to reach."""
    records = [record for verdict in verdicts for record in verdict.records if not record.within]
    started = set(path_of(records))
    chosen = {(r.step, r.detail.get("label")) for r in records if r.what in _ANSWERS}
    found = []
    for step in skill.steps:
        if step.id not in started:
            found.append(f'step "{step.id}"')
        else:
            labels = [o.label for o in step.options if (step.id, o.label) not in chosen]
            found += [f'option “{label}” of step "{step.id}"' for label in labels]
    return found
