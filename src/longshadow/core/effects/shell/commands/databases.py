"""Databases that are one file, and dumps. Other clients are read by `general`."""

from longshadow.core.effects.shell.call import Call, Options, table
from longshadow.core.effects.shell.commands.general import environment_of
from longshadow.core.effects.shell.grammar import read_line
from longshadow.core.effects.shell.state import HOLES, Flow, named
from longshadow.core.effects.sql import sql_actions
from longshadow.core.model.effects import Activity, Mark, TargetType, Trait


def _embedded(call: Call) -> str:
    """It is judged as that file."""
    options = Options([word for word in call.arguments if not word.startswith("-")])
    files = [word for word in options.operands[:1] if word != ":memory:"]
    targets, text = call.shell.paths(files), ";\n".join([*options.operands[1:], call.stdin or ""])
    call.run()
    for action in sql_actions(HOLES.sub("x", text)) if targets else ():
        loses_data = action.activity is Activity.DELETE and Trait.REBUILDABLE not in action.traits
        loses_data |= action.activity is Activity.EDIT and Trait.BROAD in action.traits
        if loses_data and not any(target.mark is Mark.GUARD for target in targets):
            call.emit(Activity.DELETE, targets, words=[*action.words, *(table.value for table in action.targets[:3])])
        elif action.activity is not Activity.READ or ".read" in text or ".import" in text:
            call.emit(Activity.EDIT, targets, Trait.AMENDS)
    return call.derived(call.read(files))


def _dump(call: Call) -> str:
    """A dump is private data, so it flows like a file."""
    options = Options(
        call.arguments, "-f --file -h --host -p --port -U -u --user -d --dbname --db -t --table -F -o --out"
    )
    names = [name.rpartition("/")[2] for name in options.operands + options.values("-d --dbname --db -t --table")]
    call.run()
    call.shell.note_copy(named(TargetType.RECORD, *names))
    data = call.shell.hole(Flow(files=tuple(named(TargetType.RECORD, call.name))))
    call.shell.write(options.values("-f --file --result-file"), data)
    return data


def _create(call: Call) -> None:
    line = read_line(call.name, call.arguments)
    with call.shell.at(environment_of(call, line)):
        names = named(TargetType.RECORD, *[word.text for word in line.objects][:1])
        call.emit(Activity.RUN, names or call.program(), Trait.LIVE, words=["create", "database"])


COMMANDS = table(
    {"createdb": _create, "sqlite3 duckdb": _embedded, "pg_dump pg_dumpall mysqldump mariadb-dump mongodump": _dump}
)
