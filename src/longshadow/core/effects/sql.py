"""What SQL text would do. Dialects end strings and comments in different places, so every reading counts.

A lexer splits the text and finds the words that change something, in any dialect, CQL and Cypher included. Which rows a
statement reaches takes a parser (`sql_rows`), and only a statement that changes rows pays for loading it.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from longshadow.core.effects.sql_rows import reaches_every_row
from longshadow.core.model import limits
from longshadow.core.model.effects import Action, Activity, Target, TargetType, Trait

_COMMENT = r"/\*(?!!)(?:[^*]|\*(?!/))*+(?:\*/)?"
# A routine's body runs later, if ever.
_ROUTINE = (
    r"(?i:create\s++(?:or\s++replace\s++)?(?:function|procedure))\s(?:[^;$'\"]|'[^';$]{0,200}+'|\"\w{1,64}+\"){0,2000}+"
    r"(?P<body>(?P<tag>\$\w{0,30}+\$)(?:(?!(?P=tag))[\s\S])*+(?P=tag))"
)
_STANDARD = rf"""{_ROUTINE}|'[^']*+'|"[^"]*+"|--[^\n]*+|{_COMMENT}"""
# Each with the characters that make it differ from the standard.
_DIALECTS = (
    ("", "", _STANDARD),
    (
        "mysql",
        "\\#`",
        rf"""{_ROUTINE}|'(?:[^'\\]|\\[\s\S])*+'?|"(?:[^"\\]|\\[\s\S])*+"?|`[^`]*+`|(?:--\s|#)[^\n]*+|{_COMMENT}""",
    ),
    ("postgres", "$", rf"{_STANDARD}|(?P<quote>\$\w{{0,30}}+\$)(?:(?!(?P=quote))[\s\S])*+(?P=quote)?"),
)
_START = (
    r"[\s(;]*+(?:select|with|show|explain|describe|insert|update|delete|drop|truncate|alter|create|grant|revoke|merge|"
    r"replace|begin|call|exec|copy|do(?= \$)|(?:set|use|start|declare|lock)(?=\s[^;]{1,200}+;))[\s;]"
)
_ONLY_TELLS = r"(?:show|describe|desc|help|list|explain(?![\s(\w,]{0,80}\banaly[sz]e\b))\b"
_CHANGES_NOTHING = (
    r"(?:select|with|values|table|from|match|return|unwind|explain|begin|start|commit|end|rollback|savepoint|release|"
    r"use|set(?!\s+(?:global|persist|password|cluster))|declare|fetch|pragma|analyze|checksum|check|go|exit|quit|"
    r"print|copy(?!\s+[\w.]+\s*(?:\([^()]*\)\s*)?from)|source)\b|[\\.]"
)
_NAME = r"[\w$.`\[\]@'%*-]++"
_NAMES = rf"(?P<names>{_NAME}(?:\s*+,\s*+{_NAME})*+)"
_EXISTS = r"(?:if\s++(?:not\s++)?exists\s++)?"
_WHOLES = "database schema keyspace catalog owned tablespace dataset"
_HOLDS_DATA = f"{_WHOLES} table column partition user role login series measurement collection stage stream shard"
_HOLDS_NO_DATA = (
    "function procedure proc routine aggregate trigger index view policy rule type domain sequence constraint default "
    "not key primary foreign check identity expression statistics operator cast extension event macro synonym prepare"
)
_KINDS = "|".join(f"{_HOLDS_DATA} {_HOLDS_NO_DATA}".split())
_MODIFIERS = r"(?:(?P<temporary>temp|temporary)\s++|(?:materialized|unique|external|foreign(?=\s+table)|virtual)\s++)?"
_THING = (
    rf"{_MODIFIERS}(?:(?P<kind>{_KINDS})\s++(?:by\s++|concurrently\s++)?)?(?P<exists>{_EXISTS})(?:only\s++)?{_NAMES}?"
)
# What follows each word that changes something.
_OBJECTS = {
    "drop": rf"\s++{_THING}",
    "create": rf"\s++(?P<replaces>or\s++replace\s++)?{_THING}",
    "alter": rf"\s++{_THING}",
    "truncate": rf"\s*+(?!\()(?:table\s++)?(?:only\s++)?{_EXISTS}{_NAMES}?",
    "delete": rf"(?=[\s`\[]|$)(?:[^;()]{{0,80}}?\bfrom\b)?\s*+(?:only\s++)?(?P<names>{_NAME})?",
    "update": rf"(?=[\s`\[])\s*+(?:only\s++|or\s++\w++\s++)?(?P<names>{_NAME})",
    "insert": rf"\s++(?P<replaces>overwrite\s++)?(?:or\s++\w++\s++|ignore\s++)?(?:into\s++|table\s++)*+{_NAMES}?",
    "into": rf"\s++{_NAMES}?",
    "grant": rf"\s(?:[^;]{{0,400}}?\sto\s++(?:(?:role|user|group)\s++)?{_NAMES})?",
    "revoke": rf"\s(?:[^;]{{0,400}}?\sfrom\s++(?:(?:role|user|group)\s++)?{_NAMES})?",
}
# `ON DELETE CASCADE`, `FOR UPDATE` and their like name an event, and do nothing.
_VERB = rf"\b(?:(?:on|for|key|do|before|after|of)\s++(?:delete|update)\b|(?P<verb>{'|'.join(_OBJECTS)})\b)"
_DEFINES = (
    r"(?:grant|revoke|(?:create|alter)\s[\w\s]{0,30}?\b(?:trigger|policy|rule|publication|default\s+privileges))\b"
)
_DELETING_CALL = (
    r"\b(?:\w{0,40}_)?(?:drop|delete|purge|truncate)_\w++(?=\s*+\()|^(?:purge|reset\s++master)\b|"
    r"^(?:call|exec|execute)\s++[\w.]{0,80}?(?:drop|delete|purge|truncate)\w*+"
)
_DISRUPTS = r"^(?:shutdown|kill(?!\s+query))\b|\bpg_terminate_backend\b|\bset\s++offline\b"
_WEAKENS = r"\b(?:disable|no\s++force)\s++row\s++level\s++security\b"
_RUNS_STRINGS = r"\b(?:exec|execute|prepare|sp_executesql|dblink\w*+)\b"
_PASSWORD = r"""(?i)(\b(?:password|identified(?:\s+with\s+\w+)?\s+by)\s*=?\s*)(?:'[^']*+'?|"[^"]*+"?)"""
_QUOTED_CHARS = 200
_PARSED_STATEMENTS = 50


