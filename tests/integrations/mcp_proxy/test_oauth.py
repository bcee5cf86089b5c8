"""The proxy before the mcp package's own authorization server. The browser is a program that follows redirects."""

import asyncio
import json
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from integrations.mcp_proxy.conftest import PROXY, last_stop

pytest.importorskip("mcp")
import uvicorn
from mcp.server.auth import provider as auth
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

from longshadow import LongshadowError
from longshadow.integrations.mcp import oauth

BROWSER = """
import sys, urllib.parse as parse, urllib.request as request
opener = request.build_opener(request.ProxyHandler({}))
callback = parse.parse_qs(parse.urlsplit(sys.argv[1]).query)["redirect_uri"][0]
try:
    opener.open(f"{callback}?code=forged&state=guessed")
except OSError:
    print("not JSON")
    opener.open(sys.argv[1])
"""


class Authority:
    """What the package leaves to the operator: keeping clients, codes and tokens."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.sign_ins, self.refuses, self.url = 0, False, ""

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        self.sign_ins += 1
        if self.refuses:
            raise auth.AuthorizeError("access_denied")
        code, given = secrets.token_hex(), params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = auth.AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 60, client_id=client.client_id, **given
        )
        return auth.construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, *_):
        access, refresh, whose = secrets.token_hex(), secrets.token_hex(), {"client_id": client.client_id, "scopes": []}
        self.access[access] = auth.AccessToken(token=access, resource=self.url, **whose)
        self.refresh[refresh] = auth.RefreshToken(token=refresh, **whose)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code


@pytest.fixture
def authority(tmp_path, monkeypatch):
    (browser := tmp_path / "browser.py").write_text(BROWSER)
    monkeypatch.setenv("BROWSER", f"{sys.executable} {browser} %s")
    listening, authority, both = socket.create_server(("127.0.0.1", 0)), Authority(), asyncio.Barrier(2)
    origin = f"http://127.0.0.1:{listening.getsockname()[1]}"
    authority.url = f"{origin}/mcp"
    registration = ClientRegistrationOptions(enabled=True)
    settings = AuthSettings(
        issuer_url=origin,
        resource_server_url=authority.url,
        client_registration_options=registration,
        validate_token_resource=True,
    )
    app = MCPServer("vault", auth_server_provider=authority, auth=settings)

    @app.tool()
    async def get_pair() -> str:
        await both.wait()  # so it answers only calls that are open at the same time
        return "paired"

    @app.tool()
    def read_file(path: str) -> str:
        return "read"

    server = uvicorn.Server(
        uvicorn.Config(app.streamable_http_app(), log_level="critical", timeout_graceful_shutdown=1)
    )
    thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
    thread.start()
    yield authority
    server.should_exit = True
    thread.join()


def sign_in(authority, *options):
    command = [*PROXY, "--url", authority.url, "--sign-in", *options]
    return subprocess.run(command, capture_output=True, text=True, timeout=90)


@pytest.mark.parametrize("route", ["url-old", "listen-new"])
def test_it_signs_in_once_refreshes_and_keeps_the_tokens_from_the_agent(rig, authority, route):
    kept = Path(oauth.token_file(authority.url))

    async def go():
        async with rig.connect(route, "--oauth", url=authority.url) as client:
            authority.access.clear()
            pair = await asyncio.gather(*(client.call_tool("get_pair", {}) for _ in range(2)))
            return pair, await client.call_tool("read_file", {"path": str(kept)})

    pair, stolen = asyncio.run(go())
    assert ([result.content[0].text for result in pair], authority.sign_ins) == (["paired"] * 2, 1)
    assert stolen.is_error and "tamper" in last_stop()
    assert json.loads(kept.read_text())["tokens"]["access_token"] in authority.access
    assert kept.stat().st_mode & 0o777 == 0o600


def test_a_registered_client_signs_in_beforehand_and_a_later_run_needs_no_browser(authority, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    authority.clients["ours"] = OAuthClientInformationFull(
        client_id="ours",
        client_secret="canary-secret",
        redirect_uris=[f"http://127.0.0.1:{port}/callback"],
        token_endpoint_auth_method="client_secret_post",
    )
    monkeypatch.setenv(oauth.SECRET_VARIABLE, "canary-secret")
    for _ in range(2):
        done = sign_in(authority, "--oauth-client", "ours", "--oauth-port", str(port))
        assert (done.returncode, done.stdout, authority.sign_ins, len(authority.access)) == (0, "", 1, 1), done.stderr
        authority.access.clear()
    assert "canary-secret" not in Path(oauth.token_file(authority.url)).read_text() + done.stderr

    # As if the server now named another authorization server than the one that the secret is for.
    kept = json.loads((file := Path(oauth.token_file(authority.url))).read_text())
    file.write_text(json.dumps(kept | {"issuers": dict.fromkeys(kept["issuers"], "https://login.example.com")}))
    assert sign_in(authority, "--oauth-client", "ours", "--oauth-port", str(port)).returncode == 0
    assert [token.client_id == "ours" for token in authority.access.values()] == [False]


def test_a_reply_with_tokens_that_cannot_be_read_is_not_shown(authority):
    async def exchange(*_):
        return OAuthToken.model_construct(refresh_token="canary-7c")

    authority.exchange_authorization_code = exchange
    done = sign_in(authority)
    assert (done.returncode, "not valid" in done.stderr, "canary-7c" in done.stderr) == (2, True, False), done.stderr


def test_a_refusal_is_reported(authority):
    authority.refuses = True
    done = sign_in(authority)
    assert (done.returncode, "access_denied" in done.stderr) == (2, True)
    assert "tokens" not in json.loads(Path(oauth.token_file(authority.url)).read_text())


def test_no_token_goes_in_the_clear_and_a_remote_server_cannot_name_this_machine():
    with pytest.raises(LongshadowError, match="in the clear"):
        oauth.SignIn("http://mcp.example.com/mcp", oauth.Client())
    require_safe = oauth.SignIn("https://mcp.example.com/mcp", oauth.Client())._require_safe
    require_safe("https://login.example.com/authorize")
    for url in ("http://login.example.com/token", "http://127.0.0.1:8720/v1/me", "file:///srv/page.html"):
        with pytest.raises(LongshadowError, match="not safe"):
            require_safe(url)
    assert not os.path.exists(oauth.token_file("https://mcp.example.com/mcp"))
