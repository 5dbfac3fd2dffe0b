"""Sending someone a picture of a skill's graph."""

import asyncio

import structlog

from bots.chat.request import Request
from bots.surface import SendError, ShowsPictures
from bots.views import listings
from bots.views.blocks import View
from engine.graph import graph_of, picture
from engine.refusal import Refused
from engine.skills.model import Skill

log = structlog.get_logger()

_AT_ONCE = 2


class Pictures:
    def __init__(self) -> None:
        self._drawing = asyncio.Semaphore(_AT_ONCE)

    async def send(self, surface: ShowsPictures, request: Request, skill: Skill) -> View | None:
        """Returns the private reply: where the picture is, or else the graph in words."""
        if not picture.can_draw() or self._drawing.locked():
            return listings.skill_graph(skill)
        try:
            async with self._drawing:
                png = await picture.draw(graph_of(skill), "png")
            # An upload cannot be shown to just one person in a channel.
            direct = await surface.direct(request.person)
            here = direct.conversation == request.place.conversation
            comment = listings.message(f"The graph of {skill.name}")
            place = request.place if here else direct
            await surface.show_picture(place, comment, f"{skill.id}.png", png)
        except (Refused, SendError, OSError) as error:
            log.warning("picture not sent", skill=skill.id, reason=repr(error))
            return listings.skill_graph(skill)
        if here:
            return None
        return listings.message(f"The graph of {skill.name} is in our direct messages.")
