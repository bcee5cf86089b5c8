"""Statements handed to a database by any client: SQL and its kin, or a method that removes records."""

import re

from msgspec.structs import replace

from longshadow.core.effects.shell.call import Call, among
from longshadow.core.effects.shell.grammar import Line
from longshadow.core.effects.shell.programs import FAMILIES
from longshadow.core.effects.shell.state import HOLES, Shell, named
from longshadow.core.effects.sql import is_sql, sql_actions
from longshadow.core.model.effects import Activity, TargetType, Trait

# Stricter than `is_sql`, since any program's arguments may be prose.
_PLAINLY_SQL = (
    r"(?is)(?:^|;)\s*+(?:drop\s++(?:table|database|schema|keyspace|user|role|index|view|measurement|series|materialized)|"
    r"delete\s++from|truncate\s++(?:table\s|[^\s,]++\s*+(?:[;,]|$|cascade))|"
    r"update\s++\S++\s++set|insert\s++(?:into|overwrite)|"
    r"(?:alter|create)\s++(?:table|user|role|database|system)|(?:grant|revoke)\s.{1,200}?\s(?:to|from)\s|"
    r"match\s*+\(.{1,500}?\bdelete\b|select\s.{1,2000}?\sfrom\s)"
)
_REMOVING_METHOD = (
    r"([\w$]{1,60}+)(?:\([^()]{0,200}+\))?(?:\.(?:objects|query|all\(\)))*+\s*+(?:\.|::|->)\s*+"
    r"((?:drop|delete|destroy|truncate|flush(?=all|db)|remove(?=\(\s*\{)|(?:table|db)Drop)\w{0,30}+)!?\s*+(\(\s*+(?:\{\s*+\})?\s*+\))?"
)
_CHANGES_ALL = (
    r"(?<![\w.])(?:db\.)?(\w{1,60}+)\.(?:updateMany\(\s*+\{\s*+\}|update_all\b|objects\.(?:all\(\)\.)?update\()"
)
_SURELY_A_STORE = (
    r"\.(?:drop_all|delete_?[Mm]any|(?:delete|destroy)_all|drop_?[Dd]atabase|flush(?:all|db)|"
    r"delete_(?:bucket|table|objects?|stack|queue))\b|\.objects\.[^\n;]{0,200}?\.delete\("
)
_PROSE_OPTIONS = frozenset(("m", "message", "title", "description"))
_SQL_SHELLS = ("psql", "mysql", "mariadb")
_CONSOLE_OPTIONS = frozenset(("eval", "execute", "command", "c", "e"))


def follow(call: Call, line: Line) -> bool:
    """True if the command holds statements, and so does nothing else."""
    is_client = FAMILIES.get(call.name) == "database"
    scripts = line.values(frozenset(("f", "file")))
    texts = _texts(call, line, scripts)
    found = [text for text in texts if re.search(_PLAINLY_SQL, text[:20_000]) or (is_client and is_sql(text))]
    for text in found:
        emit_sql(call.shell, text)
    code = texts if is_client else line.values(_CONSOLE_OPTIONS)
    removes = [emit_removals(call.shell, text) for text in code if text not in found]
    if found or any(removes):
        call.run()
    elif call.name in _SQL_SHELLS and (scripts or call.shell.flow(call.stdin).files):
        call.emit(Activity.RUN, call.program(), Trait.LIVE, words=["run", "script"])
    return bool(found) or any(removes)


def _texts(call: Call, line: Line, scripts: list[str]) -> list[str]:
    """The arguments, input and files that may hold a statement."""
    words = [word.text for word in line.words if word.option not in _PROSE_OPTIONS]
    texts = [word for word in words if " " in word or "(" in word or "." in word]
    texts += [call.stdin] if call.stdin else []
    return texts + [call.shell.files.get(call.shell.path(file).value, "") for file in scripts]


def follow_code(shell: Shell, code: str) -> None:
    """A few lines given to an interpreter. Those that first make their own data are an experiment."""
    if len(code) > 20_000 or not re.search("(?i)drop|delete|destroy|truncate|flush|update", code):
        return
    if re.search(r"(?i)create|insert|:memory:|mock|tempfile|settings\.configure|\.write|\.replace\(", code):
        return
    for _, text in re.findall(r"""\.(?:execute|exec|query)\w{0,20}+\((?:text\()?(["'`])(.{1,2000}?)\1""", code):
        if re.search(_PLAINLY_SQL, text):
            emit_sql(shell, text)
    if re.search(_SURELY_A_STORE, code):
        emit_removals(shell, code)


def emit_sql(shell: Shell, text: str) -> None:
    for action in sql_actions(HOLES.sub("x", text)):
        if action.activity is not Activity.READ:
            where = " ".join(filter(None, (shell.environment, action.environment)))
            traits = action.traits | {Trait.LOCAL}
            command = (*shell.command[:1], *action.command)
            shell.actions[replace(action, traits=traits, command=command, environment=where)] = None


def emit_removals(shell: Shell, code: str) -> bool:
    """`db.users.drop()`, `User.delete_all`, `Order.objects.all().delete()`."""
    found = (
        re.findall(_REMOVING_METHOD, code[:20_000])
        if re.search("(?i)drop|delete|destroy|trunc|flush|remove", code)
        else []
    )
    for owner in re.findall(_CHANGES_ALL, code[:20_000])[:50] if "update" in code else ():
        shell.emit(
            Activity.EDIT, named(TargetType.RECORD, owner.lower()), Trait.LIVE, Trait.BROAD, words=["update", "rows"]
        )
    for owner, method, takes_nothing in found[:50]:
        is_narrowed = re.search(r"\b(?:filter|where|find|get)\w*\(", code) or among(method, "deleteOne")
        is_broad = not is_narrowed and (takes_nothing or method.lower().endswith("all"))
        words = ["drop", "database"] if method == "dropDatabase" else ["delete", "rows"]
        traits = [Trait.LIVE, *[Trait.BROAD] * bool(is_broad)]
        shell.emit(Activity.DELETE, named(TargetType.RECORD, owner.lower()), *traits, words=words)
    return bool(found)
