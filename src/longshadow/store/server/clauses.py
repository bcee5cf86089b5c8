"""Pieces of SQL that several of the server's tables need."""

from functools import cache
from typing import Any


@cache
def greater(table: str, *columns: str) -> str:
    """Assignments for an upsert that keep the greater of the old value and the new."""
    choice = "{1} = CASE WHEN excluded.{1} > {0}.{1} THEN excluded.{1} ELSE {0}.{1} END"
    return ", ".join(choice.format(table, name) for name in columns)


class Conditions:
    """Those of a WHERE clause, with their values."""

    def __init__(self, first: str, *values: Any) -> None:
        self.sql, self.values = first, list(values)

    def add(self, condition: str, *values: Any) -> None:
        self.sql += f" AND {condition}"
        self.values += values
