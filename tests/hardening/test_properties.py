"""The fuzzers' properties, on their seeds and on a fixed sample of changes to them."""

from importlib import import_module
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fuzz import HARNESSES


@pytest.fixture(params=HARNESSES)
def harness(request):
    return import_module(f"fuzz.{request.param}")


def test_the_seeds_hold(harness):
    assert harness.SEEDS
    for seed in harness.SEEDS:
        harness.check(seed)


@settings(max_examples=200, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(seed=st.integers(0, 2**32), changes=st.integers(1, 6))
def test_changed_seeds_hold(harness, seed, changes):
    chance = Random(seed)
    data = chance.choice(harness.SEEDS)
    for _ in range(changes):
        data = harness.mutate(data, chance)
    harness.check(data)


@pytest.mark.parametrize(
    ("name", "part", "faulty", "complaint"),
    [
        ("transcripts", "transcripts.records._OTHER_PACKING", {b"\x1f\x8b\x08\x00": "gzip"}, "changed what was read"),
        ("shell", "core.effects.shell.syntax.pieces", lambda text: (), "hides"),
        ("policy", "core.policy.parse.read_toml", lambda text, file: {}, "a setting was lost"),
        ("envelope", "link.keys.HmacKey.verifies", lambda *_: True, "a changed envelope was accepted"),
        ("relay", "integrations.mcp.wire._refuse_lookalikes", lambda *_: None, "not judged|two different calls"),
    ],
    ids=HARNESSES,
)
def test_each_harness_notices_a_planted_fault(name, part, faulty, complaint, monkeypatch):
    harness, chance = import_module(f"fuzz.{name}"), Random(0)
    monkeypatch.setattr(f"longshadow.{part}", faulty)
    with pytest.raises(AssertionError, match=complaint):
        for _ in range(5000):
            harness.check(harness.mutate(chance.choice(harness.SEEDS), chance))
