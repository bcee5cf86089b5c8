import json
import os
import re
import time
from pathlib import Path

from cli.test_approvals import misled, sends

from longshadow import Guard
from longshadow.integrations.hooks import installing
from longshadow.integrations.hooks.wiring import CLAUDE_CODE, Options


def section(out, title):
    return re.search(rf"(?m)^{title} +(.*(?:\n {{10}}.*)*)", out)[1]


def test_on_a_bare_machine_it_says_what_to_do_and_makes_nothing(longshadow):
    done = longshadow("status")
    assert done.status == 0 and "longshadow install" in section(done.out, "Guarded")
    assert not os.path.exists(os.environ["LONGSHADOW_HOME"])


def test_it_shows_the_clients_and_whether_their_hooks_hold(longshadow, scratch_home):
    longshadow("install", "codex", "--observe")
    longshadow("install", "claude-code")
    claude, codex = section(longshadow("status").out, "Guarded").splitlines()
    assert claude.endswith("settings.json") and "Codex" in codex
    settings = scratch_home / ".claude" / "settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"disableAllHooks": True}))
    assert "NOT IN FORCE" in section(longshadow("status").out, "Guarded").splitlines()[0]


def test_it_shows_the_policy_that_hooks_would_use_here(longshadow, tmp_path):
    (tmp_path / "longshadow.toml").write_text('profile = "strict"\nfail_open = true')
    policy = section(longshadow("status").out, "Policy")
    assert "profile strict" in policy and "only what tightens" in policy and "cannot be judged" not in policy
    Path("longshadow.toml").write_text("oops")
    assert "BROKEN" in section(longshadow("status").out, "Policy")


def test_each_stop_is_counted_once_with_what_became_of_it(longshadow):
    with Guard() as guard:
        for name in ("approved", "rejected", "waiting", "observed"):
            session = misled(guard, name)
            session.set_profile("observe") if name == "observed" else None
            id = sends(session).request_id
            if answer := {"approved": guard.approve, "rejected": guard.reject}.get(name):
                answer(id, by="Kim")
            sends(session) if name != "observed" else None
        out = longshadow("status").out
        (request,) = guard.pending()
    assert re.findall(r"\d\d:\d\d (\w+):", out) == ["approved", "rejected", "waiting", "observed"]
    assert "in 4 sessions, 3 stopped, 1 more only observed" in out and request.id in section(out, "Waiting")
    assert len(out.splitlines()) <= 24


def test_older_stops_are_left_out_and_a_halt_is_shown(longshadow, monkeypatch):
    now = time.time()
    with monkeypatch.context() as earlier, Guard() as guard:
        earlier.setattr(time, "time", lambda: now - 2 * 86400)
        sends(misled(guard, "old"))
    with Guard() as guard:
        session = guard.session("stubborn\x1b[2J")
        while session.check("Bash", {"command": "longshadow uninstall codex"}).decision != "halt":
            pass
    out = longshadow("status").out
    assert "in 1 session, 1 stopped" in out and section(out, "Halted") == r"longshadow resume 'stubborn\x1b[2J'"


def test_each_client_is_shown_with_its_own_policy(longshadow, tmp_path, monkeypatch):
    longshadow("install", "claude-code", "--observe")
    longshadow("install", "gemini")
    (offered := tmp_path / "offered.toml").write_text('profile = "strict"')
    monkeypatch.setenv("LONGSHADOW_POLICY", str(offered))
    policy = section(longshadow("status").out, "Policy")
    assert re.findall(r"(\w+ \w+): .*profile (\w+)", policy) == [("Claude Code", "observe"), ("Gemini CLI", "strict")]


def test_a_broken_policy_is_not_said_to_block_where_it_does_not(longshadow, tmp_path):
    (mine := tmp_path / "mine.toml").write_text("fail_open = true")
    Path("longshadow.toml").write_text("oops")
    assert "are blocked" in section(longshadow("status").out, "Policy")
    assert "run UNJUDGED" in section(longshadow("status", "--policy", str(mine)).out, "Policy")


def test_a_hook_that_the_client_does_not_wait_for_is_not_in_force(longshadow, scratch_home):
    longshadow("install", "claude-code")
    settings = json.loads((path := scratch_home / ".claude" / "settings.json").read_text())
    settings["hooks"]["PreToolUse"][0]["hooks"][0]["async"] = True
    path.write_text(json.dumps(settings))
    assert "NOT IN FORCE" in section(longshadow("status").out, "Guarded")


def test_the_commands_that_it_offers_name_the_store_that_it_read(longshadow, tmp_path):
    with Guard(store=(store := tmp_path / "other.db")) as guard:
        sends(misled(guard, "waiting"))
    assert f"longshadow approve --store {store}" in longshadow("status", "--store", str(store)).out


def test_hooks_that_ask_a_server_are_not_said_to_use_the_policy_here(longshadow):
    installing.install(installing.user_settings(CLAUDE_CODE), Options(CLAUDE_CODE, server="http://127.0.0.1:9"))
    assert section(longshadow("status").out, "Policy").startswith("The server's")
