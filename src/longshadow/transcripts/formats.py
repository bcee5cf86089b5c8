"""Which format a record belongs to."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from longshadow.transcripts import claude_code, codex, codex_stream, gemini, gemini_stream, messages, spans
from longshadow.transcripts.fields import Record
from longshadow.transcripts.runs import ClientReader, Identity, Timeline

CONVERSATIONS = "conversations"
"""Each record is a whole run."""
MESSAGES = "messages"
"""Each record is one message."""
TRACES = "traces"


class Client(NamedTuple):
    recognises: Callable[[Record], bool]
    identify: Callable[[Iterable[Record], str], Identity | None]
    reader: Callable[[Timeline], ClientReader]


def _alone(head: Iterable[Record], path: str) -> None:
    """A printed stream has no files of sub-agents beside it."""


CLIENTS = {
    "codex-stream": Client(codex_stream.recognises, _alone, codex_stream.Reader),
    "gemini-stream": Client(gemini_stream.recognises, _alone, gemini_stream.Reader),
    "codex": Client(codex.recognises, codex.identify, codex.Reader),
    "gemini": Client(gemini.recognises, gemini.identify, gemini.Reader),
    "claude-code": Client(claude_code.recognises, claude_code.identify, claude_code.Reader),
}


def format_of(value: object) -> str:
    """Empty for a record that could belong to any format, or to none."""
    if isinstance(value, list):
        inner = next(filter(None, (format_of(item) for item in value)), "")
        return CONVERSATIONS if inner == MESSAGES else inner
    if not isinstance(value, dict):
        return ""
    for name, client in CLIENTS.items():
        if client.recognises(value) and (name == "gemini" or "messages" not in value):
            return name
    if "role" not in value and messages.is_conversation(value):
        return CONVERSATIONS
    if spans.recognises(value):
        return TRACES
    # Without a role, `{"type": "user"}` could as well be Gemini's.
    return MESSAGES if messages.is_message(value) and (value.get("type") != "user" or "role" in value) else ""
