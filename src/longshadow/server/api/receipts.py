"""Making a repeated request take effect once. Its receipt is written in the transaction that does the work."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import json, msgpack

from longshadow.server.api.routes import Context, RefusalError
from longshadow.store.database import Connection, Database
from longshadow.store.server import receipts
from longshadow.store.server.receipts import StoredReceipt

Reply = TypeVar("Reply")
KEPT_SECONDS = 3600.0
_NO_SESSION = 0


class Receipt:
    """Filed under a session's number, so that it is erased with it. Without a key, it finds and keeps nothing."""

    def __init__(self, context: Context, content: Any) -> None:
        self._tenant, self.name = context.token.tenant, ""
        if key := context.key:
            digest = context.engine.hasher(self._tenant).digest
            self.name = digest(f"receipt\0{context.token.name}\0{key}")
            try:
                essence = json.encode(("receipt", context.request.scope["path"], content), order="deterministic")
            except (TypeError, RecursionError):
                raise RefusalError(422, "the request holds data that JSON could not, or nests too deeply") from None
            self._digest = digest(essence)

    def find(self, connection: Connection, session: int) -> bytes | None:
        """The first attempt's reply. The caller holds a lock that a second attempt would wait for."""
        found = receipts.find(connection, session, self.name) if self.name else None
        if found and found.digest != self._digest:
            raise RefusalError(422, "this Idempotency-Key was used for another request")
        return found.reply if found else None

    def keep(self, connection: Connection, session: int, reply: bytes) -> None:
        if self.name:
            receipts.keep(connection, StoredReceipt(session, self.name, self._tenant, time.time(), self._digest, reply))


def once(context: Context, content: Any, kind: type[Reply], work: Callable[[], tuple[Reply, int | None]]) -> Reply:
    """For a request that names no session. `work` gives the reply, and the session whose words are in it, if any."""
    receipt = Receipt(context, content)
    with context.service.database.transaction() as connection:
        if receipt.name:
            connection.lock(f"receipt\0{receipt.name}")
        if (earlier := receipt.find(connection, _NO_SESSION)) is not None:
            elsewhere = msgpack.decode(earlier)
            earlier = receipt.find(connection, elsewhere) if isinstance(elsewhere, int) else earlier
            if earlier is None:
                raise RefusalError(404, "the session has been erased", "NotFound")
            return msgpack.decode(earlier, type=kind)
        reply, session = work()
        receipt.keep(connection, _NO_SESSION, msgpack.encode(session or reply))
        if session:
            receipt.keep(connection, session, msgpack.encode(reply))
        return reply


def forget_old(database: Database) -> None:
    receipts.forget(database, time.time() - KEPT_SECONDS)
