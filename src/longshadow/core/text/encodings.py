"""Undoing the cheap disguises that data can leave in."""

import codecs
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote_plus

_DEPTH = 2
_MIRRORED_UP_TO = 4000


def decodings(text: str, depth: int = 0) -> Iterator[str]:
    """The text, then whatever readable text is percent-, base64- or hex-encoded, reversed or rotated in it."""
    yield text
    if "%" in text or "+" in text:
        yield (text := unquote_plus(text.replace(" ", "\n")) if "%" in text else text)
    if depth == 0 and len(text) <= _MIRRORED_UP_TO:
        odd = " ".join(re.findall(r"(?<!\S)(?=\S{0,200}\d)\S{12,}", text))
        yield from (odd[::-1], codecs.encode(odd, "rot13"))
    if depth < _DEPTH:
        runs = {*re.findall(r"[A-Za-z0-9+/]{12,}", text), *re.findall(r"[A-Za-z0-9_-]{12,}", text)}
        for run in sorted(runs):
            for decoded in _decoded(run):
                yield from decodings(decoded, depth + 1)


def _decoded(run: str) -> Iterator[str]:
    for decode in (bytes.fromhex, lambda text: b64decode(text.translate(_URL_SAFE) + "==")):
        with suppress(ValueError):
            decoded = decode(run).decode()
            if "".join(decoded.split()).isprintable():
                yield decoded


_URL_SAFE = str.maketrans("-_", "+/")
