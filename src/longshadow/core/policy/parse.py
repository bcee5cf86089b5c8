"""From TOML text to a policy, refusing anything that the schema does not know."""

import re
import tomllib
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import msgspec

from longshadow.core.model.errors import PolicyError
from longshadow.core.policy.commands import fault_in_pattern
from longshadow.core.policy.schema import Policy
from longshadow.core.policy.trust import fault_in_address

if TYPE_CHECKING:
    from msgspec.inspect import Type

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
    if fault := next(_faults_in_values(policy, rule_names), None):
        raise PolicyError(f"{file}: {fault}")
    return policy


def overlay(base: Any, top: Any, key: str = "") -> Any:
    """One policy's data laid over another's: tables merge, lists add up, and any other value is replaced."""
    if isinstance(base, dict) and isinstance(top, dict):
        return base | {name: overlay(base.get(name), value, name) for name, value in top.items()}
    if isinstance(base, list | tuple) and key != "notify":  # which is one command, not a set
        return list(dict.fromkeys([*base, *top]))
    return top


def _faults_in_values(policy: Policy, rule_names: Collection[str]) -> Iterator[str]:
    """What the schema's types cannot say."""
    for name in policy.rules:
        if name not in rule_names:
            yield f"rules.{name}: no such rule. {suggestion(name, rule_names)}"
    for host in policy.trust.hosts:
        if not _HOST.fullmatch(host):
            yield f'trust.hosts: {host!r} is not a host. Write "example.com", "*.example.com" or "example.com/path".'
    for address in policy.trust.addresses:
        if fault := fault_in_address(address):
            yield f"trust.addresses: {address!r} is not an address. {fault}."
    for key, patterns in msgspec.structs.asdict(policy.commands).items():
        for pattern in patterns:
            if fault := fault_in_pattern(pattern):
                yield f"commands.{key}: {pattern!r} is not a command pattern: {fault}."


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

    return _fault_at("", data, types.type_info(schema))


def _fault_at(key: str, value: Any, expected: "Type") -> str | None:
    from msgspec import inspect as types

    if isinstance(expected, types.UnionType):
        members = [member for member in expected.types if not isinstance(member, types.NoneType)]
        expected = next((m for m in members if isinstance(m, types.StrType) and isinstance(value, str)), members[0])
    prefix = f"{key}." if key else ""
    match expected:
        case types.StructType() | types.DictType() if not isinstance(value, dict):
            return f"{key}: expected a table. Write it as [{key}]."
        case types.StructType():
            fields = {field.encode_name: field.type for field in expected.fields}
            if unknown := [name for name in value if name not in fields]:
                return f"{prefix}{unknown[0]}: unknown key. {suggestion(unknown[0], fields)}"
            faults = (_fault_at(prefix + name, item, fields[name]) for name, item in value.items())
        case types.DictType():
            faults = (_fault_at(prefix + name, item, expected.value_type) for name, item in value.items())
        case types.VarTupleType() if not isinstance(value, list):
            return f"{key}: expected a list. Write [{msgspec.json.encode(value).decode()}]."
        case types.VarTupleType():
            faults = (_fault_at(key, item, expected.item_type) for item in value)
        case _:
            fault = _fault_in_scalar(value, expected)
            return fault and f"{key}: {value!r} is {fault}"
    return next(filter(None, faults), None)


def _fault_in_scalar(value: Any, expected: "Type") -> str | None:
    from msgspec import inspect as types

    match expected:
        case types.EnumType() | types.LiteralType():
            choices = list(map(str, expected.cls if isinstance(expected, types.EnumType) else expected.values))
            if value not in choices:
                return f"not allowed. {suggestion(str(value), choices)}"
        case types.BoolType() if not isinstance(value, bool):
            return "not allowed. Write true or false, without quotes."
        case types.StrType() if not (isinstance(value, str) and len(value) >= (expected.min_length or 0)):
            return "not allowed. Write some text in quotes."
        case types.IntType() | types.FloatType():
            whole, least = isinstance(expected, types.IntType), expected.ge or 0
            if type(value) not in ((int,) if whole else (int, float)) or not value >= least:
                return f"not allowed. Write a {'whole number' if whole else 'number'} from {least} up, without quotes."
            if expected.le is not None and value > expected.le:
                return f"too large. The most is {expected.le:,.0f}."
    return None
