"""The init command: from nothing to a bot in a Slack workspace."""

import os
from typing import TYPE_CHECKING

import typer

from skillrelay.commands.setup.doctor import healthy
from skillrelay.commands.start import Config, refuse, refusing

if TYPE_CHECKING:
    from rich.console import Console

    from skillrelay.commands.setup.env_file import EnvFile


def init(config: Config = None) -> None:
    """Connect Slack and a model, step by step, and save the settings in .env."""
    from bots.terminal.drawing import console
    from skillrelay.commands.setup.env_file import EnvFile
    from skillrelay.settings import ENV_FILE

    out = console()
    with refusing():
        guide = _Guide(out, EnvFile(ENV_FILE))
        try:
            guide.slack()
            guide.model()
        except EOFError:
            refuse("Set-up was not finished. Any answers so far are in .env. Run init again.")
    guide.step("4. Check everything")
    if not healthy(config):
        out.print("\nFix what is marked ✗, then run skillrelay doctor, or skillrelay init again.")
        raise typer.Exit(1)
    guide.step("Next")
    if os.environ.get("SLACK_BOT_TOKEN"):
        out.print("Start the bot with skillrelay serve (in a clone: make run). Then, in a channel:")
        out.print("  /invite @skillrelay\n  /skill mind-reader", style="cyan")
    else:
        out.print("Play in this terminal: skillrelay run mind-reader")


class _Guide:
    def __init__(self, out: "Console", file: "EnvFile") -> None:
        self._out = out
        self._file = file

    def step(self, title: str) -> None:
        self._out.print(f"\n{title}", style="bold magenta")

    def slack(self) -> None:
        from bots.slack.manifest import create_app_link

        say = self._out.print
        say("Answers are saved in .env. Enter keeps what is there, or skips the question.")
        self.step("1. Create the Slack app")
        say("Open this link, pick your workspace and press Create:")
        say(create_app_link(), style="cyan", soft_wrap=True)
        self.step("2. Copy its tokens")
        say("Under Install App, install it to the workspace and copy the Bot User OAuth Token.")
        if self._ask("SLACK_BOT_TOKEN", "Bot token", starts="xoxb-"):
            say("Under Basic Information, generate an App-Level Token with connections:write.")
            self._ask("SLACK_APP_TOKEN", "App-level token", starts="xapp-")

    def model(self) -> None:
        from engine.models.failures import KEY_VARIABLES
        from engine.models.types import EXAMPLES

        self.step("3. Choose a model")
        self._out.print(
            f"Give its litellm name, as provider/model. Examples: {', '.join(EXAMPLES)}"
        )
        name = self._ask("SKILLRELAY_MODEL", "Model", secret=False)
        if variables := KEY_VARIABLES.get(name.partition("/")[0]):
            self._ask(variables[0], variables[0])
        elif name:
            self._out.print("If it needs a key or an address, put litellm's variables in .env.")

    def _ask(self, variable: str, label: str, starts: str = "", secret: bool = True) -> str:
        from bots.terminal.keyboard import read_line

        exported = os.environ.get(variable)
        current = exported or self._file.get(variable)
        hint = f" ({starts}…, hidden)" if starts else " (hidden)" if secret else ""
        kept = current and f" [{'keep' if secret else current}]"
        # People paste the whole NAME="value" line too.
        while typed := read_line(self._out, f"{label}{hint}{kept} › ", hidden=secret):
            value = typed.removeprefix(f"{variable}=").strip("\"'“”‘’")
            if not value.startswith(starts):
                self._out.print(f"That is not it: this token starts with {starts}", style="yellow")
            elif not value or " " in value or not value.isascii():
                self._out.print("Give the value alone, with no spaces.", style="yellow")
            else:
                self._file.set(variable, value)
                if exported and exported != value:
                    warning = f"Your shell sets {variable} too, and wins over .env. Unset it there."
                    self._out.print(warning, style="yellow")
                return value
        return current
