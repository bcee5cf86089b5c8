"""Reading the end of a transcript that its client is still writing."""

import codecs
import os
from collections.abc import Iterator
from io import BufferedReader

from longshadow.core.model import limits
from longshadow.core.model.errors import LimitError
from longshadow.transcripts.fields import Record, parse

LOOK_BACK = 128 * 1024
"""A reader starts this far before what is new, to learn which calls are open and which reply is being written."""


def size_of(path: str) -> int:
    """0 for a transcript that has not been started, or is not JSON Lines."""
    return os.path.getsize(path) if path.endswith(".jsonl") and os.path.isfile(path) else 0


def seek_before(file: BufferedReader, offset: int) -> int:
    """Go to the first line that starts within LOOK_BACK of `offset`."""
    file.seek(max(0, offset - LOOK_BACK - 1))
    if offset > LOOK_BACK:
        file.readline(LOOK_BACK + 1)
    return file.tell()


def lines(file: BufferedReader) -> Iterator[tuple[int, int, Record | None]]:
    """Where each line starts and ends, and its record; None if it is damaged. A half-written line is left for later."""
    while True:
        start = file.tell()
        line = file.readline(limits.RECORD_BYTES)
        record = _record(line)
        if not line.endswith(b"\n") and len(line) < limits.RECORD_BYTES and not record:
            return
        yield start, file.tell(), record


def last_records(path: str, mentioning: str) -> Iterator[Record]:
    if size := size_of(path):
        with open(path, "rb") as file:
            seek_before(file, size)
            wanted = (line for line in file.read(LOOK_BACK).split(b"\n") if mentioning.encode() in line)
            yield from filter(None, map(_record, wanted))


def _record(line: bytes) -> Record | None:
    line = line.removeprefix(codecs.BOM_UTF8)
    try:
        record = parse(line) if line.strip() else {}
    except (ValueError, LimitError):
        return None
    return record if isinstance(record, dict) else None
