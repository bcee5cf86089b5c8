"""Only the store speaks SQL, and it names its columns, so that a new column breaks no statement."""

import ast
import re
from pathlib import Path

import pytest

import longshadow

PACKAGE = Path(longshadow.__file__).parent
SQL = re.compile(
    r"\b(SELECT|INSERT (OR \w+ )?INTO|REPLACE INTO|DELETE FROM|UPDATE \S+ SET|(CREATE|ALTER|DROP) (TABLE|INDEX)|PRAGMA"
    r"|WHERE|(ORDER|GROUP) BY|IS (NOT )?NULL)\b|\w (=|!=|[<>]=?|LIKE|IN) \(?\?"
)
BY_POSITION = re.compile(r"(SELECT( DISTINCT)?|RETURNING|,) (\w+\.)?\*(?![\w*])|\bINTO \S+\s+(VALUES|SELECT)\b")


def nodes_of(source):
    """Each piece of code, with an f-string as one text. Docstrings and other bare texts are left out."""
    waiting = [ast.parse(source)]
    for node in waiting:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
        yield node.value if isinstance(node, ast.Constant) else node
        waiting += ast.iter_child_nodes(node)


def sql_in(source):
    for node in nodes_of(source):
        if isinstance(node, str) and SQL.search(node):
            yield node
        elif isinstance(node, ast.Attribute) and node.attr in ("execute", "executemany", "executescript"):
            yield ast.unparse(node)
        elif isinstance(node, ast.ImportFrom):
            names = {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
            yield from names & {"longshadow.store.rows"}


def by_position(source):
    return (node for node in nodes_of(source) if isinstance(node, str) and BY_POSITION.search(node))


def found_in(files, search):
    assert files
    return [(str(file.relative_to(PACKAGE)), found) for file in files for found in search(file.read_text("utf-8"))]


def test_there_is_no_sql_outside_the_store():
    """The core reads agents' SQL, and may not import a database."""
    files = [file for file in PACKAGE.rglob("*.py") if file.relative_to(PACKAGE).parts[0] not in ("store", "core")]
    assert found_in(files, sql_in) == []


def test_no_statement_goes_by_position():
    """But for migrations: each step meets only the columns of its own day."""
    files = [file for file in (PACKAGE / "store").rglob("*.py") if file.name != "migrations.py"]
    assert found_in(files, by_position) == []


@pytest.mark.parametrize(
    ("search", "source", "is_found"),
    [
        (sql_in, "query = 'SELECT id FROM notes'", True),
        (sql_in, "notes.find('space = ?', space)", True),
        (sql_in, "run = connection.execute", True),
        (sql_in, "from longshadow.store import locks, rows", True),
        (sql_in, "'''Not a SELECT.'''\nprint('Select where to delete from.')", False),
        (by_position, "run('SELECT * FROM notes')", True),
        (by_position, "run('SELECT id, n.* FROM notes AS n')", True),
        (by_position, "run(f'INSERT INTO {table} ' 'VALUES (?)')", True),
        (by_position, "run('REPLACE INTO jobs SELECT 1, 2')", True),
        (by_position, "run('INSERT INTO jobs (due) SELECT count(*) FROM notes')", False),
    ],
)
def test_what_the_searches_find(search, source, is_found):
    assert any(search(source)) is is_found
