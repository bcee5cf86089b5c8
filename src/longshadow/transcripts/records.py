"""From a file's bytes to its JSON records, within the limits."""

import codecs
import gzip
import json
import os
import re
import sys
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from typing import Any, BinaryIO

from longshadow.core.model import limits
from longshadow.core.model.errors import LimitError, LongshadowError
from longshadow.transcripts.fields import check_nesting, mend_surrogates, parse, too_deep
from longshadow.transcripts.runs import Problem

PACKING_RATIO = 250
"""Transcripts shrink 5 to 30 times. Applies once more has been unpacked than the largest result could explain."""
DAMAGED_DOCUMENTS = 20
"""In pretty-printed JSON, where each search for the next record costs a pass over the file."""

_CHUNK = 1 << 16
_ZSTANDARD = b"\x28\xb5\x2f\xfd"
_ZSTANDARD_BITE = 512
"""Packed bytes at a time. They can unpack to 16 MiB at the most."""
_OTHER_PACKING = {b"PK\x03\x04": "zip", b"\xfd7zX": "xz", b"BZh9": "bzip2"}
_VISIBLE = re.compile(r"\S")
_RECORD_START = re.compile(r"^[\[{]", re.MULTILINE)


class UnreadableError(LongshadowError):
    """The rest of the file cannot be read."""


class Line:
    """One record, parsed only when it is asked for."""

    __slots__ = ("_data", "_value", "number", "size")

    def __init__(self, number: int, data: bytes | None, value: Any = None) -> None:
        self.number, self.size = number, len(data or b"")
        self._data = data
        self._value = value

    def value(self, source: str) -> Any:
        """The record, or a Problem."""
        if self._data is not None:
            try:
                self._value = parse(self._data)
            except (ValueError, LimitError) as error:
                self._value = Problem(source, self.number, _describe(error))
            self._data = None
        return self._value


def records(source: str, until: int | None = None) -> Generator[Line, None, None]:
    """The records of a JSON Lines file or of pretty-printed JSON. A fault of the whole file comes last, as line 0.

    With `until`, only those in that many bytes, after unpacking.
    """
    try:
        with nullcontext(sys.stdin.buffer) if source == "-" else open(source, "rb") as file:
            if source != "-" and os.fstat(file.fileno()).st_size > limits.FILE_BYTES:
                raise _too_large("the file", limits.FILE_BYTES)
            yield from _records(source, _lines(unpacked(file, until)))
    except (OSError, EOFError, ValueError, zlib.error, LongshadowError) as error:
        yield Line(0, None, Problem(source, 0, _describe(error)))


def _describe(error: Exception) -> str:
    match error:
        case json.JSONDecodeError():
            if error.msg.startswith("Unterminated") or error.pos >= len(error.doc.rstrip()):
                return "not valid JSON: it is cut short"
            return f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
        case UnicodeDecodeError():
            return "not UTF-8 text; save the file as UTF-8"
        case EOFError():
            return "the gzip data ends early; the file is truncated"
        case gzip.BadGzipFile() | zlib.error():
            return f"the gzip data is damaged ({error})"
        case OSError():
            return f"cannot be read: {error.strerror or error}"
    return str(error)


def _too_large(what: str, limit: int) -> LimitError:
    return LimitError(f"{what} is larger than the limit of {limit / limits.MIB:g} MiB")


class _Rewound:
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, file: BinaryIO) -> None:
        self._head = head
        self._file = file
        self.consumed = 0

    def read(self, size: int, /) -> bytes:
        data, self._head = self._head[:size], self._head[size:]
        data += self._file.read(size - len(data))
        self.consumed += len(data)
        return data

    def seek(self, offset: int, /) -> int:
        raise OSError("cannot seek")


