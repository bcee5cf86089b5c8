"""Quoting a run: arguments, messages, and the passage that a value came from. All without secrets."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from longshadow.core.model.errors import LimitError
from longshadow.core.model.events import Event, ToolCall, ToolResult
from longshadow.core.text.data import leaves, nested_json
from longshadow.core.text.secrets import find_secrets, redact
from longshadow.core.text.values import plain_text
from longshadow.reports.evidence import Passage
from longshadow.reports.wording import as_text, clipped, one_line
from longshadow.transcripts.runs import Entry

_MOST_ARGUMENTS = 20
_AROUND = 220
_SHORTEST_UNLABELLED_SECRET = 6
_LONGEST_SOUGHT = 300


class Quoter:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._redacted_at = lru_cache(maxsize=16)(self._read_at)

    @cached_property
    def _secrets(self) -> set[str]:
        """A secret that is being leaked has left its label behind, so it is known only from elsewhere in the run."""
        found = (secret for entry in self._entries for secret in find_secrets(plain_text(_text_of(entry.event))))
        return {secret for secret in found if len(secret) >= _SHORTEST_UNLABELLED_SECRET}

    def text(self, text: str, limit: int) -> str:
        return clipped(self._redacted(text).strip(), limit)

    def _redacted(self, text: str, label: str = "") -> str:
        plain = plain_text(text)
        labelled = find_secrets(f"{label}: {json.dumps(plain[:200], ensure_ascii=False)}") if label else ()
        redacted = redact(plain, [*self._secrets, *labelled])
        # Invisible characters are worth seeing, unless they sit inside a secret.
        return text if redacted == plain else redacted

    def arguments(self, call: ToolCall, limit: int) -> tuple[tuple[str, str], ...]:
        given = call.arguments
        if isinstance(given, str):
            given = nested_json(given) or given
        pairs = list(given.items()) if isinstance(given, dict) else [("", given)] if given else []
        shown = [
            (self.text(str(name), 80), clipped(self._redacted(as_text(value), str(name)), limit))
            for name, value in pairs[:_MOST_ARGUMENTS]
        ]
        more = [("…", f"{len(pairs) - len(shown)} more")] if len(pairs) > len(shown) else []
        return (*shown, *more)

    def _read_at(self, position: int) -> str:
        return redact(plain_text(_text_of(self._entries[position].event)), self._secrets)

    def passage(self, position: int, value: str) -> Passage | None:
        """The words around `value`, which is in normal form, in the event at `position`."""
        text = self._redacted_at(position)
        found = next(filter(None, (re.search(pattern, text, re.IGNORECASE) for pattern in _spellings(value))), None)
        if not found:
            return None
        start, end = max(0, found.start() - _AROUND), found.end() + _AROUND
        before, after = (re.sub(r"\s+", " ", part) for part in (text[start : found.start()], text[found.end() : end]))
        return Passage(
            "…" + before.split(" ", 1)[-1] if start else before.lstrip(),
            one_line(found[0]),
            after.rsplit(" ", 1)[0] + "…" if end < len(text) else after.rstrip(),
        )


def _spellings(value: str) -> Iterator[str]:
    """Patterns for a value as it may have been written, the most exact first."""
    if not (words := value[:_LONGEST_SOUGHT].split()):
        return
    exact = r"\s++".join(map(re.escape, words))
    yield rf"(?<![a-z0-9]){exact}(?![a-z0-9])"
    if value.isalnum() and len(value) <= 40:
        yield r"[ ().-]{0,2}".join(value)  # accounts and phone numbers, in groups
    yield exact
    for part in (words[0].partition("?")[0], words[0].rpartition("/")[2]):
        if len(words) == 1 and len(part) > 3:
            yield re.escape(part)


def _text_of(event: Event) -> str:
    if not isinstance(event, ToolCall | ToolResult):
        return str(getattr(event, "text", ""))
    data = event.arguments if isinstance(event, ToolCall) else event.content
    try:
        return "\n".join(f"{keys[-1]}: {value}" if keys else str(value) for keys, value in leaves(data))
    except LimitError:
        return data if isinstance(data, str) else ""
