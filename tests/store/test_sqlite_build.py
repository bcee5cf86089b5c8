"""A SQLite that lacks something is named as the cause."""

import _sqlite3
import ctypes
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from longshadow import Guard
from longshadow.cli.app import run
from longshadow.core.model.errors import StoreError
from longshadow.link import Link
from longshadow.link.errors import StateError


@pytest.fixture
def old_sqlite(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")


@pytest.fixture
def only_module():
    """Each new connection loses every virtual table module but the one named, as if built without them."""
    try:
        library = ctypes.CDLL(getattr(_sqlite3, "__file__", None))
        drop = library.sqlite3_drop_modules
    except (OSError, AttributeError, TypeError):
        pytest.skip("needs a Python whose SQLite exports its functions")
    kept = (ctypes.c_char_p * 2)()

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
    def on_opening(database, _message, _routines):
        return drop(ctypes.c_void_p(database), kept)

    def keep(name):
        kept[0] = name.encode()
        library.sqlite3_auto_extension(on_opening)

    yield keep
    library.sqlite3_cancel_auto_extension(on_opening)


def test_an_old_sqlite_is_refused_before_a_file_is_made(old_sqlite, tmp_path):
    with pytest.raises(StoreError, match=r"needs SQLite 3\.35, and this Python has 3\.34\.1"):
        Guard(store=tmp_path / "store.db")
    assert list(tmp_path.iterdir()) == []


def test_a_link_names_an_old_sqlite_too(old_sqlite):
    with Link("a", secret=b"a secret that only this test uses") as link, pytest.raises(StateError, match=r"3\.35"):
        link.open(link.seal(1, to="a"))


def test_an_audit_names_an_old_sqlite_and_does_not_blame_its_input(old_sqlite, capsys):
    assert run(["audit", str(Path(__file__).parents[2] / "examples" / "transcripts")]) == 2
    assert "needs SQLite 3.35" in capsys.readouterr().err


def test_without_fts5(location, only_module):
    only_module("json_each")
    with pytest.raises(StoreError, match="needs FTS5"), Guard(store=location) as guard:
        guard.session("s").memory("notes").write("The meeting is on Tuesday.")


def test_without_json(only_module):
    only_module("fts5")
    with closing(sqlite3.connect(":memory:")) as probe, suppress(sqlite3.OperationalError):
        probe.execute("SELECT * FROM json_each('[]')")
        pytest.skip("this SQLite cannot be made to lose its JSON functions")
    with pytest.raises(StoreError, match="needs the JSON functions"):
        Guard(store=":memory:")
