"""What needs no login: the login itself, and the static files. And logging out."""

from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request
from starlette.responses import Response

from longshadow.reports.filters import url
from longshadow.server.access import Viewer
from longshadow.server.dashboard.pages import STATIC, PageRoute, own_path, render, see
from longshadow.server.middleware import COOKIE, MARKING
from longshadow.server.service import Service, TheService
from longshadow.store.server.tokens import BROWSER_SECONDS, Role, Token

router = APIRouter(route_class=PageRoute)
_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@router.get("/static/{name}")
async def static_file(name: str) -> Response:
    if name not in STATIC:
        raise HTTPException(404, "there is no such file")
    return Response(STATIC[name], 200, {"Cache-Control": "max-age=86400"}, _TYPES.get(name.rpartition(".")[2]))


@router.get("/login")
def login_page(request: Request, service: TheService, code: str = "", next: str = "/") -> Response:
    if not code:
        return _form(next)
    if token := service.tokens.use_link(code):
        return _logged_in(service, token, next)
    if service.tokens.behind_cookie(request.cookies.get(COOKIE, "")):
        return see(next)  # the link was opened twice
    return _form(next, "That link was used already, or is over an hour old.")


@router.post("/login")
def log_in(
    request: Request,
    service: TheService,
    secret: Annotated[str, Form()] = "",
    mark: Annotated[str, Form()] = "",
    note: Annotated[str, Form()] = "",
    next: str = "/",
) -> Response:
    """A mark that was sent after the login had ended rides along in this form, and is then sent again."""
    unsaved = {"mark": mark, "note": note} if mark and next.startswith(f"{MARKING}?") else None
    if unsaved and not secret.strip():
        # They may have opened a login link in another tab.
        token = service.tokens.behind_cookie(request.cookies.get(COOKIE, ""))
        if token is None:
            return _form(next, "Your login has ended, so the mark is not saved yet.", unsaved)
    elif (token := service.tokens.behind(secret.strip())) is None:
        return _form(next, "That token is unknown, revoked or expired.", unsaved)
    if token.role is Role.AGENT:
        problem = "That is an agent's token. People log in with a viewer's, an approver's or an admin's."
        return _form(next, problem, unsaved)
    if unsaved and token.role is Role.VIEWER:
        return _form(next, "A viewer cannot save a mark. Use an approver's or an admin's token.", unsaved)
    response = _logged_in(service, token, next)
    response.status_code = 307 if unsaved else 303
    return response


@router.post("/logout")
def log_out(request: Request, service: TheService, token: Viewer) -> Response:
    service.tokens.log_out(request.cookies[COOKIE])
    response = see("/login")
    response.delete_cookie(COOKIE, secure=service.settings.uses_https, httponly=True)
    return response


def _form(next: str, problem: str = "", unsaved: dict[str, str] | None = None) -> Response:
    action = url("/login", next=own_path(next))
    return render("login", 401 if problem else 200, action=action, problem=problem, unsaved=unsaved)


def _logged_in(service: Service, token: Token, next: str) -> Response:
    response, cookie = see(next), service.tokens.new_cookie(token)
    secure = service.settings.uses_https
    response.set_cookie(COOKIE, cookie, BROWSER_SECONDS, secure=secure, httponly=True, samesite="lax")
    return response
