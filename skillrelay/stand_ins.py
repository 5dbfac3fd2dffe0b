"""People who stand in for a platform's, so that one person can try any skill alone."""

from collections.abc import Iterable

from engine.approvals.roster import Accounts
from engine.people import Place
from engine.skills.loader import Loaded
from skillrelay.settings import Settings
from skillrelay.wiring import App

STAND_INS = {f"approver-{number}": f"Approver {number}" for number in (1, 2, 3)}
#: Not "You", which is wrong on every card that is read while acting as someone else.
NAMES = {"you": "Local user", **STAND_INS}


def with_stand_ins(settings: Settings, present: Iterable[str], place: Place) -> Settings:
    """Stand-ins join each group with a member not `present`. Destinations lead to `place`."""
    roster, here = settings.roster, dict.fromkeys(["you", *present, *STAND_INS])
    people = {}
    for number, name in enumerate(dict.fromkeys([*here, *settings.people])):
        # An address is how the page's person is linked to the ids that rules and skills name.
        address = Accounts(email=f"{number}@local.invalid")
        entry = settings.people.get(name, address)
        people[name] = entry.model_copy(update={"email": entry.email or address.email})
    groups = {}
    for name in settings.groups:
        members = roster.expand([name])
        known = sorted(members & here.keys())
        groups[name] = (*known, *(STAND_INS if len(known) < len(members) else ()))
    return settings.model_copy(update={"people": people, "groups": groups, "only_place": place})


async def staffed_skills(app: App) -> list[Loaded]:
    """The skills as they are now. A group that one names and nobody configured gets stand-ins."""
    found = await app.relay.skills()
    # A pin can reach an installed version that is not on offer.
    reachable = (*found, *app.catalog.installed.values())
    steps = [step for loaded in reachable if loaded.skill for step in loaded.skill.steps]
    for name in {n for step in steps for _, stage in step.stages for n in stage.everyone}:
        if "{" not in name and not app.relay.rules.roster.is_known(name):
            app.settings.groups[name] = tuple(STAND_INS)
    return found
