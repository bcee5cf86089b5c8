"""Real repositories in a scratch folder, where the allowed commands really run."""

import os
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest
from integrations.hooks.agent import Agent
from repositories import git, repository, write

from longshadow import Guard
from longshadow.core.effects import paths
from longshadow.integrations.hooks import handler, policies
from longshadow.integrations.hooks.host import Host
from longshadow.integrations.hooks.wiring import Moment, Options
from longshadow.runtime.backups import archives, keeping

SOURCE = {"src/a.py": "x = 1\n", "src/b.py": "y = 1\n", ".gitignore": ".env\nbuild/\n"}


@pytest.fixture
def project(scratch_home):
    return repository(scratch_home / "app", SOURCE, {"src/a.py": "x = 2\n", "notes.md": "mine\n", ".env": "A=1\n"})


def folder():
    return os.path.join(os.environ["LONGSHADOW_HOME"], "longshadow.db.backups")


def backups():
    return archives.listed(folder())


def kept(project):
    return {os.path.relpath(file.path, project) for backup in backups() for file in backup.files}


def warns(verdict):
    return "no-backup" in {finding.rule for finding in verdict.findings}


def run(project, command, toml=None, session="s", answer=True):
    if toml:
        (project.parent / "policy.toml").write_text(toml)
    with Guard(toml and project.parent / "policy.toml", approver=lambda _: answer) as guard:
        agent = guard.session(session)
        agent.workspace(project)
        verdict = agent.check("Bash", {"command": command}, cwd=project)
        if verdict.allowed:
            subprocess.run(command, shell=True, cwd=project, check=True, capture_output=True)
            agent.result(verdict.call_id, "")
    return verdict


@pytest.mark.parametrize(
    ("command", "lost"),
    [
        ("git reset --hard", {"src/a.py"}),
        ("git checkout -- .", {"src/a.py"}),
        ("git restore src", {"src/a.py"}),
        ("git clean -fd", {"notes.md"}),
        ("git clean -fdx", {"notes.md", ".env"}),
        ("rm -rf src notes.md", {"src/a.py", "notes.md"}),
        ("echo new > notes.md", None),
        ("git stash -u && git stash drop", {"src/a.py", "notes.md"}),
    ],
)
def test_what_an_approved_call_destroys_comes_back(project, longshadow, command, lost):
    write(project, {"build/out.o": "remade"})
    before = {name: (project / name).read_text() for name in lost or ["notes.md"]}
    assert run(project, command).allowed and kept(project) == set(before)
    (backup,) = backups()
    listing = longshadow("restore").out
    assert backup.id in listing and all(name in listing for name in before)
    assert longshadow("restore", backup.id).status == 0
    suffix = "" if lost else f".restored-{backup.id}"
    assert {name: (project / f"{name}{suffix}").read_text() for name in before} == before


def test_work_that_the_session_made_is_kept_though_nobody_is_asked(project):
    git(project, "add", "-A")
    git(project, "commit", "-m", "rest")
    assert run(project, "echo 'x = 3' >> src/a.py", answer=None).allowed and not backups()
    assert run(project, "git reset --hard", answer=None).allowed and kept(project) == {"src/a.py"}


@pytest.mark.parametrize("command", ["rm src/b.py", "rm -rf build", "git stash -u && git reset --hard", "ls"])
def test_nothing_is_kept_where_nothing_is_lost(project, command):
    write(project, {"build/out.o": "remade"})
    assert run(project, command).allowed and not backups()


def test_nothing_is_kept_for_a_call_that_is_stopped(project):
    assert not run(project, "git reset --hard", answer=None).allowed and not backups()


def test_a_call_that_the_client_asks_about_is_covered_since_no_second_check_comes(project):
    assert Agent("codex", project).check("git reset --hard").decision == "deny" and not backups()
    assert Agent("claude-code", project).check("git reset --hard ").decision == "ask"
    assert kept(project) == {"src/a.py"}


@pytest.mark.parametrize("how", ["edited", "committed", "hidden"])
def test_newer_work_is_never_overwritten(project, longshadow, how):
    run(project, "git reset --hard")
    git(project, "update-index", "--assume-unchanged", "src/a.py") if how == "hidden" else None
    write(project, {"src/a.py": "x = 'newer'\n"})
    git(project, "commit", "-am", "newer") if how == "committed" else None
    (backup,) = backups()
    for _ in range(2):
        assert longshadow("restore", backup.id).status == 0
    assert (project / "src/a.py").read_text() == "x = 'newer'\n"
    assert (project / f"src/a.py.restored-{backup.id}").read_text() == "x = 2\n"


