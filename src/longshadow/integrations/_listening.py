"""What the proxies that listen on HTTP share: who may connect, which headers go on, and the server itself."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Collection, Iterable

import uvicorn
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from longshadow.core.model.errors import LongshadowError

TOKEN_HEADER = "longshadow-token"
# These belong to one hop or one encoding. A location would lead the client around the proxy.
OWN_HEADERS = frozenset(
    "accept-encoding alt-svc connection content-encoding content-length content-type date expect host keep-alive "
    "location longshadow-token origin proxy-authenticate proxy-authorization server te trailer "
    "transfer-encoding upgrade".split()
)


def passed_on(fields: Iterable[tuple[bytes, bytes]], own: Collection[str] = OWN_HEADERS) -> list[tuple[str, str]]:
    named = ((name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in fields)
    return [pair for pair in named if pair[0] not in own and not pair[0].startswith("access-control-")]


def loopback_hosts(port: int) -> set[str]:
    return {f"127.0.0.1:{port}", f"localhost:{port}", f"[::1]:{port}"}


def from_a_web_page(request: Request, hosts: Collection[str]) -> tuple[int, str] | None:
    """The status and the reason. A page must not get through the proxy, by rebinding its own name or otherwise."""
    if request.headers.get("host", "").lower() not in hosts:
        return 421, "Longshadow serves only 127.0.0.1 and localhost."
    if not {f"http://{host}" for host in hosts}.issuperset(request.headers.getlist("origin")):
        return 403, "Longshadow does not serve web pages from other origins."
    return None


def bearer(value: str) -> str:
    scheme, _, token = value.partition(" ")
    return token if scheme.lower() == "bearer" else value


async def hang_up(receive: Receive) -> None:
    """Returns when the client has gone. Read the request's body first."""
    while (await receive())["type"] != "http.disconnect":
        pass


def listen(port: int, host: str = "127.0.0.1") -> socket.socket:
    """Raises LongshadowError."""
    try:
        listening = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise LongshadowError(f"cannot listen on port {port}: {error.strerror}") from None
    # Connections inherit it. asyncio sets it only on sockets of its own making, and a small write would wait 40 ms.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening


class Server(uvicorn.Server):
    def __init__(self, app: Callable[[Scope, Receive, Send], Awaitable[None]], closing: asyncio.Event) -> None:
        """`closing` is set at shutdown, which open streams would otherwise keep waiting."""
        super().__init__(uvicorn.Config(app, lifespan="off", ws="none", proxy_headers=False, log_level="warning"))
        self._closing = closing

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._closing.set()
        await super().shutdown(sockets)
