"""Longshadow's errors as HTTP statuses. The body is always {"detail": "..."}."""

import logging

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.responses import JSONResponse, Response

from longshadow.core.model.errors import AccessError, ApprovalError, LimitError, LongshadowError, StoreError

_STATUSES = {AccessError: 403, LimitError: 413, ApprovalError: 409}
_log = logging.getLogger("longshadow.server")


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(LongshadowError)
    async def refused(request: Request, error: LongshadowError) -> Response:
        if isinstance(error, StoreError):
            return unavailable(error)
        return _detail(str(error), _STATUSES.get(type(error), 422), error=type(error).__name__)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        # The default answer repeats the input, which may be huge, secret, or not encodable.
        problems = (f"{'.'.join(map(str, found['loc']))}: {found['msg']}" for found in error.errors()[:5])
        return _detail("; ".join(problems), 422)


def unavailable(error: StoreError) -> Response:
    _log.error("%s", error)  # it names the store's address, which is not for callers
    response = _detail("the server cannot use its store", 503, error="StoreError")
    response.headers["Retry-After"] = "1"
    return response


def _detail(text: str, status: int, **more: str) -> Response:
    return JSONResponse({"detail": text.encode(errors="replace").decode(), **more}, status)
