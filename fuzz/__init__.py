"""Fuzzing of the parsers that Longshadow has written itself. docs/internals/architecture.md says how to run it.

Each harness has `SEEDS`, a `mutate` that knows the input's shape, and a `check` that raises if a property fails.
None imports atheris, so the tests run the same checks.
"""

from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "longshadow"
HARNESSES = {
    "transcripts": "transcripts",
    "shell": "effects/shell",
    "policy": "policy",
    "envelope": "link",
    "relay": "integrations/mcp",
}
"""Each with the folder of the code that it is aimed at."""