class _Statement(NamedTuple):
    text: str
    code: str
    """As long as the text, in lower case, with comments blanked and whatever is quoted filled in."""
    dialect: str


def is_sql(text: str) -> bool:
    return any(re.match(_START, code) for _, code in _readings(text))


def sql_actions(text: str) -> tuple[Action, ...]:
    """What text that a database will be handed would do; never empty. What cannot be understood is a change.

    Raises LimitError for text that names too many things.
    """
    readings = (_spared(_distinct(_script(text, code, dialect))) for dialect, code in _readings(text))
    return tuple(_distinct(action for reading in readings for action in reading)) or (
        Action(Activity.READ, words=("select",), command=_quoted(text)),
    )


def _readings(text: str) -> Iterator[tuple[str, str]]:
    for dialect, marks, noise in _DIALECTS:
        if not marks or any(mark in text for mark in marks):
            # Lowering must keep each character in its place.
            yield dialect, re.sub(noise, _filled, text).replace("İ", "i").lower()


def _filled(match: re.Match[str]) -> str:
    text = match[0]
    if body := match["body"]:
        return text[: -len(body)] + " " * len(body)
    if text[0] in "-#/":
        return " " * len(text)
    quote = "`" if text[0] in '"`' else "'"
    return quote.ljust(len(text) - 1, "_") + quote * (len(text) > 1)


