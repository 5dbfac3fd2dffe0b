"""Telling a destination of a failure that has no run, and so no outbox to carry it."""

import secrets
from collections.abc import Mapping
from functools import partial

import structlog

from bots.surface import SendError, Surface, patiently
from bots.views.blocks import View, say
from engine.people import Place

log = structlog.get_logger()

_ATTEMPTS = 5


async def alert(surfaces: Mapping[str, Surface], place: Place, text: str) -> None:
    surface = surfaces.get(place.surface)
    if surface is None:
        log.warning("alert given up", reason=f"{place.surface.title()} is not connected.")
        return
    try:
        for part in surface.split(View("A run did not start", (say(text),))):
            await patiently(partial(surface.post, place, part, secrets.token_hex(8)), _ATTEMPTS)
    except SendError as error:
        log.warning("alert given up", reason=str(error))
