"""A real model in place of a test's replies, and how well it did."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from engine.machine import events
from engine.machine.effects import CallModel
from engine.models.client import Models
from engine.models.settings import ModelSettings
from engine.models.types import ModelError, Offer
from engine.refusal import Refused
from engine.secrets import Secrets
from engine.testing.suite import Verdict


class LiveModel:
    """The named model for every call. With no name, whichever a real run would use."""

    def __init__(self, settings: ModelSettings, secrets: Secrets, name: str) -> None:
        self.name, self._secrets = name, secrets
        self._models = Models(settings.model_copy(update={"default": name or settings.default}))
        has_others = settings.modes or settings.available
        if not has_others and (reason := self._models.unavailable(None)):
            raise Refused(reason)

    async def __call__(self, work: CallModel, offer: Offer) -> events.Event:
        changes: dict[str, Any] = {"model": None, "mode": None} if self.name else {}
        request = work.request.model_copy(update=changes | {"tools": offer.definitions})
        try:
            completion = await self._models.complete(request)
        except ModelError as error:
            return events.WorkFailed(work.id, self._secrets.scrub(str(error)), error.spend)
        return events.ModelReplied(work.id, completion.scrubbed(self._secrets, offer), offer)


@dataclass(frozen=True)
class Score:
    model: str
    passed: int
    tests: int
    #: Of the replies and outputs that were checked against a schema.
    matched: int
    checked: int
    #: The median of the calls that were answered.
    ms: float | None
    credits: float


def score(name: str, verdicts: Sequence[Verdict]) -> Score:
    results = [not verdict.problems for verdict in verdicts if not verdict.left_out]
    records = [record for verdict in verdicts for record in verdict.records]
    calls = [record.detail for record in records if record.what == "charged"]
    checks = [record.detail["matches"] for record in records if record.what == "schema_checked"]
    return Score(
        model=name or ", ".join(sorted({call["model"] for call in calls})) or "as configured",
        passed=sum(results),
        tests=len(results),
        matched=sum(checks),
        checked=len(checks),
        ms=median(call["ms"] for call in calls) if calls else None,
        credits=sum(call["credits"] for call in calls),
    )
