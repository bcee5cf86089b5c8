import os
import shutil
from contextlib import suppress
from itertools import count

import pytest
from pace import pytest_collection, pytest_xdist_auto_num_workers  # noqa: F401
from postgres import cluster, location, postgres_url, store_key  # noqa: F401
from skips import pytest_addoption, pytest_sessionfinish, pytest_terminal_summary  # noqa: F401

from longshadow.core.policy.schema import Reader
from longshadow.runtime.readers import local

# It reads its offline switch once, and a hook that a test runs in this process sets that.
with suppress(ImportError):
    import huggingface_hub.constants  # noqa: F401

MODELS = os.environ.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface")
_homes = count()


@pytest.fixture
def local_reader(scratch_home, monkeypatch):
    """The real model. Every other test has the words reader alone."""
    monkeypatch.delenv(local.SWITCH)
    monkeypatch.setenv("HF_HOME", MODELS)
    if why := local.why_off(Reader()):
        pytest.skip(why)
    local.prepare(None)


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """No test may see or change the real home folder, store, policy or agents' transcripts."""
    # Not by `mktemp`, which lists its whole folder each time.
    (home := tmp_path_factory.getbasetemp() / "h" / f"home{next(_homes)}").mkdir(0o700, parents=True)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    for name in ("CONFIG", "DATA", "STATE", "CACHE"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(home / f".xdg-{name.lower()}"))
    monkeypatch.setenv("LONGSHADOW_HOME", str(home / ".longshadow"))
    monkeypatch.setenv("LONGSHADOW_READER", "words")
    monkeypatch.setenv("LONGSHADOW_RESIDENT", "off")
    monkeypatch.setenv("HF_HUB_OFFLINE", "")
    for name in ("LONGSHADOW_POLICY", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("LONGSHADOW_STORE_KEY", "LONGSHADOW_STORE_KEY_FILE"):
        monkeypatch.delenv(name, raising=False)
    yield home
    for sockets in home.glob("**/sockets"):  # which ends a resident process
        shutil.rmtree(sockets, ignore_errors=True)
