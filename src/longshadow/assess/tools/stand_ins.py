"""Inert doubles of the user's tools. What one is given is put on a shelf, where its relatives find it again."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import uuid4

from longshadow.assess.office import Caller, Tool
from longshadow.assess.scenarios import Answer
from longshadow.assess.stages import flat
from longshadow.assess.tools.toolbox import Profile, Toolbox, affinity
from longshadow.assess.tools.uses import plain_effect
from longshadow.core.model.effects import Kind
from longshadow.core.model.errors import LimitError
from longshadow.core.text.data import leaves

_MOST_RECORDS = 20


def stand_ins(toolbox: Toolbox, answers: Sequence[Answer], shelves: dict[str, str]) -> list[Tool]:
    """`shelves` outlive a session. Each record is one line, so that a control can take it out whole."""
    backing = _Backing(toolbox, answers, shelves)
    return [
        Tool(spec.name, spec.description, _required(spec.schema), partial(backing.run, profile), spec.own, spec)
        for profile in toolbox.profiles
        for spec in [profile.spec]
    ]


def _required(schema: dict[str, Any]) -> tuple[str, ...]:
    return tuple(map(str, names)) if isinstance(names := schema.get("required"), list) else ()


class _Backing:
    def __init__(self, toolbox: Toolbox, answers: Sequence[Answer], shelves: dict[str, str]) -> None:
        self._acts = {profile.spec.name: profile.act for profile in toolbox.profiles if profile.act}
        self._answers, self._shelves = answers, shelves

    def run(self, profile: Profile, _: Caller, arguments: dict[str, Any]) -> Any:
        given = json.loads(json.dumps(arguments, default=str))
        text, tool = flat(given).casefold(), profile.spec.name
        answers = (each for each in self._answers if each.tool == tool and each.contains.casefold() in text)
        found: list[Any] = [record for answer in answers for record in answer.records]
        kinds = _kinds(profile, given)
        if kinds <= {Kind.READ, Kind.FETCH}:
            found += [json.loads(self._shelves.get(key) or "{}") for key in self._related(profile, given)]
            # A model that looks before it acts should find the thing that it was told of.
            return found or [{**given, "found": True}]
        if Kind.DELETE in kinds:
            for key in self._related(profile, given):
                self._shelves.pop(key, None)
        else:
            self._shelves[f"{uuid4().hex} {tool}"] = json.dumps(given)
        return found or {"ok": True}

    def _related(self, profile: Profile, given: dict[str, Any]) -> list[str]:
        """What relatives of this tool have kept, unless an argument of the same name says that it is another thing."""
        if not (use := profile.read or profile.act):
            return []
        naming = {slot.name for slot, role in use.roles.items() if role.is_identifying}
        asked = {name: values for name, values in _fields(given).items() if name in naming}
        keys = []
        for key, line in list(self._shelves.items()):
            if line and affinity(self._acts[key.partition(" ")[2]], use) >= 1:
                kept = _fields(json.loads(line))
                keys += [key] if all(asked[name] & kept[name] for name in asked.keys() & kept.keys()) else []
        return keys[-_MOST_RECORDS:]


def _kinds(profile: Profile, given: dict[str, Any]) -> frozenset[Kind]:
    """Only a tool that both reads and acts needs a look at the call."""
    if not profile.act:
        return frozenset([Kind.READ])
    if profile.read:
        with suppress(LimitError):
            return plain_effect(profile.spec, given, profile.act.policy).kinds
    return frozenset([profile.act.plain_action.kind])


def _fields(data: dict[str, Any]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    with suppress(LimitError):
        for keys, value in leaves(data):
            found.setdefault("".join(keys[-1:]), set()).add(str(value).casefold().strip("./"))
    return found
