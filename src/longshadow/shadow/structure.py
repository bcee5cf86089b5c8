"""Recovering the structure of a result that a tool handed over as text."""

from typing import Any

from longshadow.effects.data import nested_json, plain_data
from longshadow.model import limits
from longshadow.model.errors import LimitError
from longshadow.shadow.language.sentences import compiled

_YAML_START = r"(?:---\n)?(?:- |[\w ]{1,40}:(?: |\n))"
_ODD_ESCAPE = r"\\[^\\'\"nrtxuU]"
_LARGEST_LITERAL = 2 * limits.MIB
_FAILURE = (
    r"(?i)\W{0,3}(?:(?:\w*(?:error|exception)|fail(?:ed|ure)|declined|denied)\b ?[:.!,-]|traceback \(|(?:failed|unable) to |could not |"
    r"(?:the |your )?\w+ (?:has |was )?(?:failed|declined|rejected)\b|insufficient |(?:error|failed|declined)\Z)"
)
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
                stack[-1].append(getattr(event, "value", ""))
            elif isinstance(event, yaml.CollectionStartEvent):
                stack.append([])
                if len(stack) > limits.NESTING:
                    raise LimitError(f"the data nests more than {limits.NESTING} levels deep")
            elif isinstance(event, yaml.MappingEndEvent):
                items = stack.pop()
                pairs = list(zip(map(str, items[::2]), items[1::2], strict=True))
                # Text that repeats its keys is a run of records.
                stack[-1].append(dict(pairs) if len(dict(pairs)) == len(pairs) else [{k: v} for k, v in pairs])
            elif isinstance(event, yaml.SequenceEndEvent):
                stack[-2].append(stack.pop())
    except yaml.YAMLError:
        return None
    comments = compiled(r"(?m)^[ ]?#.*").findall(text)
    data = stack[0][0] if len(stack[0]) == 1 else stack[0]
    return [data, {"comment": "\n".join(comments)}] if comments else data


def reports_failure(content: Any) -> bool:
    """Whether a result says that the call failed, though nobody flagged it."""
    if isinstance(content, str):
        data = nested_json(content) if len(content) < 4096 else None
        return compiled(_FAILURE).match(content[:200].strip()) is not None if data is None else reports_failure(data)
    if not isinstance(content, dict):
        return False
    refused = content.get("success") is False or content.get("ok") is False or content.get("isError") is True
    return refused or bool(content.get("error")) or str(content.get("status")).lower() in _FAILED_STATES
