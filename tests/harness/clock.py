"""Replicas whose schedules follow a clock that the test sets."""

import os
from contextlib import chdir
from datetime import datetime
from unittest.mock import patch

from skillrelay.serve import serving
from skillrelay.settings import load_settings
from tests.harness.deployment import QUICK
from tests.harness.waiting import eventually


class Clock:
    def __init__(self, deployment, moment):
        self.deployment = deployment
        self.set(moment)

    def set(self, moment):
        self.now = datetime.fromisoformat(moment).timestamp()
        self._readings = 0

    def __call__(self):
        self._readings += 1
        return self.now

    async def noticed(self):
        """Waits until a replica has looked at this time often enough to have acted on it."""
        await eventually(lambda: self._readings > 4)

    def replica(self, role="all"):
        """It runs within an `async with`."""
        self.deployment.enter_context(patch.dict(os.environ, self.deployment.env))
        self.deployment.enter_context(chdir(self.deployment.folder))
        settings = load_settings(self.deployment.config)
        return serving(settings, host="127.0.0.1", port=0, role=role, timings=QUICK, clock=self)
