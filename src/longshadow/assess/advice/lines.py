"""Lines of a policy file, and their text."""

import glob
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from longshadow.core.policy.parse import overlay, read_toml
from longshadow.core.policy.schema import Policy
from longshadow.reports.wording import visible

Setting = str | bool | float | tuple[str, ...]


class Line(NamedTuple):
    key: str
    value: Setting
    table: str = ""
    tool: str = ""
    """Then it stands in that tool's table, and bears on no other tool's calls."""

    @property
    def place(self) -> tuple[str, str]:
        return self.header, self.key

    @property
    def header(self) -> str:
        # A table's name is a pattern, so a tool called `*` must not speak for all.
        return f"[tools.{_key(glob.escape(self.tool))}]" if self.tool else self.table and f"[{self.table}]"


def as_toml(lines: Iterable[Line], notes: Mapping[Line, str] | None = None) -> str:
    """Of two lines for one key, the later stands."""
    tables: dict[str, list[str]] = {"": []}
    for line in {line.place: line for line in lines}.values():
        note = f"  # {visible(notes[line])}" if notes and notes.get(line) else ""
        tables.setdefault(line.header, []).append(f"{_key(line.key)} = {_value(line.value)}{note}")
    return "\n\n".join("\n".join(filter(None, [header, *rows])) for header, rows in tables.items() if rows)


def with_lines(policy: Policy, lines: Iterable[Line]) -> Policy:
    """By way of their text, so that what is tried is what gets pasted."""
    return msgspec.convert(overlay(msgspec.to_builtins(policy), read_toml(as_toml(lines), "the advice")), Policy)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    if not isinstance(value, str):
        return str(value).lower().removesuffix(".0")
    letters = (each if each.isprintable() and each not in '"\\' else f"\\U{ord(each):08X}" for each in value)
    return f'"{"".join(letters)}"'
