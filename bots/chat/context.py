"""What every command has at hand."""

from collections.abc import Callable
from dataclasses import dataclass

from bots.chat.request import Request
from engine.skills.model import Skill
from state.relay import Relay


@dataclass(frozen=True)
class Context:
    relay: Relay
    request: Request
    #: What people type before a command on this surface.
    prefix: str
    #: Sends a picture of a skill's graph after the acknowledgement. None where there can be none.
    send_picture: Callable[[Skill], None] | None = None
    reads_threads: bool = False
