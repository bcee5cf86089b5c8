"""What every request passes before a route sees it, and before its body is read.

The API takes bearer tokens only, and pages take the cookie only. So a browser can never be led to call the API.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import quote, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from longshadow.core.model.errors import StoreError
from longshadow.server.errors import unavailable
from longshadow.server.rates import Rates
from longshadow.server.service import Service
from longshadow.store.server.tokens import Role, Token

COOKIE = "longshadow"
OPEN_PATHS = ("/health", "/openapi.json", "/login")
OPEN_FOLDER = "/static/"
REMEMBER_SECONDS = 1.0
"""A token that was found valid is not looked up again for this long, so revoking takes as long to reach a replica."""

MARKING = "/session/mark"

_HOOKS = "/v1/hooks/"
_LARGEST_OPEN_BODY = 32 * 1024  # a mark's longest note, in any script
_MOST_REMEMBERED = 100_000
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        b"form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def is_api(path: str) -> bool:
    return path.startswith("/v1/") or path == "/metrics"


def is_open(path: str) -> bool:
    return path in OPEN_PATHS or path.startswith(OPEN_FOLDER)


class AccessMiddleware:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._tokens, self._settings = app, service.tokens, service.settings
        self._host_names = service.settings.host_names
        self._by_token = Rates(service.settings.rate, 2 * max(service.settings.rate, 1))
        self._by_tenant = Rates(service.settings.quota / 60, service.settings.quota)
        self._strangers = Rates(20, 200)
        self._remembered: dict[tuple[bool, str], tuple[Token, float]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = {name for name, _ in message["headers"]}
                message["headers"] = [*message["headers"], *(header for header in _HEADERS if header[0] not in own)]
            await send(message)

        request = HTTPConnection(scope)
        largest = _LARGEST_OPEN_BODY if is_open(scope["path"]) else self._settings.largest_body
        try:
            refusal = await self._refusal(request, largest)
        except StoreError as error:
            refusal = unavailable(error)
        token: Token | None = getattr(request.state, "token", None)
        if token and token.role is Role.AGENT and scope["method"] == "POST":  # people must get in to stop an agent
            refusal = refusal or self._over_quota(request, token.tenant)
            receive = self._charged(receive, token.tenant)
        await (refusal or self._app)(scope, _bounded(receive, largest), send_with_headers)
        return None

    def _over_quota(self, request: HTTPConnection, tenant: str) -> Response | None:
        if not (seconds := math.ceil(self._by_tenant.seconds_in_debt(tenant))):
            return None
        quota = f"{self._settings.quota / 2**20:g} MiB a minute"
        detail = (
            f"this tenant's agents are over their quota of {quota}; wait {seconds} s, or raise the server's --quota"
        )
        if request.scope["path"].startswith(_HOOKS):  # that client takes a failure as permission to go on
            request.state.over_quota = detail
            return None
        return _refuse(429, detail, {"Retry-After": str(seconds)})

    def _charged(self, receive: Receive, tenant: str) -> Receive:
        async def charged() -> Message:
            message = await receive()
            self._by_tenant.charge(tenant, len(message.get("body", b"")))
            return message

        return charged

    async def _refusal(self, request: HTTPConnection, largest: int) -> Response | None:
        path, address = request.scope["path"], request.client.host if request.client else ""
        # A load balancer asks for /health by address, and that page tells nothing worth stealing.
        if path != "/health" and _host_name(request.headers.get("host", "")) not in self._host_names:
            return _refuse(421, "this server does not answer to that host name; see --url and --allow-host")
        if request.scope["method"] not in ("GET", "HEAD") and self._is_cross_site(request):
            return _refuse(403, "a page of another site may not send this request")
        if is_open(path):
            if path in ("/login", "/openapi.json") and not self._strangers.take(address):
                return _too_often()
        elif refusal := await self._authenticate(request, address):
            return refusal
        length = request.headers.get("content-length", "")
        return _refuse(413, _too_large(largest)) if length.isdecimal() and int(length) > largest else None

    def _is_cross_site(self, request: HTTPConnection) -> bool:
        """Browsers set these headers and pages cannot. A client that sends neither is no browser, and has no cookie."""
        if (site := request.headers.get("sec-fetch-site")) is not None:
            return site not in ("same-origin", "none")
        origin = request.headers.get("origin")
        if origin is None:
            return COOKIE in request.cookies and not is_api(request.scope["path"])
        return origin != self._settings.url and origin.partition("://")[2] != request.headers.get("host")

    async def _authenticate(self, request: HTTPConnection, address: str) -> Response | None:
        if by_bearer := is_api(request.scope["path"]):
            scheme, _, secret = request.headers.get("authorization", "").partition(" ")
            secret = secret.strip() if scheme.lower() == "bearer" else ""
        else:
            secret = request.cookies.get(COOKIE, "")
        key, token = (by_bearer, secret), None
        if secret:
            # One broken agent must not lock out the others behind its address, so only failures are held against it.
            token = await self._token(key, self._tokens.behind if by_bearer else self._tokens.behind_cookie)
        if token is None:
            if not self._strangers.take(address):
                return _too_often()
            return _unknown(bool(secret)) if by_bearer else _to_login(request)
        request.state.token = token
        return None if self._by_token.take(token.id) else _too_often()

    async def _token(self, key: tuple[bool, str], look_up: Callable[[str], Token | None]) -> Token | None:
        token, until = self._remembered.get(key, (None, 0.0))
        if (now := time.monotonic()) < until:
            return token
        self._remembered.pop(key, None)
        token = await run_in_threadpool(look_up, key[1])
        if token and key[0]:  # a browser's login ends at once
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = (token, now + REMEMBER_SECONDS)
        return token


def _host_name(header: str) -> str | None:
    with suppress(ValueError):
        return None if "@" in header else urlsplit(f"//{header}").hostname
    return None


def _bounded(receive: Receive, largest: int) -> Receive:
    """A chunked body states no length."""
    size = 0

    async def bounded() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > largest:
            raise HTTPException(413, _too_large(largest))
        return message

    return bounded


def _too_large(largest: int) -> str:
    return f"the body is larger than {largest:,} bytes"


def _refuse(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)


def _too_often() -> Response:
    return _refuse(429, "too many requests; wait a second", {"Retry-After": "1"})


def _unknown(has_token: bool) -> Response:
    detail = "the token is unknown, revoked or expired" if has_token else "send a token: Authorization: Bearer TOKEN"
    return _refuse(401, detail, {"WWW-Authenticate": "Bearer"})


def _to_login(request: HTTPConnection) -> Response:
    scope = request.scope
    wanted = b"?".join(filter(None, (scope["raw_path"], scope["query_string"])))
    if scope["method"] == "POST" and scope["path"] == MARKING:  # by a 307, the browser takes along what was typed
        return RedirectResponse(f"/login?next={quote(wanted, safe='')}", 307)
    if scope["method"] != "GET":
        wanted = b"/"
    return RedirectResponse("/login" if wanted == b"/" else f"/login?next={quote(wanted, safe='')}", 303)
