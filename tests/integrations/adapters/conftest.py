from importlib import import_module

import pytest
from integrations.adapters.stage import DRIVERS, Stage


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "true")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    monkeypatch.setenv("AUTOGEN_DISABLE_RUNTIME_TRACING", "true")


@pytest.fixture
def stage(tmp_path):
    stage = Stage(tmp_path)
    yield stage
    stage.guard.close()


@pytest.fixture(params=DRIVERS)
def driver(request, stage):
    module, name, package = DRIVERS[request.param]
    pytest.importorskip(package)
    return getattr(import_module(f"integrations.adapters.{module}"), name)(stage)