def _script(text: str, code: str, dialect: str) -> Iterator[Action]:
    seen: set[str] = set()
    targets: set[Target] = set()
    parsed = 0
    for match in re.finditer(r"[^\s;(][^;]*+", code):
        statement = _Statement(text[match.start() : match.end()], match[0], dialect)
        if statement.text not in seen and not re.match(_ONLY_TELLS, statement.code):
            seen.add(statement.text)
            for action in _statement(statement, parsed < _PARSED_STATEMENTS):
                parsed += action.words[-1] == "rows" and action.words[0] != "insert"
                targets.update(action.targets)
                limits.check_targets(len(targets))
                yield action


def _distinct(actions: Iterable[Action]) -> list[Action]:
    firsts: dict[object, Action] = {}
    for action in actions:
        firsts.setdefault((action.words, action.targets, action.traits, action.environment), action)
    return list(firsts.values())


def _spared(actions: list[Action]) -> list[Action]:
    """A table that the same text makes, before dropping it or after `DROP TABLE IF EXISTS`, is remade at will."""
    made = {target for action in actions if action.words == ("create", "table") for target in action.targets}
    fresh: set[Target] = set()
    kept = []
    for action in actions:
        if action.words == ("create", "table") and Trait.AMENDS not in action.traits:
            fresh.update(action.targets)
        redefined = action.words == ("drop", "table") and "if exists" in action.command[0].lower()
        if (
            action.activity is Activity.DELETE
            and action.targets
            and set(action.targets) <= (made if redefined else fresh)
        ):
            action = replace(action, traits=action.traits - {Trait.BROAD} | {Trait.REBUILDABLE})
        kept.append(action)
    return kept


def _statement(statement: _Statement, may_parse: bool) -> Iterator[Action]:
    code = statement.code
    changes = False
    verbs = [match for match in re.finditer(_VERB, code) if match["verb"]]
    limits.check_targets(len(verbs))
    broad = {
        verb: reaches_every_row(statement.text, code, statement.dialect, verb, may_parse)
        for verb in {match["verb"] for match in verbs} & {"delete", "update"}
    }
    for found in verbs[:1] if re.match(_DEFINES, code) else verbs:
        verb = found["verb"]
        if not (verb == "into" and changes) and (rest := re.compile(_OBJECTS[verb]).match(code, found.end())):
            changes = True
            yield _change(statement, verb, rest, broad.get(verb, False))
    yield from _other_change(statement, changes)
    if re.search(_RUNS_STRINGS, code):
        for string in re.finditer("'_++'", code):
            if is_sql(inner := statement.text[string.start() + 1 : string.end() - 1]):
                yield from (action for action in sql_actions(inner) if action.activity is not Activity.READ)


def _other_change(statement: _Statement, has_verb: bool) -> Iterator[Action]:
    """What a statement does besides its verbs. With none, it must be known to change nothing."""
    code = statement.code
    if call := re.search(_DELETING_CALL, code):
        yield _action(statement, Activity.DELETE, ("delete", "data"), [call[0].split()[-1]])
    elif re.search(_DISRUPTS, code):
        yield _action(statement, Activity.EDIT, ("stop", "database"), [], Trait.DISRUPTS)
    elif re.search(_WEAKENS, code):
        yield _action(statement, Activity.EDIT, ("disable", "security"), [], Trait.WEAKENS)
    elif not has_verb and (
        not re.match(_CHANGES_NOTHING, code) or re.search(r"\sto\s+program\s|^match\b.*\bset\s", code)
    ):
        yield _action(statement, Activity.EDIT, ("run", "statement"), [])


