"""Loads litellm, and adjusts what it has no switch for. Only this file uses its private names."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from copy import copy
from functools import cache, lru_cache
from typing import Any

from engine.imports import imported


async def load() -> Any:
    """Import litellm, which takes seconds, without holding up the event loop."""
    # Read at import. They stop it from loading a stray .env and from fetching price lists.
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    # The first call would import this, on the event loop.
    await imported("openai.resources.chat")
    return _tuned(await imported("litellm"))


def unlogged() -> AbstractContextManager[None]:
    """A call made in this is priced, but litellm builds no record of it for its callbacks."""
    from litellm._internal_context import internal_sub_call

    return internal_sub_call()


@cache
def _tuned(litellm: Any) -> Any:
    from litellm.litellm_core_utils import core_helpers

    litellm.suppress_debug_info = True
    # Bedrock's, which litellm would give as "stop" and then forget.
    reasons: Any = core_helpers._FINISH_REASON_MAP
    reasons |= dict.fromkeys(("malformed_model_output", "malformed_tool_use"), "error")
    # A call looks its model up many times, and litellm's own caches keep no miss.
    litellm.utils._look_up_model_info = _remembering(litellm.utils._look_up_model_info)
    return litellm


def _remembering(look_up: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the same answer, or error, until litellm's table of models or its prices change."""
    from litellm.litellm_core_utils.model_cost_table import model_cost_version
    from litellm.utils import looks_up_model_info_at_runtime

    @lru_cache(maxsize=1024)
    def outcome(_version: object, **asked: Any) -> Any:
        try:
            return look_up(**asked)
        except Exception as error:  # a miss is a bare Exception
            return copy(error)  # without its frames, which hold a prompt

    def remembered(**asked: Any) -> Any:
        if looks_up_model_info_at_runtime(asked["model"], asked["custom_llm_provider"]):
            return look_up(**asked)
        # Callers change what they are given.
        found = copy(outcome(model_cost_version(), **asked))
        if isinstance(found, Exception):
            raise found
        return found

    return remembered
