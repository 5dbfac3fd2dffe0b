"""Having Slack itself judge the sample cards and forms, for `doctor`. Nothing is posted."""

import json
from collections.abc import Iterator
from functools import partial

from bots.slack import modals, render
from bots.slack.api import Api, complaints, error_code
from bots.slack.richtext import Json
from bots.surface import SendError, patiently
from bots.views.blocks import Form, View
from bots.views.samples import samples
from engine.people import Place

_REFUSALS = {"invalid_blocks", "invalid_message", "invalid_view"}
_ATTEMPTS = 3


async def check_cards(api: Api) -> list[tuple[bool | None, str]]:
    """A finding for each sample that Slack refuses, or one for all. None is for no verdict."""
    findings: list[tuple[bool | None, str]] = []
    drawn = samples(render.SURFACE)
    for judged, (name, sample) in enumerate(drawn.items()):
        try:
            for kind, payload in _payloads(sample):
                send = partial(api.call, "blocks.validate", **{kind: json.dumps(payload)})
                await patiently(send, _ATTEMPTS)
        except SendError as failure:
            code = error_code(failure)
            if code not in _REFUSALS:
                cause = code or "no reply from its API"
                left = f"{len(drawn) - judged} of the {len(drawn)} sample cards and forms"
                return [*findings, (None, f"Slack did not judge {left} ({cause}). Try again.")]
            why = "; ".join(complaints(failure)) or code
            findings.append((False, f'Slack refuses the sample "{name}": {why}. Report this bug.'))
    return findings or [(True, f"Slack accepts all {len(drawn)} sample cards and forms.")]


def _payloads(sample: View | Form) -> Iterator[tuple[str, Json]]:
    if isinstance(sample, Form):
        place = Place(surface=render.SURFACE, conversation="sample")
        yield "view", modals.modal(sample, modals.Origin(action=sample.action, place=place))
    else:
        yield from (("message", render.message(page)) for page in render.split(sample))
