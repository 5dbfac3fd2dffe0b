"""The `models` section of the configuration."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from engine import limits
from engine.durations import Duration
from engine.models.types import Mode
from engine.secrets import secrets_in_environment, secrets_in_url
from engine.tools.settings import secrets_in_headers

#: Arguments of litellm that the steps and the client decide.
_NOT_OPTIONS = (
    *("messages", "tools", "tool_choice", "response_format", "stream", "n"),
    *("timeout", "max_retries", "num_retries"),
)


class ModelRoute(BaseModel):
    """How to reach one model. What is left out comes from litellm's own variables."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, hide_input_in_errors=True)

    model: str = Field(min_length=1)
    api_base: str | None = None
    api_key: str | None = Field(default=None, repr=False)
    api_version: Annotated[str | None, Field(coerce_numbers_to_str=True)] = None
    max_tokens: int | None = Field(default=None, gt=0)
    credits_per_1k_tokens: float = Field(default=1, ge=0)
    options: dict[str, Any] = Field(default={}, repr=False)
    """Further arguments for litellm, such as `temperature`."""

    @field_validator("options")
    @classmethod
    def _are_the_providers(cls, options: dict[str, Any]) -> dict[str, Any]:
        for name in options:
            if name in cls.model_fields:
                raise ValueError(f"write {name} beside options, not under it")
            if name in _NOT_OPTIONS:
                raise ValueError(f"skillrelay sets {name} itself, so remove it")
        if not isinstance(options.get("extra_headers", {}), dict):
            raise ValueError("write extra_headers as names with their values")
        return options

    @property
    def arguments(self) -> dict[str, Any]:
        """For litellm."""
        own = self.model_dump(exclude={"credits_per_1k_tokens", "options"})
        return self.options | {name: value for name, value in own.items() if value}

    def secrets(self) -> Iterator[str]:
        yield self.api_key or ""
        yield from secrets_in_url(self.api_base or "")
        yield from _secrets_in(self.options)


def _secrets_in(options: dict[Any, Any]) -> Iterator[str]:
    """At any depth, since `extra_body` and `vertex_credentials` hold keys too."""
    for name, value in options.items():
        if not isinstance(value, dict):
            if name == "vertex_credentials":
                yield str(value)
            elif isinstance(value, str):
                yield from secrets_in_environment({str(name): value})
        elif str(name).endswith("headers"):
            yield from secrets_in_headers({str(key): str(text) for key, text in value.items()})
        else:
            yield from _secrets_in(value)


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    default: str | None = None
    """A litellm name, or a name in `available`."""
    available: dict[str, ModelRoute] = {}
    modes: dict[Mode, str] = {}
    """For each of a skill's modes, a litellm name or a name in `available`."""
    timeout: Duration = 180.0
    """For one call, its retries included."""
    max_requests: int = Field(default=limits.MODEL_REQUESTS, gt=0)
    """In one llm step."""
    max_result_characters: int = Field(default=limits.TOOL_RESULT_FOR_MODEL, gt=0)
    """How much of a tool's result, or of an attached text, a model is shown."""
    max_history_characters: int | None = Field(default=None, ge=1000)
    """How much of a transcript a model is given before the oldest part is summed up."""
