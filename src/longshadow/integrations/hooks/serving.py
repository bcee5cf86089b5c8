"""How hooks and the MCP proxy reach a server, and where they keep its token."""

import os
from contextlib import closing
from hashlib import sha256

from longshadow.core.model.errors import AccessError
from longshadow.core.model.verdicts import Decision, Verdict
from longshadow.guard import Guard
from longshadow.integrations.hooks.sockets import resident_paths
from longshadow.runtime.remote.client import TOKEN_VARIABLE, Client, addresses
from longshadow.runtime.remote.wire import Me
from longshadow.store import files

_SIGN_IN_SECONDS = 5.0


def token_file(server: str) -> str:
    """One for each address, so that a token goes to no other server. `.key` makes reading it tampering."""
    name = sha256(",".join(addresses(server)).encode()).hexdigest()[:16]
    return os.path.join(files.state_folder(), f"server-{name}.key")


def keep_token(server: str, token: str) -> str:
    os.makedirs(files.state_folder(), mode=0o700, exist_ok=True)
    path = token_file(server)
    files.write_whole(path, token.encode("ascii"), private=True)
    return path


def kept_token(server: str) -> str:
    """Empty if there is none."""
    try:
        with open(token_file(server), encoding="utf-8-sig", errors="replace") as file:
            return file.read(1000).strip()
    except FileNotFoundError:
        return ""


def token_for(server: str) -> str:
    """The one that `install` kept, or else the environment's."""
    if token := kept_token(server) or os.environ.get(TOKEN_VARIABLE, ""):
        return token
    raise AccessError(
        f"there is no token for {server}: run `longshadow install` with --server, or set {TOKEN_VARIABLE}"
    )


def require_agent(server: str, token: str) -> Me:
    """Any other role would put more than an agent's rights on the agent's machine. Raises LongshadowError."""
    with closing(Client(server, token, _SIGN_IN_SECONDS)) as client:
        me = client.get("/v1/me", Me)
    if me.role != "agent":
        raise AccessError(f"the token has the role {me.role}; hooks take only an agent's")
    return me


def way_on_at(server: str, verdict: Verdict) -> str:
    if verdict.decision is Decision.HALT:
        return f"A person can resume the session at {server}/sessions."
    if verdict.request_id:
        where = f"{server}/approvals ({verdict.request_id})"
        return f"A person can approve it at {where}, and the very same call is then allowed."
    return ""


def connect(server: str, timeout: float) -> Guard:
    """Raises LongshadowError."""
    protected = [token_file(server), files.state_folder(), *resident_paths()]
    return Guard(server=server, token=token_for(server), timeout=timeout, protect=protected)
