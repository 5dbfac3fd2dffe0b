"""What a run's drawing should be, worked out by watching the machine. It reads no history."""

from collections import Counter, defaultdict

from engine.graph import graph_of
from engine.machine import before_steps, failures, flow, reducer, stepping
from engine.machine.events import Answered
from engine.machine.questions import polls
from engine.machine.steps import fail
from engine.machine.transition import Transition
from tests.machine.bench import Bench
from tests.machine.drawing import bare

STATES = {"completed": "completed", "skipped": "skipped", "failed": "error"}
PLAIN = ("sequential", "conditional")


class Witness:
    """Numbers each frame, and logs what the machine does in it."""

    def __init__(self, monkeypatch):
        self._spy(monkeypatch, before_steps, "open_frame", self._open)
        self._spy(monkeypatch, stepping, "_enter", self._enter)
        self._spy(monkeypatch, stepping, "_finish", self._finish)
        self._spy(monkeypatch, flow, "leave_step", self._leave)
        self._spy(monkeypatch, polls, "reject", self._reject)
        self._spy(monkeypatch, failures, "fail_step", self._fail)
        monkeypatch.setitem(stepping._MOVES, "fail", self._gate)
        self._spy(monkeypatch, Transition, "end", self._end)
        monkeypatch.setattr(Bench, "send", lambda bench, event: self._send(bench, event))

    def _spy(self, monkeypatch, owner, name, spy):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, **named: spy(real, *given, **named))

    def forget(self):
        #: By frame: (verb, step, the option or the cause).
        self.logs, self.cause = [], None
        #: By frame, as last seen: how often it entered each step, and its item of a `for_each`.
        self.visits, self.items = defaultdict(dict), {0: None}

    def log(self, tx, *entry):
        self.logs[tx.frame.inputs["frame"]].append(entry)

    def _send(self, bench, event):
        """Without the bench's own checks, which take most of its time."""
        self.pressed = event.choice if isinstance(event, Answered) else None
        bench.run, effects = reducer.advance(bench.skill, bench.run, event, bench.now, bench.rules)
        bench.effects += effects

    def _open(self, real, *given):
        frame = real(*given)
        frame.inputs["frame"] = len(self.logs)
        self.logs.append([("completed", "start", None)])
        return frame

    def _enter(self, real, tx):
        frame, id, number = tx.frame, tx.step.id, tx.frame.inputs["frame"]
        if number not in self.items:
            visit = tx.run.frames[-2].visit
            self.items[number] = visit and visit.items and (visit.finished + 1, len(visit.items))
        if id in frame.shelved:
            self.log(tx, "resumed", id, None)
        before = frame.visits.get(id)
        try:
            real(tx)
        finally:
            if id != "output.to" and frame.visits.get(id) != before:
                self.logs[number].append(("entered", id, None))
                self.visits[number][id] = frame.visits[id]

    def _finish(self, real, tx):
        self.log(tx, "entered", "end", None)
        real(tx)

    def _end(self, real, tx, ending, failure):
        if not (ending.status == "failed" and any(frame.visit for frame in tx.run.frames)):
            self.logs[0].append(("entered", "end", None))
        real(tx, ending, failure)

    def _leave(self, real, tx, status, **detail):
        step = tx.step
        if step.id == "output.to":
            pass
        elif not tx.frame.visit:
            self.log(tx, "passed", step.id, None)
        elif status == "completed" and step.facts.is_question:
            self.log(tx, "chose", step.id, step.options[self.pressed])
        else:
            self.log(tx, status, step.id, self.cause)
        self.cause = None
        real(tx, status, **detail)

    def _gate(self, tx, visit):
        self.log(tx, "fails", tx.step.id, None)
        fail.move(tx, visit)

    def _reject(self, real, *given):
        self.cause = "if rejected"
        real(*given)
        self.cause = None

    def _fail(self, real, *given):
        self.cause = "on error"
        real(*given)
        self.cause = None


def expected_states(run, frame, log):
    """Each step's, by the frame if the run still holds it, or else as the log last saw it."""
    last = {id: verb for verb, id, _ in log if id not in ("start", "end") and verb != "fails"}
    wanted = {}
    for id, verb in last.items():
        held = frame.steps.get(id) if frame else None
        status = held and held.status
        if verb not in ("entered", "resumed"):
            wanted[id] = {{"chose": "completed", "passed": "skipped"}.get(verb) or STATES[verb]}
            assert status is None or {STATES[status]} == wanted[id]
        elif status == "active" and not run.ended:
            wanted[id] = {"awaiting-input" if run.question else "active"}
        elif status == "failed" or (status == "active" and run.status == "failed"):
            wanted[id] = {"error"}
        else:
            wanted[id] = {"stopped"} if status else {"stopped", "error"}
    return wanted


def expected_edges(skill, log):
    graph, found = graph_of(skill), Counter()
    edges = [(bare(edge.source), bare(edge.target), edge) for edge in graph.edges]
    ids = [bare(node.id) for node in graph.nodes]

    gates = {step.id for step in skill.steps if step.type == "fail"}

    def labels(source, target, test):
        return [e.labels for s, t, e in edges if (s, t) == (source, target) and test(e)]

    def link(source, target, how):
        """The labels of the edge that leads so, or None."""
        if hasattr(how, "label"):
            return next(iter(labels(source, target, lambda e: how.label in e.options)), None)
        own = labels(source, target, lambda e: e.labels == [how])
        plain = labels(source, target, lambda e: not e.options and e.kind in PLAIN)
        return next(iter(own + plain), None)

    def walk(path, how):
        """From a step that was left, past those that were skipped, to one that was entered."""
        while len(path) > 1:
            (source, target), words = path[:2], link(*path[:2], how)
            far = 1
            while words is not None and far + 1 < len(path):
                past = ids[ids.index(path[far]) + 1]
                if not labels(source, past, lambda e: e.kind == "else"):
                    break
                far += 1
                if past != path[far]:
                    return  # A clean-up came between.
            if words in (["on error"], ["if rejected"]):
                found[source, target, how] += 1
            elif words is not None and len(path) == 2:
                if not hasattr(how, "label"):
                    found[source, target, words[-1] if words else None] += 1
                elif words[-1].startswith("if "):
                    found[source, target, words[-1]] += 1
            if far > 1:
                found[source, path[far], "else"] += 1
            path, how = path[far:], None

    path, how = [], None
    for verb, id, cause in log:
        if verb == "entered":
            walk([*path, id], how)
            path = []
        elif verb == "passed" and id in gates:
            walk([*path, id], how)
            path, how = [id], None
        elif verb == "fails":
            [[words]] = labels(id, "end", lambda e: e.kind == "fail")
            found[id, "end", words] += 1
        elif verb == "resumed":
            path = []
        elif verb == "passed":
            path, how = [*path, id], how if path else None
        else:
            path, how = [id], cause
        if verb == "chose":
            following = "end" if cause.action == "abort" else ids[ids.index(id) + 1]
            found[id, cause.goto_step or following, cause.label] += 1
    return found
