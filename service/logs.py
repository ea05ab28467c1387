"""One JSON object for each event on standard error, or readable text on a terminal.

Log with the standard library, and give fields as `extra`. `log_context` adds fields, such as a
request's id, to everything that is logged inside it.
"""

import logging
import os
import sys

import structlog
from structlog.contextvars import bound_contextvars as log_context
from structlog.typing import EventDict, Processor

__all__ = ["configure_logging", "level_from_environment", "log_context"]


def configure_logging(level: str = "INFO") -> None:
    """Take over the process's logging, warnings included.

    `level` is for the service's and the numerics' events; libraries log only warnings and errors.
    """
    render: list[Processor] = (
        [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    handler = logging.StreamHandler()
    handler.formatter = structlog.stdlib.ProcessorFormatter(
        foreign_pre_chain=[
            structlog.processors.TimeStamper("iso", key="time"),
            structlog.stdlib.add_log_level,
            structlog.stdlib.add_logger_name,
            structlog.contextvars.merge_contextvars,
            structlog.stdlib.ExtraAdder(),
            _drop_coloured_copy,
        ],
        processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *render],
    )
    libraries = "ERROR" if level == "ERROR" else "WARNING"
    logging.basicConfig(handlers=[handler], level=libraries, force=True)
    logging.captureWarnings(True)
    sys.unraisablehook = _log_unraisable
    for name in ("service", "fusion", "uvicorn.error"):
        logging.getLogger(name).setLevel(level)
    # DBOS adds a handler with a format of its own, unless its logger has one.
    dbos = logging.getLogger("dbos")
    dbos.handlers, dbos.propagate = [logging.NullHandler()], True


def level_from_environment() -> str:
    """The setting `log_level` alone, for a process that has no settings. INFO if it is invalid."""
    level = os.environ.get("CUBEFUSE_LOG_LEVEL", "")
    return level if level in logging.getLevelNamesMapping() else "INFO"


def _log_unraisable(fault: "sys.UnraisableHookArgs") -> None:
    logging.getLogger(__name__).warning("An error was ignored", exc_info=fault.exc_value)


def _drop_coloured_copy(_logger: object, _method: str, event: EventDict) -> EventDict:
    event.pop("color_message", None)  # uvicorn's
    return event
