"""The init command: from nothing to a bot in a Slack workspace or in Teams."""

import os
import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skillrelay.commands.setup.doctor import healthy
from skillrelay.commands.start import Config, refuse, refusing

if TYPE_CHECKING:
    from rich.console import Console

    from skillrelay.commands.setup.env_file import EnvFile

_SECRET_KEY = "SKILLRELAY_SECRET_KEY"
_CONFIGURATION = """\
# Words that are no command go to the model, with their thread and its files.
# To give it tools: assistant: {tools: ["tracker_*"]}. To turn it off, remove the key.
assistant: {}
"""


def init(
    teams: Annotated[
        bool, typer.Option("--teams", help="Connect Teams in place of Slack.")
    ] = False,
    config: Config = None,
) -> None:
    """Connect Slack and a model, step by step, and save the settings in .env."""
    from bots.terminal.drawing import console
    from skillrelay.commands.setup.env_file import EnvFile
    from skillrelay.settings import CONFIG_FILE, ENV_FILE

    out = console()
    with refusing():
        guide = _Guide(out, EnvFile(ENV_FILE))
        try:
            out.print(
                "Answers are saved in .env. Enter keeps what is there, or skips the question."
            )
            guide.assistant(config or CONFIG_FILE)
            (guide.teams if teams else guide.slack)()
            guide.model()
            guide.secret_key()
        except EOFError:
            refuse("Set-up was not finished. Any answers so far are in .env. Run init again.")
    guide.step("4. Check everything")
    if not healthy(config):
        out.print("\nFix what is marked ✗, then run skillrelay doctor, or skillrelay init again.")
        raise typer.Exit(1)
    guide.step("Next")
    if teams and os.environ.get("TEAMS_APP_ID"):
        out.print("Start the bot with skillrelay serve (in a clone: make run). Then make its app:")
        out.print("  skillrelay manifest teams --url https://YOUR-HOST", style="cyan")
        out.print("Upload that to Teams, add it to a team, and type: @skillrelay mind-reader")
    elif os.environ.get("SLACK_BOT_TOKEN"):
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

    def assistant(self, file: Path) -> None:
        """Only for a first set-up: a bot that is in use must not start sending chat to a model."""
        is_in_use = any(map(self._current, ("SLACK_BOT_TOKEN", "TEAMS_APP_ID", "REDIS_URL")))
        if not (is_in_use or os.path.lexists(file)):
            file.write_text(_CONFIGURATION, encoding="utf-8")
            self._out.print(
                f'Wrote {file}, whose "assistant" lets people talk to the model.', markup=False
            )

    def slack(self) -> None:
        from bots.slack.manifest import create_app_link

        say = self._out.print
        self.step("1. Create the Slack app")
        say("Open this link, pick your workspace and press Create:")
        say(create_app_link(), style="cyan", soft_wrap=True)
        self.step("2. Copy its tokens")
        say("Under Install App, install it to the workspace and copy the Bot User OAuth Token.")
        if self._ask("SLACK_BOT_TOKEN", "Bot token", starts="xoxb-"):
            say("Under Basic Information, generate an App-Level Token with connections:write.")
            self._ask("SLACK_APP_TOKEN", "App-level token", starts="xapp-")

    def teams(self) -> None:
        from bots.teams import credentials

        say = self._out.print
        self.step("1. Create the Azure Bot")
        say("In the Azure portal, create a Single Tenant Azure Bot with the Teams channel.")
        say("Under Configuration, set its endpoint to https://YOUR-HOST/api/messages.")
        if not self._ask("TEAMS_APP_ID", "Microsoft App ID", secret=False):
            return
        self._ask("TEAMS_TENANT_ID", "App Tenant ID", secret=False)
        self.step("2. Give it one credential")
        say("Manage Password leads to all three kinds. Press Enter to get to the next kind.")
        labels = {
            credentials.SECRET: "Secret's Value",
            credentials.CERTIFICATE_FILE: "Certificate file, with its private key",
            credentials.TOKEN_FILE: "Federated token file",
        }
        for variable, label in labels.items():
            before, is_secret = self._current(variable), variable == credentials.SECRET
            if self._ask(variable, label, secret=is_secret, is_free=not is_secret) == before:
                continue
            if variable == credentials.CERTIFICATE_FILE:
                self._ask("TEAMS_CERTIFICATE_PASSWORD", "Its password, if it has one", is_free=True)
            for other in {*labels, credentials.CERTIFICATE} - {variable}:
                if self._file.get(other):
                    self._file.set(other, "")
                    say(f"It replaces {other}, which is now empty in .env.")
            return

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

    def secret_key(self) -> None:
        """Never a second one: what the first has encrypted would be lost."""
        if not self._current(_SECRET_KEY):
            self._file.set(_SECRET_KEY, secrets.token_hex(32))
            self._out.print(
                f"\nSaved a random {_SECRET_KEY} in .env. It encrypts people's sign-ins to tool "
                "servers, so keep it, and give every replica the same one."
            )

    def _current(self, variable: str) -> str:
        return os.environ.get(variable) or self._file.get(variable)

    def _ask(
        self,
        variable: str,
        label: str,
        starts: str = "",
        secret: bool = True,
        is_free: bool = False,
    ) -> str:
        """With `is_free` the answer may hold any character, as a path or a password does."""
        from bots.terminal.keyboard import read_line

        exported, current = os.environ.get(variable), self._current(variable)
        hint = f" ({starts}…, hidden)" if starts else " (hidden)" if secret else ""
        kept = current and f" [{'keep' if secret else current}]"
        # People paste the whole NAME="value" line too.
        while typed := read_line(self._out, f"{label}{hint}{kept} › ", hidden=secret):
            value = typed.removeprefix(f"{variable}=").strip("\"'“”‘’")
            if not value.startswith(starts):
                self._out.print(f"That is not it: this token starts with {starts}", style="yellow")
            elif not value or not (is_free or (value.isascii() and " " not in value)):
                self._out.print("Give the value alone, with no spaces.", style="yellow")
            else:
                self._file.set(variable, value)
                if exported and exported != value:
                    warning = f"Your shell sets {variable} too, and wins over .env. Unset it there."
                    self._out.print(warning, style="yellow")
                return value
        return current
