"""Reads `.env`, the environment and `skillrelay.yaml` into one Settings."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from dotenv.parser import parse_stream
from pydantic import ConfigDict, Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from engine.approvals.configuration import Governance
from engine.approvals.rules import Rules
from engine.conversation import Assistant
from engine.durations import Duration, parse_duration
from engine.models.settings import ModelSettings
from engine.people import Place
from engine.problems import Problem
from engine.secrets import Secrets, secrets_in_environment
from engine.skills.catalog import Catalog
from engine.tools.http_settings import HttpTool, ToolName
from engine.tools.settings import McpServer, is_safe_for_tokens
from engine.yaml_reader import read_yaml
from skillrelay import ROOT

BUNDLED = ROOT / "skills"
CONFIG_FILE = Path("skillrelay.yaml")
ENV_FILE = Path(".env")
MIN_SECRET_KEY = 32

_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_PUBLIC_URL = re.compile(
    r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[\w.~%/-]*)?", re.IGNORECASE
)


class SettingsError(Exception):
    """The settings cannot be used. Each line names a file, a line in it and the remedy."""


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True)

    slack_bot_token: str | None = Field(default=None, repr=False)
    slack_signing_secret: str | None = Field(default=None, repr=False)
    slack_app_token: str | None = Field(default=None, repr=False)
    slack_api_url: str | None = None
    teams_app_id: str | None = None
    teams_app_secret: str | None = Field(default=None, repr=False)
    teams_tenant_id: str | None = None
    teams_openid_url: str | None = None
    teams_login_url: str | None = None
    teams_graph_url: str | None = None
    teams_certificate: str | None = Field(default=None, repr=False)
    teams_certificate_file: str | None = None
    teams_certificate_password: str | None = Field(default=None, repr=False)
    teams_federated_token_file: str | None = None
    redis_url: str | None = Field(default=None, repr=False)
    skillrelay_model: str | None = None
    skillrelay_secret_key: str | None = Field(default=None, repr=False)

    @field_validator("*")
    @classmethod
    def _trim(cls, value: str | None) -> str | None:
        # A secret mounted from a file usually ends in a newline.
        return (value or "").strip() or None

    @field_validator("slack_api_url")
    @classmethod
    def _end_with_slash(cls, url: str | None) -> str | None:
        return url and url.rstrip("/") + "/"

    @property
    def has_slack(self) -> bool:
        return bool(self.slack_bot_token or self.slack_app_token or self.slack_signing_secret)

    @property
    def has_teams(self) -> bool:
        return any(value for name, value in self.teams.items() if not name.endswith("_url"))

    @property
    def teams(self) -> dict[str, str | None]:
        """The variables for Teams, without their prefix."""
        return {n.removeprefix("teams_"): value for n, value in self if n.startswith("teams_")}


class _Configuration(Governance):
    model_config = ConfigDict(extra="forbid")

    skills: list[Path] = Field(default=[Path("skills")], min_length=1)
    data: Path = Path(".skillrelay")
    redis_replicas: int = Field(default=0, ge=0)
    public_url: str | None = None
    question_timeout: Duration = parse_duration("7d")
    retention: Duration = parse_duration("30d")
    models: ModelSettings = ModelSettings()
    assistant: Assistant | None = None
    allow_external: list[str] = Field(default_factory=list)
    guests_are_outsiders: bool = False
    starts_per_minute: int = Field(default=30, gt=0)
    audit_retention: Duration = parse_duration("400d")
    workspace: Path = Path("workspace")
    allow_outside_workspace_writes: bool = False
    tool_timeout: Duration = parse_duration("60s")
    mcp_servers: dict[str, McpServer] = Field(default_factory=dict)
    http_tools: dict[ToolName, HttpTool] = Field(default_factory=dict)

    @field_validator("skills")
    @classmethod
    def _is_one_level(cls, folders: list[Path]) -> list[Path]:
        if any("**" in str(folder) for folder in folders):
            raise ValueError("** is not a pattern here. Write one * for each level: */*/skills")
        return folders

    @field_validator("public_url")
    @classmethod
    def _is_an_address(cls, url: str | None) -> str | None:
        if url is not None and not _PUBLIC_URL.fullmatch(url):
            raise ValueError(
                "Write the address at which browsers reach the bot, such as "
                "https://bot.example.com, with no password, ? or # in it"
            )
        return url and url.rstrip("/")


class Settings(_Configuration):
    """The configuration with absolute paths, and what came from outside its file."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    file: Path
    env_file: Path
    env: Environment
    #: Where every destination leads, in the local chat.
    only_place: Place | None = None
    secrets: Secrets = Field(repr=False)

    def catalog(self) -> Catalog:
        """A new one, of the skills in folders."""
        return Catalog(self.skills, BUNDLED.resolve())

    @property
    def rules(self) -> Rules:
        return Rules(
            question_timeout=self.question_timeout,
            # A Teams tenant is a GUID, in either case. Slack's ids have no hyphens.
            allow_external=frozenset(id.lower() if "-" in id else id for id in self.allow_external),
            guests_are_outsiders=self.guests_are_outsiders,
            policies=self.policies,
            lookups=self.lookups,
            roster=self.roster,
            tokens=self.api_tokens,
            hooks=self.hooks,
            notify_failures=self.notify_failures,
            admins=self.admins,
            destinations={
                n: self.only_place or entry.place for n, entry in self.destinations.items()
            },
            workspace=str(self.workspace),
            servers=("skiller", *self.mcp_servers),
            model_requests=self.models.max_requests,
            result_for_model=self.models.max_result_characters,
            live_graphs=self.public_url is not None,
            assistant=self.assistant,
        )

    @property
    def protected(self) -> list[Path]:
        """What the file tools never write to."""
        named = self.env.teams_certificate_file, self.env.teams_federated_token_file
        credentials = [Path(os.path.expanduser(name)) for name in named if name]  # noqa: PTH111
        return [*self.skill_folders, self.data, self.file, self.env_file, *credentials]

    @property
    def skill_folders(self) -> list[Path]:
        """Where skills are looked for; the first that has a name wins."""
        return list(dict.fromkeys([*self.skills, BUNDLED.resolve()]))


