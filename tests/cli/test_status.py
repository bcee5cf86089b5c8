import json
import os
import re
import time
from pathlib import Path

from cli.test_approvals import misled, sends

from longshadow import Guard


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
    assert "in 1 session, 1 stopped" in out and section(out, "Halted") == r"longshadow resume stubborn\x1b[2J"
