"""Made-up prose, and folders of skills that are made of it."""

import random
from pathlib import Path

import yaml

_WORDS = (
    "the of and to a in for when with service deploy incident customer refund report review "
    "ticket release budget contract invoice schedule meeting policy access database alert weekly"
)


def prose(characters, seed):
    words = random.Random(seed).choices(_WORDS.split(), k=characters // 2)
    return " ".join(words)[: characters - 1].rstrip() + "."


def write_many(folder: Path, count):
    """Half are skill.yaml with a prompt file, and half SKILL.md with two reference files."""
    for number in range(count):
        id, about = f"made-{number:03}", prose(100 + number * 397 % 925, number)
        if number % 2:
            write_markdown(folder / id, about, body=8000, references=2)
            continue
        steps = [
            {"id": "draft", "type": "llm", "file": "draft.md"},
            {"id": "check", "type": "confirmation", "message": "Is this right?"},
        ]
        keys = {"name": f"Made {number}", "description": about, "inputs": [{"name": "topic"}]}
        manifest = yaml.safe_dump(keys | {"steps": steps})
        prompt = prose(1000, number) + " {{ inputs.topic }}"
        _write(folder / id, {"skill.yaml": manifest, "draft.md": prompt})


def write_markdown(folder: Path, description, body, references):
    """`body` is in characters. Each reference file has 10,000."""
    head = yaml.safe_dump({"name": folder.name, "description": description})
    files = {f"references/{n}.md": prose(10_000, n) for n in range(references)}
    _write(folder, {"SKILL.md": f"---\n{head}---\n{prose(body, folder.name)}\n", **files})


def _write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
