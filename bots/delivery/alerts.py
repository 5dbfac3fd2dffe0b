"""Telling a destination of a failure that has no run, and so no outbox to carry it."""

import asyncio
import secrets
from collections.abc import Mapping

import structlog

from bots.surface import Busy, SendError, Surface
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
            await _post(surface, place, part)
    except SendError as error:
        log.warning("alert given up", reason=str(error))


async def _post(surface: Surface, place: Place, view: View) -> None:
    key = secrets.token_hex(8)
    for _ in range(_ATTEMPTS - 1):
        try:
            await surface.post(place, view, key)
        except Busy as busy:
            await asyncio.sleep(busy.seconds)
        else:
            return
    await surface.post(place, view, key)
