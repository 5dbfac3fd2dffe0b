"""Checks whom a message or an ask is for, as far as that needs no configuration."""

from engine.skills.checks.references import is_template
from engine.skills.checks.report import Report
from engine.skills.model import Step
from engine.skills.terms import ANYONE, DM, Principals, listed
from engine.yaml_reader import KeyPath


def names_in(written: Principals | None) -> tuple[str, ...]:
    """As in a run, commas separate names. A template stays whole."""
    parts = (
        p for text in listed(written) for p in ([text] if is_template(text) else text.split(","))
    )
    return tuple(name for part in parts if (name := part.strip()))


def check_audience(step: Step, at: KeyPath, report: Report) -> None:
    for key, written in (("people", step.people), ("notify", step.notify)):
        if written is not None and not names_in(written):
            report.error((*at, key), f'"{key}" is empty. Name people or groups.')
        if ANYONE in names_in(written):
            report.error((*at, key), f'"{key}" cannot be "{ANYONE}". Name people or groups.')
    if step.to is not None and (is_template(step.to) or not step.to.strip()):
        report.error((*at, "to"), '"to" must be a destination\'s name, and no template.')
    elif step.to == DM and step.type == "message":
        message = (
            f'Only an ask can go to "{DM}". Name a destination, or mention people in "notify".'
        )
        report.error((*at, "to"), message)
