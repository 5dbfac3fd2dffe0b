"""How a question stands: who asks, whom it needs and until when, and what has been answered."""

from collections.abc import Mapping, Sequence

from bots.views.blocks import Inline, Mention, Moment, Mono, Paragraph, Strong, aside, say
from bots.views.call import visible
from engine.approvals.roster import Roster, normal
from engine.approvals.tally import Need
from engine.limits import shortened
from engine.machine import access
from engine.machine.questions.model import Question, Settlement, Vote
from engine.machine.run import Run
from engine.people import Person, listing
from engine.skills.terms import REQUESTER
from engine.tools.types import Call

#: Characters of a form's values that fit in a card's footer: in all, and at least for each.
_VALUES_SHOWN, _LEAST_SHOWN = 1000, 20
_MARKS = {"approved": "✓ ", "voted": "✓ ", "rejected": "✗ ", "expired": "✗ "}
#: For a view that is drawn without the configuration.
NO_ROSTER = Roster()


def mentions(called: Sequence[Person]) -> list[Inline]:
    parts: list[Inline] = [part for person in called for part in (", ", Mention(person))]
    return parts[1:]


def verdict(settled: Settlement) -> Paragraph:
    """The words of whoever sent it back are not the bot's, so they are not bold."""
    words = settled.describe()
    reason = settled.reason if settled.how == "rejected" and settled.reason else ""
    lead = Strong(_MARKS.get(settled.how, "") + words.removesuffix(reason).rstrip())
    return Paragraph((lead, f" {indented(reason)}") if reason else (lead,), changing=True)


def indented(text: str) -> str:
    """Someone's text, whose later lines cannot pass for the card's own."""
    return visible(text).replace("\n", "\n    ")


def title(run: Run, question: Question | None) -> str:
    return (question and question.title) or run.title


def label(run: Run, question: Question | None = None) -> list[Inline]:
    """Several runs can share a thread, so each card says whose it is."""
    whose = "Through the gateway" if run.is_relayed else title(run, question)
    return [f"{whose} · ", Mono(run.id)]


def behind(run: Run, roster: Roster) -> str:
    """What follows a token's name: whose it is, and for whom it asks."""
    owner = f" ({name_of(run.owner, roster)}’s token)" if run.owner else ""
    return owner + (f" for {name_of(run.on_behalf_of, roster)}" if run.on_behalf_of else "")


def name_of(person: Person, roster: Roster) -> str:
    return _spelt(person.name, roster)


def _spelt(name: str, roster: Roster) -> str:
    """`people` has no full names, only the operator's short ones."""
    return name.capitalize() if name in roster.people else name


def account(run: Run, call: Call | None, roster: Roster) -> list[Paragraph]:
    if not (call and call.tool.personal):
        return []
    whose = name_of(run.acting, roster)
    return [say(Strong(f"Acts as {whose}"), f", with their own {call.tool.personal} account")]


def byline(
    run: Run, question: Question, called: Sequence[Person], roster: Roster
) -> list[Paragraph]:
    """For an approval. Whoever is `called` is mentioned where they are named, or else below."""
    poll, names = question.poll, _Names(run, roster, [] if question.settled else called)
    parts: list[Inline] = ["Asked by ", names.requester()]
    parts += filter(None, [behind(run, roster)])
    if editors := dict.fromkeys(person.name for person in question.editors):
        parts.append(f" · edited by {listing(list(editors))}")
    if poll and not question.settled:
        needs = access.worth_naming(poll.needs)
        if all(need.approvers == (REQUESTER,) and need.terms.quorum == 1 for need in needs):
            parts += [" · needs ", names.requester()] if parts[2:] else [", who decides"]
        else:
            parts += [" · needs ", *names.needed(needs, counted=True)]
        parts += ["\nOpen until ", Moment(question.expires_at)]
    lines = [parts, ["For ", *mentions(names.left)]] if names.left else [parts]
    return [Paragraph(tuple(line), changing=True) for line in lines]


def terms(run: Run, question: Question, roster: Roster) -> list[Paragraph]:
    """For a confirmation, unless just anyone may answer it."""
    if not question.poll:
        return []
    who = needed(run, question.poll.needs, roster)
    return [aside(f"Needs {who} · open until ", Moment(question.expires_at))]


def needed(run: Run, needs: Sequence[Need], roster: Roster) -> str:
    """Whose votes it takes, mentioning nobody."""
    return "".join(map(str, _Names(run, roster).needed(access.worth_naming(needs))))


def votes(run: Run, question: Question) -> list[Paragraph]:
    """Who has chosen what, and with which values."""
    lines, poll = [], question.poll
    for position, choice in enumerate(question.choices):
        if poll and (names := [v.person.name for v in poll.votes if _at(question, v) == position]):
            lines.append(say(f"✓ {choice.label}: {listing(names)}"))
            lines += values(run, question, choice.shown(poll.values_for(position)))
    return lines


def _at(question: Question, vote: Vote) -> int:
    """The button that cast it. Approving for a while counts as the first, Approve."""
    lasting = (at for at, choice in enumerate(question.choices) if choice.meets == vote.meets)
    return next(lasting, vote.choice) if vote.meets else vote.choice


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

    def __init__(self, run: Run, roster: Roster, called: Sequence[Person] = ()) -> None:
        self._run, self._roster = run, roster
        self.left = list(called)

    def requester(self) -> Inline:
        return self._take(self._run.requester)

    def needed(self, needs: Sequence[Need], *, counted: bool = False) -> list[Inline]:
        parts: list[Inline] = []
        for need in needs:
            voters, quorum = need.voters if counted else [], need.terms.quorum
            names = [self._principal(name, voters) for name in need.approvers]
            parts += ["; and " if parts else "", f"{quorum} of " if quorum > 1 else ""]
            for position, name in enumerate(names):
                last = " and " if quorum > 1 else " or "
                parts += [("" if not position else ", " if names[position + 1 :] else last), name]
            notes = [] if need.terms.allow_self else self._barred()
            notes += [f"{len(voters)} so far"] if voters else []
            parts += [f" ({'; '.join(notes)})"] if notes else []
        return [part for part in parts if part != ""]

    def _barred(self) -> list[str]:
        run, roster = self._run, self._roster
        selves = run.tally(roster).selves
        names = {roster.account(person): name_of(person, roster) for person in selves}
        return [f"not {' or '.join(names.values())}"] if names else []

    def _principal(self, name: str, voters: Sequence[Person]) -> Inline:
        if name == REQUESTER:
            return self.requester()
        found = [p for p in (*self.left, *voters) if normal(name) in self._roster.aliases(p)]
        if found:
            return self._take(found[0])
        return _spelt(name, self._roster)

    def _take(self, person: Person) -> Inline:
        called = next((each for each in self.left if each.key == person.key), None)
        if called is None:
            return person.name
        self.left.remove(called)
        return Mention(called)
