"""The lines of the concurrency keys, kept and served as the store and its worker do."""

from collections import defaultdict

from engine.machine import events, holds
from engine.machine.hold import Line


class Lines:
    def __init__(self, world):
        self._world, self._lines = world, defaultdict(Line)
        #: The keys whose lines have changed since they were served.
        self.woken = []

    def update(self, before, run):
        old, new = ({hold.ticket: hold for hold in r.holds} if r else {} for r in (before, run))
        for hold in holds.refusable(before, run) if new else ():
            holds.check_entry(hold, self._lines[hold.key])
        for ticket, hold in (old | new).items():
            line = self._lines[hold.key]
            if ticket not in new:
                others = [each for each in line.tickets if each != ticket]
                self._lines[hold.key] = Line(others, ticket if hold.is_held else line.last)
            elif ticket not in old:
                self._lines[hold.key] = Line([*line.tickets, ticket], line.last)
            else:
                continue
            self.woken += [hold.key] * (hold.key not in self.woken)

    def serve(self):
        line = self._lines[key := self.woken.pop(0)]
        for ticket in reversed(line.tickets):
            seat = self._world.seat(ticket.run)
            hold = seat.run.hold_with(ticket)
            for older in holds.to_replace(hold, line) if not hold.is_held else ():
                self._world.seat(older.run).send(events.Replaced(older, ticket, seat.run.requester))
            if not hold.is_held and self._lines[key] is line:
                seat.send(events.LineSeen(ticket, line))
            if self._lines[key] is not line:
                return

    def break_circle(self, seats):
        """When each of these runs waits for a key that another has."""
        seat = max(seats, key=lambda each: (each.run.started_at, each.run.id))
        hold = next(hold for hold in seat.run.holds if not hold.is_held)
        seat.send(events.Deadlocked(hold.ticket, self._lines[hold.key].tickets[0]))
