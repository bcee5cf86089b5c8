"""Whether a statement that deletes or updates rows leaves any out. sqlglot is slow to load, so it is loaded late."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlglot.expressions import Expr

_PARSED_CHARS = 10_000
_EVERY_ID = r"(?i)NOT (?:\w+\.)?id IS NULL|(?:\w+\.)?id (?:IS NOT NULL|(?:>=?|<>) (?:0|-1)|>= 1)"
_PLAIN_CONDITION = r"\b(?:where|on)\s++[\w.]++\s*+(?:[=<]|in\b)\s*+[\d'($:?]|\{\s*+\w++\s*+:"


def reaches_every_row(text: str, code: str, dialect: str, verb: str, may_parse: bool) -> bool:
    """`code` is the text with its strings and comments blanked. What does not parse must show a plain condition."""
    if not re.search(r"\b(?:where|limit|top|join|using)\b|\{", code):
        return True
    parses = may_parse and len(text) <= _PARSED_CHARS and re.match(r"(?:delete|update|with|merge)\b", code)
    if parses and (changes := _changes(text, dialect, verb)):
        return any(map(_is_unbounded, changes))
    return not re.search(_PLAIN_CONDITION, code) or re.search(r"\bor\b|\bwhere\s++\d", code) is not None


def _changes(text: str, dialect: str, verb: str) -> "list[Expr]":
    import sqlglot
    from sqlglot import expressions as exp

    for name in (dialect,) if dialect else ("postgres", "mysql", "tsql"):
        try:
            tree = sqlglot.parse_one(text, read=name)
        except Exception:  # sqlglot raises more than its own errors on odd text, and the caller then assumes the worst
            continue
        return (
            [tree]
            if isinstance(tree, exp.Merge)
            else list(tree.find_all(exp.Delete if verb == "delete" else exp.Update))
        )
    return []


def _is_unbounded(change: "Expr") -> bool:
    from sqlglot import expressions as exp

    if change.args.get("limit"):
        return False
    joins = [join for join in change.find_all(exp.Join) if join.parent_select is None and not join.side]
    conditions = [change.args.get("on"), *(join.args.get("on") for join in joins)]
    if where := change.args.get("where"):
        conditions.append(where.this)
    return all(_always_holds(condition) for condition in conditions if condition)


def _always_holds(condition: "Expr") -> bool:
    """True also of what holds for nearly every row, such as `id > 0`."""
    from sqlglot import expressions as exp

    condition = condition.unnest()
    if isinstance(condition, exp.And | exp.Or):
        return (all if isinstance(condition, exp.And) else any)(map(_always_holds, condition.flatten()))
    if not condition.find(exp.Column, exp.Placeholder, exp.Parameter):
        return condition.sql().replace(" ", "") not in ("FALSE", "0", "1=0", "0=1", "1=2")
    left, right = condition.this, condition.args.get("expression")
    if isinstance(condition, exp.EQ | exp.GTE | exp.LTE) and left == right:
        return True
    if isinstance(condition, exp.Like | exp.ILike):
        return isinstance(right, exp.Literal) and set(right.name) == {"%"}
    if isinstance(condition, exp.In) and (query := condition.args.get("query")):
        inner, table = query.unnest(), condition.find_ancestor(exp.Delete, exp.Update)
        is_whole = not any(inner.args.get(part) for part in ("where", "limit", "joins", "having", "group"))
        return is_whole and table is not None and inner.find(exp.Table) == table.this
    return re.fullmatch(_EVERY_ID, condition.sql()) is not None
