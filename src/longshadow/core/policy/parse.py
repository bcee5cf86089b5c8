"""From TOML text to a policy, refusing anything that the schema does not know."""

import re
import tomllib
from collections.abc import Collection, Iterable
from typing import Any

import msgspec

from longshadow.core.model.errors import PolicyError
from longshadow.core.policy.commands import fault_in_pattern
from longshadow.core.policy.schema import Policy
from longshadow.core.policy.trust import fault_in_address

_HOST = re.compile(r"(?:https?://)?(?:\*\.)?[\w-]+(?:\.[\w-]+)*(?::\d+)?(?:/[^\s*?#]*)?")

# tomllib's time and memory grow with the square of a dotted key's length.
_KEY_PARTS = 32
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{_KEY_PARTS}}}""")


def parse_policy(text: str, file: str, rule_names: Collection[str]) -> Policy:
    """Raises PolicyError, naming the file, the key and what to write instead."""
    data = read_toml(text, file)
    try:
        policy = msgspec.convert(data, Policy)
    except msgspec.ValidationError as error:
        raise PolicyError(f"{file}: {fault_in(data, Policy) or error}") from None
    for name in policy.rules:
        if name not in rule_names:
            raise PolicyError(f"{file}: rules.{name}: no such rule. {suggestion(name, rule_names)}")
    for host in policy.trust.hosts:
        if not _HOST.fullmatch(host):
            forms = '"example.com", "*.example.com" or "example.com/path"'
            raise PolicyError(f"{file}: trust.hosts: {host!r} is not a host. Write {forms}.")
    for address in policy.trust.addresses:
        if fault := fault_in_address(address):
            raise PolicyError(f"{file}: trust.addresses: {address!r} is not an address. {fault}.")
    for key, patterns in msgspec.structs.asdict(policy.commands).items():
        for pattern in patterns:
            if fault := fault_in_pattern(pattern):
                raise PolicyError(f"{file}: commands.{key}: {pattern!r} is not a command pattern: {fault}.")
    return policy


def read_toml(text: str, file: str) -> dict[str, Any]:
    """Raises PolicyError."""
    if long_key := _LONG_KEY.search(text):
        line = text.count("\n", 0, long_key.start()) + 1
        raise PolicyError(f"{file}: line {line} has a name of more than {_KEY_PARTS} dotted parts")
    try:
        data = tomllib.loads(text)
        repr(data)  # A message must be able to show any value.
    except tomllib.TOMLDecodeError as error:
        raise PolicyError(f"{file}: not valid TOML: {error}") from None
    except RecursionError:
        raise PolicyError(f"{file}: not valid TOML: it is nested too deeply") from None
    except ValueError:
        raise PolicyError(f"{file}: not valid TOML: a number has too many digits") from None
    return data


def suggestion(word: str, choices: Iterable[str]) -> str:
    from difflib import get_close_matches

    known = sorted(choices)
    close = get_close_matches(word, known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."


def fault_in(data: dict[str, Any], schema: type) -> str | None:
    """msgspec's own message hides the keys of tables and offers no suggestion."""
    from msgspec import inspect as types

    def walk(value: Any, expected: types.Type, key: str) -> str | None:
        if isinstance(expected, types.UnionType):
            expected = next(member for member in expected.types if not isinstance(member, types.NoneType))
        children: list[tuple[Any, types.Type, str]] = []
        prefix = f"{key}." if key else ""
        match expected:
            case types.StructType() | types.DictType() if not isinstance(value, dict):
                return f"{key}: expected a table. Write it as [{key}]."
            case types.StructType():
                fields = {field.encode_name: field.type for field in expected.fields}
                if unknown := [name for name in value if name not in fields]:
                    return f"{prefix}{unknown[0]}: unknown key. {suggestion(unknown[0], fields)}"
                children = [(item, fields[name], prefix + name) for name, item in value.items()]
            case types.DictType():
                children = [(item, expected.value_type, prefix + name) for name, item in value.items()]
            case types.VarTupleType() if not isinstance(value, list):
                return f"{key}: expected a list. Write [{msgspec.json.encode(value).decode()}]."
            case types.VarTupleType():
                children = [(item, expected.item_type, key) for item in value]
            case types.EnumType() | types.LiteralType():
                choices = list(map(str, expected.cls if isinstance(expected, types.EnumType) else expected.values))
                if value not in choices:
                    return f"{key}: {value!r} is not allowed. {suggestion(str(value), choices)}"
            case types.BoolType() if not isinstance(value, bool):
                return f"{key}: {value!r} is not allowed. Write true or false, without quotes."
            case types.StrType() if not (isinstance(value, str) and value):
                return f"{key}: {value!r} is not allowed. Write some text in quotes."
            case types.IntType() | types.FloatType():
                whole, least = isinstance(expected, types.IntType), expected.ge or 0
                if type(value) not in ((int,) if whole else (int, float)) or not value >= least:
                    number = "whole number" if whole else "number"
                    return f"{key}: {value!r} is not allowed. Write a {number} from {least} up, without quotes."
                if expected.le is not None and value > expected.le:
                    return f"{key}: {value!r} is too large. The most is {expected.le:,.0f}."
        return next(filter(None, (walk(*child) for child in children)), None)

    return walk(data, types.type_info(schema), "")
