import pytest
from integrations.gateway.running import Gateway
from integrations.gateway.upstream import Upstream


@pytest.fixture
def upstream():
    yield (server := Upstream())
    server.close()


@pytest.fixture
def start(upstream, tmp_path):
    started = []

    def start(url=upstream.url, **options):
        started.append(Gateway(url, tmp_path / "store.db", **options))
        return started[-1]

    yield start
    for gateway in started:
        gateway.close()


@pytest.fixture
def gateway(start):
    return start()
