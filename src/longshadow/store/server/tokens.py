"""Tokens, login links and browser logins. The store holds only their hashes."""

import secrets
import time
from enum import StrEnum
from hashlib import sha256
from hmac import compare_digest

from msgspec import Struct, json
from msgspec.structs import replace

from longshadow.core.model.errors import LongshadowError
from longshadow.store.database import Connection, Database
from longshadow.store.rows import column, columns_of, exists, insert, select, upsert, value

LINK_SECONDS = 60 * 60
BROWSER_SECONDS = 12 * 60 * 60
LONGEST_NAME = 200
MOST_USERS, _LONGEST_USER = 1000, 500
_PREFIX = "lsd"


class Role(StrEnum):
    AGENT = "agent"
    VIEWER = "viewer"
    APPROVER = "approver"
    ADMIN = "admin"


class Grants(Struct, frozen=True, forbid_unknown_fields=True):
    """What an agent's token may do beyond its own agent's sessions."""

    speaks_for: tuple[str, ...] = ()
    """Users whose other agents go by what it reports. "*" is everyone."""
    may_revoke: bool = False
    """A source that it reports as revoked is revoked for the whole tenant."""


NO_GRANTS = Grants()


class Token(Struct, frozen=True):
    id: str
    tenant: str
    name: str
    """The agent or the person that holds it. It goes on the record of whatever they do."""
    role: Role
    created: float
    expires: float | None = None
    revoked: float | None = None
    grants: Grants = NO_GRANTS

    def is_valid(self, now: float) -> bool:
        return self.revoked is None and (self.expires is None or now < self.expires)


