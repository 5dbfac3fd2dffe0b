"""Collects a skill's problems, turning a key's path into the file and line that its author sees."""

from engine.problems import Level, Problem
from engine.skills.model import Skill
from engine.yaml_reader import Document, KeyPath


class Report:
    def __init__(self, file: str, document: Document[Skill]) -> None:
        self.document = document
        self.problems = list(document.problems)
        self._file = file
        self._elsewhere: dict[KeyPath, tuple[str, int]] = {}

    def error(self, path: KeyPath, message: str, line: int | None = None) -> None:
        """`line` counts from 1 within the text at `path`."""
        self._add("error", path, message, line)

    def warn(self, path: KeyPath, message: str, line: int | None = None) -> None:
        self._add("warning", path, message, line)

    def read_from(self, path: KeyPath, file: str, first_line: int) -> None:
        """Notes that the value at `path` came from another file than the manifest."""
        self._elsewhere[path] = (file, first_line)

    def _add(self, level: Level, path: KeyPath, message: str, line: int | None) -> None:
        problem = Problem(*self._place(path, line), level, message)
        if problem not in self.problems:
            self.problems.append(problem)

    def _place(self, path: KeyPath, line: int | None) -> tuple[str, int | None]:
        if path in self._elsewhere:
            file, first_line = self._elsewhere[path]
            return file, first_line + (line or 1) - 1
        node = self.document.node(*path)
        # Only a | block keeps its lines; YAML folds those of every other style.
        if node and line and node.style == "|":
            return self._file, node.line + line
        return self._file, self.document.line(*path)
