"""A sample of every kind of card and form, drawn from runs that the real machine plays."""

from collections.abc import Mapping
from pathlib import Path

import yaml

from bots.views import listings
from bots.views.blocks import Form, View
from bots.views.sample_play import RUNBOOK, Play
from bots.views.skills import skill_list
from engine.approvals.policies import Policy, Token
from engine.approvals.rules import Rules
from engine.machine import events
from engine.machine.effects import (
    AtWork,
    Covered,
    Farewell,
    Nudge,
    Result,
    RunCard,
    Written,
)
from engine.people import Person
from engine.skills.loader import Loaded
from engine.skills.model import Input, Skill, Step

_NAMES = {"sam": "Sam Ortiz", "rhea": "Rhea Kapoor", "omar": "Omar Haddad", "lin": "Lin Wei"}
_RELEASE = {
    "version": "2.4",
    "changes": "Search finds archived orders\nExports no longer time out",
    "channel": "stable",
    "regions": "eu, us",
    "share": "",
    "announce": "true",
}
_NOTES = """## What is new in 2.4

- **Search** finds archived orders.
- Exports no longer time out. See [the guide](https://docs.example.com/exports).

| Region | Starts | Users | Owner |
|---|---|---|---|
| eu | Monday | 12,400 | Rhea |
| us | Tuesday | 31,950 | Omar |
| asia | Thursday | 8,020 | Lin |

To go back, run `shop rollback 2.3`.
"""


def samples(surface: str, prefix: str = "/skill ") -> dict[str, View | Form]:
    """By name. The people in them are made up, and are on `surface`."""
    written = yaml.safe_load(Path(__file__).with_name("sample_skills.yaml").read_bytes())
    skills = {id: Skill.model_validate({"id": id, **keys}) for id, keys in written.items()}
    people = {
        alias: Person(
            surface=surface, id=f"U0{alias.upper()}", name=name, email=f"{alias}@example.com"
        )
        for alias, name in _NAMES.items()
    }

    def play(skill: str, **inputs: str) -> Play:
        return Play(skills[skill], inputs, people, prefix)

    found: dict[str, View | Form] = {}

    refund = play("refund")
    waiting = refund.run
    found["approval"] = refund.card("rhea", "omar", "lin")
    found["edit form"] = refund.form("Edit")
    found["run card, waiting"] = refund.show(RunCard())
    found["approval with a vote"] = refund.choose("Approve", "rhea").card("rhea", "omar", "lin")
    found["reminder"] = refund.wait(3600).latest(Nudge, "omar", "lin")
    found["approval, approved"] = refund.choose("Approve", "omar").settled()
    found["write done"] = refund.send_call().latest(Written)
    found["summary"] = refund.latest(Farewell)
    found["run card, completed"] = refund.show(RunCard())
    found["approval, rejected"] = play("refund").choose("Reject", "lin").settled()
    found["approval, expired"] = play("refund").wait(5 * 3600).settled()

    edited = play("refund").choose("Edit", "rhea", {"amount": "120"})
    found["approval after an edit"] = edited.card("omar", "lin")

    short = play("notes", path="notes/ideas.md", text="# Ideas\n\n- Ask before restarts.\n")
    found["approval of a new file"] = short.card()
    found["file written"] = short.choose("Approve").send_call().latest(Written)
    changed = RUNBOOK.replace("5 minutes", "until its jobs have ended")
    found["approval of a diff"] = play("notes", path="runbooks/restart.md", text=changed).card()
    rows = "".join(f"{n},2026-03-02,order {1000 + n},{n * 7 % 300}.00 EUR\n" for n in range(500))
    found["approval of 500 lines"] = play("notes", path="exports/orders.csv", text=rows).card()

    access = play("access")
    found["approval of several calls"] = access.card()
    found["run card, paused"] = access.choose("Approve").send_call().show(RunCard())
    found["approval of a clean-up"] = access.cancel("sam").card()
    found["run card, cleaning up"] = access.show(RunCard())
    found["outcome unknown"] = access.choose("Approve").send_call(lost=True).card()

    release = play("release")
    found["inputs"] = release.card()
    found["form"] = release.form("Fill in")
    errors = {"version": "Write it like 2.4."}
    found["form with an error"] = release.form("Fill in", _RELEASE | {"version": "two"}, errors)
    found["inputs, answered"] = release.choose("Fill in", values=_RELEASE).settled()
    found["run card, running"] = release.show(RunCard())
    found["model at work"] = release.wait(10).latest(AtWork)
    found["failure"] = release.fail("The model did not answer within 120 s.").latest(Farewell)
    found["run card, failed"] = release.show(RunCard())
    release.send(events.Retried(people["sam"]))
    found["confirmation"] = release.reply(_NOTES).card()
    found["table"] = release.show(Result(step="draft", text=_NOTES))
    found["inbox"] = listings.inbox([waiting, release.run])
    found["cancelled"] = release.cancel("sam").latest(Farewell)
    found["run card, cancelled"] = release.show(RunCard())

    turn = play("helpdesk", words="What is in 2.4?")
    found["reply of a turn"] = turn.reply(_NOTES).latest(Result)
    chosen = Play(skills["release"], {}, people, prefix, events.Chosen(("helpdesk",), "owed"))
    found["skill that a model chose"] = chosen.choose("Fill in", values=_RELEASE).card()
    found["skill that a model chose, started"] = chosen.choose("Run").settled()

    found |= _under_rules(skills, people, prefix)

    loaded = [
        Loaded(id=id, folder=Path(id), skill=skill, problems=[]) for id, skill in skills.items()
    ]
    found["list"] = skill_list(loaded, prefix)
    found["info"] = listings.skill_info(skills["release"])
    found["runs"] = listings.run_list("Runs here", [waiting, short.run, release.run], "")
    found["help"] = listings.help_view(prefix)
    return found


