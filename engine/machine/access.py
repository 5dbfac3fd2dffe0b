"""Who may start, see, answer, cancel, retry, call a tool and add a note, on every surface."""

from collections.abc import Sequence

from engine.approvals import gate
from engine.approvals.roster import Roster
from engine.approvals.rules import API, KEPT_APART, OWN_RUNS_ONLY, TERMINAL, Rules
from engine.approvals.tally import Need, Tally
from engine.machine.questions.model import Choice, Question
from engine.machine.run import Run
from engine.people import Person, Place, listing
from engine.refusal import Refused
from engine.skills.terms import ANYONE, REQUESTER, listed, matches
from engine.tools.types import CREATE_FILE, REPLACE_IN_FILE, Tool

#: The kinds of question that only the requester answers, and what answering one does.
_REQUESTER_ONLY = {"inputs": "give its inputs", "price": "pay for it", "start": "have it run"}


def is_admitted(person: Person, rules: Rules) -> bool:
    return _why_not_admitted(person, rules) is None


def is_admin(person: Person, rules: Rules) -> bool:
    is_person = person.surface not in OWN_RUNS_ONLY
    return is_person and rules.roster.includes(rules.admins, person, person)


def check_admitted(person: Person, rules: Rules) -> None:
    if reason := _why_not_admitted(person, rules):
        raise Refused(reason)


def _why_not_admitted(person: Person, rules: Rules) -> str | None:
    if person.guest and rules.guests_are_outsiders:
        return "Guests cannot use this bot. Ask a member of the organisation to do this."
    if person.outside and person.outside not in rules.allow_external:
        return (
            "People from another workspace or organisation cannot use this bot. "
            f"Its operator can allow yours by adding {person.outside} to allow_external."
        )
    return None


def why_not_run(
    person: Person,
    chain: Sequence[str],
    rules: Rules,
    tool: Tool | None = None,
    owner: Person | None = None,
) -> str | None:
    """`owner` is the person behind a token, whose `run_by` it has."""
    token = rules.token_of(person)
    if person.surface == API and not (token and token.grants(chain[0])):
        verb, key = ("call", "tools") if chain[0].startswith("#") else ("start", "skills")
        name = chain[0].removeprefix("#")
        return f"This token may not {verb} {name}. Its operator can add that to its {key}."
    if owner and token and owner.name != token.owner:
        return f"This token no longer belongs to {owner.name}. Start again."
    # The operator has named a hook's one skill. There `run_by` says who answers confirmations.
    granted = gate.run_by(chain[:1], rules) if rules.hook_of(person) else []
    person = owner or person
    for principals in gate.run_by(chain, rules, tool):
        if not (principals in granted or rules.roster.includes(principals, person, person)):
            what = f"call {tool.name}" if tool else f"run {chain[-1]}"
            return f"Only {', '.join(principals)} may {what}. Ask one of them to."
    return None


def is_callable(tool: Tool, rules: Rules) -> bool:
    """Whether the tool can be called from chat, with no skill. `why_not_run` says by whom."""
    return tool.name in (CREATE_FILE, REPLACE_IN_FILE) or any(
        rule.run_by
        and rule.tools
        and rule.covers(tool.name, True)
        and rule.grants([f"#{tool.name}"])
        for rule in rules.policies
    )


def may_see_old_content(person: Person, chain: Sequence[str], tool: str, rules: Rules) -> bool:
    """Whether a call's card may show what its file holds now.

    A skill's author chooses its paths, but a call that is typed in chat can name any file.
    """
    if not chain[0].startswith("#") or person.surface == TERMINAL or is_admin(person, rules):
        return True
    allowed = gate.run_by(chain, rules, Tool(name=tool, parameters={}))
    named = rules.roster.expand(name for names in allowed for name in names) - {ANYONE, REQUESTER}
    return rules.roster.includes(named, person, person)


def note_writers(collection: str, rules: Rules) -> list[str]:
    """The principals who may add a note to a memory collection."""
    granting = (rule for rule in rules.policies if matches(collection, rule.memory))
    return [*rules.admins, *(name for rule in granting for name in listed(rule.remember))]


def check_may_remember(person: Person, collection: str, rules: Rules) -> None:
    if not rules.roster.includes(note_writers(collection, rules), person, person):
        raise Refused(
            f'You may not add to "{collection}". Admins may, and those whom a policy for that '
            'collection lists under "remember".'
        )


def may_see_graph(run: Run, person: Person, rules: Rules) -> bool:
    """Of a run that they may see. A turn's graph has tool results that are its sender's alone."""
    return not run.turn or rules.roster.same(person, run.requester)


def may_see(run: Run, person: Person, place: Place, rules: Rules) -> bool:
    return _is_posted_in(run, place) or is_party(run, person, rules)


