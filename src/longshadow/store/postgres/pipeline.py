"""One connection: many statements in a round trip, and a limit on how long the server may be silent.

This drives libpq's pipeline itself. psycopg's sends a Flush after its Sync, which stops the server's clock for idle
transactions, so a replica that stalled would keep its locks for ever.
"""

import selectors
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader, PyFormat, Transformer
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGresult
from psycopg.types.numeric import Int8BinaryDumper, NumericBinaryLoader
from psycopg.types.string import StrBinaryDumper

from longshadow.store.postgres.dialect import from_stored

_MOST_PREPARED = 256
_WORTH_PREPARING = ("SELECT", "INSERT", "UPDATE", "DELETE", "WITH")
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_Shape = tuple[str, tuple[int, ...]]
_names = count()


class _Text(Loader):
    format = Format.BINARY

    def load(self, data: Buffer) -> str:
        return from_stored(str(data, "utf-8"))


class _Number(NumericBinaryLoader):
    """Sums and averages of integers, which would be Decimals."""

    def load(self, data: Buffer) -> Any:
        number = super().load(data)
        return int(number) if number.as_tuple().exponent == 0 else float(number)


ADAPTERS = AdaptersMap(psycopg.adapters)
ADAPTERS.register_loader("text", _Text)
ADAPTERS.register_loader("numeric", _Number)
# One type for each, so that `? IS NULL` can be planned, and a statement is prepared once whatever its values' size.
ADAPTERS.register_dumper(str, StrBinaryDumper)
ADAPTERS.register_dumper(int, Int8BinaryDumper)


class SilenceError(psycopg.OperationalError):
    """Neither the server's timeouts nor TCP's notice that it is frozen."""


class Answer(NamedTuple):
    rows: list[Any]
    rowcount: int


class Pipeline(psycopg.Connection[tuple[Any, ...]]):
    is_vetted = False

    @cached_property
    def _converter(self) -> psycopg.abc.Transformer:
        return Transformer(self)

    @cached_property
    def _statements(self) -> dict[_Shape, bytes]:
        """The names of those that the server has prepared."""
        return {}

    def exchange(self, statements: Sequence[tuple[str, Sequence[Any]]], patience: float | None) -> list[Answer]:
        """Raises the first error. The connection is closed unless it can go on being used."""
        results: list[PGresult] = []
        try:
            self.pgconn.enter_pipeline_mode()
            expected = self._queue(statements)
            self.pgconn.pipeline_sync()
            self._collect(results, patience)
            self.pgconn.exit_pipeline_mode()
        except BaseException as error:
            self.close()
            if isinstance(error, psycopg.Error):
                _raise_any(results)  # a server that hangs up may have said why
            raise
        for shape, result in zip(expected, results, strict=False):
            if shape and result.status != ExecStatus.COMMAND_OK:
                del self._statements[shape]
        _raise_any(results)
        return [self._answer(result) for shape, result in zip(expected, results, strict=True) if not shape]

    def _queue(self, statements: Sequence[tuple[str, Sequence[Any]]]) -> list[_Shape | None]:
        """For each result to come, the statement that it prepares, or None if it answers one."""
        line, converter, known = self.pgconn, self._converter, self._statements
        expected: list[_Shape | None] = []
        for sql, values in statements:
            data = converter.dump_sequence(values, [PyFormat.BINARY] * len(values))
            shape = (sql, converter.types or ())
            if shape not in known and len(known) < _MOST_PREPARED and sql.startswith(_WORTH_PREPARING):
                known[shape] = b"longshadow_%d" % next(_names)
                line.send_prepare(known[shape], sql.encode(), shape[1])
                expected.append(shape)
            if name := known.get(shape):
                line.send_query_prepared(name, data, converter.formats, Format.BINARY)
            else:
                line.send_query_params(sql.encode(), data, shape[1], converter.formats, Format.BINARY)
            expected.append(None)
        return expected

    def _collect(self, results: list[PGresult], patience: float | None) -> None:
        line = self.pgconn
        while line.flush():  # it must read as it writes, or both ends could fill up and wait
            self._await(selectors.EVENT_READ | selectors.EVENT_WRITE, patience)
        while True:
            while line.is_busy():
                self._await(selectors.EVENT_READ, patience)
            if (result := line.get_result()) is None:
                if self.closed:
                    raise psycopg.OperationalError("the connection was lost")
            elif result.status == ExecStatus.PIPELINE_SYNC:
                return
            else:
                results.append(result)

    def _await(self, events: int, patience: float | None) -> None:
        with _Selector() as selector:
            selector.register(self.pgconn.socket, events)
            if not selector.select(patience):
                raise SilenceError(f"it gave no answer for {patience:g} seconds")
        self.pgconn.consume_input()

    def _answer(self, result: PGresult) -> Answer:
        if not result.ntuples:
            return Answer([], result.command_tuples or 0)
        self._converter.set_pgresult(result)
        return Answer(self._converter.load_rows(0, result.ntuples, tuple), result.ntuples)


def _raise_any(results: list[PGresult]) -> None:
    for result in results:
        if result.status == ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result)
