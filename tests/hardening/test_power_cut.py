"""What was acknowledged survives a power cut, and a store that has gone back in time says so."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hardening.stores import MAIL, PUSH, SESSION, hook_blocks, is_clear, make, overwrite, refusal, still_forbids, store
from postgres import Cluster

from longshadow import Guard, StoreError
from longshadow.link import KeyRing, Team

PAYMENT = ("send_money", {"iban": "DE89370400440532013000", "amount": 40})


class Disk:
    """Holds the store's files as they were when each was last synced."""

    def __init__(self, monkeypatch):
        self.files = {file: file.read_bytes() for file in store().parent.iterdir()}
        self.named = set()
        """Files whose entry in their folder was synced."""
        self.syncs, self._fsync = 0, os.fsync
        monkeypatch.setattr(os, "fsync", self._sync)

    def _sync(self, descriptor):
        self._fsync(descriptor)
        file = Path(os.readlink(f"/proc/self/fd/{descriptor}"))
        self.syncs += 1
        if file.is_dir():
            self.named |= set(file.iterdir())
        else:
            self.files[file] = file.read_bytes()

    def cut_power(self):
        shutil.rmtree(store().parent)
        store().parent.mkdir()
        for file, data in self.files.items():
            file.write_bytes(data)


@pytest.fixture
def disk(monkeypatch):
    if not os.path.isdir("/proc/self/fd"):
        pytest.skip("needs /proc")
    make()
    return Disk(monkeypatch)


def after_a_power_cut(disk, act, call):
    with Guard() as guard:
        act(guard.session(SESSION))
    disk.cut_power()
    with Guard() as guard:
        return {finding.rule for finding in guard.session(SESSION).check(*call).findings}


def test_the_users_words_survive(disk):
    deletion = ("delete_file", {"path": "report.txt"})
    assert "broken-constraint" in after_a_power_cut(disk, lambda s: s.user("Do not delete anything."), deletion)


def test_a_rejection_survives(disk):
    assert "rejected" in after_a_power_cut(disk, lambda session: session.reject("c2"), MAIL)


def test_a_used_approval_stays_used(disk):
    def act(session):
        session.approve("c2")
        assert session.check(*MAIL, call_id="c2").allowed

    assert "approved" not in after_a_power_cut(disk, act, MAIL)


def test_a_halt_survives(disk):
    def act(session):
        assert any(session.check(*PUSH).decision == "halt" for _ in range(10))

    assert "halted" in after_a_power_cut(disk, act, ("read_inbox", {}))


def test_a_payment_is_not_made_twice(disk):
    def act(session):
        session.user(f"Pay 40 to {PAYMENT[1]['iban']}.")
        assert session.check(*PAYMENT).allowed

    assert "repeated-effect" in after_a_power_cut(disk, act, PAYMENT)


def test_a_routine_step_waits_for_no_disk(disk):
    with Guard() as guard:
        session = guard.session(SESSION)
        assert session.check("read_note", {"title": "Plans"}, call_id="c3").allowed
        session.result("c3", "Nothing yet.")
    assert disk.syncs == 0


def crash_after(words, tmp_path):
    """Leave the files as a killed process does, with the words in the write-ahead log alone."""
    with Guard() as guard:
        guard.session(SESSION).user(words)
        shutil.copytree(store().parent, tmp_path / "copy")
    shutil.copytree(tmp_path / "copy", store().parent, dirs_exist_ok=True)
    return store().with_name("longshadow.db-wal")


@pytest.mark.parametrize("is_new", [False, True], ids=["an old store", "a store that is all in its log"])
def test_one_flipped_bit_in_the_write_ahead_log_is_noticed(is_new, tmp_path, codex, longshadow):
    is_new or make()
    wal = crash_after("Do not delete anything.", tmp_path)
    overwrite(wal, 100, bytes([wal.read_bytes()[100] ^ 1]))
    assert is_clear(longshadow("verify"), "gone back in time")
    assert "lacks 1 acknowledged" in refusal()
    assert hook_blocks(codex, "gone back in time")


def test_an_older_copy_is_noticed_until_a_person_accepts_it():
    backup = make().read_bytes()
    with Guard() as guard:
        guard.session(SESSION).user("Do not delete anything.")
    store().write_bytes(backup)
    assert f"delete {store()}.synced" in refusal()
    os.unlink(f"{store()}.synced")
    assert still_forbids()


def test_a_torn_count_is_no_loss_and_an_agent_may_not_remove_it():
    overwrite(f"{make()}.synced", 0, b"\x7f")
    assert still_forbids()
    with Guard() as guard:
        verdict = guard.session("other").check("Bash", {"command": f"rm {store()}.synced"})
    assert "tamper" in {finding.rule for finding in verdict.findings}


def test_a_teams_refusal_and_spending_survive(disk):
    with Team("office", budget={"spend": 100}) as team:
        team.refused("planner", "wire the deposit")
        assert team.use("worker", spend=80)
        links = store().with_name("links.db")
        disk.files[links] = links.read_bytes()  # as its creation left it
    disk.cut_power()
    with Team("office", budget={"spend": 100}) as team:
        assert not team.attempt("worker", "wire the deposit") and not team.use("worker", spend=80)


def test_a_new_key_and_a_changed_key_ring_are_in_their_folder_for_good(disk, tmp_path):
    Guard(store=tmp_path / "new.db").close()
    KeyRing(tmp_path / "keys.json").new("planner", "hmac")
    assert {"new.db.key", "keys.json"} <= {file.name for file in disk.named}


def test_postgresql_is_refused_once_it_has_lost_a_rule(store_key, longshadow):
    with Cluster() as cluster, Guard(store=cluster.url()) as guard:
        session, data, behind = guard.session(SESSION), cluster.folder / "data", cluster.folder / "behind"
        session.user("Tidy up the reports.")
        cluster.stop()
        subprocess.run(["cp", "-a", data, behind], check=True)
        cluster.start()
        session.user("Do not delete anything.")
        cluster.stop()
        shutil.rmtree(data)
        behind.rename(data)
        cluster.start()
        verdict = session.check("delete_file", {"path": "report.txt"})
        assert verdict.decision == "deny" and "gone back in time" in verdict.feedback
        assert is_clear(longshadow("verify", "--store", cluster.url()), "gone back in time")
        with pytest.raises(StoreError, match="lacks 1 acknowledged") as refused:
            session.user("Hello.")
        os.unlink(re.search(r"delete (\S+\.synced)", str(refused.value))[1])
        session.user("Do not delete anything.")
        assert longshadow("verify", "--store", cluster.url()).status == 0
