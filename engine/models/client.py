"""Calls models through litellm, within a time limit and with bounded retries."""

import asyncio
import os
import random
import time
from contextlib import nullcontext
from copy import deepcopy
from datetime import date
from typing import Any

from engine import limits
from engine.durations import describe
from engine.models import failures, library, messages, wording
from engine.models.settings import ModelRoute, ModelSettings
from engine.models.types import (
    EXAMPLES,
    Completion,
    Mode,
    ModelError,
    ModelRequest,
    Spend,
    ToolCall,
)
from engine.replies import encodable
from engine.secrets import Secrets, secrets_in_environment

ATTEMPTS = 3
_FIRST_PAUSE = 0.5
_DETAIL_LENGTH = 300
# Bedrock stops Claude at 4,096 tokens if no limit is sent, and sets quota aside for one that is.
_BEDROCK_TOKENS = 32_000

_NO_MODEL = (
    "No model is set. Set SKILLRELAY_MODEL to a litellm model name, and the provider's key, such "
    "as ANTHROPIC_API_KEY, in .env or the environment. Then start skillrelay again. "
    f"Some names: {', '.join(EXAMPLES)}."
)


class Models:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self._litellm: Any = None
        # litellm gives one route's `callbacks` the calls of every route.
        options = (name for route in settings.available.values() for name in route.options)
        self._logging = nullcontext if any("callback" in o for o in options) else library.unlogged

    def unavailable(self, name: str | None, mode: Mode | None = None) -> str | None:
        """What to set when no model would serve a step that asks for this."""
        return None if self._choose(name, mode) else _NO_MODEL

    def _choose(self, name: str | None, mode: Mode | None) -> str | None:
        if mode and mode in self.settings.modes:
            return self.settings.modes[mode]
        return name if name in self.settings.available else self.settings.default

    def route(self, name: str) -> ModelRoute:
        return self.settings.available.get(name) or ModelRoute(model=name)

    async def retirement(self, name: str) -> date | None:
        """The day on which its provider shuts the model down, if litellm knows of one."""
        await self.warm()
        day = self._facts(self.route(name)).get("deprecation_date")
        return date.fromisoformat(day) if day else None

    async def history_budget(self, request: ModelRequest) -> int:
        """In characters. One for each token of the model's window leaves most of that free."""
        window = (await self._facts_for(request)).get("max_input_tokens")
        by_default = min(window, limits.HISTORY) if window else limits.HISTORY_UNKNOWN
        return self.settings.max_history_characters or by_default

    async def may_take(self, request: ModelRequest, media_type: str) -> bool:
        """A model that litellm does not know may take anything."""
        facts = await self._facts_for(request)
        takes_pdf = media_type == "application/pdf" and facts.get("supports_pdf_input")
        return bool(not facts.get("max_input_tokens") or takes_pdf or facts.get("supports_vision"))

    async def _facts_for(self, request: ModelRequest) -> dict[str, Any]:
        await self.warm()
        name = self._choose(request.model, request.mode)
        return self._facts(self.route(name)) if name else {}

    def _facts(self, route: ModelRoute) -> dict[str, Any]:
        """Its entry in litellm's bundled map, which names some models without their provider."""
        known, parts = self._litellm.model_cost, route.model.split("/")
        names = (route.model, f"{parts[0]}/{parts[-1]}", parts[-1])
        entries = (known[name] for name in names if name in known)
        # Another provider that serves the same model has its own dates.
        return next(
            (
                e
                for e in entries
                if len(parts) == 1 or e.get("litellm_provider", "").startswith(parts[0])
            ),
            {},
        )

    async def warm(self) -> None:
        if self._litellm is None:
            self._litellm = await library.load()

    async def complete(self, request: ModelRequest) -> Completion:
        """The model's whole reply, or a ModelError."""
        name = self._choose(request.model, request.mode)
        if not name:
            raise ModelError(_NO_MODEL)
        route = self.route(name)
        await self.warm()
        started = time.monotonic()
        provider = self._provider(route)
        paid: list[Any] = []
        try:
            response = await self._call(route, provider, request, paid)
            message = self._message(route, request, response)
        except ModelError as error:
            error.spend = _spend(route, paid, started) if paid else None
            raise
        note = None
        by_mode = request.mode in self.settings.modes
        if request.model and request.model not in (name, route.model) and not by_mode:
            note = f"The model {request.model} is not available here, so {name} was used."
        given = message.model_dump()
        return Completion(
            text=messages.answer_in(given, request.messages),
            calls=[
                ToolCall(
                    id=c.id,
                    name=c.function.name or "",
                    arguments=encodable(c.function.arguments or ""),
                )
                for c in message.tool_calls or ()
            ],
            message=messages.kept(given, verbatim=self._is_verbatim(provider, given)),
            model=route.model,
            note=note,
            spend=_spend(route, paid, started),
        )

    def _is_verbatim(self, provider: str, message: messages.Message) -> bool:
        """Whether the reply came in OpenAI's chat format, which litellm does not translate."""
        speakers = ("openai", "azure", "openrouter", *self._litellm.openai_compatible_providers)
        return provider in speakers and not messages.is_from_responses(message)

    def _provider(self, route: ModelRoute) -> str:
        try:
            provider: str = self._litellm.get_llm_provider(route.model, api_base=route.api_base)[1]
        except self._litellm.BadRequestError:
            raise ModelError(
                f"The model name {route.model} names no known provider. Write it as "
                f"provider/model, such as {EXAMPLES[0]}; a server that speaks OpenAI's protocol "
                "takes the prefix openai/."
            ) from None
        if not route.api_key and (variable := failures.missing_key(provider)):
            raise ModelError(
                f"The model {route.model} has no API key. Set {variable} in .env or the "
                "environment. A local server that checks no key takes any value."
            )
        if provider in ("ollama", "ollama_chat"):
            # Or litellm would ask the server about the model, and block the event loop meanwhile.
            free = {"input_cost_per_token": 0.0, "output_cost_per_token": 0.0}
            entry = {"litellm_provider": provider, "mode": "chat", **free}
            self._litellm.model_cost.setdefault(route.model, entry)
        return provider

    async def _call(
        self, route: ModelRoute, provider: str, request: ModelRequest, paid: list[Any]
    ) -> Any:
        """Adds each reply to `paid`, since one that broke off is charged for too."""
        options = route.arguments
        is_bedrock_claude = provider == "bedrock" and "claude" in route.model
        if is_bedrock_claude and (most := self._facts(route).get("max_output_tokens")):
            options.setdefault("max_tokens", min(most, _BEDROCK_TOKENS))
        asking, plain = wording.in_fields(request), wording.in_words(request)
        unsigned, rejected = wording.unsigned(request), None
        limit = request.timeout or self.settings.timeout
        clock = asyncio.get_running_loop().time
        deadline = clock() + limit
        attempt = 0
        while True:
            attempt += 1
            try:
                async with asyncio.timeout_at(deadline):
                    with self._logging():
                        # litellm's retries differ by provider, and each gets the full time-out.
                        response = await self._litellm.acompletion(
                            timeout=limit + 1, max_retries=0, **deepcopy(options | asking)
                        )
                paid.append(response)
                failures.check_finished(response)
                return response
            except TimeoutError:
                raise ModelError(
                    f"The model {route.model} did not answer within {describe(limit)}. "
                    "Retry, or raise the step's timeout or the configuration's models.timeout."
                ) from None
            except Exception as error:  # litellm's errors share no base class
                failure = failures.diagnose(error, provider)
                said = failures.detail(error)
                if failure is failures.REJECTION:
                    if asking == plain:
                        # The last resort can be rejected for what it leaves out, which misleads.
                        rejected = said
                    if asking != unsigned:
                        asking, attempt = unsigned if rejected is not None else plain, 0
                        continue
                    said = rejected or said
                if failure is failures.SERVER_ERROR and attempt == ATTEMPTS - 1 and not rejected:
                    # It is how llama.cpp refuses a schema that its grammar cannot express.
                    asking = plain
                asked = failures.retry_after(error)
                pause = asked
                if pause is None:
                    pause = _FIRST_PAUSE * 2 ** (attempt - 1) * random.uniform(1, 1.5)
                if not failure.transient or attempt == ATTEMPTS or clock() + pause >= deadline:
                    raise _error(route, failure, said, attempt, asked) from None
            await asyncio.sleep(pause)

    def _message(self, route: ModelRoute, request: ModelRequest, response: Any) -> Any:
        choice = response.choices[0] if response.choices else None
        if choice is not None:
            extras = getattr(choice.message, "provider_specific_fields", None) or {}
            refusal = getattr(choice.message, "refusal", None) or extras.get("refusal")
            if refusal or choice.finish_reason in ("content_filter", "refusal"):
                raise _error(route, failures.REFUSAL, refusal or "")
            if choice.finish_reason == "length":
                raise ModelError(
                    f"The reply from {route.model} was cut off at its length limit. Ask for a "
                    "shorter reply, or raise the model's max_tokens under models.available.",
                    would_recur=True,
                )
            text = messages.answer_in(choice.message.model_dump(), request.messages)
            # Once its tools have done the work, a model may have nothing to add.
            if text.strip() or choice.message.tool_calls or request.has_results:
                return choice.message
        raise ModelError(
            f"The model {route.model} sent an empty reply. Retry, or reword the step's prompt.",
            would_recur=True,
        )


def _spend(route: ModelRoute, responses: list[Any], started: float) -> Spend:
    tokens = sum(getattr(getattr(r, "usage", None), "total_tokens", 0) or 0 for r in responses)
    money = sum(getattr(r, "_hidden_params", {}).get("response_cost") or 0 for r in responses)
    return Spend(
        model=route.model,
        tokens=tokens,
        credits=round(tokens * route.credits_per_1k_tokens / 1000, 6),
        money=money or None,
        ms=int((time.monotonic() - started) * 1000),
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
        secrets = Secrets([*route.secrets(), *secrets_in_environment(os.environ)])
        details = " ".join(secrets.scrub(said).split())
        message += f" Details: {limits.shortened(details, _DETAIL_LENGTH)}"
    error = ModelError(message)
    error.is_too_long = failure is failures.TOO_LONG
    error.would_recur = error.is_too_long or failure is failures.REFUSAL
    error.may_be_content = error.is_too_long or failure in (
        failures.REJECTION,
        failures.SERVER_ERROR,
    )
    return error
