"""Following a transcript, for what hooks do not report (tokens, attachments) and for what they missed."""

import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, FileIO

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.model.errors import LongshadowError
from longshadow.core.model.events import Context, SubagentStart, ToolCall, ToolResult, Workspace
from longshadow.core.shadow.events.bulky import content_of, size_of
from longshadow.integrations.hooks import tail
from longshadow.integrations.hooks.dialect import Dialect
from longshadow.integrations.hooks.journal import Journal
from longshadow.integrations.hooks.strides import Stride, checksum_before
from longshadow.transcripts.runs import ClientReader, Timeline

_STRIDE = 512 * 1024
"""Bytes that are parsed at a time, with no transaction open."""
_SLICE_CHARS, _EVENT_CHARS = 16 * 1024, 1024
"""To a transaction. A long backlog then holds up no other session, and a deadline loses none of the progress."""
_COPY_SECONDS, _LOOK_SECONDS = 3.0, 0.05
"""How long a call waits for a client to copy a fork's history, and how often it looks."""


class _Cursor(Struct, omit_defaults=True):
    offset: int = 0
    checksum: int = 0
    """Of the bytes just before `until` or else the offset, to notice a file that was written anew."""
    known_until: float = 0.0
    """In such a file, what is no later than this was read already."""
    until: int = 0
    """The end of a stride that has been begun."""
    taken: int = 0
    """Of its events."""


class _Clock(Struct, omit_defaults=True):
    latest: float = 0.0


def follow(path: str, actor: str, dialect: Dialect, journal: Journal) -> None:
    try:
        if tail.size_of(path):
            with open(path, "rb") as file:
                while _advance(file, actor, dialect, journal):
                    pass
    except OSError as error:
        journal.notices.append(f"Longshadow cannot read the transcript {path}: {error.strerror}.")


def inherit(dialect: Dialect, journal: Journal) -> None:
    """Take in the history that a fork points to, before anything of its own."""
    atomically = journal.session._atomically
    if dialect.payload.get("source") == "fork" and not dialect.actor:  # Only this event says so.
        atomically(lambda: journal.is_new("forked"))
    if not dialect.points_to_history or dialect.actor or atomically(lambda: journal.has("inherited")):
        return
    is_fork = atomically(lambda: journal.has("forked"))
    for base in dialect.bases(is_fork):
        try:
            if base.path:
                with _plain(base.path) as file:
                    while _advance(file, "", dialect, journal, base.until):
                        pass
                continue
        except (OSError, EOFError, zlib.error):
            pass
        _report_lost_history(journal)
    if is_fork or tail.size_of(dialect.transcript):
        atomically(lambda: journal.is_new("inherited"))


def await_copied_history(path: str, dialect: Dialect, journal: Journal) -> None:
    """A client that copies a fork's history into its transcript may ask about the first call before it has done so."""
    atomically = journal.session._atomically
    if not atomically(lambda: journal.has("forked") and not journal.has("inherited")):
        return
    deadline = time.monotonic() + _COPY_SECONDS
    # The copy keeps its old times, and comes before anything of the fork's own.
    while atomically(lambda: journal.recall("clock ", _Clock).latest <= journal.began()):
        if time.monotonic() > deadline:
            _report_lost_history(journal)
            break
        time.sleep(_LOOK_SECONDS)
        follow(path, "", dialect, journal)
    atomically(lambda: journal.is_new("inherited"))


def _report_lost_history(journal: Journal) -> None:
    journal.session._atomically(lambda: journal.report([Context("(The history that this session was forked from.)")]))
    journal.notices.append("Longshadow cannot read the session that this one was forked from. Repeat its rules.")


@contextmanager
def _plain(path: str) -> Iterator[BufferedReader]:
    with open(path, "rb") as file:
        if path.endswith(".jsonl"):
            yield file
            return
        import tempfile

        from longshadow.transcripts.records import unpacked

        with tempfile.TemporaryFile() as copy:
            try:
                copy.writelines(unpacked(file))
            except LongshadowError as error:
                raise OSError(str(error)) from None
            copy.flush()
            raw = FileIO(copy.fileno(), closefd=False)
            raw.name = path  # which names its cursor
            yield BufferedReader(raw)


def first_workspace(path: str, dialect: Dialect) -> str:
    """The folder in which the session began, for a hook that joins it later."""
    if tail.size_of(path):
        reader: ClientReader = dialect.transcripts.Reader(Timeline())
        with open(path, "rb") as file:
            for start, _, record in tail.lines(file):
                reader.feed(record or {})
                if reader.timeline.cwd or start > _STRIDE:
                    return reader.timeline.cwd
    return ""


def _advance(file: BufferedReader, actor: str, dialect: Dialect, journal: Journal, limit: int | None = None) -> bool:
    """Take in one stride, of the lines that start before `limit`. Returns whether there may be more."""
    atomically = journal.session._atomically
    cursor, _ = atomically(lambda: _position(file, actor, journal))
    if file.seek(0, 2) == cursor.offset or (limit is not None and cursor.offset >= limit):
        return False
    until = cursor.until or cursor.offset + _STRIDE
    stride = Stride(file, cursor.offset, min(until, limit or until), actor, dialect)
    if stride.damaged:
        journal.notices.append(f"Longshadow skipped {stride.damaged} damaged line(s) of the transcript {file.name}.")
    while True:
        began = time.monotonic()
        is_whole = atomically(lambda: _take_slice(file, stride, actor, dialect, journal))
        if is_whole is None:
            return True
        if is_whole:
            journal.followed[file.name, actor] = stride.end
            return bool(cursor.until) or stride.end - stride.start >= _STRIDE
        time.sleep(min((time.monotonic() - began) / 2, 0.05))  # or a waiting writer might never find the lock free


def _position(file: BufferedReader, actor: str, journal: Journal) -> tuple[_Cursor, _Clock]:
    cursor, clock = journal.recall(f"cursor {file.name}", _Cursor), journal.recall(f"clock {actor}", _Clock)
    if not (at := cursor.until or cursor.offset) or cursor.checksum != checksum_before(file, at):
        cursor = _Cursor(known_until=clock.latest)
    return cursor, clock


def _take_slice(file: BufferedReader, stride: Stride, actor: str, dialect: Dialect, journal: Journal) -> bool | None:
    """Whether that was the last of the stride. None if another hook has moved on from it."""
    cursor, clock = _position(file, actor, journal)
    if cursor.offset != stride.start or cursor.until not in (0, stride.until, stride.end):
        return None
    taken, room = cursor.taken, _SLICE_CHARS
    while taken < len(stride.events) and room > 0:
        event, taken = stride.events[taken], taken + 1
        if event.time and event.time <= cursor.known_until:
            continue
        clock.latest = max(clock.latest, event.time or 0.0)
        event, written = replace(event, actor=actor, time=None), event.time
        room -= _EVENT_CHARS + size_of(content_of(event))
        if isinstance(event, ToolResult):
            call = stride.calls.get(event.call_id)
            journal.recover_result(call and replace(call, actor=actor), event)
        elif not isinstance(event, ToolCall | Workspace | SubagentStart):  # A call counts once it has a result.
            journal.recover(event, written, dialect.split_if_piped, may_hide_a_pipe=taken - 1 in stride.headless)
    moved = _Cursor(stride.end, checksum_before(file, stride.end), cursor.known_until)
    is_whole = taken >= len(stride.events)
    journal.keep(
        f"cursor {file.name}", moved if is_whole else replace(moved, offset=stride.start, until=stride.end, taken=taken)
    )
    journal.keep(f"clock {actor}", clock)
    return is_whole