def load_settings(config: Path | None = None) -> Settings:
    """`config` must exist if it is given. Adds `.env` to os.environ, where litellm looks."""
    if ENV_FILE.exists() and not ENV_FILE.is_dir():  # some people name their virtualenv .env
        _load_env_file()
    env = Environment()
    file = config or CONFIG_FILE
    values = _read_configuration(file, env) if config or file.exists() else _Configuration()
    models = values.models.model_copy(
        update={"default": env.skillrelay_model or values.models.default}
    )
    secrets = list(secrets_in_environment(os.environ))
    for route in models.available.values():
        secrets += route.secrets()
    secrets += [entry.token for entry in values.api_tokens.values()]
    secrets += [text for hook in values.hooks.values() for text in hook.secrets()]
    for server in values.mcp_servers.values():
        secrets += server.secrets()
    secrets += [text for tool in values.http_tools.values() for text in tool.secrets()]

    def locate(path: Path) -> Path:
        # Path.expanduser raises for a folder such as "~old".
        return (file.parent / os.path.expanduser(path)).resolve()  # noqa: PTH111

    completed: dict[str, Any] = {
        "skills": [locate(folder) for folder in values.skills],
        "data": locate(values.data),
        "workspace": locate(values.workspace),
        "models": models,
        "file": file.resolve(),
        "env_file": ENV_FILE.resolve(),
        "env": env,
        "secrets": Secrets(secrets),
    }
    return Settings.model_construct(**dict(values) | completed)


def _load_env_file() -> None:
    text = _read(ENV_FILE)
    for entry in parse_stream(io.StringIO(text)):
        named = entry.key is None or _VARIABLE_NAME.fullmatch(entry.key)
        if entry.error or not named or (entry.key and entry.value is None):
            remedy = "Write NAME=value, or start the line with # if it is a comment."
            if "=-----BEGIN" in text:
                remedy = "Put a value of several lines, such as a certificate, in double quotes."
        elif (entry.value or "").startswith(("“", "”", "‘", "’")):
            remedy = "Its value is in curly quotes. Use straight quotes, or none."
        else:
            continue
        # An entry begins with the blank lines before it. Its text may be a secret: no quoting.
        source = entry.original.string
        line = entry.original.line + source[: -len(source.lstrip())].count("\n")
        raise SettingsError(f"{ENV_FILE}:{line}: This line cannot be read. {remedy}")
    for name, value in dotenv_values(stream=io.StringIO(text)).items():
        if value:
            os.environ.setdefault(name, value)


def _read_configuration(file: Path, env: Environment) -> _Configuration:
    document = read_yaml(
        _read(file), _Configuration, str(file), expand=_expand, curly_quotes="error"
    )
    if document.value is None:
        raise SettingsError("\n".join(map(str, document.problems)))
    if faults := [*document.value.faults(), *_sign_in_faults(document.value, env)]:
        problems = (Problem(str(file), document.line(*at), "error", text) for at, text in faults)
        raise SettingsError("\n".join(map(str, problems)))
    return document.value


def _sign_in_faults(
    values: _Configuration, env: Environment
) -> Iterator[tuple[tuple[str, ...], str]]:
    name = next((name for name, server in values.mcp_servers.items() if server.is_personal), None)
    if name is None:
        return
    at = ("mcp_servers", name, "oauth")
    if len(env.skillrelay_secret_key or "") < MIN_SECRET_KEY:
        yield (
            at,
            f'"as: person" needs SKILLRELAY_SECRET_KEY, of {MIN_SECRET_KEY} characters or more, to '
            "encrypt people's tokens. Set it in .env or the environment, the same on every "
            "replica. This makes one: openssl rand -hex 32",
        )
    if values.public_url is None:
        yield at, '"as: person" needs "public_url", the address at which browsers reach the bot.'
    elif not is_safe_for_tokens(values.public_url):
        yield ("public_url",), 'With "as: person", it must start with https://, or be on localhost.'


def _expand(text: str) -> str:
    def value_of(reference: re.Match[str]) -> str:
        name = reference[1]
        if not (reference[2] and _VARIABLE_NAME.fullmatch(name)):
            raise ValueError("Write a variable as ${NAME}, with only its name in the braces.")
        if value := os.environ.get(name, "").strip():
            return value
        raise ValueError(f"The variable {name} is not set. Set it in .env or the environment.")

    return re.sub(r"\$\{([^}]*)(\}?)", value_of, text)


def _read(file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SettingsError(f"{file}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:  # the environment cannot hold a NUL
        raise SettingsError(f"{file}: This is not UTF-8 text. Save it again as UTF-8.")
    return text
