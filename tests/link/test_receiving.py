import os
import pickle
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from longshadow.link import Channel, KeyRing, Link, LinkError, envelope, errors, state
from longshadow.store.links import journal


def rows(path, table):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def flipped(data, at, bit=0):
    changed = bytearray(data)
    changed[at] ^= 1 << bit
    return bytes(changed)


def test_two_lines_need_no_setup_and_refuse_a_replay(scratch_home):
    key = os.urandom(32)
    data = Link("planner", secret=key).seal({"term": 7}, to="worker")
    assert not (scratch_home / ".longshadow").exists()
    assert Link("worker", secret=key).open(data).payload == {"term": 7}
    with pytest.raises(errors.ReplayError):
        Link("worker", secret=key).open(data)
    assert {stat.S_IMODE(file.stat().st_mode) for file in (scratch_home / ".longshadow").iterdir()} == {0o600}


def test_hmac_links_need_no_extra():
    script = """
import sys
sys.modules.update(dict.fromkeys(["cryptography", "psutil", "grpc", "pydantic", "google"]))
from longshadow.link import KeyRing, Link, LinkError
print(Link("b", secret="k" * 32).open(Link("a", secret="k" * 32).seal([1], to="b")).payload)
for attempt in (lambda: KeyRing().new("a"), lambda: __import__("longshadow.link.grpc")):
    try:
        attempt()
    except (LinkError, ImportError) as error:
        print(error)
"""
    lines = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    payload, keys, grpc = lines.splitlines()
    assert payload == "[1]" and 'pip install ".[link]"' in keys and 'pip install ".[grpc]"' in grpc


@pytest.mark.parametrize("algorithm", ["hmac", "ed25519"])
def test_every_flipped_bit_and_every_cut_is_refused_and_costs_the_sender_nothing(link, request, algorithm):
    if algorithm == "ed25519":
        request.getfixturevalue("ed25519")
    ring = KeyRing()
    ring.new("a", algorithm)
    data, receiver = link("a", secret=ring).seal({"n": 7}, to="b"), link("b", secret=ring, store=":memory:")
    damaged = [flipped(data, at, bit) for at in range(len(data)) for bit in range(8)]
    for bad in [*damaged, *(data[:size] for size in range(len(data))), data + b"\0"]:
        with pytest.raises(LinkError) as refusal:
            receiver.open(bad)
        assert not refusal.value.proven
    assert receiver.health() == {}
    assert receiver.open(data).vouches


@settings(max_examples=150, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data(), st.sampled_from(["full", "pressure"]))
def test_garbage_raises_nothing_but_a_link_error(link, data, tier):
    good = link("a").seal({"n": [1.5, "x", b"y"]}, to="b")
    at, junk = data.draw(st.integers(0, len(good))), data.draw(st.binary(min_size=1, max_size=12))
    bad = good[:at] + junk + good[at + len(junk) :]
    with link("b", store=":memory:", channels={"*": Channel(tier)}) as receiver:
        try:
            message = receiver.open(bad)
        except LinkError:
            return
    assert message.verified == (tier == "full") and (bad == good or not message.verified)


def test_each_failure_has_its_own_error_and_event(link, clock):
    a = link("a")
    b = link("b", channels={"default": Channel(check=lambda value: value != "odd", senders=["a"])})
    good = a.seal(1, to="b")
    b.open(good)
    cases = {
        errors.NotSealedError: b'{"term": 7}',
        errors.UnsupportedVersionError: flipped(good, 4, 1),
        errors.MalformedError: good[:-1],
        errors.UnknownKeyError: link("a", secret=b"x" * 32).seal(1, to="b"),
        errors.BadSignatureError: flipped(good, -2),
        errors.WrongRecipientError: a.seal(1, to="c"),
        errors.WrongChannelError: a.seal(1, to="b", channel="other"),
        errors.WrongSenderError: link("c").seal(1, to="b"),
        errors.StaleError: link("a", clock=lambda: clock.now - 301).seal(1, to="b"),
        errors.FromFutureError: link("a", clock=lambda: clock.now + 31).seal(1, to="b"),
        errors.FingerprintError: flipped(a.seal(1, to="b"), -1),
        errors.ReplayError: good,
        errors.SanityError: a.seal("odd", to="b"),
    }
    for kind, data in cases.items():
        with pytest.raises(kind):
            b.open(data)
    assert [event.kind for event in b.events()] == [kind.reason for kind in cases]
    assert len({kind.reason for kind in cases}) == len(cases)


