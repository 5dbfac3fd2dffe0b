"""The private views about a person's own accounts."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from bots.views.blocks import Action, Block, Button, Form, Link, Row, View, aside, say
from engine.skills.model import Input

#: The verbs of a waiting run's button, of a server's, and of the form.
SIGN_IN, CONNECT, CODE = "signin", "connect", "code"


def invitation(server: str, url: str, why: str) -> View:
    """The only view that holds a link. Its title, which notifications show, does not."""
    body = (
        say(why),
        say(Link("Sign in", url), " there, and then enter the code that the last page shows."),
        aside("The link works once, for ten minutes. Give the code to nobody else."),
    )
    button = Button("Enter code", Action(CODE, server), "primary", opens_form=True)
    return View(f"Sign in to {server}", body, buttons=(button,))


def code_form(action: Action, typed: str = "", error: str | None = None) -> Form:
    field = Input(name=CODE, prompt="The code from the last page of your sign-in", pattern="^.*$")
    errors = {CODE: error} if error else {}
    return Form("Enter code", action, (field,), {CODE: typed}, errors, submit="Connect")


def connected(server: str, runs: int) -> View:
    going = {0: "", 1: " Your run goes on."}.get(runs, f" Your {runs} runs go on.")
    text = f"Your {server} account is connected.{going}"
    return View(text, (say(text),), tone="good")


def with_accounts(view: View, servers: Iterable[str], held: Collection[str]) -> View:
    return replace(view, body=(*view.body, *(_line(name, name in held) for name in servers)))


def _line(server: str, is_held: bool) -> Block:
    if is_held:
        return say(f"Your {server} account is connected.")
    text = say(f"Your {server} account is not connected.")
    return Row(text, Button("Sign in", Action(CONNECT, server)))
