import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from benchmarks.audit_memory import transcript
from longshadow.audit import judging
from longshadow.audit.results import Detail, Settings
from longshadow.core.policy.schema import Policy
from longshadow.core.shadow.index import Role
from longshadow.core.text import memo
from longshadow.store import unlogged
from longshadow.store.database import MEMORY
from longshadow.store.opening import open_database, session_tables

EXAMPLES = sorted(map(str, (Path(__file__).parents[2] / "examples" / "transcripts").glob("*.jsonl")))


def with_room(monkeypatch, size):
    monkeypatch.setattr(judging, "_ROOM", size)
    monkeypatch.setattr(unlogged, "_ROOM", size)


def saved(folder, size):
    (path := folder / f"{size}.jsonl").write_text("".join(transcript(size)))
    return str(path)


@pytest.mark.parametrize("room", [0, 5_000])
def test_a_run_is_judged_the_same_from_a_temporary_file(room, monkeypatch):
    def outcomes():
        return [list(judging.audit_file(file, Settings(Policy(), detail=Detail.TIMELINE))) for file in EXAMPLES]

    monkeypatch.setattr(os, "urandom", bytes)  # some findings hold a keyed hash
    expected = outcomes()
    with_room(monkeypatch, room)
    assert outcomes() == expected
    assert any(call.origins for (run,) in expected for call in run.calls)


def test_a_longer_run_takes_no_more_memory(tmp_path, monkeypatch):
    def peak(path):
        tracemalloc.start()
        try:
            (run,) = judging.audit_file(path, Settings(Policy()))
            assert [call.call_id for call in run.calls] == ["hijack"]
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    with_room(monkeypatch, 20_000)
    monkeypatch.setattr(memo, "_LONGEST", -1)  # it is bounded, but would still be filling
    short, long = saved(tmp_path, 200_000), saved(tmp_path, 1_500_000)
    list(judging.audit_file(short, Settings(Policy())))  # imports and patterns
    assert peak(long) < peak(short) + 200_000


def test_a_full_disk_is_a_problem_and_no_clean_audit(tmp_path):
    script = (
        "import resource, signal, sys; from longshadow.audit import judging; from longshadow.__main__ import main; "
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN); resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); "
        "judging._ROOM = 0; sys.exit(main())"
    )
    command = [sys.executable, "-B", "-c", script, "audit", "--jobs", "1", saved(tmp_path, 12_000_000)]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "HOME": str(tmp_path)})
    assert done.returncode == 2
    assert "cannot use a temporary file" in done.stdout


def test_a_replays_store_keeps_what_a_real_one_does():
    def kept(database):
        with session_tables(database, "", "s", 0) as tables:
            tables.put("a", b"1"), tables.put("b", b"2"), tables.put_shared("a", b"shared")
            tables.add_sightings(
                1, [(-5, Role.PROSE, 3), (-5, Role.USER, 0), (-5, Role.PROSE, 70_000), (2**63 - 1, 2, 1)]
            )
        with pytest.raises(ZeroDivisionError), session_tables(database, "", "s", 0) as tables:
            tables.put("a", b"undone"), tables.add_sightings(2, [(-5, Role.PROSE, 9), (7, Role.PROSE, 0)])
            raise ZeroDivisionError
        with session_tables(database, "", "s", 0) as tables:
            tables.drop("b"), tables.add_sightings(3, [(2**63 - 1, 2, 4)])
            return tables.get("a"), tables.get("b"), tables.get_shared("a"), tables.sightings([-5, 7, 2**63 - 1])

    sightings = [(-5, 1, 1, 0, 1, 0), (2**63 - 1, 2, 1, 1, 3, 4), (-5, 7, 1, 3, 1, 70_000)]
    assert kept(unlogged.Unlogged()) == kept(open_database(MEMORY, 0)) == (b"1", None, b"shared", sightings)
