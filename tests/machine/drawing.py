"""A run's drawing as the page holds it: the changes, applied in order."""

from collections import Counter, defaultdict

from engine.graph import graph_of
from engine.graph.changes import Called, Counted, Marked, Noted, Standing, Taken
from engine.graph.progress import Progress


def bare(node):
    return node.removeprefix("step-")


class Drawing:
    """Each attribute is by call, and then by a step's id, `start` or `end`."""

    def __init__(self, skill, records=()):
        self._root, self._progress = skill, Progress(skill)
        self.skills, self.items = [skill], [None]
        self.states, self.runs = defaultdict(dict), defaultdict(Counter)
        #: Counts of (source, target, label).
        self.edges = defaultdict(Counter)
        #: (done, of), for the latest visit that has a count.
        self.counts = defaultdict(dict)
        self.notes = defaultdict(lambda: defaultdict(list))
        self.take(records)

    def take(self, records):
        for change in self._progress.take(records):
            match change:
                case Called(call, caller, node, _, item, of):
                    assert call == len(self.skills)
                    [ref] = [s.ref for s in self.skills[caller].steps if s.id == bare(node)]
                    self.skills.append(self._root.called[ref])
                    self.items.append(item and (item, of))
                case Marked(call, node, state, visit, runs):
                    assert visit != 0
                    self.states[call][bare(node)], self.runs[call][bare(node)] = state, runs
                case Counted(call, node, _, done, of):
                    self.counts[call][bare(node)] = done, of
                case Taken(call, id, label):
                    [edge] = [edge for edge in graph_of(self.skills[call]).edges if edge.id == id]
                    words = None if label is None else edge.labels[label]
                    self.edges[call][bare(edge.source), bare(edge.target), words] += 1
                case Noted(call, node, visit, record):
                    assert visit > 0, record
                    self.notes[call][bare(node)].append(record)
                case Standing():
                    self.standing = change
