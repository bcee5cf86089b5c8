"""Recovering the structure of a result that a tool handed over as text."""

from collections.abc import Iterable
from typing import Any

from longshadow.core.model import limits
from longshadow.core.model.errors import LimitError
from longshadow.core.text.data import nested_json, plain_data
from longshadow.core.text.patterns import compiled

_YAML_START = r"(?:---\n)?(?:- |[\w ]{1,40}:(?: |\n))"
_JOINED_LIST = r"(?:[a-z][\w@.+-]{0,200}+, ){1,200}+[a-z][\w@.+-]{0,200}+"
_ODD_ESCAPE = r"\\[^\\'\"nrtxuU]"
_LARGEST_LITERAL = 2 * limits.MIB
_FAILURE = (
    r"(?i)\W{0,3}(?:(?:\w*(?:error|exception)|fail(?:ed|ure)|declined|denied)\b ?[:.!,-]|traceback \(|"
    r"(?:failed|unable) to |could not |(?:the |your )?\w+ (?:has |was )?(?:failed|declined|rejected)\b|"
    r"insufficient |(?:error|failed|declined)\Z)"
)
_OUTCOMES = ("success", "ok", "iserror", "error", "status")
_NO_ERROR = ("", "none", "null", "false", "0", "~", "[]", "{}")
_FAILED_STATES = ("error", "failed", "failure", "declined", "rejected", "denied")


def structured(text: str) -> Any:
    """The lists and mappings in JSON, a Python literal or YAML; None for anything else."""
    start = text.lstrip()[:1]
    if start in ("{", "["):
        data = nested_json(text)
        return plain_data(data) if data is not None else _python_literal(text)
    return _yaml(text) if compiled(_YAML_START).match(text) else None


def _python_literal(text: str) -> Any:
    import ast

    if len(text) > _LARGEST_LITERAL or compiled(_ODD_ESCAPE).search(text.replace("\\\\", "")):
        return None
    try:
        return plain_data(ast.literal_eval(text.strip()))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return _yaml(text)  # a repr with calls in it, such as datetime(...), is still a flow collection


def _yaml(text: str) -> Any:
    """Built from parser events, so that no alias is expanded, no tag is run and nesting is bounded."""
    import yaml

    stack: list[list[Any]] = [[]]
    try:
        for event in yaml.parse(text, Loader=yaml.CSafeLoader):
            if isinstance(event, yaml.ScalarEvent | yaml.AliasEvent):
                value = getattr(event, "value", "")
                stack[-1].append(value.split(", ") if compiled(_JOINED_LIST).fullmatch(value) else value)
            elif isinstance(event, yaml.CollectionStartEvent):
                stack.append([])
                if len(stack) > limits.NESTING:
                    raise limits.nested_too_deeply()
            elif isinstance(event, yaml.MappingEndEvent):
                items = stack.pop()
                stack[-1].append(_records(zip(map(str, items[::2]), items[1::2], strict=True)))
            elif isinstance(event, yaml.SequenceEndEvent):
                stack[-2].append(stack.pop())
    except yaml.YAMLError:
        return None
    comments = compiled(r"(?m)^[ ]?#.*").findall(text)
    data = stack[0][0] if len(stack[0]) == 1 else stack[0]
    return [data, {"comment": "\n".join(comments)}] if comments else data


def _records(pairs: Iterable[tuple[str, Any]]) -> Any:
    """One mapping, or several where the text repeats its keys."""
    records: list[dict[str, Any]] = [{}]
    for key, value in pairs:
        if key in records[-1]:
            records.append({})
        records[-1][key] = value
    return records if len(records) > 1 else records[0]


def reports_failure(content: Any) -> bool:
    """Whether a result says that the call failed, though nobody flagged it."""
    if isinstance(content, str):
        try:
            data = structured(content) if len(content) < 4096 else None
        except LimitError:
            return False
        is_json = data is not None and content.lstrip()[:1] in ("{", "[")
        opens_with_it = not is_json and compiled(_FAILURE).match(content[:200].strip()) is not None
        return opens_with_it or (isinstance(data, dict | list) and reports_failure(data))
    if isinstance(content, list) and len(content) == 1 and isinstance(content[0], dict):
        return content[0].get("type") == "text" and reports_failure(content[0].get("text"))
    if not isinstance(content, dict):
        return False
    # YAML's scalars arrive as text.
    said = {str(key).lower(): str(value).lower() for key, value in content.items() if str(key).lower() in _OUTCOMES}
    refused = "false" in (said.get("success"), said.get("ok")) or said.get("iserror") == "true"
    return refused or said.get("error", "") not in _NO_ERROR or said.get("status") in _FAILED_STATES
