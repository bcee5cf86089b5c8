import time

import pytest
from cli.conftest import longshadow  # noqa: F401
from integrations.hooks.conftest import codex, no_real_client, project  # noqa: F401


class Clock:
    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        return self.now

    def move(self, *, minutes=0, days=0):
        self.now += 60 * minutes + 86_400 * days


@pytest.fixture
def clock(monkeypatch):
    """What this process takes for the wall clock. The machine's own is never touched."""
    monkeypatch.setattr(time, "time", clock := Clock())
    return clock
