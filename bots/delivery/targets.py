"""One copy of a notice that is still to be posted."""

from pydantic import BaseModel

from engine.people import Person, Place


class Target(BaseModel):
    place: Place
    #: What the requester would call it, if it is not the run's own thread.
    name: str | None = None
    called: list[Person] = []