def was_asked(run: Run, person: Person, rules: Rules) -> bool:
    """By an ask step. That lets them see its question, and nothing else of the run."""
    is_person = person.surface != API and _shares_world(run, person)
    return is_person and not rules.roster.aliases(person).isdisjoint(run.asked)


def check_may_manage(run: Run, person: Person, rules: Rules) -> None:
    check_admitted(person, rules)
    if not is_party(run, person, rules):
        raise Refused(
            f"Only {run.requester.name}, who started this run, its approvers and admins can "
            "cancel or retry it."
        )


def may_vote(
    run: Run,
    question: Question,
    person: Person,
    roster: Roster,
    needs: Sequence[Need] | None = None,
    *,
    by_name: bool = False,
) -> bool:
    """Whether their answer would count toward `needs`, which by default are the poll's."""
    if _why_barred(run, question, person, roster):
        return False
    if question.survey:
        return question.survey.asked_as(person, roster) is not None
    if needs is None:
        if question.poll is None:
            return roster.same(person, run.requester)
        needs = question.poll.needs
    tally = run.tally(roster)
    return any(tally.qualifies(need, person, by_name=by_name) for need in needs)


def is_awaited(run: Run, question: Question, person: Person, roster: Roster) -> bool:
    """Whether they may vote and have not yet."""
    votes = question.poll.votes if question.poll else []
    voted = any(roster.same(vote.person, person) for vote in votes)
    voted |= bool(question.survey and question.survey.reply_of(person, roster))
    return not voted and may_vote(run, question, person, roster)


def check_may_answer(
    run: Run,
    question: Question,
    choice: Choice,
    tally: Tally,
    needs: Sequence[Need],
    person: Person,
    place: Place,
) -> None:
    """`needs` is what the question still needs, by the rules now in force."""
    roster = tally.roster
    is_requester = roster.same(person, run.requester)
    if reason := _why_barred(run, question, person, roster):
        raise Refused(reason)
    if question.survey and not question.survey.asked_as(person, roster):
        raise Refused("This question is for the people who were asked, and you are not one.")
    if question.kind in _REQUESTER_ONLY or (is_requester and choice.verb == "reject"):
        return
    if not may_vote(run, question, person, roster, needs, by_name=not _is_posted_in(run, place)):
        if may_vote(run, question, person, roster, needs):
            raise Refused("This can be answered only in the conversation where it was asked.")
        whose = run.on_behalf_of or run.acting
        who = listing(list(dict.fromkeys(describe(need, whose) for need in needs)))
        own = "You cannot approve your own request. " if is_requester else ""
        raise Refused(f"{own}Only {who} may vote on this.")
    if tally.identity_matters:
        voters = [vote.person for vote in question.poll.votes] if question.poll else []
        for other in (*tally.selves, *voters):
            if not roster.can_tell_apart(person, other):
                raise Refused(
                    f"I cannot tell whether you and {other.name} are one person, as your accounts "
                    "are on different platforms and are not both linked. Ask the operator to add "
                    "you both under people in the configuration; whoami prints the id."
                )


def worth_naming(needs: Sequence[Need]) -> Sequence[Need]:
    """Without those that anyone's vote meets, if a vote for another will meet them too."""
    named = [
        n for n in needs if n.approvers != (ANYONE,) or n.terms.quorum > 1 or not n.terms.allow_self
    ]
    return named or needs[:1]


def describe(need: Need, requester: Person) -> str:
    names = [requester.name if name == REQUESTER else name for name in need.approvers]
    but = "" if need.terms.allow_self else f" (not {requester.name})"
    return ", ".join(names) + but


def _why_barred(run: Run, question: Question, person: Person, roster: Roster) -> str | None:
    """Why they cannot answer, whoever the approvers are."""
    is_requester = roster.same(person, run.requester)
    if not _shares_world(run, person):
        return "A run in the terminal or the local chat is answered only where it started."
    if person.surface == API and not (is_requester and question.is_open_to_tokens):
        return "A token cannot vote. A person must answer this question, in chat."
    if (what := _REQUESTER_ONLY.get(question.kind)) and not is_requester:
        return f"Only {run.requester.name}, who started this run, can {what}."
    return None


def _shares_world(run: Run, person: Person) -> bool:
    surfaces = {person.surface, run.requester.surface}
    return len(surfaces) == 1 or surfaces.isdisjoint(KEPT_APART)


def is_party(run: Run, person: Person, rules: Rules) -> bool:
    if person.surface in OWN_RUNS_ONLY or not _shares_world(run, person):
        return person.key == run.requester.key
    return rules.roster.includes([REQUESTER, *run.approvers, *rules.admins], person, run.acting)


def _is_posted_in(run: Run, place: Place) -> bool:
    return place.conversation_key in (run.place.conversation_key, *run.destinations)
