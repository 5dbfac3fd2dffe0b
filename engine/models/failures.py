"""Says why a model call failed, what to do about it, and whether to try again."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

# Only providers that always need a key. litellm's own check also demands optional variables, and
# would refuse Azure, Bedrock and Vertex set-ups that sign in through the machine's identity.
KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "mistral": ("MISTRAL_API_KEY", "MISTRAL_AZURE_API_KEY"),
    "groq": ("GROQ_API_KEY",),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY", "OR_API_KEY"),
    "xai": ("XAI_API_KEY",),
}

# By provider, because Google uses OpenAI's words for an empty account to mean a passing rate limit.
_NO_CREDIT = {
    "openai": ("insufficient_quota", "exceeded your current quota"),
    "anthropic": ("credit balance is too low", "API usage limits", "enforced_spend_limit_reached"),
}
# OpenAI's first words come as a rate limit, but no wait lets that prompt through.
_TOO_LARGE = ("Request too large", "context_length_exceeded")
#: Finish reasons of a reply that was not finished, which litellm gives as "stop".
_BROKEN_OFF = (
    *("error", "network_error", "abort", "aborted", "insufficient_system_resource"),
    *("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"),
    *("TOO_MANY_TOOL_CALLS", "MISSING_THOUGHT_SIGNATURE", "ERROR"),
)
# Google sends no header, but says it in the body.
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')

_LIBRARY_PREFIX = re.compile(r"^(?:(?:litellm\.)?\w+(?:Error|Exception)\s*[:-]\s*)+")


@dataclass(frozen=True)
class Failure:
    cause: str
    remedy: str
    transient: bool = False


class BrokenOff(Exception):
    """The provider gave up part of the way through its reply."""

    status_code = 500


def check_finished(response: Any) -> None:
    """Half a text must not pass for the answer. Gemini's whole calls can still be acted on."""
    for choice in response.choices[:1]:
        others = getattr(choice, "provider_specific_fields", None) or {}
        reason = others.get("native_finish_reason")
        if reason in _BROKEN_OFF and choice.finish_reason == "stop":
            raise BrokenOff(f"Its reply broke off, for the reason {reason}.")


def missing_key(provider: str) -> str | None:
    """The variable to set, if this provider needs a key and the environment has none."""
    names = KEY_VARIABLES.get(provider, ())
    return names[0] if names and not any(map(os.environ.get, names)) else None


def diagnose(error: Exception, provider: str) -> Failure:
    import httpx
    import litellm

    status = getattr(error, "status_code", None)
    # litellm leaves a provider's codes out of its message, and can turn a 413 into a 400.
    said = f"{error} {getattr(error, 'body', '')}"
    statuses = [getattr(link, "status_code", None) for link in _chain(error)]
    too_large = 413 in statuses or any(words in said for words in _TOO_LARGE)
    if too_large or isinstance(error, litellm.exceptions.ContextWindowExceededError):
        return TOO_LONG
    if isinstance(error, litellm.exceptions.ContentPolicyViolationError):
        return REFUSAL
    if status == 402 or any(words in said for words in _NO_CREDIT.get(provider, ())):
        return Failure(
            "has used up its quota", "Check the plan and billing with the provider, then retry."
        )
    if status == 429:
        return Failure("is at its rate limit", "Wait a little, then retry.", transient=True)
    if status in (401, 403) or "API_KEY_INVALID" in said:
        variable = KEY_VARIABLES.get(provider, ("the provider's credentials",))[0]
        return Failure(
            "did not accept the API key",
            f"Check {variable}, or the model's api_key in the configuration.",
        )
    if status == 404:
        return Failure(
            "was not found",
            "Check its name (SKILLRELAY_MODEL, or models in the configuration) and its base URL.",
        )
    # litellm reports a refused connection as a server error; only the causes tell them apart.
    if any(isinstance(link, OSError | httpx.TransportError) for link in _chain(error)):
        return Failure(
            "could not be reached",
            "Check its base URL, and that the server is running and reachable, then retry.",
            transient=True,
        )
    if isinstance(status, int) and (status == 408 or status >= 500):
        return SERVER_ERROR
    return REJECTION


TOO_LONG = Failure(
    "cannot take a prompt this long",
    "Shorten the prompt or its inputs, or use a model with a larger context window.",
)
SERVER_ERROR = Failure("failed with a server error", "Retry in a while.", transient=True)
REJECTION = Failure("rejected the request", "Check the model's settings and the step's prompt.")
REFUSAL = Failure("refused to answer", "Reword the prompt or its inputs, or use another model.")


def detail(error: Exception) -> str:
    """The provider's own words, without the class names that litellm puts before them."""
    return _LIBRARY_PREFIX.sub("", str(error).partition("Traceback (most")[0].strip())


def retry_after(error: Exception) -> float | None:
    """The seconds that the provider asked us to wait, given as a number or as a date."""
    headers = getattr(error, "litellm_response_headers", None) or getattr(
        getattr(error, "response", None), "headers", None
    )
    with suppress(ValueError):
        return max(0.0, float((headers or {}).get("retry-after-ms", "")) / 1000)
    delay = _RETRY_DELAY.search(str(error))
    value = (headers or {}).get("retry-after") or (delay[1] if delay else "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
