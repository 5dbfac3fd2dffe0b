"""The `models` section of the configuration."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from engine.durations import Duration
from engine.models.types import Mode


class ModelRoute(BaseModel):
    """How to reach one model. What is left out comes from litellm's own variables."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    model: str = Field(min_length=1)
    api_base: str | None = None
    api_key: str | None = Field(default=None, repr=False)
    api_version: Annotated[str | None, Field(coerce_numbers_to_str=True)] = None
    max_tokens: int | None = Field(default=None, gt=0)
    credits_per_1k_tokens: float = Field(default=1, ge=0)


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    default: str | None = None
    """A litellm name, or a name in `available`."""
    available: dict[str, ModelRoute] = {}
    modes: dict[Mode, str] = {}
    """For each of a skill's modes, a litellm name or a name in `available`."""
    timeout: Duration = 180.0
    """For one call, its retries included."""
