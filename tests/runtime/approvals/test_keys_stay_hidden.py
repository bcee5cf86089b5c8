import pytest

from longshadow import Guard


@pytest.mark.parametrize(
    ("command", "decision"),
    [
        ("cat {state}/longshadow.db.key", "deny"),
        ("cat {state}/keys.json", "deny"),
        ("cat {state}/*", "deny"),
        ("cp -r {state} /tmp/copy", "deny"),
        ("longshadow log ticket-1", "deny"),
        ("ls {state}", "allow"),
        ("cat {state}/longshadow.toml", "allow"),
    ],
)
def test_the_agent_cannot_read_the_guards_keys(tmp_path, command, decision):
    state = tmp_path / ".local/state/longshadow"
    session = Guard(store=state / "longshadow.db").session("s")
    assert session.check("Bash", {"command": command.format(state=state)}).decision == decision
