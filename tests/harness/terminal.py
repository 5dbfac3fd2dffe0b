"""The command line, in this process (`cli`) or as a program on a pseudo-terminal (`tty`)."""

import asyncio
import logging
import os
import pty
import re
import subprocess
import sys
from contextlib import chdir, suppress
from unittest.mock import patch

import pytest
from typer.testing import CliRunner

from skillrelay.cli import app
from tests.harness.deployment import COMMAND
from tests.harness.waiting import eventually

# Ctrl-C reaches only a session whose controlling terminal this is.
_TAKE_TERMINAL = (
    "import fcntl, os, sys, termios;"
    "fcntl.ioctl(0, termios.TIOCSCTTY, 0); os.execv(sys.argv[1], sys.argv[1:])"
)


@pytest.fixture
def cli(deployment):
    """Runs a command in the deployment's folder, with no keyboard. A traceback fails the test."""

    def invoke(words):
        with (
            chdir(deployment.folder),
            patch.dict(os.environ, deployment.env),
            patch.object(logging.root, "handlers", []),
        ):
            return CliRunner().invoke(app, words, catch_exceptions=False)

    return lambda *words: asyncio.to_thread(invoke, words)


@pytest.fixture
def tty(deployment):
    def open_screen(*words):
        screen = Screen(words, deployment.folder, deployment.env)
        deployment.callback(screen.close)
        return screen

    return open_screen


class Screen:
    def __init__(self, words, folder, env):
        self._fd, child = pty.openpty()
        os.set_blocking(self._fd, False)
        self.process = subprocess.Popen(
            [sys.executable, "-c", _TAKE_TERMINAL, COMMAND, *words],
            cwd=folder,
            env=os.environ | {"TERM": "xterm", "COLUMNS": "120", "SKILLRELAY_LEASE": "1"} | env,
            stdin=child,
            stdout=child,
            stderr=child,
            start_new_session=True,
        )
        os.close(child)
        self._raw = b""
        self._seen = 0

    @property
    def text(self):
        with suppress(OSError):
            while chunk := os.read(self._fd, 65536):
                self._raw += chunk
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self._raw.decode(errors="ignore"))

    async def shows(self, words):
        """Waits for words that come after those last waited for."""
        await eventually(lambda: words in self.text[self._seen :], explain=lambda: self.text)
        self._seen = self.text.index(words, self._seen) + len(words)

    async def answer(self, after, keys):
        """Types at the prompt that follows these words."""
        await self.shows(after)
        await self.shows("› ")
        self.press(keys)

    def press(self, keys):
        os.write(self._fd, keys.encode())

    async def exit_code(self):
        await eventually(
            lambda: self.text and self.process.poll() is not None, explain=lambda: self.text
        )
        assert "Traceback" not in self.text, self.text
        return self.process.returncode

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._fd)
