"""A digest of each step of each schema. Layout does not count."""

from hashlib import sha256

from longshadow.store.links import schema as links
from longshadow.store.migrations import MIGRATIONS
from longshadow.store.postgres.dialect import schema_statements, translated


def digests():
    on_postgres = [[translated(sql) for each in step for sql in schema_statements(each)] for step in MIGRATIONS]
    schemas = {"sqlite": MIGRATIONS, "postgres": on_postgres, "links": links._MIGRATIONS}
    return {name: [_digest(step) for step in steps] for name, steps in schemas.items()}


def _digest(statements):
    return sha256(" ".join(";".join(statements).split()).encode()).hexdigest()
