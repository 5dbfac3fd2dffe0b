"""One log on standard error, for structlog and the libraries alike, without secrets."""

import logging
import sys
from collections.abc import Callable
from typing import Any

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from engine.secrets import Secrets

# These report every task, request or frame, with prompts and people's text in it.
_CHATTY = ["docket", "aiohttp.access", "asyncio", "httpx", "httpx2", "httpcore", "httpcore2", "mcp"]
_CHATTY += ["openai", "slack_bolt", "slack_sdk", "markdown_it", "redis"]
# litellm gives these its own handlers, which do not scrub. Its failures reach us as exceptions.
_SILENCED = ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy")


def configure_logs(
    secrets: Secrets, level: int | str = logging.INFO, *, serving: bool = False
) -> None:
    """Send every log line to standard error. Calling it again replaces the earlier set-up.

    A server's lines are JSON, unless a person is reading them at a terminal.
    """
    render: Callable[[WrappedLogger, str, EventDict], Any] = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
    )
    last: list[Processor] = []
    if serving:
        from state.metrics import ERRORS

        def counted(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
            if event["level"] not in ("debug", "info"):
                ERRORS.labels(event["level"]).inc()
            return event

        last.append(counted)
        if not sys.stderr.isatty():
            last.append(structlog.processors.format_exc_info)
            render = structlog.processors.JSONRenderer(default=str)

    def scrubbed(logger: WrappedLogger, method: str, event: EventDict) -> str:
        # Before rendering, which escapes text; and after, for tracebacks and objects' reprs.
        return secrets.scrub(str(render(logger, method, secrets.scrub(event))))

    common: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *common,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*common, structlog.stdlib.add_logger_name],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                *last,
                scrubbed,
            ],
        )
    )
    logging.basicConfig(
        handlers=[handler], level=level.upper() if isinstance(level, str) else level, force=True
    )
    logging.captureWarnings(True)
    for name in _CHATTY:
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.root.level))
    for name in _SILENCED:
        logging.getLogger(name).disabled = True
