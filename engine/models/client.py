"""Calls models through litellm, within a time limit and with bounded retries."""

import asyncio
import os
import random
import time
from typing import Any

from engine.durations import describe
from engine.imports import imported
from engine.limits import shortened
from engine.models import failures, wording
from engine.models.settings import ModelRoute, ModelSettings
from engine.models.types import Completion, Mode, ModelError, ModelRequest, Spend, ToolCall
from engine.secrets import Secrets, secrets_in_environment

ATTEMPTS = 3
_FIRST_PAUSE = 0.5
_DETAIL_LENGTH = 300
# With the results of tool calls. Other providers that give it may refuse to take it.
_WANT_REASONING_BACK = ("deepseek", "moonshot")

_NO_MODEL = (
    "No model is set. Set SKILLRELAY_MODEL to a litellm model name, such as openai/gpt-4o, "
    "and the provider's key, such as OPENAI_API_KEY, in .env or the environment."
)


class Models:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self._litellm: Any = None

    def unavailable(self, name: str | None, mode: Mode | None = None) -> str | None:
        """What to set when no model would serve a step that asks for this."""
        return None if self._choose(name, mode) else _NO_MODEL

    def _choose(self, name: str | None, mode: Mode | None) -> str | None:
        if mode and mode in self.settings.modes:
            return self.settings.modes[mode]
        return name if name in self.settings.available else self.settings.default

    async def warm(self) -> None:
        """Import litellm, which takes seconds, without holding up the event loop."""
        if self._litellm is None:
            # Read at import. They stop it from loading a stray .env and from fetching price lists.
            os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
            os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
            os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
            # The first call would import this, on the event loop.
            await imported("openai.resources.chat")
            self._litellm = await imported("litellm")
            self._litellm.suppress_debug_info = True

    async def complete(self, request: ModelRequest) -> Completion:
        """The model's whole reply, or a ModelError."""
        name = self._choose(request.model, request.mode)
        if not name:
            raise ModelError(_NO_MODEL)
        route = self.settings.available.get(name) or ModelRoute(model=name)
        await self.warm()
        started = time.monotonic()
        provider = self._provider(route)
        response = await self._call(route, provider, request)
        tokens = getattr(getattr(response, "usage", None), "total_tokens", 0) or 0
        spend = Spend(
            model=route.model,
            tokens=tokens,
            credits=round(tokens * route.credits_per_1k_tokens / 1000, 6),
            money=getattr(response, "_hidden_params", {}).get("response_cost") or None,
            ms=int((time.monotonic() - started) * 1000),
        )
        note = None
        by_mode = request.mode in self.settings.modes
        if request.model and request.model not in (name, route.model) and not by_mode:
            note = f"The model {request.model} is not available here, so {name} was used."
        try:
            message = self._message(route, response)
        except ModelError as error:
            error.spend = spend
            raise
        reasoning = getattr(message, "reasoning_content", None)
        return Completion(
            text=message.content or "",
            calls=[
                ToolCall(id=c.id, name=c.function.name or "", arguments=c.function.arguments or "")
                for c in message.tool_calls or ()
            ],
            thinking=getattr(message, "thinking_blocks", None) or [],
            reasoning=reasoning if provider in _WANT_REASONING_BACK else None,
            model=route.model,
            note=note,
            spend=spend,
        )

    def _provider(self, route: ModelRoute) -> str:
        try:
            provider: str = self._litellm.get_llm_provider(route.model, api_base=route.api_base)[1]
        except self._litellm.BadRequestError:
            raise ModelError(
                f"The model name {route.model} names no known provider. Write it as "
                "provider/model, such as openai/gpt-4o; a server that speaks OpenAI's protocol "
                "takes the prefix openai/."
            ) from None
        if not route.api_key and (variable := failures.missing_key(provider)):
            raise ModelError(
                f"The model {route.model} has no API key. Set {variable} in .env or the "
                "environment. A local server that checks no key takes any value."
            )
        return provider

    async def _call(self, route: ModelRoute, provider: str, request: ModelRequest) -> Any:
        options = {k: v for k, v in route if v and k != "credits_per_1k_tokens"}
        asking = wording.in_fields(request)
        limit = request.timeout or self.settings.timeout
        clock = asyncio.get_running_loop().time
        deadline = clock() + limit
        attempt = 0
        while True:
            attempt += 1
            try:
                async with asyncio.timeout_at(deadline):
                    # litellm's own retries differ by provider, and each gets the full time-out.
                    return await self._litellm.acompletion(
                        timeout=limit + 1, max_retries=0, **options, **asking
                    )
            except TimeoutError:
                raise ModelError(
                    f"The model {route.model} did not answer within {describe(limit)}. "
                    "Retry, or raise the step's timeout or the configuration's models.timeout."
                ) from None
            except Exception as error:  # litellm's errors share no base class
                failure = failures.diagnose(error, provider)
                if failure is failures.REJECTION and asking != (plain := wording.in_words(request)):
                    asking, attempt = plain, 0
                    continue
                asked = failures.retry_after(error)
                pause = asked
                if pause is None:
                    pause = _FIRST_PAUSE * 2 ** (attempt - 1) * random.uniform(1, 1.5)
                if not failure.transient or attempt == ATTEMPTS or clock() + pause >= deadline:
                    said = failures.detail(error)
                    raise _error(route, failure, said, attempt, asked) from None
            await asyncio.sleep(pause)

    def _message(self, route: ModelRoute, response: Any) -> Any:
        choice = response.choices[0] if response.choices else None
        if choice is not None:
            extras = getattr(choice.message, "provider_specific_fields", None) or {}
            refusal = getattr(choice.message, "refusal", None) or extras.get("refusal")
            if refusal or choice.finish_reason in ("content_filter", "refusal"):
                raise _error(route, failures.REFUSAL, refusal or "")
            if choice.finish_reason == "length":
                raise ModelError(
                    f"The reply from {route.model} was cut off at its length limit. Ask for a "
                    "shorter reply, or raise the model's max_tokens under models.available."
                )
            if (choice.message.content or "").strip() or choice.message.tool_calls:
                return choice.message
        raise ModelError(
            f"The model {route.model} sent an empty reply. Retry, or reword the step's prompt."
        )


def _error(
    route: ModelRoute,
    failure: failures.Failure,
    said: str,
    attempts: int = 1,
    asked: float | None = None,
) -> ModelError:
    message = f"The model {route.model} {failure.cause}"
    message += f" (tried {attempts} times)." if attempts > 1 else "."
    if asked and failure.transient:
        message += f" It asked for a wait of {describe(asked)}."
    message += f" {failure.remedy}"
    if said:
        # Providers quote the key that they refuse. Scrub first: half a key would not be found.
        secrets = Secrets([route.api_key, *secrets_in_environment(os.environ)])
        message += f" Details: {shortened(' '.join(secrets.scrub(said).split()), _DETAIL_LENGTH)}"
    return ModelError(message)
