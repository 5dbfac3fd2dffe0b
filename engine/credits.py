"""Credits: what skills cost, and what model use may come to."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Plan = Literal["free", "credit_premium", "one_time", "subscription"]
SUBSCRIPTION_DAYS = 30
#: The largest price or grant.
MOST = 1_000_000_000


def number(amount: float) -> str:
    return f"{amount:,.6f}".rstrip("0").rstrip(".")


def show(credits: float) -> str:
    return f"{number(credits)} credit{'' if number(credits) == '1' else 's'}"


class Pricing(BaseModel):
    """What a person pays for the skill, from their balance."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    plan: Plan = "free"
    """credit_premium is paid for each run, one_time once, and subscription for each 30 days."""
    credits: float = Field(default=0, ge=0, le=MOST)
    """The price."""

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if (self.plan == "free") != (round(self.credits, 6) == 0):
            raise ValueError('A free plan has no "credits", and any other needs more than 0')
        return self


class Price(Pricing):
    skill: str

    def describe(self) -> str:
        terms = {
            "credit_premium": "for this run",
            "one_time": "once, for every later run too",
            "subscription": f"for {SUBSCRIPTION_DAYS} days, with no renewal",
        }
        return f"{self.skill}: {show(self.credits)} {terms[self.plan]}"


class Budget(BaseModel):
    """A ceiling on model use in each UTC day, week (from Monday) or month."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    per: Literal["person", "conversation", "skill", "all"]
    credits: float = Field(ge=0, allow_inf_nan=False)
    period: Literal["day", "week", "month"] = "day"
