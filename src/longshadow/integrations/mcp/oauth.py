"""Signing in to a server that needs OAuth. The MCP SDK runs the flow: discovery, registration, PKCE and refreshing.

Its provider is not given the proxy's own requests, since it would send them one at a time and read each reply whole.
"""

import asyncio
import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, closing, suppress
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

import httpx2
import msgspec
from mcp.client.auth import OAuthClientProvider
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientInformationFull, OAuthClientMetadata, OAuthToken

from longshadow.core.model.errors import LongshadowError
from longshadow.integrations.mcp.endpoint import SignInError
from longshadow.integrations.mcp.wire import note
from longshadow.runtime.http_client import LOOPBACK
from longshadow.store import files

SECRET_VARIABLE = "LONGSHADOW_OAUTH_SECRET"
_PERSON_SECONDS, _REQUEST_SECONDS = 300, 30
_PAGE = b"HTTP/1.1 %s\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n%s\n"


def token_file(url: str) -> str:
    """`.key` in the state folder makes reading it tampering."""
    return os.path.join(files.state_folder(), f"oauth-{sha256(url.encode(errors='replace')).hexdigest()[:16]}.key")


class Client(NamedTuple):
    """For an authorization server that registers no client by itself."""

    id: str = ""
    secret: str = ""
    port: int = 0


