"""What the store needs of the SQLite that came with this Python. docs/reference/compatibility.md lists it."""

import sqlite3

from longshadow.core.model.errors import StoreError

_OLDEST = (3, 35)  # RETURNING, and an upsert that names no columns
_OPTIONAL_PARTS = {"no such module: fts5": "FTS5", "no such table: json_each": "the JSON functions"}
_REMEDY = "Run Longshadow on another build of Python, such as uv's or conda-forge's"


def refuse_old_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST:
        needed = ".".join(map(str, _OLDEST))
        raise StoreError(f"the store needs SQLite {needed}, and this Python has {sqlite3.sqlite_version}. {_REMEDY}")


def name_missing_part(error: Exception) -> None:
    """Raises StoreError if SQLite failed for want of an optional part."""
    for sign, part in _OPTIONAL_PARTS.items():
        if str(error).startswith(sign):
            raise StoreError(
                f"the store needs {part}, which this Python's SQLite was built without. {_REMEDY}"
            ) from error