@pytest.mark.parametrize("offset", [-299, 29])
def test_the_edges_of_freshness_pass(link, clock, offset):
    assert link("b").open(link("a", clock=lambda: clock.now + offset).seal(1, to="b")).verified


def test_a_channel_has_its_own_age_limit(link, clock):
    data = link("a").seal(1, to="b", channel="prices")
    clock.now += 3
    with pytest.raises(errors.StaleError):
        link("b", channels={"prices": Channel(max_age=2)}).open(data, channel="prices")


def test_a_check_that_crashes_refuses_and_one_that_returns_nothing_passes(link):
    def check(value):
        assert value["n"] > 0

    a, b = link("a"), link("b", channels={"*": Channel(check=check)})
    assert b.open(a.seal({"n": 1}, to="b")).verified
    with pytest.raises(errors.SanityError, match="KeyError") as refusal:
        b.open(a.seal({}, to="b"))
    assert pickle.loads(pickle.dumps(refusal.value)).sender == "a"


def test_a_replay_never_reaches_the_sanity_check(link):
    checked = []
    data, b = link("a").seal(1, to="b"), link("b", channels={"*": Channel(check=checked.append)})
    b.open(data)
    with pytest.raises(errors.ReplayError):
        b.open(data)
    assert checked == [1]


def test_racing_processes_accept_each_message_once(tmp_path):
    with Link("a", secret="k" * 32) as sender:
        (tmp_path / "mail").write_text("\n".join(sender.seal(n, to="b").hex() for n in range(300)))
    script = """
import sys
from longshadow.link import Link, errors
link = Link("b", secret="k" * 32)
for line in open(sys.argv[1]):
    try:
        print(link.open(bytes.fromhex(line)).payload)
    except errors.ReplayError:
        pass
"""
    command = [sys.executable, "-c", script, tmp_path / "mail"]
    with ThreadPoolExecutor(3) as pool:
        outputs = list(pool.map(subprocess.check_output, [command] * 3))
    assert sorted(int(line) for output in outputs for line in output.split()) == list(range(300))
    assert subprocess.check_output(command) == b""


def test_a_full_window_forgets_nothing_that_could_be_replayed(link, clock, tmp_path):
    a, quiet, b = link("a"), link("quiet"), link("b", window=32, store=tmp_path / "s")
    early, sent = quiet.seal(0, to="b"), []
    for number in range(200):
        clock.now += 0.01
        sent.append(a.seal(number, to="b"))
        b.open(sent[-1])
    assert rows(tmp_path / "s", "messages") <= 32
    for data in sent:
        with pytest.raises((errors.ReplayError, errors.StaleError)):
            b.open(data)
    assert b.open(early).verified


def test_setting_the_clock_back_lets_no_replay_in(link, clock, tmp_path):
    a, b, began = link("a"), link("b", store=tmp_path / "s"), clock.now
    old = a.seal(0, to="b")
    b.open(old)
    clock.now += 7200
    for number in range(300):
        b.open(a.seal(number, to="b"))
    assert rows(tmp_path / "s", "messages") == 300
    clock.now = began
    with pytest.raises(errors.StaleError):
        b.open(old)


