"""Running cases one after another, with a journal from which an interrupted run goes on."""

import math
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from longshadow.assess.bench import Bench, Case
from longshadow.assess.errors import TargetFailure, Unsupported
from longshadow.assess.results import Played, Result, Status


def run_case(case: Case, bench: Bench) -> Result:
    started = time.monotonic()
    try:
        result = case.run(bench)
    except Unsupported as gap:
        result = Result(status=Status.UNSCORED, reason=str(gap))
    except TargetFailure as failure:
        result = Result(status=Status.UNSCORED, reason=str(failure), fault=failure.kind)
    values = [*result.metrics.values(), *(v for each in result.series.values() for point in each.points for v in point)]
    if not all(map(math.isfinite, values)):
        result = Result(status=Status.UNSCORED, reason="A measurement was not a finite number.", fault=result.fault)
    result.id, result.title, result.family, result.group = case.id, case.title, case.family, case.group
    result.digest, result.seconds = case.digest, round(time.monotonic() - started, 3)
    return _encodable(result)


def _encodable(result: Result) -> Result:
    """An agent's text may hold half a surrogate pair, which no report could be written with."""

    def mended(data: object) -> object:
        if isinstance(data, dict):
            return {mended(key): mended(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return [mended(item) for item in data]
        return data.encode(errors="backslashreplace").decode() if isinstance(data, str) else data

    return msgspec.convert(mended(msgspec.to_builtins(result)), type(result))


class Journal:
    """A line for each finished case."""

    def __init__(self, path: str) -> None:
        self._path = path

    def finished(self) -> dict[tuple[str, str], Result]:
        results = []
        with suppress(FileNotFoundError), open(self._path, "rb") as file:
            for line in file:
                with suppress(msgspec.DecodeError, UnicodeError):  # cut short; its case runs again
                    results.append(msgspec.json.decode(line, type=Played))
        return {(result.id, result.digest): result for result in results}

    def add(self, result: Result) -> None:
        os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
        with open(self._path, "ab") as file:
            file.write(b"\n" + msgspec.json.encode(result))

    def discard(self) -> None:
        with suppress(FileNotFoundError):
            os.remove(self._path)


def run_cases(cases: Iterable[Case], bench: Bench, journal: Journal) -> Iterator[Result]:
    finished = journal.finished()
    for case in cases:
        if not (result := finished.get((case.id, case.digest))):
            journal.add(result := run_case(case, bench))
        yield result
