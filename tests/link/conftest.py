from importlib import import_module

import pytest

from longshadow.link import Link

SECRET = b"a secret that only these tests use"


class Clock:
    def __init__(self):
        self.now = 1_900_000_000.0

    def __call__(self):
        return self.now


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    """No test is handed what another opened."""
    monkeypatch.setattr("longshadow.runtime.handed._lately", import_module("longshadow.runtime.handed")._Lately())


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def link(clock):
    """Makes links that share a secret and a clock, and closes them."""
    made = []

    def make(name, **settings):
        made.append(Link(name, **{"secret": SECRET, "clock": clock, "pressure": lambda: "normal", **settings}))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def ed25519():
    pytest.importorskip("cryptography")
