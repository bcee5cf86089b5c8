import pytest
from postgres import cluster, location, postgres_url, store_key  # noqa: F401
from skips import pytest_addoption, pytest_sessionfinish, pytest_terminal_summary  # noqa: F401


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """No test may see or change the real home folder, store, policy or agents' transcripts."""
    home = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    for name in ("CONFIG", "DATA", "STATE", "CACHE"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(home / f".xdg-{name.lower()}"))
    monkeypatch.setenv("LONGSHADOW_HOME", str(home / ".longshadow"))
    monkeypatch.setenv("LONGSHADOW_READER", "words")
    for name in ("LONGSHADOW_POLICY", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("LONGSHADOW_STORE_KEY", "LONGSHADOW_STORE_KEY_FILE"):
        monkeypatch.delenv(name, raising=False)
    return home
