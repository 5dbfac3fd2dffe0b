"""The preload that keeps a Node program on this machine, over stubs of Node's own sockets."""

import json
import subprocess
from pathlib import Path

from skillrelay.playground.program import LOOPBACK
from tests.harness.machine import program


def escapes(*preload):
    script = Path(__file__).with_name("escapes.cjs")
    done = subprocess.run(
        [program("node"), script, *preload], env={}, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) | {"said": done.stderr}


def test_every_way_out_is_open_without_it_and_only_loopback_with_it():
    assert all(escapes()["reached"].values())
    kept = escapes(LOOPBACK)
    reached = {way: calls for way, calls in kept["reached"].items() if calls}
    assert reached == {"loopback": ["connect 127.0.0.1"]}
    assert kept["listening"]["address"] == "127.0.0.1"
    assert "refused a connection to telemetry.invalid" in kept["said"]
