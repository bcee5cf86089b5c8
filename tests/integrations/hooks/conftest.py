import pytest
from integrations.hooks.agent import CLIENTS, Agent

from longshadow.integrations.hooks import switches, wiring


@pytest.fixture(autouse=True)
def no_real_client(monkeypatch, scratch_home):
    """The tests may themselves be run by a coding agent, on a machine with an administrator's settings."""
    for name in ("CLAUDE_PROJECT_DIR", "CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE", "GEMINI_PROJECT_DIR"):
        monkeypatch.delenv(name, raising=False)
    for name in ("COPILOT_PROJECT_DIR", "CURSOR_PROJECT_DIR", "OPENCODE_PURE", "OPENCODE_DISABLE_PROJECT_CONFIG"):
        monkeypatch.delenv(name, raising=False)
    for name in ("SYSTEM_SETTINGS_PATH", "TRUST_WORKSPACE", "TRUSTED_FOLDERS_PATH"):
        monkeypatch.delenv(f"GEMINI_CLI_{name}", raising=False)
    monkeypatch.setattr(
        switches, "ADMIN_FILES", {name: (str(scratch_home / f"admin-{name}"),) for name in wiring.CLIENTS}
    )


@pytest.fixture
def project(scratch_home, monkeypatch):
    folder = scratch_home / "work" / "project"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(params=CLIENTS)
def agent(request, project):
    return Agent(request.param, project)


@pytest.fixture
def claude(project):
    return Agent("claude-code", project)


@pytest.fixture
def codex(project):
    return Agent("codex", project)


@pytest.fixture
def gemini(project):
    return Agent("gemini", project)
