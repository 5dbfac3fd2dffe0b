"""Everyone's runs, for an admin."""

from bots.views import standing
from bots.views.blocks import Block, Heading, Inline, Moment, Mono, Paragraph, View, aside, say
from bots.views.listings import run_line
from engine.approvals.roster import Roster
from engine.approvals.rules import Rules
from engine.machine import access, waits
from engine.machine.run import Run
from engine.people import Person, listing
from state.runs.overview import Page

_TITLES = {"all": "All runs", "waiting": "Waiting runs"}
_NONE = {"all": "There are no runs.", "waiting": "No run is waiting."}
_ORDERS = {"all": "live ones first, then the latest", "waiting": "the longest wait first"}
#: Format 1 does not say whether a run is in a direct chat, but the conversation's id does.
_DIRECT = ("slack:D", "teams:a:", "local:direct:")
_MOST_NAMED = 10


def run_page(which: str, page: Page, admin: Person, rules: Rules, prefix: str) -> View:
    """`which` is the word that asked for it."""
    body: list[Block] = [Heading(_TITLES[which])]
    # One paragraph, or Slack would need two messages for it.
    entries = (_entry(run_id, run, admin, rules) for run_id, run in page.runs.items())
    parts = [part for entry in entries for part in ("\n", *entry.parts)]
    body.append(say(*parts[1:]) if parts else say(_NONE[which]))
    if page.total > page.size:
        first, last = (page.number - 1) * page.size + 1, min(page.number * page.size, page.total)
        span = f"These are {first:,} to {last:,} of {page.total:,}, {_ORDERS[which]}."
        more = " ", Mono(f"{prefix}runs {which} {page.number + 1}"), " has the next."
        body.append(aside(span, *(more if last < page.total else ())))
    if not page.is_whole:
        body.append(aside("Runs from before an upgrade may be missing. Ask again in a minute."))
    return View(_TITLES[which], tuple(body))


def _entry(run_id: str, run: Run | None, admin: Person, rules: Rules) -> Paragraph:
    if run is None:
        return say(Mono(run_id), "  stored by a newer version")
    if not access.is_party(run, admin, rules):
        return say(Mono(run_id), "  managed only where it started")
    if _is_private(run):
        return say(Mono(run_id), "  private")
    return say(*run_line(run).parts, *_state(run, rules.roster))


def _is_private(run: Run) -> bool:
    """Even a skill's name tells what someone asked for in a direct chat."""
    return run.private or run.is_direct or run.place.conversation_key.startswith(_DIRECT)


def _state(run: Run, roster: Roster) -> tuple[Inline, ...]:
    if since := waits.since(run):
        return f"\n↳ Awaits {_whom(run, roster)} · since ", Moment(since)
    if run.ended_at:
        return " · ended ", Moment(run.ended_at)
    return " · started ", Moment(run.started_at)


def _whom(run: Run, roster: Roster) -> str:
    if run.question and (poll := run.question.poll):
        voters = list(dict.fromkeys(vote.person.name for vote in poll.votes))
        voted = f"; so far {_some(voters)}" if voters else ""
        return standing.needed(run, poll.needs, roster) + voted
    names = _some(waits.awaited(run, roster))
    return names if run.question else f"{names}, which has the same key"


def _some(names: list[str]) -> str:
    left = len(names) - _MOST_NAMED
    return listing([*names[:_MOST_NAMED], f"{left} more"] if left > 1 else names)