def _under_rules(
    skills: Mapping[str, Skill], people: Mapping[str, Person], prefix: str
) -> dict[str, View]:
    two = {"approvers": ["rhea", "omar"], "quorum": 2, "standing": "1h"}
    small = {"tools": ["shop_credit"], "if": "params.amount < 50", "approval": two}
    other = {"tools": ["wiki_*"], "approval": {"approvers": ["lin"], "allow_self": False}}
    policies = tuple(map(Policy.model_validate, (small, other)))

    def play(skill: Skill, tokens: Mapping[str, Token], **inputs: str) -> Play:
        return Play(skill, inputs, people, prefix, rules=Rules(policies=policies, tokens=tokens))

    found: dict[str, View] = {}
    credit, hour = play(skills["credit"], {}), "Approve for 1 hour"
    found["approval for a while"] = credit.choose(hour, "rhea").card("omar")
    found["approval for a while, given"] = credit.choose(hour, "omar").settled()
    found["call approved in advance"] = credit.send_call().latest(Covered)
    credit.send(events.StandingEnded(people["rhea"], 1))
    found["approval for a while, ended"] = credit.settled()
    found["approval that could not be judged"] = play(skills["voucher"], {}).card("rhea", "omar")

    page = play(skills["page"], {})
    found["approval with a personal account"] = page.card("lin")
    found["sign-in"] = page.choose("Approve", "lin").lack_account("wiki").card()
    found["run card, waiting for a sign-in"] = page.show(RunCard())
    found["sign-in, done"] = page.send(events.SignedIn("wiki")).settled()

    tool = "wiki_archivePage"
    step, inputs = Step(id="call", type="tool", tool=tool), Input(name="arguments", type="object")
    one_call = Skill(id=f"#{tool}", name=f"#{tool}", inputs=(inputs,), steps=(step,))
    token = Token(token="never accepted anywhere", tools=(tool,), owner="sam", approvers="lin")
    relayed = play(one_call, {"laptop-agent": token}, arguments='{"page": "Old rota"}')
    found["approval through the gateway"] = relayed.card("lin")
    return found
