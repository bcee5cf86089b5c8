"""A full disk and a read-only store: a clear error, no allow, and all that was acknowledged is there afterwards."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest
from hardening.stores import MAIL, SESSION, begin, hook_blocks, is_clear, make, refusal, still_forbids, verified_log
from integrations.hooks.agent import run_command

from longshadow import Guard, StoreError
from longshadow.integrations.hooks.wiring import Moment
from longshadow.link import Link, LinkError

resource = pytest.importorskip("resource", reason="needs POSIX limits and file modes")
SECRET = b"a secret for these tests only"


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """The state folder, on a file system of 2 MiB."""
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    monkeypatch.setenv("LONGSHADOW_HOME", str(disk))
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    assert os.path.ismount(disk)
    with suppress(OSError):
        (disk / "ballast").write_bytes(bytes(2 * 1024 * 1024))
    assert shutil.disk_usage(disk).free == 0
    return disk / "ballast"


def messages_kept():
    return [fact.text for fact in verified_log() if getattr(fact, "text", "").startswith("Message")]


def test_a_disk_that_fills_up_keeps_what_was_acknowledged_and_the_same_guard_recovers(small_disk):
    (small_disk / "ballast").write_bytes(bytes(500_000))
    acknowledged = []
    with Guard() as guard:
        session = begin(guard)
        with pytest.raises(StoreError, match="disk is full"):
            for number in range(1000):
                session.user(f"Message {number}.")
                acknowledged.append(f"Message {number}.")
        verdict = session.check("Bash", {"command": "touch notes.txt"})
        assert verdict.decision == "deny" and "disk is full" in verdict.findings[0].message
        with pytest.raises(StoreError, match="disk is full"):
            session.approve("c2")
        (small_disk / "ballast").unlink()
        assert session.check(*MAIL, call_id="c2").decision == "ask"
        session.approve("c2")
        assert session.check(*MAIL, call_id="c2").allowed
    assert acknowledged and messages_kept() == acknowledged


def test_a_full_disk_stops_a_hook_and_the_commands(small_disk, codex, longshadow):
    make()
    before, ballast = verified_log(), fill(small_disk)
    assert "full" in refusal()
    assert hook_blocks(codex, "full")
    assert is_clear(longshadow("prune", "--session", SESSION), "full")
    ballast.unlink()
    assert verified_log() == before and still_forbids()


@pytest.mark.parametrize("room", [0, 4096, 40_000, 100_000])
def test_a_store_that_could_not_be_made_for_lack_of_room_can_be_made_later(small_disk, room):
    ballast = fill(small_disk)
    os.truncate(ballast, ballast.stat().st_size - room)
    with pytest.raises(StoreError, match=r"full|No space"):
        Guard()
    ballast.unlink()
    make()
    assert still_forbids()


def test_a_message_that_cannot_be_recorded_is_refused_and_can_come_again(small_disk):
    with Link("a", secret=SECRET) as sender, Link("b", secret=SECRET) as receiver:
        receiver.open(sender.seal(1, to="b"))
        ballast = fill(small_disk)
        with pytest.raises(LinkError, match="full"):
            for _ in range(3):  # the log's last block may have room for one or two
                receiver.open(data := sender.seal(2, to="b"))
        ballast.unlink()
        assert receiver.open(data).payload == 2


WRITE_UNTIL_REFUSED = """
import os, resource
from longshadow import Guard, StoreError
session = Guard().session("session-1")
resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))
try:
    for number in range(1000):
        session.user(f"Message {number}.")
        print(f"Message {number}.", flush=True)
except StoreError as error:
    print(error, session.check("Bash", {"command": "touch notes.txt"}).decision, flush=True)
os._exit(0)
"""


def test_a_process_that_dies_at_its_file_size_limit_keeps_what_was_acknowledged():
    make()
    done = subprocess.run([sys.executable, "-c", WRITE_UNTIL_REFUSED], capture_output=True, text=True, check=True)
    *acknowledged, last = done.stdout.splitlines()
    assert last.endswith("The disk may be full or failing deny")
    assert acknowledged and messages_kept() == acknowledged


# Root ignores modes, so the child gives up the capabilities that let it. It can then still read this checkout.
WITHOUT_PRIVILEGE = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]
TRY_TO_WRITE = """
from longshadow import Guard, StoreError
try:
    with Guard() as guard:
        verdict = guard.session("session-1").check("Bash", {"command": "touch notes.txt"})
    print(verdict.decision, verdict.findings[0].message)
except StoreError as error:
    print("deny", error)
"""


@pytest.fixture
def python():
    """The command for a Python that file modes bind."""
    if os.geteuid():
        return [sys.executable]
    if not shutil.which("setpriv") or subprocess.run([*WITHOUT_PRIVILEGE, "true"], capture_output=True).returncode:
        pytest.skip("as root, needs setpriv to make file modes count")
    return [*WITHOUT_PRIVILEGE, sys.executable]


@pytest.mark.parametrize(
    ("name", "mode", "cause"),
    [
        ("longshadow.db", 0o400, "must be able to write"),
        (".", 0o500, "must be able to write"),
        ("longshadow.db.key", 0o000, "longshadow.db.key, cannot be read"),
    ],
)
def test_a_store_that_may_not_be_written(python, codex, name, mode, cause):
    folder, before = make().parent, verified_log()
    (folder / name).chmod(mode)
    called = subprocess.run([*python, "-c", TRY_TO_WRITE], capture_output=True, text=True)
    assert called.stdout.startswith("deny") and cause in called.stdout, called
    command = [*python, "-m", "longshadow"]
    hooked = run_command([*command, "hook", "codex"], codex.payload(Moment.CALL, **codex.shell("touch notes.txt")))
    assert hooked.status == 2 and cause in hooked.stderr
    pruned = subprocess.run([*command, "prune", "--session", SESSION], capture_output=True, text=True)
    assert pruned.returncode == 2 and cause in pruned.stderr and "Traceback" not in pruned.stderr
    for path in (folder, *folder.iterdir()):
        path.chmod(0o700)
    assert verified_log() == before and still_forbids()
