"""One transaction. Statements queue until a result is needed, and then travel in one round trip."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import blake2b
from itertools import chain
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from longshadow.core.model.errors import StoreError
from longshadow.store.postgres.dialect import to_stored, translated
from longshadow.store.postgres.pipeline import Answer, Pipeline, SilenceError
from longshadow.store.postgres.pool import Pool

_LONGEST_QUEUE = 200
_OUTDATED = (psycopg.errors.ReadOnlySqlTransaction, psycopg.errors.FeatureNotSupported)
"""A new connection may do better: it finds the new primary, or prepares its statements for an altered table."""
_BEGIN = {True: "BEGIN ISOLATION LEVEL READ COMMITTED", False: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"}


class Result:
    """What some statements gave. Asking for it sends them."""

    def __init__(self, transaction: "Transaction") -> None:
        self._transaction = transaction
        self.answers: list[Answer] = []
        self._rows: Iterator[Any] | None = None

    @property
    def rowcount(self) -> int:
        self._transaction.flush()
        return sum(answer.rowcount for answer in self.answers)

    def __iter__(self) -> Iterator[Any]:
        if self._rows is None:
            self._transaction.flush()
            self._rows = chain.from_iterable(answer.rows for answer in self.answers)
        return self._rows

    def fetchone(self) -> Any:
        return next(iter(self), None)

    def fetchall(self) -> list[Any]:
        return list(self)


class Transaction:
    is_shared = True

    def __init__(self, pool: Pool, path: str, *, write: bool, vet: Callable[[Pipeline, float], None] | None) -> None:
        """`vet` sees each connection before its first use, and may raise StoreError."""
        self._pool, self._path, self._vet, self.is_lasting = pool, path, vet, False
        self._pipeline: Pipeline | None = None
        self._queue: list[tuple[str, list[Any], Result]] = []
        self._held: set[str] = set()
        self._is_patient = False
        self._failure: StoreError | None = None
        self.execute(_BEGIN[write])

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Result:
        return self.executemany(sql, [parameters])

    def executemany(self, sql: str, parameters: Iterable[Sequence[Any]], /) -> Result:
        result = Result(self)
        for row in parameters:
            values = [to_stored(value) for value in row if value is not None]
            nulls = () if len(values) == len(row) else tuple(value is None for value in row)
            self._queue.append((translated(sql, nulls), values, result))
            if len(self._queue) >= _LONGEST_QUEUE:
                self.flush()
        return result

    def lock(self, name: str) -> None:
        if name not in self._held:
            self.execute("SELECT 1 FROM pg_advisory_xact_lock(?)", (_number(name),)).fetchone()
            self._held.add(name)

    def lock_part(self, whole: str, part: str) -> None:
        if whole not in self._held and part not in self._held:
            query = "SELECT pg_advisory_xact_lock_shared(?) IS NULL, pg_advisory_xact_lock(?) IS NULL"
            self.execute(query, (_number(whole), _number(part)))
            self._held.add(part)

    def take_time(self) -> None:
        self._is_patient = True
        self.execute("SET LOCAL statement_timeout = 0")

    def must_last(self) -> None:
        """Every commit does: the pool turns `synchronous_commit` on. These are counted."""
        self.is_lasting = True

    def copy_in(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """Load many rows at once. The names are the schema's own."""
        pipeline = self.flush()
        with pipeline.cursor().copy(translated(f"COPY {table} ({', '.join(columns)}) FROM STDIN")) as copy:
            for row in rows:
                copy.write_row([to_stored(value) for value in row])

    def flush(self) -> Pipeline:
        """Raises StoreError. After one failure the server takes no more statements, so every later call raises too."""
        if self._failure:
            raise self._failure
        if self._pipeline and not self._queue:
            return self._pipeline
        queue, self._queue = self._queue, []
        # After a restart the pool is full of dead connections, and a transaction that never began can begin again.
        retries = 0 if self._pipeline else self._pool.size
        try:
            while True:
                pipeline = self._pipeline = self._pipeline or self._pool.take()
                try:
                    if self._vet and not pipeline.is_vetted:
                        self._vet(pipeline, self._pool.patience)
                        pipeline.is_vetted = True
                    self._send(pipeline, queue)
                    return pipeline
                except psycopg.OperationalError as error:
                    if not retries or not pipeline.closed or isinstance(error, SilenceError):
                        raise
                    self._pipeline, retries = None, retries - 1
                    self._pool.give_back(pipeline)
        except BaseException as error:
            self._failure = self._explained(error, is_committing=queue[-1][0] == "COMMIT")
            if self._pipeline and isinstance(error, _OUTDATED):
                self._pipeline.close()
            if isinstance(error, psycopg.Error):
                raise self._failure from error
            raise

    def _send(self, pipeline: Pipeline, queue: list[tuple[str, list[Any], Result]]) -> None:
        statements = [(sql, values) for sql, values, _ in queue]
        answers = pipeline.exchange(statements, None if self._is_patient else self._pool.patience)
        for (_, _, result), answer in zip(queue, answers, strict=True):
            result.answers.append(answer)

    def _explained(self, error: BaseException, *, is_committing: bool) -> StoreError:
        if isinstance(error, StoreError):
            return error
        cause = cause_of(error)
        if is_committing and self._pipeline and self._pipeline.closed:
            cause += " (contact was lost while committing, so the change may or may not have been kept)"
        return StoreError(f"cannot use the store at {self._path}: {cause}")

    def commit(self) -> None:
        if self._pipeline is None and not self._failure:
            if len(self._queue) == 1:
                return
            self.flush()  # a first batch may be sent twice, so the commit must not be in it
        self.execute("COMMIT")
        self.flush()

    def release(self) -> None:
        """Roll back what was not committed, and give the connection back."""
        pipeline, self._pipeline, self._queue = self._pipeline, None, []
        self._failure = self._failure or StoreError(f"cannot use the store at {self._path}: the transaction is over")
        if pipeline is None:
            return
        try:
            if pipeline.pgconn.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
                with suppress(psycopg.Error):
                    pipeline.exchange([("ROLLBACK", ())], self._pool.patience)
        finally:
            self._pool.give_back(pipeline)


def cause_of(error: BaseException) -> str:
    """On one line, and without the server's details, which quote stored values."""
    if isinstance(error, psycopg.errors.LockNotAvailable):
        return "it is locked by another transaction"
    if isinstance(error, psycopg.errors.ProgramLimitExceeded) and "index row" in str(error):
        return "an id or a name is too long for PostgreSQL to index; keep them under 1,000 bytes"
    message = error.diag.message_primary if isinstance(error, psycopg.Error) else getattr(error, "strerror", None)
    return (message or str(error) or type(error).__name__).splitlines()[0]


def _number(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8, person=b"longshadow").digest(), signed=True)
