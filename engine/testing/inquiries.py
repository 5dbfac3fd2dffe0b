"""A test's stand-in for what the gate has a worker find out: lookups, and standing approvals."""

from engine.approvals.lookups import NobodyFound
from engine.machine.effects import Inquiry, Keep
from engine.machine.events import Findings
from engine.skills.terms import listed
from engine.testing.model import SkillTest
from engine.testing.script import Mismatch
from engine.testing.thread import Thread


def keep(thread: Thread, effect: Keep) -> None:
    others = [each for each in thread.standing if each.cited() != effect.standing.cited()]
    thread.standing = others if effect.ends else [*others, effect.standing]


def answer(inquiry: Inquiry, test: SkillTest, thread: Thread, start: float, now: float) -> Findings:
    """`start` is when the run started. Raises `NobodyFound`."""
    found = {}
    for name in inquiry.lookups:
        due = [each for each in test.findings(name) if start + (each.at or 0) <= now]
        if not due:
            raise Mismatch(("lookups", name), f'"{name}" is looked up before its first "at".')
        if due[-1].fail is not None:
            raise NobodyFound(f'The lookup "{name}" found no approver. {due[-1].fail}')
        found[name] = listed(due[-1].gives)
    standing = [s for s in thread.standing if s.scope == inquiry.scope and s.until > now]
    return Findings(found, sorted(standing, key=lambda s: s.until) if inquiry.scope else None)
