"""What every page shares: who is looking, the templates, and errors as pages."""

import logging
import shlex
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, closing
from hashlib import sha256
from http import HTTPStatus
from importlib.resources import files
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Query, Request
from fastapi.exception_handlers import http_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, RedirectResponse, Response

from longshadow.core.model.errors import ApprovalError, LongshadowError, StoreError
from longshadow.reports.pages import styles, templates
from longshadow.reports.wording import clipped
from longshadow.runtime.approvals import WHILE_REJECTED
from longshadow.runtime.review.marks import LONGEST_NOTE
from longshadow.server.access import Viewer
from longshadow.server.dashboard.timeline import links_of
from longshadow.server.middleware import is_api
from longshadow.server.service import Service, TheService
from longshadow.store.database import MEMORY, Connection, Database
from longshadow.store.opening import open_database
from longshadow.store.server import waiting
from longshadow.store.server.tokens import Role, Token
from longshadow.store.session_tables import get_shared

ROWS = 50
EXAMPLE_DATA = "example-data"
"""The name in `shared` by which a store says that it holds examples."""
STATIC = {file.name: file.read_bytes() for file in (files(__package__) / "static").iterdir() if file.is_file()}
STATIC["dashboard.css"] = styles("dashboard").encode()
PageNumber = Annotated[int, Query(ge=1, le=10**7)]

_NOTICES = {
    "approved": "Approved. The call runs when the agent repeats it, unless the approval has expired by then.",
    "half": "Your approval is recorded. The call needs a second approver.",
    "rejected": f"Rejected. {WHILE_REJECTED}.",
    "withdrawn": "The approval is withdrawn.",
    "overlapped": "The approval is withdrawn, but another that is listed here covers some of the same calls.",
    "resumed": "The session is resumed.",
    "still-denied": "The halt is lifted, but calls are still denied, for the reason below.",
    "not-halted": "The session was not halted, so nothing was changed.",
    "changed": "The note is updated.",
    "revoked": "Revoked. You can undo it here.",
    "undone": "What the playbooks did is undone.",
    "outlasted": "That has not ended the effect: something else still has it. The alert says what.",
    "uploaded": "The report is uploaded.",
    "deleted": "The report is deleted.",
    "restored": "The revocation is undone.",
    "revoked-again": "That was already revoked. Whatever it has reached since is now in the same incident.",
    "still-revoked": "That incident is undone, but another still revokes some or all of it.",
    "superseded": "The revocation is undone. Notes whose key a later note has taken stay out of use.",
    "stale": "Nothing was changed, because the note is no longer as that page showed it. This is how it stands now.",
}
_SETBACKS = ("overlapped", "still-denied", "outlasted", "still-revoked", "superseded", "stale")
"""The notices that say that less was done than a person asked for."""
_log = logging.getLogger("longshadow.server")
templates.filters["for_shell"] = shlex.quote
templates.globals |= {
    "links_of": links_of,
    "now": time.time,
    "ROWS": ROWS,
    "LONGEST_NOTE": LONGEST_NOTE,
    "STATIC_VERSION": sha256(b"".join(STATIC[name] for name in sorted(STATIC))).hexdigest()[:10],
}


def render(template: str, status: int = 200, **context: Any) -> HTMLResponse:
    return HTMLResponse(templates.get_template(f"dashboard/{template}.html").render(context), status)


class Visit:
    """One person's look at one page."""

    def __init__(self, request: Request, service: Service, token: Token, database: Database) -> None:
        self.service, self.token, self.tenant, self.database = service, token, token.tenant, database
        self._request = request

    def reading(self) -> AbstractContextManager[Connection]:
        return self.database.transaction(write=False)

    def render(self, template: str, **context: Any) -> HTMLResponse:
        with self.reading() as connection:
            waiting_calls = waiting.count(connection, self.tenant)
            is_example = get_shared(connection, self.tenant, EXAMPLE_DATA) is not None
        query = [pair for pair in self._request.query_params.multi_items() if pair[0] != "done"]
        # Its own empty state would say that there is nothing on any page.
        is_past_end = context.get("page", 1) > 1 and "found" in context and not context["found"]
        return render(
            "past_end" if is_past_end else template,
            listing=template,
            token=self.token,
            may_act=self.token.role in (Role.APPROVER, Role.ADMIN),
            waiting=waiting_calls,
            server_url=self.service.settings.url,
            store=self._store_to_name(),
            is_example=is_example,
            notice=notice(self._request.query_params.get("done", "")),
            is_setback=self._request.query_params.get("done") in _SETBACKS,
            here=self._request.url.path,
            query={name: value for name, value in query if name.isidentifier()},
            **context,
        )

    def _store_to_name(self) -> str:
        """PostgreSQL's address is no tenant's business, and without its password a command could not use it."""
        database = self.service.database
        return database.path if self.token.role is Role.ADMIN and not database.is_shared else ""


def _visit(request: Request, service: TheService, token: Viewer) -> Iterator[Visit]:
    database = service.database
    if database.is_shared or database.path == MEMORY:
        yield Visit(request, service, token, database)
        return
    # Checks share one SQLite connection, and must not wait for a page.
    with closing(open_database(database.path, 10.0)) as own:
        yield Visit(request, service, token, own)


TheVisit = Annotated[Visit, Depends(_visit)]


def notice(name: str) -> str:
    """Only our own words: an address must not be able to put text on a page."""
    return _NOTICES.get(name, "")


def own_path(wanted: str) -> str:
    """Browsers read a backslash as a slash, and drop tabs and line ends."""
    is_plain = wanted.isascii() and wanted.isprintable() and "\\" not in wanted
    return wanted if is_plain and wanted.startswith("/") and not wanted.startswith("//") else "/"


def see(path: str) -> Response:
    return RedirectResponse(own_path(path), 303)


def missing(what: str) -> HTTPException:
    return HTTPException(404, f"there is no such {what}. It may have been erased, or removed by retention")


class PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def with_error_pages(request: Request) -> Response:
            try:
                return await handle(request)
            except HTTPException as error:
                return _error(request, error.status_code, error.detail)
            except RequestValidationError as error:
                return _error(request, 422, "; ".join(f"{e['loc'][-1]}: {e['msg']}" for e in error.errors()[:5]))
            except StoreError as error:
                _log.error("%s", error)
                return _error(request, 503, "the server cannot use its store. Try again in a moment")
            except LongshadowError as error:
                return _error(request, 409 if isinstance(error, ApprovalError) else 422, str(error))
            except Exception:
                _log.exception("The page %s failed", self.path)
                return _error(request, 500, "this page failed. The server's log has the cause")

        return with_error_pages


def handle_unknown_paths(app: FastAPI) -> None:
    async def unknown(request: Request, error: Any) -> Response:
        if is_api(request.scope["path"]):
            return await http_exception_handler(request, error)
        page = _error(request, error.status_code, "there is no page at this address")
        page.headers.update(error.headers or {})
        return page

    for status in (404, 405):
        app.add_exception_handler(status, unknown)


def _error(request: Request, status: int, detail: str) -> Response:
    return render(
        "error",
        status,
        token=getattr(request.state, "token", None),
        code=status,
        title=HTTPStatus(status).phrase.capitalize() if status != 422 else "That cannot be done",
        detail=f"{detail[:1].upper()}{clipped(detail[1:], 600)}.",
    )
