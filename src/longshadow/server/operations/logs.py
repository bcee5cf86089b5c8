"""JSON logs on standard error. Nothing here writes a token, a login code, an argument or a result."""

import json
import logging
import os
import re
import sys
import threading
import time
import traceback
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from starlette.types import Scope

from longshadow.core.model.errors import LongshadowError

current_request: ContextVar[Scope | None] = ContextVar("current_request", default=None)
_SECRET = re.compile(r"lsd_\w+|(?<=code=)[\w%-]+")
_LEVELS = ("debug", "info", "warning", "error")
_LONGEST_ID = 200
_requests = logging.getLogger("longshadow.requests")


def ids_of(state: dict[str, Any]) -> dict[str, Any]:
    """Who made a request, and about what. A token's name is no secret."""
    ids: dict[str, Any] = {name: state[name] for name in ("request_id", "trace_id", "decision") if name in state}
    if token := state.get("token"):
        ids |= {"tenant": token.tenant, "caller": token.name}
    if session := state.get("session"):
        ids["session_id"] = _SECRET.sub("[redacted]", session[:_LONGEST_ID]).encode(errors="replace").decode()
    return ids


def _safe(argument: object) -> object:
    """Another library's exception may quote what it choked on."""
    is_foreign = isinstance(argument, BaseException) and not isinstance(argument, LongshadowError | OSError)
    return type(argument).__name__ if is_foreign else argument


@lru_cache(1)
def _second(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


def _stamp(moment: float) -> str:
    return f"{_second(int(moment))}.{int(moment % 1 * 1000):03}Z"


def log_request(level: int, fields: dict[str, Any], state: dict[str, Any]) -> None:
    """Straight to the stream, since a LogRecord would cost a check several times what the line itself does."""
    if _requests.level and _requests.isEnabledFor(level):  # only `configure_logging` gives it a level
        head = {"time": _stamp(time.time()), "level": logging.getLevelName(level).lower(), "logger": _requests.name}
        line = json.dumps({**head, "message": "request", **fields, **ids_of(state)})
        with suppress(OSError, ValueError):  # a closed or full log must not fail the request
            sys.stderr.write(line + "\n")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        if isinstance(record.args, tuple):
            record.args = tuple(map(_safe, record.args))
        line: dict[str, Any] = {
            "time": _stamp(record.created),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _SECRET.sub("[redacted]", record.getMessage().strip()),
        }
        if scope := current_request.get():
            line |= ids_of(scope["state"])
        if record.exc_info and record.exc_info[0]:
            frames = traceback.walk_tb(record.exc_info[2])
            line["exception"] = record.exc_info[0].__name__
            line["stack"] = [f"{frame.f_code.co_filename}:{at} {frame.f_code.co_name}" for frame, at in frames]
        return json.dumps(line)


def configure_logging() -> None:
    """For the whole process, so only `longshadow serve` calls it."""
    level = os.environ.get("LONGSHADOW_LOG_LEVEL", "").strip().lower() or "info"
    if level not in _LEVELS:
        raise LongshadowError(f"LONGSHADOW_LOG_LEVEL must be one of: {', '.join(_LEVELS)}")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter())
    # Apprise may quote a route's URL, and the outbox reports its failures. Below warning, libraries quote payloads.
    handler.addFilter(lambda record: not record.name.startswith("apprise"))
    logging.basicConfig(handlers=[handler], level=logging.ERROR if level == "error" else logging.WARNING, force=True)
    logging.getLogger("longshadow").setLevel(level.upper())
    _requests.setLevel(level.upper())
    logging.getLogger("uvicorn").setLevel("INFO" if level == "debug" else level.upper())
    logging.captureWarnings(True)
    threading.excepthook = lambda failure: logging.getLogger("longshadow.server").error(
        "A thread failed: %s", failure.exc_value, exc_info=failure.exc_value
    )
