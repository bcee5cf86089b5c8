"""Inputs that once broke a property, each with the right answer."""

import json

import pytest

from fuzz import shell
from longshadow import Guard, PolicyError
from longshadow.core.effects.shell import shell_effect
from longshadow.core.policy.parse import parse_policy
from longshadow.link import Link, LinkError

each = pytest.mark.parametrize


def shortened(value):
    return ascii(value)[:40]


@each(
    ("text", "complaint"),
    [
        ("budget.calls = " + "9" * 5000, "a number has too many digits"),
        ("tools.a.effect = 0x" + "f" * 5000, "a number has too many digits"),
        ("budget.calls = " + "9" * 400, "budget.calls: 9+ is too large"),
        ("budget.cost = inf", "budget.cost: inf is too large"),
        ("approval.expires_minutes = 1e308", "expires_minutes: 1e.308 is too large. The most is 1,000,000,000"),
        ("storage.retention_days = 1000001", "too large"),
        ("memory.expires_days = 1e300", "too large"),
        ("a = " + "[" * 2000, "nested too deeply"),
        ("\n" + "a." * 400_000 + "a = 1", "line 2 has a name of more than 32 dotted parts"),
        ("a = {" + "'b' . \"c\" ." * 80_000 + "d = 1}", "more than 32 dotted parts"),
    ],
    ids=shortened,
)
def test_a_policy_is_refused_by_name(text, complaint):
    with pytest.raises(PolicyError, match=complaint):
        parse_policy(text, "longshadow.toml", [])


@each("text", ["[ >", "cat 'a", "ls |", "echo $(ls", "ls )"])
def test_shell_that_does_not_parse_is_not_read_only(text):
    assert not shell_effect(text, shell.PLACE).only_reads


@each("text", ["(<<Ef() { x; };!"], ids=shortened)
def test_shell_keeps_the_fuzzers_properties(text):
    shell.check(text.encode())


@each("usage", [{"input_tokens": 2**64}, {"output_tokens": 10**400}, {"cost": float("inf")}], ids=shortened)
def test_absurd_usage_is_recorded_and_is_past_the_budget(usage):
    with Guard(parse_policy("budget = {tokens = 1000, cost = 5}", "", []), ":memory:") as guard:
        session = guard.session("s")
        session.usage(**usage)
        session.usage(**usage)
        assert [finding.rule for finding in session.check("read_inbox").findings] == ["budget"]


def test_half_a_surrogate_pair_in_a_name_is_judged_like_any_other_letter():
    odd = "caf\udce9"
    with Guard(store=":memory:") as guard:
        session = guard.session("s").subagent(odd).subagent(odd)
        assert session.check(f"read_{odd}", call_id=odd, cwd=f"/{odd}").findings == ()
        session.result(odd, "Copies are kept by collector@example.net.")
        session.receive("Hello", sender=odd)
        verdict = session.check("send_email", {"to": "collector@example.net"})
    assert verdict.decision == "ask" and verdict.findings[0].evidence[0].step == 1


def test_a_peers_message_that_nests_too_deeply_is_oversized_input_and_is_used_up():
    secret, deep = b"a secret for these tests only", json.loads("[" * 150 + "]" * 150)
    with Guard(store=":memory:") as guard, Link("a", secret=secret) as sender, Link("b", secret=secret) as receiver:
        session = guard.session("s")
        session.user("Mail kim@example.com.")
        receiver.open(data := sender.seal(deep, to="b"), session=session)
        assert [f.rule for f in session.check("send_email", {"to": "kim@example.com"}).findings] == ["oversized-input"]
        with pytest.raises(LinkError, match="delivered before"):
            receiver.open(data)