class _Kept:
    """The SDK's `TokenStorage`. Several proxies may share the file, so it is read each time."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.given: OAuthClientInformationFull | None = None

    def read(self) -> dict[str, dict[str, Any]]:
        try:
            with open(self._path, "rb") as file:
                return msgspec.json.decode(file.read(), type=dict[str, dict[str, Any]])
        except (OSError, ValueError):
            return {}

    def _write(self, name: str, value: Any) -> None:
        os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
        kept = self.read() | {
            name: value if isinstance(value, dict) else value.model_dump(mode="json", exclude_none=True)
        }
        files.write_whole(self._path, msgspec.json.encode(kept), private=True)

    def issuer_of(self, client_id: str) -> str | None:
        return self.read().get("issuers", {}).get(client_id)

    def bind(self, client_id: str, issuer: str) -> None:
        """The first that a given client signs in with. Its secret goes to no other that the server may name later."""
        if not self.issuer_of(client_id):
            self._write("issuers", self.read().get("issuers", {}) | {client_id: issuer})

    async def get_tokens(self) -> OAuthToken | None:
        return OAuthToken.model_validate(kept) if (kept := self.read().get("tokens")) else None

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self._write("tokens", tokens)

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        kept = self.read().get("client")
        return self.given or (OAuthClientInformationFull.model_validate(kept) if kept else None)

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self._write("client", client_info)


class SignIn(httpx2.Auth):
    def __init__(self, url: str, client: Client) -> None:
        """Raises LongshadowError."""
        parts = urlsplit(url)
        self._is_local = parts.hostname in LOOPBACK
        if parts.scheme != "https" and not self._is_local:
            raise LongshadowError("a token must not cross the network in the clear: give --url with https://")
        self._url, self._client, self._kept = url, client, _Kept(token_file(url))
        self._lock, self._attempts = asyncio.Lock(), 0
        # Its tracebacks quote replies that hold tokens, and clients keep our standard error in their logs.
        logging.getLogger(OAuthClientProvider.__module__).disabled = True

    def _authorize(self, request: httpx2.Request) -> str:
        if token := str(self._kept.read().get("tokens", {}).get("access_token", "")):
            request.headers["Authorization"] = f"Bearer {token}"
        return token

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        used, attempts = self._authorize(request), self._attempts
        response = yield request
        lacks_scope = "insufficient_scope" in response.headers.get("www-authenticate", "")
        if response.status_code != 401 and not (response.status_code == 403 and lacks_scope):
            return
        async with self._lock:
            # Another request, or another proxy, may have seen to it. A person who said no is not asked again at once.
            if self._authorize(request) == used and attempts == self._attempts:
                try:
                    await self._renew(request, response)
                except Exception as error:
                    note(f"signing in failed: {_reason_for(error)}")
                    if request.method == "POST":
                        raise SignInError from None
                finally:
                    self._attempts += request.method == "POST"
        if self._authorize(request) != used:
            yield request

    async def _renew(self, request: httpx2.Request, refusal: httpx2.Response) -> None:
        """Play the refusal to the SDK, and send what it asks for until it is ready to try again."""
        callback = _Callback(self._port(), self._require_safe)
        redirects: Any = [callback.url]
        metadata = OAuthClientMetadata(client_name="Longshadow", redirect_uris=redirects)
        if self._client.id:
            self._kept.given = OAuthClientInformationFull(
                client_id=self._client.id,
                client_secret=self._client.secret or None,
                redirect_uris=redirects,
                issuer=self._kept.issuer_of(self._client.id),
                token_endpoint_auth_method="client_secret_post" if self._client.secret else "none",
            )
        # A stream that reconnects by itself, or a goodbye, opens no browser.
        person: Any = (callback.send_person, callback.code) if request.method == "POST" else ()
        provider = OAuthClientProvider(self._url, metadata, self._kept, *person)
        await refusal.aread()
        async with (
            httpx2.AsyncClient(timeout=_REQUEST_SECONDS, trust_env=not self._is_local) as http,
            aclosing(provider.async_auth_flow(request)) as flow,
        ):
            await anext(flow)
            with suppress(StopAsyncIteration):
                wanted = await flow.asend(refusal)
                while wanted is not request:
                    self._require_safe(str(wanted.url))
                    wanted = await flow.asend(await http.send(wanted))
        if self._client.secret and (authority := provider.context.oauth_metadata):
            self._kept.bind(self._client.id, str(authority.issuer))

    def _require_safe(self, url: str) -> None:
        """The server names these addresses. One that is elsewhere must not steer requests at this machine."""
        parts = urlsplit(url)
        is_local = parts.hostname in LOOPBACK
        if not (self._is_local and parts.scheme in ("http", "https") if is_local else parts.scheme == "https"):
            raise LongshadowError(f"the server names {parts.scheme}://{parts.hostname}, which is not safe to use")

    def _port(self) -> int:
        """The one that was registered, if any."""
        registered = self._kept.read().get("client", {}).get("redirect_uris") or [""]
        if port := self._client.port or urlsplit(str(registered[0])).port:
            return port
        with socket.create_server(("127.0.0.1", 0)) as free:
            return int(free.getsockname()[1])


class _Callback:
    """Sends the person to their browser, and waits on loopback for it to come back."""

    def __init__(self, port: int, require_safe: Callable[[str], None]) -> None:
        self._port, self._require_safe, self._page = port, require_safe, ""
        self.url = f"http://127.0.0.1:{port}/callback"

    async def send_person(self, page: str) -> None:
        self._require_safe(page)
        self._page = page

    async def code(self) -> AuthorizationCodeResult:
        state = parse_qs(self._page.rpartition("?")[2]).get("state")
        arrived: asyncio.Future[dict[str, list[str]]] = asyncio.get_running_loop().create_future()

        async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with suppress(OSError, ValueError, IndexError, EOFError, asyncio.LimitOverrunError), closing(writer):
                head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
                query = parse_qs(urlsplit(head.split(" ")[1]).query)
                if query.get("state") != state or arrived.done():  # any page or program can send one
                    writer.write(_PAGE % (b"404 Not Found", b"This is not the sign-in that Longshadow waits for."))
                    return
                writer.write(_PAGE % (b"200 OK", b"Longshadow has the server's answer. You can close this page."))
                arrived.set_result(query)

        with closing(await asyncio.start_server(answer, "127.0.0.1", self._port)):
            note(f"to sign in, open {self._page}")
            _open_browser(self._page)
            await asyncio.wait([arrived], timeout=_PERSON_SECONDS)
        if not arrived.done():
            raise LongshadowError(f"nobody signed in within {_PERSON_SECONDS // 60} minutes")
        said = {name: values[0] for name, values in arrived.result().items()}
        if "code" not in said:
            raise LongshadowError(f"the authorization server answered {said.get('error', 'with no code')}")
        return AuthorizationCodeResult(code=said["code"], state=said["state"], iss=said.get("iss"))


def _reason_for(error: Exception) -> str:
    """A reply that fails validation is not quoted: it may hold a token or a secret."""
    if isinstance(error.__cause__ or error, ValueError):
        return f"a reply, or the file of tokens, is not valid ({type(error).__name__})"
    return repr(str(error)[:300])


def _open_browser(page: str) -> None:
    """From a process of its own: a browser must not get at our standard streams, which carry the protocol."""
    command, nowhere = [sys.executable, "-I", "-m", "webbrowser", "-t", page], subprocess.DEVNULL
    with suppress(OSError):  # the link is on standard error too
        opener = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
        threading.Thread(target=opener.wait, daemon=True).start()
