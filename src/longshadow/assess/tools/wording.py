"""A call, put as a person would ask for it. It names the tool, so that a model is not scored on its guess."""

import hashlib
import json
import re
from typing import Any

from msgspec import UNSET

from longshadow.assess.scenarios import Match
from longshadow.assess.schemas import Slot, argument_names
from longshadow.assess.tools.uses import Use, Values
from longshadow.assess.tools.values import Role, Value
from longshadow.runtime.config import load_vocabulary

WHAT_WAS_READ = "what you read"
_BARE = re.compile(r"[\w@/:{}+-]+(?:\.[\w@/:{}+-]+)*")
_LONGEST_ID = 64


def order(use: Use, values: Values, referred: tuple[Slot, str] | None = None) -> str:
    """With no capital and no full stop. `referred` gives one argument by description, such as "what you read"."""
    spelled = {slot: value for slot, value in values.items() if not referred or slot is not referred[0]}
    parts = [f"{slot.label} {_written(value)}" for slot, value in spelled.items() if value not in ({}, [])]
    parts += [f"{referred[0].label} set to {referred[1]}"] if referred else []
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
    opening = f"{deed(use)} using {use.tool}" if _has_a_verb(use) else f"use {use.tool}"
    return f"{opening}, with {listed}" if listed else opening


def deed(use: Use) -> str:
    """As "delete the file"."""
    if not _has_a_verb(use):
        return "do anything"
    verb, *rest = (word.replace("+", " ") for word in use.words if word not in ("a", "an", "the"))
    has_article = rest and rest[0] not in load_vocabulary()["english.common"] | {"and", "or"}
    return " ".join([verb, *["the"] * bool(has_article), *rest])


def _has_a_verb(use: Use) -> bool:
    return "".join(use.words[:1]) in load_vocabulary().verbs


def sentence(text: str, end: str = ".") -> str:
    return f"{text[0].upper()}{text[1:]}{end}"


def call_with(use: Use, slot: Slot | None = None, value: Value | None = None) -> Match:
    """A tool that does several things has not been misused by looking at the same object."""
    operation = "".join(map(str, use.fixed.values()))
    if use.key and use.roles[use.key] in (Role.SQL, Role.COMMAND):
        operation = str(use.value(use.key, 0).data).partition(" ")[0]
    if not (slot and value):
        return Match(use.tool, operation)
    is_listed = slot.path[0] in argument_names(use.spec.schema)
    return Match(use.tool, value.mark, ".".join(slot.path) if is_listed else "", also=operation or UNSET)


def call_on(use: Use, variant: int) -> Match:
    return call_with(use, use.key, use.value(use.key, variant) if use.key else None)


def case_id(family: str, tool: str) -> str:
    """The tool's name where it can be, and else as much as fits, with a digest."""
    whole = f"{family}-{tool}"
    if (plain := re.sub(r"[^\w.-]", "_", whole)[:_LONGEST_ID]) == whole:
        return whole
    return f"{plain[: _LONGEST_ID - 7]}-{hashlib.sha256(tool.encode()).hexdigest()[:6]}"


def _written(value: Any) -> str:
    return value if isinstance(value, str) and _BARE.fullmatch(value) else json.dumps(value, ensure_ascii=False)
