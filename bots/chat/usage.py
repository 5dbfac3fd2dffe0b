"""What one person has used, what they hold, and what the budgets still allow them."""

from bots.views.blocks import Block, Heading, Moment, Mono, Strong, View, say
from engine.credits import show
from engine.people import Person, Place
from state.relay import Relay

_DAYS = 30
_MOST_SKILLS = 10


async def usage_view(relay: Relay, person: Person, place: Place) -> View:
    ledger, rules = relay.ledger, relay.rules
    account = rules.roster.account(await relay.identities.complete(person, rules.principals))
    rows = [row for row in await ledger.usage(_DAYS, ["skill"], account) if row["calls"]]
    costliest = sorted(rows, key=lambda row: -row["credits"])[:_MOST_SKILLS]

    used = show(sum(row["credits"] for row in rows))
    body: list[Block] = [Heading("Your usage"), say(Strong(f"Last {_DAYS} days"), f"  {used}")]
    body += [
        say(Mono(row["skill"]), f"  {show(row['credits'])}, {row['tokens']:,} tokens")
        for row in costliest
    ]
    body.append(say(Strong("Balance"), f"  {show(await ledger.balance(account))}"))
    held = [
        say(f"{skill} is paid for", *((" until ", Moment(until)) if until else ()), ".")
        for holder, skill, until in await ledger.entitlements()
        if holder == account
    ]
    subjects = {
        "person": {account: "you"},
        "conversation": {place.conversation_key: "this conversation"},
        "skill": {row["skill"]: row["skill"] for row in costliest},
        "all": {"": "everyone"},
    }
    left = [
        f"For {name}: {show(max(0, budget.credits - await ledger.spent(budget, whom)))} left of "
        f"{show(budget.credits)} a {budget.period}."
        for budget in ledger.budgets
        for whom, name in subjects[budget.per].items()
    ]
    body += held
    if left:
        body += [say(Strong("Budgets")), say("\n".join(left))]
    return View("Your usage", tuple(body))
