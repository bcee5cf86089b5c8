"""Bounds on input, all far above real use. docs/limits.md says what happens past each."""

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
