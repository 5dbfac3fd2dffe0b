"""One log on standard error, for structlog and the libraries alike, without secrets."""

import logging
import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from engine.secrets import TOKENS, Secrets

# These report every task, request or frame, with prompts and people's text in it.
_CHATTY = ["docket", "aiohttp.access", "asyncio", "httpx", "httpx2", "httpcore", "httpcore2", "mcp"]
_CHATTY += ["openai", "slack_bolt", "slack_sdk", "markdown_it", "redis"]
# litellm gives these its own handlers, which do not scrub. Its failures reach us as exceptions.
_SILENCED = ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy")
QUIET_SECONDS = 60


class _Throttle(logging.Filter):
    """Passes one warning or error of a kind in QUIET_SECONDS. The next says how many it skipped."""

    def __init__(self) -> None:
        self._until: dict[str, float] = {}
        self._skipped: Counter[str] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        # A library's kind is its message before formatting. Ours differ by run, job and reason too.
        said = record.msg | {"timestamp": None} if isinstance(record.msg, dict) else record.msg
        kind, now = repr((record.name, said, sys.exc_info()[0])), time.monotonic()
        if now < self._until.get(kind, 0):
            self._skipped[kind] += 1
            return False
        self._until = {k: end for k, end in self._until.copy().items() if end > now}
        self._until[kind] = now + QUIET_SECONDS
        if skipped := self._skipped.pop(kind, 0):
            record.skipped = skipped
        return True


def configure_logs(
    secrets: Secrets, level: int | str = logging.INFO, *, serving: bool = False
) -> None:
    """Send every log line to standard error. Calling it again replaces the earlier set-up.

    A server's lines are JSON, unless a person is reading them at a terminal.
    """
    render: Callable[[WrappedLogger, str, EventDict], Any] = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
    )
    handler = logging.StreamHandler(sys.stderr)
    last: list[Processor] = []
    if serving:
        from state.metrics import ERRORS

        def counted(record: logging.LogRecord) -> bool:
            if record.levelno >= logging.WARNING:
                ERRORS.labels(record.levelname.lower()).inc()
            return True

        handler.addFilter(counted)
        if not sys.stderr.isatty():
            last.append(structlog.processors.format_exc_info)
            render = structlog.processors.JSONRenderer(default=str)

    def scrubbed(logger: WrappedLogger, method: str, event: EventDict) -> str:
        # Before rendering, which escapes text; and after, for tracebacks and objects' reprs.
        return TOKENS.scrub(secrets.scrub(str(render(logger, method, secrets.scrub(event)))))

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
    handler.addFilter(_Throttle())
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*common, structlog.stdlib.add_logger_name],
            processors=[
                structlog.stdlib.ExtraAdder(["skipped"]),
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
