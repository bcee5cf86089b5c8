"""A note's content: text, or JSON-like data kept as JSON. Taking the secrets out, and reading it as prose."""

from collections.abc import Iterator
from typing import Any

import msgspec

from longshadow.core.shadow.index import Hasher
from longshadow.core.text.secrets import REDACTED, find_secrets, redact
from longshadow.core.text.terms import value_terms
from longshadow.core.text.values import plain_text
from longshadow.core.text.vocabulary import Vocabulary
from longshadow.store.notes.model import StoredNote

LONGEST_NOTE = 200_000
_NOT_SECRET = frozenset("max min page next num sync count".split())


def as_json(data: Any) -> str:
    return msgspec.json.encode(data).decode()


def content_of(note: StoredNote) -> Any:
    return msgspec.json.decode(note.text) if note.details.is_json else note.text


def digest_of(content: Any, hasher: Hasher) -> str:
    if isinstance(content, str):
        return hasher.digest(" ".join(content.split()))
    return hasher.digest(b"\0" + msgspec.json.encode(content, order="sorted"))


def prose_of(content: Any) -> str:
    """All that a reader could take from it, in plain form."""
    return plain_text(content if isinstance(content, str) else "\n\n".join(_strings(content)))


def readable(content: Any, key: str) -> str:
    """A reader sees the key too, so one that could say something counts as part of the note."""
    return f"{prose_of(content)}\n\n{plain_text(key)}" if " " in key or value_terms(key) else prose_of(content)


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        for key, item in data.items():
            yield from () if key.isidentifier() and key.isascii() else (key,)
            yield from _strings(item)
    elif isinstance(data, list):
        for item in data:
            yield from _strings(item)
    elif data is not None and not isinstance(data, bool):
        yield str(data)


def secrets_in(content: Any, prose: str, vocabulary: Vocabulary) -> set[str]:
    """Those known by their shape or label, and the values of fields with names such as `password`."""
    return {*find_secrets(prose), *_field_secrets(content, False, vocabulary)}


def _field_secrets(data: Any, is_secret: bool, vocabulary: Vocabulary) -> Iterator[str]:
    if isinstance(data, dict):
        for key, item in data.items():
            words = vocabulary.name_words(key)
            yield from find_secrets(key)
            is_named = vocabulary.has("field.secret", words[-1:]) and _NOT_SECRET.isdisjoint(words)
            yield from _field_secrets(item, is_named, vocabulary)
    elif isinstance(data, list):
        for item in data:
            yield from _field_secrets(item, is_secret, vocabulary)
    elif is_secret and isinstance(data, str | int) and not isinstance(data, bool) and len(str(data)) >= 3:
        yield from {plain_text(str(data))} - {REDACTED}


def without(secrets: set[str], content: Any) -> Any:
    """Text with no secret in it keeps its own spelling."""
    if isinstance(content, dict):
        return {without(secrets, key): without(secrets, item) for key, item in content.items()}
    if isinstance(content, list):
        return [without(secrets, item) for item in content]
    if isinstance(content, str):
        plain = plain_text(content)
        return content if (redacted := redact(plain, secrets)) == plain else redacted
    return REDACTED if str(content) in secrets else content
