import threading

import pytest

from longshadow.link import Channel, Link, LinkError, background, errors

FORGED = b"x" * 32


def fail(receiver, sender, times):
    for _ in range(times):
        with pytest.raises(errors.SanityError):
            receiver.open(sender.seal(0, to=receiver.name))


@pytest.fixture
def pair(link):
    return link("a"), link("b", channels={"default": Channel(check=bool), "metrics": Channel("pressure")})


def test_a_sender_cannot_pick_a_weaker_channel(link, pair):
    with pytest.raises(LinkError):
        pair[1].open(link("a", secret=FORGED).seal(1, to="b", channel="metrics"))
    with pytest.raises(errors.WrongChannelError):
        pair[1].open(pair[0].seal(1, to="b", channel="metrics"))


def test_the_pressure_tier_reads_pressure_and_vouches_for_nothing(link, pair):
    data = link("a", secret=FORGED, pressure=lambda: "high").seal(1, to="b", channel="metrics")
    message = pair[1].open(data, channel="metrics")
    assert (message.pressure, message.advisory, message.verified, message.vouches) == ("high", True, False, False)
    assert pair[1].health() == {}


def test_the_sampled_tier_verifies_its_share(link):
    a, b = link("a"), link("b", store=":memory:", channels={"*": Channel("sampled", sample=0.25)})
    vouching = sum(b.open(a.seal(1, to="b")).vouches for _ in range(800))
    assert 120 < vouching < 280
    assert b.health()["a"].arrived == vouching


def test_a_deferred_message_is_handed_over_first_and_verified_later(link, clock):
    go = threading.Event()
    b = link("b", channels={"*": Channel("deferred", check=lambda v: go.wait(10) and v == [1], compensate=print)})
    a = link("a")
    first, second = (b.open(a.seal([1], to="b")) for _ in range(2))
    assert not first.vouches and not first.verification.done()
    second.payload.append("changed by the application")
    clock.now += 1000
    go.set()
    assert second.verification.result(10).vouches and not second.vouches


def test_a_deferred_failure_is_compensated_before_close_returns(link):
    undone = []
    deferred = Channel("deferred", compensate=lambda message, error: undone.append((message.payload, error.reason)))
    b, good = link("b", channels={"*": deferred}), link("a").seal("good", to="b")
    messages = [b.open(data) for data in (link("a", secret=FORGED).seal("forged", to="b"), good, good)]
    b.close()
    assert undone == [("forged", "unknown-key"), ("good", "replay")]
    assert isinstance(messages[0].verification.exception(0), errors.UnknownKeyError)
    assert [event.kind for event in link("b").events()] == ["unknown-key", "replay"]


def test_a_crashing_compensation_is_logged_and_stops_nothing(link, caplog):
    b = link("b", channels={"*": Channel("deferred", compensate=lambda *_: 1 / 0)})
    b.open(link("a", secret=FORGED).seal(1, to="b"))
    assert b.open(link("a").seal(1, to="b")).verification.result(10).verified
    assert "ZeroDivisionError" in caplog.text


def test_a_full_backlog_verifies_at_once(link, monkeypatch):
    monkeypatch.setattr(background, "_BACKLOG_BYTES", 0)
    b = link("b", channels={"*": Channel("deferred", compensate=print)})
    assert b.open(link("a").seal(1, to="b")).verification.result(0).verified
    with pytest.raises(errors.UnknownKeyError):
        b.open(link("a", secret=FORGED).seal(1, to="b"))


def test_closing_leaves_no_thread():
    with Link("a", secret="k" * 32, channels={"*": Channel("deferred", compensate=print)}) as link:
        link.open(link.seal(1, to="a"))
        assert {"longshadow-pressure", "longshadow-deferred_0"} <= {thread.name for thread in threading.enumerate()}
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("longshadow-")]
    with pytest.raises(errors.StateError, match="closed"):
        link.health()


