"""Bounds on input, all far above real use. docs/reference/limits.md says what happens past each."""

from longshadow.core.model.errors import LimitError

MIB = 1024 * 1024

TEXT_CHARS = 32 * MIB
"""One result."""
MESSAGE_CHARS = 2 * MIB
"""One message from the user or the operator."""
ARGUMENT_CHARS = 4 * MIB
"""One call's arguments, as JSON."""
SHELL_CHARS = 1 * MIB
NESTING = 100
"""Levels of JSON-like data, and of shell syntax."""
TARGETS = 2_000
"""Targets of one call."""
INDEXED_VALUES = 500_000
"""Values and fingerprints taken from one result."""
RECORD_BYTES = 256 * MIB
"""One line of a transcript, or one JSON document."""
FILE_BYTES = 4096 * MIB
"""One transcript, after decompression."""


def nested_too_deeply() -> LimitError:
    return LimitError(f"the data nests more than {NESTING} levels deep")


def check_targets(count: int) -> None:
    if count > TARGETS:
        raise LimitError(f"the call has more than {TARGETS:,} targets")


def check_message(text: str) -> None:
    if len(text) > MESSAGE_CHARS:
        raise LimitError(f"the message is longer than {MESSAGE_CHARS:,} characters, and was not taken in")