def unpacked(file: BinaryIO, until: int | None = None) -> Iterator[bytes]:
    """Raises OSError, EOFError, zlib.error or LongshadowError."""
    magic = file.read(4)
    if magic in _OTHER_PACKING:
        raise UnreadableError(f"compressed with {_OTHER_PACKING[magic]}; unpack it first, or use gzip or Zstandard")
    packed = _Rewound(magic, file)
    read = gzip.GzipFile(fileobj=packed, mode="rb").read1 if magic.startswith(b"\x1f\x8b") else packed.read
    size = 0
    for chunk in _zstandard(packed) if magic == _ZSTANDARD else iter(lambda: read(_CHUNK), b""):
        if not size and (chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in chunk[:2]):
            raise UnreadableError("UTF-16 text or binary data; save the file as UTF-8")
        size += len(chunk)
        if size > limits.FILE_BYTES:
            raise _too_large("the unpacked file", limits.FILE_BYTES)
        if size > 2 * limits.TEXT_CHARS and size > PACKING_RATIO * packed.consumed:
            raise LimitError(f"the data unpacks to more than {PACKING_RATIO} times its size")
        if until is not None and size >= until:
            yield chunk[: len(chunk) - (size - until)]
            return
        yield chunk


def _zstandard(packed: _Rewound) -> Iterator[bytes]:
    """Frame by frame, since the library's stream reader takes a truncated file for a whole one."""
    import zstandard

    decompressor, frame = zstandard.ZstdDecompressor(), None
    while data := packed.read(_ZSTANDARD_BITE):
        while data:
            frame = frame or decompressor.decompressobj()
            try:
                chunk = frame.decompress(data)
            except zstandard.ZstdError as error:
                raise UnreadableError(f"the Zstandard data is damaged ({error})") from None
            yield from (chunk[at : at + _CHUNK] for at in range(0, len(chunk), _CHUNK))
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise UnreadableError("the Zstandard data ends early; the file is truncated")


def _lines(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Numbered lines, without the blank ones."""
    number, size = 1, 0
    unfinished: list[bytes] = []
    for chunk in chain(chunks, [b"\n"]):
        if not size and chunk.isspace():
            number += chunk.count(b"\n")
            continue
        *finished, rest = chunk.split(b"\n")
        if size + len(finished[0] if finished else rest) > limits.RECORD_BYTES:
            raise _too_large(f"line {number}", limits.RECORD_BYTES)
        if finished:
            finished[0] = b"".join([*unfinished, finished[0]])
            unfinished, size = [], 0
        for line in finished:
            # Files joined with `cat` have a byte-order mark in the middle too.
            line = line.removeprefix(codecs.BOM_UTF8)
            if line and not line.isspace():
                yield number, line
            number += 1
        unfinished.append(rest)
        size += len(rest)


def _records(source: str, lines: Iterator[tuple[int, bytes]]) -> Iterator[Line]:
    opening = next(lines, None)
    if opening is None:
        raise UnreadableError("the file is empty")
    head, record = [opening], Line(*opening)
    if isinstance(record.value(source), Problem) and opening[1].lstrip().startswith((b"{", b"[")):
        # Either JSON spread over lines, or JSON Lines whose first line is damaged.
        head += filter(None, (next(lines, None), next(lines, None)))
        if not all(isinstance(Line(*line).value(source), dict) for line in head[1:]):
            yield from _documents(source, _rejoin(chain(head, lines)))
            return
    yield record
    for number, data in chain(head[1:], lines):
        yield Line(number, data)


def _rejoin(lines: Iterable[tuple[int, bytes]]) -> str:
    document, at = bytearray(), 1
    for number, data in lines:
        if len(document) + number - at + len(data) > limits.RECORD_BYTES:
            raise _too_large("the JSON document", limits.RECORD_BYTES)
        document += b"\n" * (number - at) + data
        at = number
    return mend_surrogates(document.decode())


def _documents(source: str, document: str) -> Iterator[Line]:
    """One or more pretty-printed values, as `jq` and the console span exporter write them."""
    decode = json.JSONDecoder().raw_decode
    number, counted, damaged = 1, 0, 0
    found = _VISIBLE.search(document)
    while found:
        start = found.start()
        number += document.count("\n", counted, start)
        counted = start
        try:
            value, end = decode(document, start)
            check_nesting(value)
        except RecursionError:
            raise too_deep() from None
        except json.JSONDecodeError as error:
            yield Line(error.lineno, None, Problem(source, error.lineno, _describe(error)))
            if (damaged := damaged + 1) >= DAMAGED_DOCUMENTS:
                raise UnreadableError(f"gave up after {damaged} damaged records") from None
            found = _RECORD_START.search(document, max(error.pos, start + 1))
        else:
            yield Line(number, None, value)
            found = _VISIBLE.search(document, end)
