"""How a question stands: who asks, whom it needs and until when, and what has been answered."""

from collections.abc import Mapping, Sequence

from bots.views.blocks import Inline, Mention, Moment, Paragraph, Strong, aside, say
from bots.views.call import visible
from engine.approvals.tally import Need
from engine.limits import shortened
from engine.machine import access
from engine.machine.run import Question, Run
from engine.people import Person, listing
from engine.skills.terms import REQUESTER

#: Characters of a form's values that fit in a card's footer: in all, and at least for each.
_VALUES_SHOWN, _LEAST_SHOWN = 1000, 20


def mentions(called: Sequence[Person]) -> list[Inline]:
    parts: list[Inline] = [part for person in called for part in (", ", Mention(person))]
    return parts[1:]


def byline(run: Run, question: Question, called: Sequence[Person]) -> list[Paragraph]:
    """For an approval. Whoever is `called` is mentioned where they are named, or else below."""
    poll, names = question.poll, _Names(run, [] if question.settled else called)
    parts: list[Inline] = ["Asked by ", names.requester()]
    parts += [f" for {run.on_behalf_of.name}"] if run.on_behalf_of else []
    if poll and not question.settled:
        needs = access.worth_naming(poll.needs)
        if all(need.approvers == (REQUESTER,) and need.terms.quorum == 1 for need in needs):
            parts.append(", who decides")
        else:
            parts += [" · needs ", *names.needed(needs, counted=True)]
        parts += [" · open until ", Moment(question.expires_at)]
    lines = [parts, ["For ", *mentions(names.left)]] if names.left else [parts]
    return [Paragraph(tuple(line), changing=True) for line in lines]


def terms(run: Run, question: Question) -> list[Paragraph]:
    """For a confirmation, unless just anyone may answer it."""
    if not question.poll:
        return []
    needed = _Names(run, []).needed(access.worth_naming(question.poll.needs))
    return [aside("Needs ", *needed, " · open until ", Moment(question.expires_at))]


def votes(run: Run, question: Question) -> list[Paragraph]:
    """Who has chosen what, and with which values."""
    lines, poll = [], question.poll
    for position, choice in enumerate(question.choices):
        if poll and (names := [vote.person.name for vote in poll.votes if vote.choice == position]):
            lines.append(say(f"✓ {choice.label}: {listing(names)}"))
            lines += values(run, question, choice.shown(poll.values_for(position)))
    return lines


def values(run: Run, question: Question, typed: Mapping[str, str | None]) -> list[Paragraph]:
    """A private run's stay off a card that has copies outside it."""
    if not typed or (run.private and question.poll and question.poll.is_copied):
        return []
    most, parts = max(_VALUES_SHOWN // len(typed), _LEAST_SHOWN), list[Inline]()
    for name, text in typed.items():
        shown = "(hidden)" if text is None else shortened(visible(text), most)
        rest = f" ({len(text):,} characters in all)" if text and len(visible(text)) > most else ""
        # Indented, so that a value's later lines cannot pass for other fields.
        parts += ["\n", Strong(name), ": " + shown.replace("\n", "\n    ") + rest]
    return [aside(*parts[1:])]


class _Names:
    """Names people, and mentions each of those who are called the first time."""

    def __init__(self, run: Run, called: Sequence[Person]) -> None:
        self._run = run
        self.left = list(called)

    def requester(self) -> Inline:
        requester = self._run.requester
        return self._take([p for p in self.left if p.key == requester.key]) or requester.name

    def needed(self, needs: Sequence[Need], *, counted: bool = False) -> list[Inline]:
        parts: list[Inline] = []
        for need in needs:
            names, quorum = [self._principal(name) for name in need.approvers], need.terms.quorum
            parts += ["; and " if parts else "", f"{quorum} of " if quorum > 1 else ""]
            for position, name in enumerate(names):
                last = " and " if quorum > 1 else " or "
                parts += [("" if not position else ", " if names[position + 1 :] else last), name]
            if not need.terms.allow_self:
                parts.append(f" (not {(self._run.on_behalf_of or self._run.requester).name})")
            if need.voters and counted:
                parts.append(f", {len(need.voters)} so far")
        return [part for part in parts if part != ""]

    def _principal(self, name: str) -> Inline:
        if name == REQUESTER:
            return self.requester()
        found = [
            person
            for person in self.left
            if name in (person.key, person.email) or [name] == person.name.lower().split()[:1]
        ]
        return self._take(found) or name

    def _take(self, found: list[Person]) -> Mention | None:
        if len(found) != 1:
            return None
        self.left.remove(found[0])
        return Mention(found[0])