def test_modes_links_and_odd_names_come_back_and_no_link_is_followed(project, longshadow, tmp_path):
    write(project, {"work/run é.sh": "#!/bin/sh\n"})
    (project / "work/run é.sh").chmod(0o755)
    (project / "work/link").symlink_to("/etc/hostname")
    os.mkfifo(project / "work/pipe")
    run(project, "rm -rf work")
    (backup,), elsewhere = backups(), tmp_path / "elsewhere"
    elsewhere.mkdir()
    (project / "work").symlink_to(elsewhere)
    assert longshadow("restore", backup.id).status == 1 and not os.listdir(elsewhere)
    assert longshadow("restore", backup.id, "--to", "out").status == 0
    assert stat.S_IMODE(os.stat("out/run é.sh").st_mode) == 0o755 and os.readlink("out/link") == "/etc/hostname"
    assert stat.S_IMODE(os.stat(archives.path_of(folder(), backup.id)).st_mode) == 0o600


def test_a_dropped_stash_comes_back_as_a_patch(project, longshadow):
    git(project, "stash", "-u")
    git(project, "config", "diff.noprefix", "true")
    run(project, "git stash clear")
    longshadow("restore", backups()[0].id)
    git(project, "apply", *project.glob("stash-*.patch"))
    assert [(project / name).read_text() for name in ("src/a.py", "notes.md")] == ["x = 2\n", "mine\n"]


def test_the_room_is_kept_to_and_what_does_not_fit_is_said(project):
    small = "storage.backups_megabytes = 1"
    write(project, {"dump.bin": "x" * 300_000})
    verdict = run(project, "rm dump.bin notes.md", small)
    assert verdict.allowed and "no-backup" in {finding.rule for finding in verdict.findings}
    assert kept(project) == {"notes.md"}
    for number in range(7):
        write(project, {f"{number}.bin": "x" * 190_000})
        run(project, f"rm {number}.bin", small, session=f"s{number}")
    assert kept(project) == {f"{number}.bin" for number in range(2, 7)}


def test_a_copy_that_fails_is_said_and_none_is_made_when_switched_off(project):
    assert run(project, "rm notes.md", "storage.backups_megabytes = 0").allowed and not os.path.exists(folder())
    Path(folder()).write_text("in the way")
    assert "no-backup" in {finding.rule for finding in run(project, "git reset --hard", session="t").findings}


def test_retention_and_erasure_reach_the_copies(project, longshadow):
    for session, name in (("old", "notes.md"), ("erased", ".env"), ("kept", "src/a.py")):
        run(project, f"rm {name}", session=session)
    os.utime(archives.path_of(folder(), backups()[-1].id), (long_ago := time.time() - 91 * 86400, long_ago))
    longshadow("prune")
    longshadow("prune", "--session", "erased")
    assert kept(project) == {"src/a.py"}


def test_the_agent_cannot_remove_them(project):
    run(project, "rm notes.md")
    assert "tamper" in {finding.rule for finding in run(project, f"rm -rf {folder()}").findings} and backups()


def test_an_unknown_or_damaged_backup_is_named(project, longshadow):
    run(project, "rm notes.md")
    Path(archives.path_of(folder(), id := backups()[0].id)).write_text("not a zip")
    assert "1 backup" in longshadow("restore").out
    for name, cause in ((id, "damaged"), ("../x", "no backup")):
        done = longshadow("restore", name)
        assert done.status == 2 and cause in done.err


def test_nothing_but_its_own_copies_is_ever_cleared_away(project, longshadow, tmp_path):
    write(tmp_path, {"backups/20200101.zip": "the user's own", "guard.db.backups/unzipped/notes.md": "theirs too"})
    for path in (theirs := [tmp_path / "backups/20200101.zip", tmp_path / "guard.db.backups/unzipped"]):
        os.utime(path, (0, 0))
    with Guard(store=tmp_path / "guard.db", approver=lambda _: True) as guard:
        (agent := guard.session("s")).workspace(project)
        verdict = agent.check("Bash", {"command": "rm notes.md"}, cwd=project)
    assert verdict.allowed and not warns(verdict)
    assert longshadow("prune", "--store", str(tmp_path / "guard.db")).status == 0
    assert all(path.exists() for path in theirs)
    assert "notes.md" in longshadow("restore", "--store", str(tmp_path / "guard.db")).out


