"""One log on standard error, for structlog and the libraries alike, without secrets."""

import logging
import sys

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from engine.secrets import Secrets

# These report every task, request or frame, with prompts and people's text in it.
_CHATTY = (
    *(
        "docket",
        "aiohttp.access",
        "asyncio",
        "httpx",
        "httpx2",
        "httpcore2",
        "mcp",
        "httpcore",
        "openai",
    ),
    *("slack_bolt", "slack_sdk", "markdown_it", "redis"),
)
# litellm gives these its own handlers, which do not scrub. Its failures reach us as exceptions.
_SILENCED = ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy")


def configure_logs(secrets: Secrets, level: int | str = logging.INFO) -> None:
    """Send every log line to standard error. Calling it again replaces the earlier set-up."""
    render = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
    )

    def scrubbed(logger: WrappedLogger, method: str, event: EventDict) -> str:
        # Before rendering, which escapes text; and after, for tracebacks and objects' reprs.
        return secrets.scrub(render(logger, method, secrets.scrub(event)))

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
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, scrubbed],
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
