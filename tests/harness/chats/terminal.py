"""`Chat` and `Thread` for the terminal: `skillrelay run`, then a `resume` for each answer."""

import json
import shlex
from dataclasses import dataclass

from tests.harness.chats.platform import ENDINGS

_EXIT_CODES = {"completed": 0, "failed": 1, "waiting": 3, "aborted": 4, "cancelled": 4}


@dataclass
class Printed:
    words: str
    labels: list[str]


class TerminalChat:
    def __init__(self, cli):
        self._cli = cli

    async def start(self, text):
        thread = TerminalThread(self._cli)
        await thread.command("run", *shlex.split(text))
        return thread

    async def ask(self, text):
        return Printed((await self._cli(*shlex.split(text))).output, [])


class TerminalThread:
    """A command returns when the run waits or ends, so there is never anything to wait for."""

    def __init__(self, cli):
        self._cli, self.text = cli, ""

    async def command(self, *words):
        done = await self._cli(*words, "--json")
        assert done.stdout, done.output
        envelope = json.loads(done.stdout)
        self.run_id, self._status = envelope["run_id"], envelope["status"]
        assert done.exit_code == _EXIT_CODES[self._status], done.output
        self._latest = Printed(done.stderr, (envelope["question"] or {}).get("options", []))
        self.text += done.stderr

    async def question(self, holding=""):
        assert self._status == "waiting" and holding in self._latest.words, self.text
        return self._latest

    async def choose(self, label):
        assert label in self._latest.labels, self.text
        await self.command("resume", self.run_id, "--choose", label)

    async def fill(self, values, label="Fill in"):
        # The terminal opens a question's only form by itself.
        opening = ["--choose", label] if len(self._latest.labels) > 1 else []
        typed = " ".join(f'{name}="{_escaped(value)}"' for name, value in values.items())
        await self.command("resume", self.run_id, *opening, "--choose", typed)

    async def shows(self, words):
        assert words in self.text, self.text
        return Printed(self.text, [])

    async def ends(self, status):
        assert self._status == ("aborted" if status in ("rejected", "expired") else status), (
            self.text
        )
        assert ENDINGS[status].lower() in self._latest.words.lower(), self.text


def _escaped(value):
    return value.replace("\\", "\\\\").replace('"', '\\"')