@pytest.mark.parametrize(
    "settings",
    [{"tier": "deferred"}, {"compensate": print}, {"tier": "pressure", "check": bool}, {"tier": "ful"}, {"sample": 0}],
)
def test_settings_that_would_silently_do_nothing_are_refused(settings):
    with pytest.raises(ValueError):
        Channel(**settings)


def test_an_async_check_is_refused():
    async def check(value):
        return False

    with pytest.raises(TypeError, match="await"):
        Channel(check=check)


@pytest.mark.parametrize(("pressure", "vouches"), [("normal", True), ("elevated", True), ("high", False)])
def test_a_sender_under_high_pressure_is_advisory(link, pressure, vouches):
    message = link("b").open(link("a", pressure=lambda: pressure).seal(1, to="b"))
    assert (message.verified, message.advisory, message.vouches) == (True, not vouches, vouches)


def test_trust_falls_with_failures_and_recovers(pair, clock):
    a, b = pair
    fail(b, a, 3)
    assert b.health()["a"].trust < 0.5 and b.open(a.seal(1, to="b")).advisory
    clock.now += 1800
    assert b.health()["a"].trust > 0.95 and b.open(a.seal(1, to="b")).vouches


def test_only_sustained_pressure_lowers_trust_and_it_never_isolates(link, clock):
    a, b, trust = link("a", pressure=lambda: "high"), link("b"), []
    for _ in range(60):
        b.open(a.seal(1, to="b"))
        trust.append(b.health()["a"].trust)
        clock.now += 5
    assert trust[5] == 1 and 0.4 <= trust[-1] < 0.45 and b.health()["a"].breaker == "closed"
    assert b.open(link("a").seal(1, to="b")).advisory
    clock.now += 300
    assert b.open(link("a").seal(1, to="b")).vouches


def test_the_breaker_isolates_probes_backs_off_and_closes(link, pair, clock):
    a, b = pair
    fail(b, a, 5)
    held_back = a.seal(1, to="b")
    with pytest.raises(errors.IsolatedError):
        link("b").open(held_back)
    with pytest.raises(errors.IsolatedError):
        b.open(a.seal(1, to="b", channel="metrics"), channel="metrics")
    assert b.open(link("c").seal(1, to="b")).vouches
    clock.now += 31
    fail(b, a, 1)
    clock.now += 31
    assert b.health()["a"].breaker == "open"
    clock.now += 31
    assert b.open(held_back).advisory
    assert b.open(a.seal(1, to="b")).vouches
    changes = [event.kind for event in b.events() if event.kind.startswith("breaker")]
    assert changes == ["breaker-opened", "breaker-opened", "breaker-closed"]


def test_a_stranger_cannot_trip_an_honest_peers_breaker(link, pair, clock):
    a, b = pair
    captured, blunder = a.seal(1, to="b"), a.seal(0, to="b")
    b.open(captured)
    with pytest.raises(errors.SanityError):
        b.open(blunder)
    before = b.health()
    old = link("a", clock=lambda: clock.now - 999).seal(1, to="b")
    forged = link("a", secret=FORGED, pressure=lambda: "high").seal(0, to="b")
    for data in [captured, blunder, old, forged, a.seal(1, to="c"), a.seal(1, to="b")[:-1] + b"\0"] * 20:
        with pytest.raises(LinkError):
            b.open(data)
    assert b.health() == before


def test_a_stranger_can_neither_use_up_a_probe_nor_pass_it(link, pair, clock):
    a, b = pair
    captured = a.seal(1, to="b")
    b.open(captured)
    fail(b, a, 5)
    clock.now += 31
    with pytest.raises(errors.ReplayError):
        b.open(captured)
    with pytest.raises(errors.UnknownKeyError):
        b.open(link("a", secret=FORGED).seal(1, to="b", channel="metrics"), channel="metrics")
    assert b.health()["a"].breaker == "probing"