class TokenError(LongshadowError):
    """A bad name or grant for a token, or an id that no token has."""


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self, name: str, role: Role, tenant: str = "", days: float | None = None, grants: Grants = NO_GRANTS
    ) -> tuple[Token, str]:
        """Returns the token and its secret, which cannot be shown again."""
        for label, text in (("name", name), ("tenant", tenant)):
            if len(text) > LONGEST_NAME or not text.isprintable() or text != text.strip():
                raise TokenError(f"a {label} is at most {LONGEST_NAME} printable characters, with no space at its ends")
        if not name:
            raise TokenError("a token needs the name of the agent or person who will hold it")
        now = self._database.clock.now()
        expires, stored = None if days is None else now + days * 86400, _stored(grants, role)
        token = Token(secrets.token_hex(6), tenant, name, role, now, expires, grants=grants)
        secret = f"{_PREFIX}_{token.id}_{secrets.token_hex(24)}"
        with self._database.transaction() as connection:
            insert(connection, "tokens", **columns_of(token) | {"grants": stored, "digest": _digest(secret)})
        return token, secret

    def create_first(self) -> Token | None:
        """An admin for a store that has never had a token. Of several replicas, one gets it."""
        with self._database.transaction() as connection:
            connection.lock("first token")
            if exists(connection, "tokens"):
                return None
            return self.create("admin", Role.ADMIN)[0]

    def listed(self, tenant: str | None = None) -> list[Token]:
        where, values = ("", ()) if tenant is None else ("WHERE tenant = ?", (tenant,))
        with self._database.transaction(write=False) as connection:
            return _tokens(connection, f"{where} ORDER BY created", *values)

    def named(self, id: str, tenant: str | None = None) -> Token:
        with self._database.transaction(write=False) as connection:
            found = _tokens(connection, "WHERE id = ?", id)
        if not found or tenant not in (None, found[0].tenant):
            raise TokenError(f"there is no token with the id {id!r}")
        return found[0]

    def revoke(self, id: str, tenant: str | None = None) -> Token:
        """Its links and browser logins end with it."""
        with self._database.transaction() as connection:
            self.named(id, tenant)
            connection.must_last()
            connection.execute("UPDATE tokens SET revoked = coalesce(revoked, ?) WHERE id = ?", (time.time(), id))
            connection.execute("DELETE FROM logins WHERE token = ?", (id,))
            return self.named(id)

    def grant(self, id: str, grants: Grants, tenant: str | None = None) -> Token:
        """These take the place of the grants that it had."""
        with self._database.transaction() as connection:
            stored = _stored(grants, self.named(id, tenant).role)
            connection.must_last()
            connection.execute("UPDATE tokens SET grants = ? WHERE id = ?", (stored, id))
            return self.named(id)

    def behind(self, secret: str) -> Token | None:
        parts, now = secret.split("_"), self._database.clock.now()
        if len(parts) != 3 or parts[0] != _PREFIX or not (parts[1].isascii() and parts[1].isalnum()):
            return None
        with self._database.transaction(write=False) as connection:
            digest = value(connection, "SELECT digest FROM tokens WHERE id = ?", parts[1])
            return _if_valid(self.named(parts[1]), now) if digest and compare_digest(digest, _digest(secret)) else None

    def new_link(self, token: Token) -> str:
        """A code that logs one browser in, once."""
        return self._new_login(token, "link", LINK_SECONDS)

    def note_url(self, url: str) -> None:
        """Where the server is reached, for the links that are made without it."""
        with self._database.transaction() as connection:
            upsert(connection, "meta", {"name": "url"}, value=url.encode())

    def noted_url(self) -> str | None:
        with self._database.transaction(write=False) as connection:
            url = value(connection, "SELECT value FROM meta WHERE name = 'url'")
        return url and bytes(url).decode(errors="replace")

    def use_link(self, code: str) -> Token | None:
        now = self._database.clock.now()
        with self._database.transaction() as connection:
            query = "DELETE FROM logins WHERE digest = ? AND kind = 'link' AND expires > ? RETURNING token"
            ids = column(connection, query, _digest(code), now)
            return _if_valid(self.named(ids[0]), now) if ids else None

    def new_cookie(self, token: Token) -> str:
        return self._new_login(token, "browser", BROWSER_SECONDS)

    def behind_cookie(self, cookie: str) -> Token | None:
        now = self._database.clock.now()
        with self._database.transaction(write=False) as connection:
            query = "SELECT token FROM logins WHERE digest = ? AND kind = 'browser' AND expires > ?"
            id = value(connection, query, _digest(cookie), now)
            return _if_valid(self.named(id), now) if id else None

    def log_out(self, cookie: str) -> None:
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM logins WHERE digest = ?", (_digest(cookie),))

    def _new_login(self, token: Token, kind: str, seconds: float) -> str:
        now, secret = self._database.clock.now(), secrets.token_urlsafe(32)
        if token.role is Role.AGENT:
            raise TokenError("an agent's token cannot log in to the dashboard")
        if not token.is_valid(now):
            raise TokenError(f"the token {token.id} was revoked, or has expired")
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM logins WHERE expires < ?", (now,))
            owner = {"tenant": token.tenant, "token": token.id}
            insert(connection, "logins", digest=_digest(secret), kind=kind, expires=now + seconds, **owner)
        return secret


def is_valid(connection: Connection, id: str, now: float) -> bool:
    return any(token.is_valid(now) for token in _tokens(connection, "WHERE id = ?", id))


def _digest(secret: str) -> bytes:
    # These secrets are long and random, so a slow hash would add nothing.
    return sha256(secret.encode(errors="replace")).digest()


def _stored(grants: Grants, role: Role) -> str:
    if grants != NO_GRANTS and role is not Role.AGENT:
        raise TokenError("only an agent's token takes grants; any other may do what its role says")
    if len(grants.speaks_for) > MOST_USERS or not all(0 < len(user) <= _LONGEST_USER for user in grants.speaks_for):
        raise TokenError(f"a token speaks for at most {MOST_USERS:,} users, each of 1 to {_LONGEST_USER} characters")
    if not all(user.isprintable() for user in grants.speaks_for):
        raise TokenError("a user's name must be printable")
    return json.encode(grants).decode()


def _tokens(connection: Connection, clauses: str, *values: str) -> list[Token]:
    stored = select(connection, Token, f"tokens {clauses}", *values)  # whose role and grants are still text
    return [replace(row, role=Role(row.role), grants=json.decode(str(row.grants), type=Grants)) for row in stored]


def _if_valid(token: Token, now: float) -> Token | None:
    return token if token.is_valid(now) else None
