"""The states and edges of a run's drawing, from its history alone.

- A node shows the state of its latest visit.
- A visit that stops short takes with it whatever is under way in the skill that it called.
- What comes before a skill's first step belongs to Start, and what comes after its last to End.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from engine.graph.changes import (
    ROOT,
    Called,
    Change,
    Counted,
    Marked,
    Noted,
    Standing,
    State,
    Taken,
)
from engine.graph.model import END, START, graph_of, node_id
from engine.graph.trail import Leg, Trail, Ways
from engine.machine.effects import Record
from engine.machine.records import UNSHOWN
from engine.machine.transition import SINK
from engine.skills.model import Skill

_LEFT: dict[str, State] = {
    "step_completed": "completed",
    "step_skipped": "skipped",
    "step_failed": "error",
    "step_stopped": "stopped",
}
#: By the reason for a run's ending. Any other is "stopped".
_ENDINGS: dict[str, State] = {"completed": "completed", "failed": "error"}
_UNDER_WAY = ("active", "awaiting-input")
_OF_THE_QUEUE = ("key_awaited", "key_taken", "key_left", "ended")
_WRITE_OUTCOMES = ("write_finished", "write_unknown", "write_not_sent")


@dataclass(eq=False)
class _Call:
    id: int
    skill: Skill
    trail: Trail
    #: The call that made it, and with which step.
    caller: "tuple[_Call, str] | None"
    #: The node that was last under way.
    at: str = START
    states: dict[str, State] = field(default_factory=dict)
    visits: Counter[str] = field(default_factory=Counter)
    runs: Counter[str] = field(default_factory=Counter)
    #: By step: the latest call that it made.
    children: dict[str, "_Call"] = field(default_factory=dict)
    #: By node: the latest count.
    counts: dict[str, Counted] = field(default_factory=dict)
    #: The label of the latest answer.
    answer: str | None = None

    @property
    def depth(self) -> int:
        return self.caller[0].depth + 1 if self.caller else 0

    def take_up(self) -> None:
        """Make it the one that its callers' steps mean, though they may have made later calls."""
        if self.caller:
            caller, step = self.caller
            caller.children[step] = self
            caller.take_up()


