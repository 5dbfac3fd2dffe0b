"""A fault in a file that someone wrote, and where it is."""

from dataclasses import dataclass
from typing import Literal

#: "info" is no fault: `check` lists a skill's writes among its problems.
Level = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Problem:
    file: str
    line: int | None
    level: Level
    message: str

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.message}"
