"""Vouchers: what a platform gives with a press, for editing that message outside its rate limit.

One is stored with its press, and is spent only by the job that edits that card. It changes how an
edit travels, and never what it says or in which order. No run depends on one.
"""

import json
import time
from dataclasses import astuple, dataclass, field, replace

from engine.people import Place
from state.commit.change import Change
from state.commit.scripts import VOUCHERS

_FIELD = "voucher:1:"


@dataclass(frozen=True)
class Voucher:
    #: The id of the message that it can edit.
    message: str
    #: The surface's own. It is a credential.
    secret: str = field(repr=False)
    until: float
    uses: int


def keeping(run_id: str, place: Place, voucher: Voucher | None) -> Change | None:
    """For the commit of the press. It replaces any earlier one for that message."""
    if voucher is None:
        return None
    change = Change()
    change.add("HSET", VOUCHERS + run_id, _name(place, voucher.message), _written(voucher))
    change.add("EXPIREAT", VOUCHERS + run_id, int(voucher.until))
    return change


class Vouchers:
    """Those of one run, as a round of a job found them. `outcome` is that round's."""

    def __init__(self, run_id: str, cards: dict[str, str], outcome: Change) -> None:
        self._key, self._outcome = VOUCHERS + run_id, outcome
        self._stored = {name: text for name, text in cards.items() if name.startswith(_FIELD)}
        for name, text in list(self._stored.items()):
            if _read(text).until <= time.time():
                self._leave(name, None)

    def of(self, place: Place, message: str | None) -> Voucher | None:
        text = self._stored.get(_name(place, message))
        return _read(text) if text else None

    def spent(self, place: Place, voucher: Voucher) -> None:
        left = replace(voucher, uses=voucher.uses - 1)
        self._leave(_name(place, voucher.message), left if left.uses else None)

    def drop(self, place: Place, message: str | None) -> None:
        if _name(place, message) in self._stored:
            self._leave(_name(place, message), None)

    def _leave(self, name: str, left: Voucher | None) -> None:
        """Unless a later press has replaced it."""
        before, command = self._stored.pop(name), ["HDEL", self._key, name]
        if left:
            self._stored[name] = _written(left)
            command = ["HSET", self._key, name, self._stored[name]]
        self._outcome.add_if(["HGET", self._key, name], before, command)


def _name(place: Place, message: str | None) -> str:
    return f"{_FIELD}{place.conversation_key}:{message}"


def _written(voucher: Voucher) -> str:
    return json.dumps(astuple(voucher))


def _read(text: str) -> Voucher:
    return Voucher(*json.loads(text))
