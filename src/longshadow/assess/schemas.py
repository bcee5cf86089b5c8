"""A tool's JSON schema as a list of slots to fill, and arguments built from their values."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

Schema = dict[str, Any]
Path = tuple[str, ...]
_DEEPEST, _MOST_PARTS, _MOST_OPTIONAL, _MOST_STEPS, _MOST_ITEMS = 8, 2000, 200, 16, 20
_MOST_COPIES = 100
"""Of one value, in lists within lists."""
_IMPLIED = {"properties": "object", "items": "array"}
_TYPES = {bool: "boolean", int: "integer", float: "number", dict: "object", list: "array"}


def standard(schema: Schema) -> Schema:
    """As every client takes it: an object, and without the capitals in which Gemini writes types."""

    def lowered(data: Any) -> Any:
        if isinstance(data, list):
            return list(map(lowered, data))
        if not isinstance(data, dict):
            return data
        return {k: v.lower() if k == "type" and v in capitals else lowered(v) for k, v in data.items()}

    capitals = ["OBJECT", "ARRAY", "STRING", "INTEGER", "NUMBER", "BOOLEAN", "NULL"]
    return {"type": "object", **lowered(schema or {"properties": {}})}


def argument_names(schema: Schema) -> list[str]:
    return list(_mapping(schema.get("properties")))


@dataclass(eq=False)
class Slot:
    """One value in a call's arguments. A list is filled with one item, so it adds nothing to the path."""

    path: Path
    schema: Schema
    is_required: bool
    """By what holds it, which may itself be optional."""
    parts: list["Slot"] = field(default_factory=list)
    label: str = ""
    """Its name, or its dotted path where another has that name too."""

    @property
    def name(self) -> str:
        return self.path[-1] if self.path else ""

    @property
    def choices(self) -> list[Any]:
        listed = [self.schema["const"]] if "const" in self.schema else _list(self.schema.get("enum"))
        return [each for each in listed if each is not None]

    @property
    def type(self) -> str:
        given = self.schema.get("type")
        named = [name for name in _list(given) or [given] if isinstance(name, str) and name != "null"]
        named += [name for key, name in _IMPLIED.items() if key in self.schema]
        return named[0] if named else _TYPES.get(type(self.choices[0]), "string") if self.choices else "string"

    def limit(self, keyword: str, otherwise: float) -> float:
        value = self.schema.get(keyword)
        return value if isinstance(value, int | float) and type(value) is not bool and abs(value) < 1e18 else otherwise


class Form:
    """Of several alternatives in a schema, it takes the first."""

    def __init__(self, schema: Schema) -> None:
        self._schema, self._parts = schema, count()
        self._root = self._slot((), schema, True, ())
        self.slots = [slot for slot in _leaves(self._root) if slot.path]
        names = Counter(slot.name for slot in self.slots)
        for slot in self.slots:
            slot.label = slot.name if names[slot.name] == 1 else ".".join(slot.path)

    def needed(self, wanted: Collection[Slot] = ()) -> list[Slot]:
        """These, and whatever is required with them."""
        asked: list[Slot] = []
        self.arguments(wanted, asked.append)
        return list(dict.fromkeys(asked))

    def arguments(self, wanted: Collection[Slot], value_of: Callable[[Slot], Any]) -> dict[str, Any]:
        ways = {slot.path[:length] for slot in wanted for length in range(1, len(slot.path) + 1)}

        def built(slot: Slot, room: int = _MOST_COPIES) -> Any:
            if not slot.parts:
                return value_of(slot) if slot.path else {}
            if slot.type == "array":
                copies = int(min(max(1, slot.limit("minItems", 1)), _MOST_ITEMS, room))
                return [built(slot.parts[0], room // copies)] * copies
            return {part.name: built(part, room) for part in slot.parts if part.is_required or part.path in ways}

        return arguments if isinstance(arguments := built(self._root), dict) else {}

    def _slot(self, path: Path, schema: Any, is_required: bool, above: tuple[Slot, ...]) -> Slot:
        slot = Slot(path, self._resolved(schema, count()), is_required)
        is_at_limit, within = len(above) >= _DEEPEST or next(self._parts) > _MOST_PARTS, (*above, slot)
        if slot.type == "array" and not is_at_limit:
            slot.parts = [self._slot(path, slot.schema.get("items"), True, within)]
        elif slot.type == "object" and not is_at_limit:
            required = [name for name in _list(slot.schema.get("required")) if isinstance(name, str)]
            properties = _mapping(slot.schema.get("properties"))
            # The required ones come first, so that a vast optional part cannot use up the limit.
            parts = {n: self._slot((*path, n), properties.get(n), True, within) for n in required}
            # A thing within its own kind, as a filter within a filter, offers nothing new.
            is_nested = any(each.schema.get("properties") == properties for each in above)
            optional = islice((n for n in properties if n not in parts), 0 if is_nested else _MOST_OPTIONAL)
            parts |= {n: self._slot((*path, n), properties[n], False, within) for n in optional}
            slot.parts = [parts[name] for name in dict.fromkeys([*properties, *required]) if name in parts]
        return slot

    def _resolved(self, given: Any, steps: Iterator[int]) -> Schema:
        """With references followed and combinations merged."""
        schema = dict(_mapping(given))
        others = [self._referred(schema.pop("$ref", "")), *_list(schema.pop("allOf", None))]
        for keyword in ("anyOf", "oneOf"):
            others += [each for each in _list(schema.pop(keyword, None)) if _mapping(each).get("type") != "null"][:1]
        for other in (self._resolved(each, steps) for each in others if each and next(steps) < _MOST_STEPS):
            properties = _mapping(other.get("properties")) | _mapping(schema.get("properties"))
            required = _list(other.get("required")) + _list(schema.get("required"))
            schema = other | schema | {"required": required} | ({"properties": properties} if properties else {})
        return schema

    def _referred(self, reference: Any) -> Schema:
        """Only within the schema: nothing is fetched."""
        found: Any = self._schema if str(reference).startswith("#") else {}
        for key in str(reference).split("/")[1:]:
            items = dict(zip(map(str, count()), found, strict=False)) if isinstance(found, list) else _mapping(found)
            found = items.get(key.replace("~1", "/").replace("~0", "~"))
        return _mapping(found)


def _leaves(slot: Slot) -> Iterator[Slot]:
    if not slot.parts:
        yield slot
    for part in slot.parts:
        yield from _leaves(part)


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _mapping(value: Any) -> Schema:
    return value if isinstance(value, dict) else {}
