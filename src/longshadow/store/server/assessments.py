"""Reports of `longshadow assess`, each as a line for a list and as its whole JSON."""

from msgspec import Struct, msgpack
from msgspec.structs import replace

from longshadow.store.database import Database
from longshadow.store.rows import column, insert, value

_MOST_LISTED = 500


class StoredAssessment(Struct, frozen=True):
    id: str
    name: str
    """Of the token that uploaded it."""
    time: float
    about: str
    headline: str
    ok: bool
    scripted: bool
    score: float | None
    attack_success: float | None
    coverage: float


def add(database: Database, tenant: str, kept: StoredAssessment, body: bytes) -> StoredAssessment:
    """A report that is there already takes the place of its earlier self, under the same id."""
    with database.transaction() as connection:
        connection.lock(f"assessments:{tenant}")
        query = "DELETE FROM assessments WHERE tenant = ? AND length(body) = ? AND body = ? RETURNING id"
        kept = replace(kept, id=min(column(connection, query, tenant, len(body), body), default=kept.id))
        summary = msgpack.encode(kept)
        insert(connection, "assessments", id=kept.id, tenant=tenant, time=kept.time, summary=summary, body=body)
    return kept


def delete(database: Database, tenant: str, id: str) -> bool:
    """Returns whether it was there."""
    with database.transaction() as connection:
        return bool(connection.execute("DELETE FROM assessments WHERE tenant = ? AND id = ?", (tenant, id)).rowcount)


def stored(database: Database, tenant: str, most: int = _MOST_LISTED, skip: int = 0) -> list[StoredAssessment]:
    """The newest first."""
    query = "SELECT summary FROM assessments WHERE tenant = ? ORDER BY time DESC LIMIT ? OFFSET ?"
    with database.transaction(write=False) as connection:
        summaries = column(connection, query, tenant, most, skip)
    return [msgpack.decode(summary, type=StoredAssessment) for summary in summaries]


def body_of(database: Database, tenant: str, id: str) -> bytes | None:
    with database.transaction(write=False) as connection:
        body: bytes | None = value(connection, "SELECT body FROM assessments WHERE tenant = ? AND id = ?", tenant, id)
    return body


def forget(database: Database, before: float) -> None:
    with database.transaction() as connection:
        connection.execute("DELETE FROM assessments WHERE time < ?", (before,))