class Progress:
    """Give it a run's records in order."""

    def __init__(self, skill: Skill) -> None:
        self._skill = skill
        self._ways: dict[str | None, Ways] = {}
        self._root = self._here = self._new_call(ROOT, None, None)
        #: By the number of the record that started each.
        self._children: dict[int, _Call] = {}
        #: The calls whose `at` is under way.
        self._open: set[_Call] = set()
        #: By step and tool: the visit that last started that write.
        self._writes: dict[tuple[str | None, str], tuple[int, str, int]] = {}
        #: By run and question: the visit whose card also approved for a while.
        self._approvals: dict[tuple[str, int], tuple[int, str, int]] = {}
        self._activity: State = "active"
        self._ending: str | None = None
        self._is_queued = False
        self._changes: list[Change] = []
        self._now = 0.0

    def take(self, records: Iterable[Record]) -> list[Change]:
        """What these records change, and last how the run then stands."""
        self._changes = []
        for record in records:
            if record.what in _OF_THE_QUEUE:
                self._is_queued = record.what == "key_awaited"
            if record.what not in UNSHOWN:
                self._now = record.at
                self._take(record)
        return [*self._changes, self._standing()]

    def _standing(self) -> Standing:
        state = _ENDINGS.get(self._ending, "stopped") if self._ending else self._activity
        return Standing(self._here.id, self._here.at, state, self._ending, self._is_queued)

    def _take(self, record: Record) -> None:
        what, detail = record.what, record.detail
        if what == "asked" or "how" in detail:
            self._activity = "awaiting-input" if what == "asked" else "active"
        if what == "step_resumed" and detail["child"]:
            self._children[detail["child"]].take_up()
        if what in _WRITE_OUTCOMES and (sender := self._writes.get((record.step, detail["tool"]))):
            # It can come after the run has left the visit, or the skill, that sent the write.
            self._changes.append(Noted(*sender, record))
        elif what == "standing_ended" and (given := self._approvals.get(_card_of(record))):
            self._changes.append(Noted(*given, record))
        elif what == "ended":
            self._end(record)
        elif what == "retried":
            self._retry(record)
        elif what == "child_started" and (
            call := self._find(record.within[:-1], record.within[-1])
        ):
            self._call(call, record)
        elif what != "child_started" and (call := self._find(record.within, record.step)):
            self._take_in(call, record)
        else:
            # After a Retry, format 1 can name the wrong caller. Such a record is only listed.
            self._note(self._here, self._here.at, record)

    def _take_in(self, call: _Call, record: Record) -> None:
        what, detail = record.what, record.detail
        node = END if record.step == SINK.id else node_id(record.step) if record.step else call.at
        match what:
            case "started":
                self._begin(call, START)
                self._note(call, START, record)
            case "step_started" | "output_failed":
                self._enter(call, node if record.step else END)
            case _ if what == "step_jumped" or not (call.visits[node] or what == "step_skipped"):
                self._note(call, call.at, record)  # It names a step that it is no visit of.
            case "step_resumed":
                call.trail.break_off()
                self._mark(call, node, "active")
            case "step_completed" | "step_skipped" if node == END:
                pass  # The file is dealt with, and the skill is yet to end.
            case "step_skipped" if "way" not in detail and call.states.get(node) not in _UNDER_WAY:
                self._skip(call, node, record)
            case _ if what in _LEFT:
                self._leave(call, node, record)
            case "child_finished":
                self._enter(call, END)
                self._close(call, "completed", record)
                self._here = call.caller[0] if call.caller else call
                self._note(self._here, self._here.at, record)
            case _:
                self._work(call, node, record)

    def _work(self, call: _Call, node: str, record: Record) -> None:
        """A record of what happens within a visit."""
        if record.what == "asked" or "how" in record.detail:
            for caller in self._under_way(0):
                if caller is not call:
                    self._mark(caller, caller.at, self._activity)
            self._mark(call, node, self._activity)
            call.answer = record.detail.get("label")
        elif record.what == "write_started":
            self._writes[record.step, record.detail["tool"]] = (call.id, node, call.visits[node])
        elif record.what == "standing_began":
            self._approvals[_card_of(record)] = (call.id, node, call.visits[node])
        self._count(call, node, record)
        if record.what != "item_done":
            self._note(call, node, record)

    def _count(self, call: _Call, node: str, record: Record) -> None:
        what, detail, visit = record.what, record.detail, call.visits[node]
        before = call.counts.get(node)
        done, of = (before.done, before.of) if before and before.visit == visit else (0, 0)
        if what == "surveyed":
            done, of = 0, len(detail["people"]) + len(detail["unlisted"])
        done += what == "item_done" or (what == "replied" and not detail["changed"])
        count = Counted(call.id, node, visit, done, detail.get("of", of))
        if count.of and count != before:
            call.counts[node] = count
            self._changes.append(count)

    def _new_call(self, id: int, ref: str | None, caller: tuple[_Call, str] | None) -> _Call:
        skill = self._skill.called[ref] if ref else self._skill
        if ref not in self._ways:
            self._ways[ref] = Ways(graph_of(skill))
        return _Call(id, skill, Trail(self._ways[ref]), caller)

    def _find(self, within: list[str], step: str | None) -> _Call | None:
        """The call that these calling steps lead to, if it has such a step."""
        call = self._root
        for id in within:
            if id not in call.children:
                return None
            call = call.children[id]
        return (
            call if step in (None, SINK.id) or any(s.id == step for s in call.skill.steps) else None
        )

    def _call(self, caller: _Call, record: Record) -> None:
        step = record.within[-1]
        node, ref = node_id(step), caller.skill.steps[caller.skill.index(step)].ref
        child = self._new_call(len(self._children) + 1, ref, (caller, step))
        caller.children[step] = self._children[record.number] = child
        item, of = record.detail.get("item"), record.detail.get("of")
        self._changes.append(Called(child.id, caller.id, node, caller.visits[node], item, of))
        self._begin(child, START)
        self._note(child, START, record)

    def _enter(self, call: _Call, node: str) -> None:
        if node == END and call.states.get(END) in _UNDER_WAY:
            return
        self._leave_start(call, node)
        self._go(call, call.trail.arrive(node))
        call.runs[node] += node != END
        self._begin(call, node)

    def _skip(self, call: _Call, node: str, record: Record) -> None:
        self._leave_start(call, node)
        self._go(call, call.trail.skip(node))
        call.visits[node] += 1
        self._mark(call, node, "skipped")
        self._note(call, node, record)

    def _leave_start(self, call: _Call, node: str) -> None:
        if call.at != START or call.states[START] == "completed":
            return
        clean_ups = [END, *(node_id(step.id) for step in call.skill.steps if step.always)]
        # Once it has stopped short, only a retry leads to an ordinary step.
        if call in self._open or node not in clean_ups:
            self._mark(call, START, "completed")
        else:
            call.trail.break_off()

    def _leave(self, call: _Call, node: str, record: Record) -> None:
        state = _LEFT[record.what]
        if call not in self._open or call.at != node:
            self._mark(call, node, "active")  # Format 1 has no `step_resumed`.
        self._close(call, state, record)
        way = record.detail.get("way", _way_in_format_1(call, record))
        self._go(call, leg := call.trail.leave(node, way))
        if call.depth and leg and leg.edge.kind == "abort":
            self._begin(call, END)
            self._close(call, "stopped")

    def _end(self, record: Record) -> None:
        root, self._ending = self._root, record.detail["reason"]
        state = _ENDINGS.get(record.detail["reason"], "stopped")
        # A run that fails at a step stays there, for Retry.
        stays = (state == "error" and bool(self._open)) or root.states.get(END) in _UNDER_WAY
        self._close(root, state, record)
        if not stays:
            self._enter(root, END)
            self._close(root, state, record)
        elif state == "error" and root.trail.ways.of_failing(root.at):
            self._show_end("error")

    def _retry(self, record: Record) -> None:
        self._ending, call = None, self._here
        self._note(call, call.at, record)
        if call.at == START:
            self._mark(call, START, "active")
        elif self._root.states.get(END) == "error":
            self._show_end("pending")

    def _show_end(self, state: State) -> None:
        """Without a visit: the run is elsewhere."""
        self._root.states[END] = state
        self._changes.append(Marked(ROOT, END, state, None, 0, self._now))

    def _begin(self, call: _Call, node: str) -> None:
        self._close(call, "stopped")  # Format 1 has no `step_stopped`.
        call.visits[node] += 1
        self._mark(call, node, "active")

    def _close(self, call: _Call, state: State, record: Record | None = None) -> None:
        """End what is under way in this call and below it."""
        for each in self._under_way(call.depth):
            self._mark(each, each.at, state)
            if state == "error":
                self._go(each, each.trail.ways.of_failing(each.at))
            if record:
                self._note(each, each.at, record)

    def _under_way(self, depth: int) -> list[_Call]:
        return sorted((c for c in self._open if c.depth >= depth), key=lambda call: call.depth)

    def _mark(self, call: _Call, node: str, state: State) -> None:
        if state not in _UNDER_WAY:
            self._open.discard(call)
        elif call not in self._open or call.at != node:
            self._open.add(call)
            call.at, self._here = node, call
        call.states[node] = state
        visit, runs = call.visits[node], call.runs[node]
        self._changes.append(Marked(call.id, node, state, visit, runs, self._now))

    def _note(self, call: _Call, node: str, record: Record) -> None:
        self._changes.append(Noted(call.id, node, call.visits[node], record))

    def _go(self, call: _Call, leg: Leg | None) -> None:
        if leg:
            self._changes.append(Taken(call.id, leg.edge.id, leg.label))


def _card_of(record: Record) -> tuple[str, int]:
    return record.detail["run"], record.detail["question"]


def _way_in_format_1(call: _Call, record: Record) -> int | str | None:
    """It names no way, but a step that completed had only one, or else an answer that names it."""
    if record.what != "step_completed" or not record.step:
        return None
    labels = [option.label for option in call.skill.steps[call.skill.index(record.step)].options]
    if not labels:
        return "next"
    return labels.index(call.answer) if call.answer and labels.count(call.answer) == 1 else None
