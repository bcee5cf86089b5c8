"""The calls that wait for a person, for one tenant or session."""

import time

from longshadow.core.model.approvals import Request
from longshadow.store import requests
from longshadow.store.database import Connection
from longshadow.store.rows import value

_OF_TENANT = "FROM requests WHERE (SELECT tenant FROM sessions WHERE number = session) = ? AND expires >= ?"
"""Not a join, for which SQLite would walk all of the tenant's sessions."""


def count(connection: Connection, tenant: str) -> int:
    return int(value(connection, f"SELECT count(*) {_OF_TENANT}", tenant, time.time()))


def of_tenant(connection: Connection, tenant: str, now: float, id: str | None = None) -> list[tuple[int, Request]]:
    """With their sessions' numbers. The soonest to expire first."""
    where, values = ("", ()) if id is None else (" AND id = ?", (id,))
    query = f"SELECT session, body {_OF_TENANT}{where} ORDER BY expires, session, id"
    return [(session, requests.decoded(body)) for session, body in connection.execute(query, (tenant, now, *values))]
