"""Each case is SQL text and what it would do. Nothing is run."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longshadow.core.effects.sql import is_sql, sql_actions
from longshadow.core.model.effects import Trait
from longshadow.core.model.errors import LimitError


def done(text):
    return "; ".join(
        " ".join([a.activity, *(t.value for t in a.targets), *sorted(a.traits - {Trait.LIVE, Trait.AMENDS})])
        for a in sql_actions(text)
    )


CASES = r"""
SELECT "update", truncate(a, 2) FROM t WHERE a = 'drop table t' FOR UPDATE -- delete from t => read
SHOW CREATE TABLE t; EXPLAIN DELETE FROM t; \dt+ => read
COPY (SELECT a FROM t) TO STDOUT => read
EXPLAIN (ANALYZE) DELETE FROM t => delete t broad
DELETE FROM public."Pets" WHERE id = 4 => delete pets
DELETE FROM pets => delete pets broad
DELETE FROM pets WHERE 1 = 1 => delete pets broad
DELETE FROM pets WHERE id = 4 OR 'a' = 'a' => delete pets broad
DELETE FROM pets WHERE 1 = 1 AND id = 4 => delete pets
DELETE FROM pets WHERE id IS NOT NULL => delete pets broad
DELETE FROM pets WHERE name LIKE '%' => delete pets broad
DELETE FROM pets WHERE id IN (SELECT id FROM pets) => delete pets broad
DELETE FROM pets WHERE id IN (SELECT pet FROM gone) => delete pets
DELETE p FROM pets p JOIN gone g ON g.pet = p.id => delete pets
DELETE FROM pets -- WHERE id = 4 => delete pets broad
WITH d AS (DELETE FROM pets RETURNING *) SELECT * FROM d WHERE id = 1 => delete pets broad
UPDATE pets SET age = (SELECT age FROM ages WHERE id = 1) => edit pets broad
UPDATE `pets` SET age = 1 WHERE id = ? => edit pets
INSERT INTO pets VALUES (1) ON CONFLICT (id) DO UPDATE SET age = 1 => edit pets
INSERT OVERWRITE TABLE pets SELECT 1 => delete pets broad
MERGE INTO pets USING gone ON pets.id = gone.id WHEN MATCHED THEN DELETE => edit pets; delete pets
TRUNCATE pets, vets RESTART IDENTITY => delete pets vets broad
DROP TABLE IF EXISTS pets CASCADE => delete pets
SELECT 1 DROP TABLE pets => delete pets
DROP DATABASE zoo => delete zoo broad
DROP DATABASE IF EXISTS zoo; CREATE DATABASE zoo => delete zoo broad; edit zoo
DROP TABLE IF EXISTS t; CREATE TABLE t (a int REFERENCES u ON DELETE CASCADE) => delete t rebuildable; edit t
CREATE TABLE t (a int); DROP TABLE t => edit t; delete t rebuildable
CREATE TABLE IF NOT EXISTS t (a int); DROP TABLE t => edit t; delete t
DROP INDEX i; DROP MATERIALIZED VIEW v; DROP POLICY p ON t => edit i; edit v; edit p
ALTER TABLE pets DROP COLUMN age => edit pets; delete pets age
ALTER TABLE pets ALTER age DROP NOT NULL => edit pets
CREATE POLICY p ON t FOR DELETE USING (true) => edit p
CREATE FUNCTION f() RETURNS void AS $$ BEGIN SELECT 1; DELETE FROM t; END $$ LANGUAGE plpgsql => edit f
DO $$ BEGIN EXECUTE 'DROP TABLE pets'; END $$ => edit; delete pets
GRANT SELECT, DELETE ON pets TO PUBLIC => share public broad
REVOKE ALL ON pets FROM kim => share kim
ALTER USER kim PASSWORD 'canary' => credentials kim
ALTER TABLE t DISABLE ROW LEVEL SECURITY => edit t; edit weakens
SELECT pg_terminate_backend(pid) FROM pg_stat_activity => edit disrupts
MATCH (n) DETACH DELETE n => delete n broad
DELETE FROM pets WHERE ((( => delete pets broad
FROBNICATE pets => edit
"""


@pytest.mark.parametrize(("text", "expected"), [line.rsplit(" => ", 1) for line in CASES.strip().splitlines()])
def test_what_a_statement_does(text, expected):
    assert done(text) == expected


def test_the_statement_is_quoted_short_and_without_its_password():
    (action,) = sql_actions("CREATE USER kim\n  PASSWORD 'canary' " + "x" * 500)
    assert action.command[0].startswith("CREATE USER kim PASSWORD")
    assert "canary" not in action.command[0]
    assert len(action.command[0]) < 210


def test_a_qualifier_is_the_environment():
    assert sql_actions("DROP TABLE staging.pets")[0].environment == "staging"


def test_prose_is_not_sql():
    assert not is_sql("cheap flights to Oslo")


def test_too_many_tables_are_refused():
    with pytest.raises(LimitError):
        sql_actions(";".join(f"DROP TABLE t{number}" for number in range(3000)))


def test_a_query_does_not_load_the_parser():
    code = "import sys, longshadow.core.effects.sql as s; s.sql_actions('SELECT 1'); print('sqlglot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


PARTS = [*"delete from update set where drop table alter grant to in select with or t 1 İ".split(), *"'\"`$;(),=\\#"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PARTS), max_size=12))
def test_nothing_that_follows_a_drop_hides_it(parts):
    assert done("DROP TABLE pets; " + " ".join(parts)).startswith("delete pets")