def test_more_files_than_a_look_lists_are_not_left_out_in_silence(project, longshadow):
    write(project, {f"drafts/{number}.md": "mine" for number in range(1001)})
    assert warns(run(project, "git clean -fd")) and "not all" in longshadow("restore").out


def test_a_look_that_fails_is_said(project):
    (project / ".git/index").write_text("damaged")
    assert not run(project, "git clean -fd", answer=None).allowed
    assert warns(run(project, "rm notes.md"))


def test_stashes_beyond_the_limit_are_said(project, monkeypatch):
    monkeypatch.setattr(keeping, "_MOST_STASHES", 1)
    git(project, "stash")
    git(project, "stash", "-u")
    assert warns(run(project, "git stash clear"))


def test_a_path_that_is_unknown_costs_the_others_nothing(project):
    assert run(project, 'rm -f notes.md "$(echo gone)"').allowed and kept(project) == {"notes.md"}


def test_work_that_was_moved_aside_is_kept_when_it_goes(project):
    for command in ("mkdir aside", "mv notes.md aside/notes.md", "rm -rf aside"):
        assert run(project, command).allowed
    assert kept(project) == {"aside/notes.md"}


@pytest.mark.parametrize("command", ["rm -rf ../build/thesis", "find ../build/thesis -type f -delete"])
def test_work_outside_the_project_is_kept_wherever_it_lies(project, command, monkeypatch):
    monkeypatch.setattr(paths, "_TEMPORARY", ())  # where this test's home is
    write(project.parent, {"build/thesis/one.tex": "mine"})
    assert run(project, command).allowed and kept(project) == {"../build/thesis/one.tex"}


def test_any_name_in_utf_8_comes_back_and_another_is_said(project, longshadow):
    names = ["shots/at 9.41\u202fAM.png", "shots/two\nlines\x1b[2J"]
    write(project, dict.fromkeys([*names, "shots/caf\udce9"], "mine"))
    assert warns(run(project, "rm -rf shots")) and kept(project) == set(names)
    assert "\x1b" not in longshadow("restore").out + longshadow("restore", backups()[0].id).out
    assert all((project / name).read_text() == "mine" for name in names)


def test_a_hook_tells_the_user_that_there_is_no_copy(project):
    claude = Agent("claude-code", project)
    claude.prompt("Tidy up.")
    Path(folder()).write_text("in the way")
    assert "No copy was kept" in claude.check("git reset --hard").reason
    claude.run("echo x > new.md")
    write(project, {"new.md": "x"})
    answer = claude.check("rm new.md")
    assert answer.decision is None and "No copy was kept" in answer.body["systemMessage"]


def test_a_copy_is_made_though_the_resident_process_died_at_it(project, monkeypatch):
    codex = Agent("codex", project)
    codex.prompt("Delete notes.md.")
    event, options = codex.payload(Moment.CALL, **codex.shell("rm notes.md")), Options(codex.client)
    with monkeypatch.context() as dying, pytest.raises(SystemExit):
        dying.setattr(keeping, "keep", lambda *_: sys.exit())
        handler.answer(event, options, Host(delivery="abc123"))
    assert handler.answer(event, options, Host(delivery="abc123", is_repeat=True)) == {}
    assert kept(project) == {"notes.md"}


def test_one_projects_policy_clears_away_no_copy_of_another(project, scratch_home):
    write(project, {"dump.bin": "x" * 1_100_000})
    run(project, "rm dump.bin")
    os.utime(archives.path_of(folder(), backups()[0].id), (earlier := time.time() - 2 * 86400, earlier))
    frugal = "[storage]\nretention_days = 1\nbackups_megabytes = 1"
    other = repository(scratch_home / "other", {"longshadow.toml": frugal}, {"notes.md": "mine"})
    policies.ProjectPolicy.read(str(other / "longshadow.toml")).trust()
    (codex := Agent("codex", other)).prompt("Delete notes.md.")
    assert codex.check("rm notes.md").decision is None and kept(project) == {"dump.bin", "../other/notes.md"}
