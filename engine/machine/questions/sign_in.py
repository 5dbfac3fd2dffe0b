"""Waiting for the requester to connect their own account with a server."""

from engine.approvals.rules import TERMINAL
from engine.machine import credits, events
from engine.machine.questions.asking import ask
from engine.machine.questions.model import Settlement
from engine.machine.transition import RunFailure, Transition


def wait_for(tx: Transition, server: str) -> None:
    """Whatever needed the account is done again afterwards, with the votes that it has."""
    if tx.run.requester.surface == TERMINAL:
        raise RunFailure(f'"{server}" needs a person\'s own account, which is connected in chat.')
    text = f"{tx.run.acting.name} must sign in to {server} before this goes on."
    ask(tx, "sign_in", text, [], server=server)


def for_model(tx: Transition, event: events.AccountNeeded) -> None:
    credits.charge(tx, event.effect, None)
    if tx.accept(event.effect):
        tx.visit.requests -= 1
        wait_for(tx, event.server)


def signed_in(tx: Transition, event: events.SignedIn) -> None:
    question = tx.run.question
    if question and question.server == event.server:
        tx.attended()
        tx.close_question(Settlement(how="withdrawn", reason=f"{tx.run.acting.name} signed in."))
        # They may have tools there that the model was not told of.
        tx.visit.offer = None