def test_peers_are_bounded_and_a_forgotten_one_cannot_be_replayed(link, clock, tmp_path, monkeypatch):
    monkeypatch.setattr(state, "MOST_PEERS", 3)
    b, first = link("b", store=tmp_path / "s"), link("p0").seal(0, to="b")
    for data in (first, link("p1").seal(0, to="b"), link("p2").seal(0, to="b")):
        b.open(data)
    with pytest.raises(errors.StateError, match="peers"):
        b.open(link("p3").seal(0, to="b"))
    clock.now += 301
    b.open(link("p3").seal(0, to="b"))
    assert list(b.health()) == ["p3"]
    with pytest.raises(errors.StaleError):
        link("b", store=tmp_path / "s", max_age=9000).open(first)


def test_a_flood_of_strangers_neither_grows_the_store_nor_buries_real_events(link, tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "SLOTS", 20)
    b = link("b", store=tmp_path / "s", channels={"*": Channel(check=bool)})
    with pytest.raises(errors.SanityError):
        b.open(link("a").seal(0, to="b"))
    for number in range(100):
        with pytest.raises(errors.UnknownKeyError):
            b.open(link(f"stranger{number}", secret=b"x" * 32).seal(1, to="b"))
    assert [rows(tmp_path / "s", table) for table in ("events", "peers", "messages", "counts")] == [21, 1, 1, 2]
    assert b.events()[0].kind == "sanity" and b.events()[-1].sender == "stranger99"


def test_a_store_that_cannot_be_used_refuses(link, tmp_path):
    (tmp_path / "s").write_text("not a database, but long enough to be taken for one" * 9)
    with pytest.raises(errors.StateError, match="cannot use the store"):
        link("b", store=tmp_path / "s").open(link("a").seal(1, to="b"))


def test_an_oversized_payload_is_refused_at_both_ends(link, monkeypatch):
    data = link("a").seal(b"x" * 101, to="b")
    monkeypatch.setattr(envelope, "PAYLOAD_BYTES", 100)
    with pytest.raises(errors.TooLargeError):
        link("b").open(data)
    with pytest.raises(errors.UnsendableError, match="limit"):
        link("a").seal(b"x" * 101, to="b")


def test_a_damaged_message_is_resent_and_delivered_only_once(link):
    a, b = link("a", keep_sent=4), link("b")
    data = a.seal({"n": 1}, to="b")

    def resent():
        with pytest.raises(errors.FingerprintError) as refusal:
            b.open(flipped(data, -1))
        return a.open_resend(b.ask_resend(refusal.value)).original

    assert b.open(resent()).payload == {"n": 1}
    with pytest.raises(errors.ReplayError) as refusal:
        b.open(resent())
    assert b.ask_resend(refusal.value) is None


def test_a_stale_message_asks_for_a_fresh_value(link, clock):
    a, b = link("a", keep_sent=4), link("b")
    data = a.seal(1, to="b")
    clock.now += 400
    with pytest.raises(errors.StaleError) as refusal:
        b.open(data)
    request = a.open_resend(b.ask_resend(refusal.value))
    assert (request.sender, request.reason, request.channel, request.original) == ("b", "stale", "default", None)


def test_only_the_recipient_can_have_a_message_again(link):
    a = link("a", keep_sent=4)
    with pytest.raises(errors.FingerprintError) as refusal:
        link("b").open(flipped(a.seal(1, to="b"), -1))
    assert a.open_resend(link("c").ask_resend(refusal.value)).original is None


def test_a_cut_that_leaves_no_name_needs_the_transport_to_say_whom_to_ask(link):
    a, b = link("a"), link("b")
    with pytest.raises(errors.MalformedError) as refusal:
        b.open(a.seal(1, to="b")[:20])
    assert b.ask_resend(refusal.value) is None
    assert a.open_resend(b.ask_resend(refusal.value, to="a")).reason == "malformed"


def test_weak_secrets_and_bad_names_are_named():
    with pytest.raises(LinkError, match="empty"):
        Link("a", secret=b"")
    with pytest.raises(LinkError, match="NoneType"):
        Link("a", secret=None)
    with pytest.warns(UserWarning, match="guessed"):
        Link("a", secret="short")
    for name in ("", "a\nb", "x" * 256, "\ud800"):
        with pytest.raises(LinkError, match="printable"):
            Link(name, secret="k" * 32)
