from itertools import count

import pytest
from runtime.engine import scripted

from longshadow import Guard

ON_BOTH_ENGINES = ("test_rules.py", "test_standing.py")


def pytest_generate_tests(metafunc):
    if metafunc.definition.path.name in ON_BOTH_ENGINES:
        metafunc.parametrize("agents_store", ["memory", "postgres"], indirect=True)


@pytest.fixture(autouse=True)
def agents_store(request, monkeypatch):
    """On PostgreSQL a test's agents share one store, so each that would have had its own gets a tenant instead."""
    if getattr(request, "param", "memory") == "memory":
        yield
        return
    request.getfixturevalue("store_key")
    url, guards, tenants = request.getfixturevalue("cluster").emptied_store(), [], count()
    begin = scripted.Agent.__init__

    def begin_on_postgres(self, *messages, toml="", guard=None, **options):
        if guard is None:
            guards.append(guard := Guard(scripted.policy(toml), url))
            options.setdefault("tenant", f"tenant-{next(tenants)}")
        begin(self, *messages, guard=guard, **options)

    monkeypatch.setattr(scripted.Agent, "__init__", begin_on_postgres)
    yield
    for guard in guards:
        guard.close()
