"""Reading a stretch of a transcript, with what came just before it in mind."""

import zlib
from contextlib import suppress
from io import BufferedReader

from longshadow.core.model.events import Context, Event, Usage
from longshadow.integrations.hooks import tail
from longshadow.integrations.hooks.dialect import Dialect
from longshadow.transcripts.runs import ClientReader, Timeline

_MOST_PREPARED = 16


def checksum_before(file: BufferedReader, offset: int) -> int:
    start = file.seek(max(0, offset - 256))
    return zlib.crc32(file.read(offset - start))


class _Reading:
    """A reader that has been shown the lines just before `offset`."""

    def __init__(self, file: BufferedReader, offset: int, actor: str, dialect: Dialect) -> None:
        self.timeline = Timeline(id_prefix=f"{offset}-")
        self.reader: ClientReader = dialect.transcripts.Reader(self.timeline)
        for opening in dialect.opening_records:
            self.reader.feed(opening)
        self._actor, self._sees_all = actor, tail.seek_before(file, offset) == 0
        self.repeats: set[int] = set()
        self.headless: set[int] = set()
        self.position, self.damaged = file.tell(), 0
        self.read_to(offset, file, dialect)
        self.damaged, self.before = 0, {id(entry): entry.event for entry in self.timeline.entries}

    def read_to(self, until: int, file: BufferedReader, dialect: Dialect) -> None:
        file.seek(self.position)
        for start, end, record in tail.lines(file):
            if start >= until:
                break
            self.timeline.line, self.position = start, end
            self.damaged += record is None
            if record and (self._actor or not dialect.is_foreign(record)):
                self.reader.feed(record)
                if not self._sees_all and dialect.repeats_history(record):
                    self.repeats.add(start)
                if dialect.may_hide_a_pipe(record):
                    self.headless.add(start)


_prepared: dict[tuple[str, str, type], tuple[int, int, _Reading]] = {}


def prepare(path: str, offset: int, actor: str, dialect: Dialect) -> None:
    """Looking back is most of a stride's cost, so a resident process does it while the model thinks."""
    with suppress(OSError), open(path, "rb") as file:
        _prepared[path, actor, type(dialect)] = (
            offset,
            checksum_before(file, offset),
            _Reading(file, offset, actor, dialect),
        )
    if len(_prepared) > _MOST_PREPARED:
        del _prepared[next(iter(_prepared))]


def _reading_at(file: BufferedReader, offset: int, actor: str, dialect: Dialect) -> _Reading:
    ready = _prepared.pop((file.name, actor, type(dialect)), None)
    if ready and ready[:2] == (offset, checksum_before(file, offset)):
        return ready[2]
    return _Reading(file, offset, actor, dialect)


class Stride:
    """The events of the lines that start from `offset` on, and before `until`."""

    def __init__(self, file: BufferedReader, offset: int, until: int, actor: str, dialect: Dialect) -> None:
        reading = _reading_at(file, offset, actor, dialect)
        reading.read_to(until, file, dialect)
        reading.reader.finish()
        self.start, self.end, self.until = offset, max(offset, reading.position), until
        self.damaged, self.calls = reading.damaged, reading.timeline.calls
        self.events: list[Event] = []
        self.headless: set[int] = set()
        """The places, in `events`, of those from a run that could be piped to."""
        for entry in reading.timeline.settled():
            event, earlier = entry.event, reading.before.get(id(entry))
            if isinstance(event, Usage) and isinstance(earlier, Usage) and event != earlier:
                # The count for a reply grows as its lines are written.
                read, written = event.input_tokens - earlier.input_tokens, event.output_tokens - earlier.output_tokens
                self.events.append(Usage(read, written, event.cost - earlier.cost))
            elif entry.line >= self.start and (entry.line not in reading.repeats or isinstance(event, Context)):
                self.headless |= {len(self.events)} if entry.line in reading.headless else set()
                self.events.append(event)
