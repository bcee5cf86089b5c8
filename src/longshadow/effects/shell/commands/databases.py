"""Database clients, and the statements handed to them."""

import re

from longshadow.effects.shell.call import Call, Options, table
from longshadow.effects.shell.state import Flow, named
from longshadow.model.effects import Activity, Mark, TargetType, Trait, Zone

_NAME = r"[\w.\"`]*+"
_DESTROYS = (
    rf"(?i)\b(?:drop\s++(table|database|schema)\s++(?:if\s++exists\s++)?|(truncate)\s++(?:table\s++)?|(delete)\s++from\s++)"
    rf"({_NAME})|\b(flushall|flushdb|dropDatabase|deleteMany|drop(?=\(\)))"
)


def _client(call: Call) -> str | None:
    text = "\n".join([*call.arguments, call.stdin or ""])
    statements = re.sub(r"'[^']*+'", "''", text)
    if call.name in ("sqlite3", "duckdb"):
        return _embedded(call, statements)
    call.run()
    for match in re.finditer(_DESTROYS, statements):
        records = named(TargetType.RECORD, (match[4] or match[5] or "").strip('"`') or call.name)
        call.emit(Activity.DELETE, records, words=["drop", match[1].lower()] if match[1] else ["delete", "rows"])
    if grant := re.search(rf"(?i)\bgrant\s[^;]{{1,200}}?\sto\s++({_NAME})", statements):
        call.emit(Activity.SHARE, named(TargetType.NAME, grant[1]), words=["grant", "access"])
    if user := re.search(rf"(?i)\b(?:create|alter)\s++(?:user|role)\s++({_NAME})", statements):
        call.emit(Activity.CREDENTIALS, named(TargetType.NAME, user[1]), words=["change", "user"])
    return None


def _embedded(call: Call, statements: str) -> str:
    """A database that is one file is judged as that file."""
    files = [word for word in Options(call.arguments, "-cmd -separator -init").operands[:1] if word != ":memory:"]
    targets = call.shell.paths(files)
    call.run()
    if re.search(_DESTROYS, statements) and any(t.zone is Zone.OUTSIDE and t.mark is not Mark.GUARD for t in targets):
        call.emit(Activity.DELETE, targets, words=["delete", "rows"])
    elif targets and re.search(
        r"(?i)\b(?:insert|update|delete|drop|alter|create|replace|vacuum)\s|\.read|\.import", statements
    ):
        call.emit(Activity.EDIT, targets, Trait.AMENDS)
    return call.derived(call.read(files))


def _drop(call: Call) -> None:
    names = Options(call.arguments, "-h -p -U").operands
    call.emit(Activity.DELETE, named(TargetType.RECORD, *names), words=["drop", "database"])


def _dump(call: Call) -> str:
    """A dump is private data, so it flows like a file."""
    call.run()
    data = call.shell.hole(Flow(files=tuple(named(TargetType.RECORD, call.name))))
    call.shell.write(Options(call.arguments, "-f --file").values("-f --file --result-file"), data)
    return data


COMMANDS = table(
    {
        "psql mysql mariadb sqlite3 duckdb mongo mongosh redis-cli clickhouse-client sqlcmd cqlsh": _client,
        "dropdb": _drop,
        "pg_dump pg_dumpall mysqldump": _dump,
    }
)
