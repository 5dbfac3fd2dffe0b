"""What tests take from the machine that they run on, and what they must not."""

import itertools
import os
import re
import shutil
import socket
from contextlib import suppress

import pytest

#: The environment as it was before cleaning, for tests that install packages.
OUTSIDE = dict(os.environ)

_BAND = 1000
_ports = itertools.count(os.getpid() * 37)
_STEERING = re.compile(
    r"(SLACK|TEAMS|SKILLRELAY|LITELLM|OPENAI|ANTHROPIC|AZURE|GEMINI|OLLAMA)_.*"
    r"|.*_(API_KEY|API_BASE|PROXY)|REDIS_URL",
    re.IGNORECASE,
)


def clean_environment():
    """Drop whatever could send the product to a real service, or through a proxy."""
    for name in list(filter(_STEERING.fullmatch, os.environ)):
        del os.environ[name]
    # Or each process that is started would compile the product again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def program(name):
    """Its path. A missing program fails the test in CI and skips it elsewhere."""
    if path := shutil.which(name):
        return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{name} is not on PATH. Install it to run this test.")


def free_port():
    """Below those that the system gives out, or another test's server could get it first."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 12
    for _ in range(_BAND):
        port = 20_000 + worker * _BAND + next(_ports) % _BAND
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("No port is free.")