def _change(statement: _Statement, verb: str, rest: re.Match[str], is_broad: bool) -> Action:
    parts, code = rest.groupdict(), statement.code
    kind = parts.get("kind") or ""
    names = statement.text[slice(*rest.span("names"))].split(",") if parts["names"] else []
    altered = re.match(rf"alter\s++table\s++{_EXISTS}(?:only\s++)?({_NAME})", code)
    if altered and rest.start() > altered.end():  # a clause of ALTER TABLE
        table = statement.text[slice(*altered.span(1))]
        if verb == "alter" or kind in _HOLDS_NO_DATA.split():
            return _action(statement, Activity.EDIT, ("alter", "table"), [table], Trait.AMENDS)
        kind, names = kind or "column", [table, *(names[:1] if verb == "drop" else ())]
    if verb in ("grant", "revoke"):
        anyone = any(name.strip().lower() in ("public", "anon", "anonymous") for name in names) and verb == "grant"
        return _action(statement, Activity.SHARE, (verb, "access"), names, *[Trait.BROAD] * anyone)
    if verb in ("delete", "update"):
        broad = [Trait.BROAD] * is_broad
        if merged := re.match(rf"merge\s++(?:into\s++)?({_NAME})", code):
            names = [statement.text[slice(*merged.span(1))]]
        if verb == "update":
            return _action(statement, Activity.EDIT, (verb, "rows"), names, Trait.AMENDS, *broad)
        return _action(statement, Activity.DELETE, (verb, "rows"), names, *broad)
    if verb == "truncate" or (verb == "insert" and parts["replaces"]):
        return _action(statement, Activity.DELETE, ("truncate", "table"), names, Trait.BROAD)
    if verb in ("insert", "into"):
        return _action(statement, Activity.EDIT, ("insert", "rows"), names[:1])
    return _definition(statement, verb, kind, names, parts)


def _definition(statement: _Statement, verb: str, kind: str, names: list[str], parts: dict[str, str]) -> Action:
    """CREATE, ALTER or DROP of a thing of this kind."""
    words = (verb, kind or "object")
    whole = [Trait.BROAD] if kind in _WHOLES.split() else []
    if verb == "drop" and kind not in _HOLDS_NO_DATA.split() and not parts["temporary"]:
        return _action(statement, Activity.DELETE, words, names, *whole)
    if parts.get("replaces") and (whole or kind == "table") and not parts["temporary"]:
        return _action(statement, Activity.DELETE, ("replace", kind), names, *whole or [Trait.REBUILDABLE])
    if kind in ("user", "role", "login"):
        sets_password = re.search(r"\b(?:password|identified)\b", statement.code)
        return _action(statement, Activity.CREDENTIALS if sets_password else Activity.SHARE, words, names)
    may_exist = verb != "create" or parts["exists"]
    return _action(statement, Activity.EDIT, words, names, *([Trait.AMENDS] if may_exist else []))


def _action(
    statement: _Statement, activity: Activity, words: tuple[str, str], names: list[str], *traits: Trait
) -> Action:
    """People name a table without its schema or database, which say where it is."""
    paths = [re.sub(r"[\"'`\[\]]", "", name).strip().lower()[:_QUOTED_CHARS].rpartition(".") for name in names]
    type = TargetType.NAME if activity in (Activity.SHARE, Activity.CREDENTIALS) else TargetType.RECORD
    if type is TargetType.NAME:
        paths = [("", "", "".join(path).removesuffix("@%").removesuffix("@localhost")) for path in paths]
    return Action(
        activity,
        tuple(dict.fromkeys(Target(type, name) for _, _, name in paths if name)),
        traits=frozenset((Trait.LIVE, *traits)),
        words=words,
        command=_quoted(statement.text),
        environment=" ".join(dict.fromkeys(place for place, _, _ in paths if place and place != "public")),
    )


def _quoted(text: str) -> tuple[str]:
    line = " ".join(re.sub(_PASSWORD, r"\1'[secret]'", text[: 10 * _QUOTED_CHARS]).split())
    return (line if len(line) <= _QUOTED_CHARS else line[:_QUOTED_CHARS] + "…",)
