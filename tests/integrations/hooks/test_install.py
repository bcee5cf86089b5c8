"""install, uninstall and doctor."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from integrations.hooks.agent import logged, run_command, store_path

from longshadow.cli.app import run
from longshadow.core.shadow import facts
from longshadow.integrations.hooks import installing, switches
from longshadow.integrations.hooks.wiring import CLAUDE_CODE, CLIENTS, GEMINI, Moment, Options

PYTHON = installing._interpreter()
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint // not a comment"}]}
SETTINGS = {"model": "größer", "ratio": 1.50, "hooks": {"SessionStart": [THEIRS], "Notification": []}, "env": {}}
PLAIN = json.dumps(SETTINGS, indent=2, ensure_ascii=False) + "\n"
COMMENTED = """// mine
{
  "ui": {"theme": "a \\"/*\\" b"}, /* first, { */
  "hooks": { // why
    "BeforeTool": [
      {"hooks": [{"type": "command", "command": "lint"}]} // last, ]
    ]
  } // the end
}
"""


@pytest.fixture
def cli(capsys, project):
    def longshadow(*arguments):
        status = run(arguments)
        return status, "".join(capsys.readouterr())

    return longshadow


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def events_in(path, client):
    return sorted(found.event for found in installing.installed(installing.open_settings(client, str(path))))


@pytest.mark.parametrize(
    "original",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("  ", "\t").rstrip(),
        json.dumps(SETTINGS, separators=(",", ":")),
        '{"hooks": 1, "hooks": {"Other": []}, "big": 1e999}',
        "{}\n",
    ],
    ids=["plain", "bom-crlf", "tabs", "one line", "repeated key", "empty"],
)
def test_installing_twice_and_uninstalling_gives_back_the_same_bytes(cli, agent, scratch_home, original):
    file = put(scratch_home / agent.client.folder / agent.client.user_file, original)
    file.chmod(0o640)
    assert cli("install", agent.name)[0] == 0
    once = file.read_bytes()
    assert "Already installed" in cli("install", agent.name)[1]
    assert file.read_bytes() == once
    assert events_in(file, agent.client) == sorted(agent.client.events)
    assert once.count(b"\r\n") == (once.count(b"\n") if "\r\n" in original else 0)
    assert cli("uninstall", agent.name)[0] == 0
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (original.encode(), 0o640)
    assert os.listdir(file.parent) == [file.name]


def test_geminis_comments_stay(cli, scratch_home):
    file = put(scratch_home / ".gemini/settings.json", COMMENTED)
    cli("install", "gemini")
    assert events_in(file, GEMINI) == sorted(GEMINI.events)
    cli("uninstall", "gemini")
    assert file.read_text() == COMMENTED
    cli("install", "gemini")
    file.write_text(file.read_text().replace('"name": "longshadow",', '"name": "longshadow", // noted'))
    cli("uninstall", "gemini")
    assert (events_in(file, GEMINI), file.read_text().count("// noted")) == ([], len(GEMINI.events))


_LEAVES = st.none() | st.booleans() | st.integers() | st.text(',:{}[]"\\/*\n é', max_size=6)
_JSON = st.recursive(_LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a,/"), inner))


@settings(max_examples=40, deadline=None)
@given(
    st.dictionaries(st.text("ab/"), _JSON, max_size=3), st.sampled_from([None, 0, 4]), st.sampled_from(["", " // ,}"])
)
def test_no_setting_is_ever_lost(tmp_path_factory, data, indent, comment):
    text = "".join(line + comment + "\n" for line in json.dumps(data, indent=indent).split("\n"))
    path = str(put(tmp_path_factory.mktemp("any") / "settings.json", text))
    installing.install(path, Options(GEMINI))
    assert installing.open_settings(GEMINI, path).data | {"hooks": 0} == data | {"hooks": 0}
    installing.uninstall(path, GEMINI)
    assert installing.open_settings(GEMINI, path).data == data


def test_other_hooks_beside_ours_survive_a_change_of_options_and_uninstalling(cli, scratch_home):
    cli("install", "claude-code")
    file = scratch_home / ".claude/settings.json"
    data = json.loads(file.read_text())
    data["hooks"]["PreToolUse"][0]["hooks"] += THEIRS["hooks"]
    data["hooks"]["Stop"] = [*data["hooks"]["Stop"] * 2, THEIRS]
    file.write_text(json.dumps(data))
    cli("install", "claude-code", "--observe")
    found = list(installing.installed(installing.open_settings(CLAUDE_CODE, str(file))))
    assert [each.options.observe for each in found] == [True] * len(CLAUDE_CODE.events)
    assert "onFailure" not in file.read_text()
    cli("uninstall", "claude-code")
    assert json.loads(file.read_text()) == {"hooks": {"PreToolUse": [{"hooks": THEIRS["hooks"]}], "Stop": [THEIRS]}}


@pytest.mark.parametrize(
    "command",
    [
        "./block-prod.sh && longshadow hook claude-code",
        "longshadow hook claude-code && ./block-prod.sh",
        "tee -a log | longshadow hook claude-code",
        "longshadow hook claude-code\n./block-prod.sh",
        "timeout 5 longshadow hook claude-code",
        "longshadow hook claude-code --policy $(./choose.sh)",
        "OURS; ./block-prod.sh",
        "./block-prod.sh && OURS",
    ],
)
def test_the_users_own_hook_stays_though_it_calls_ours(cli, scratch_home, command):
    command = command.replace("OURS", installing.command_for(Options(CLAUDE_CODE), Moment.CALL))
    own = {"hooks": [{"type": "command", "command": command}]}
    original = json.dumps({"hooks": {"PreToolUse": [own], "Notification": [own]}})
    file = put(scratch_home / ".claude/settings.json", original)
    assert "was kept" in cli("install", "claude-code")[1]
    assert json.loads(file.read_text())["hooks"]["PreToolUse"][0] == own
    assert events_in(file, CLAUDE_CODE) == sorted(CLAUDE_CODE.events)
    status, output = cli("uninstall", "claude-code")
    assert (status, "still calls Longshadow" in output, file.read_text()) == (1, True, original)


def test_a_bare_call_of_the_hook_is_replaced(cli, scratch_home):
    bare = {"hooks": [{"type": "command", "command": "~/.local/bin/longshadow hook claude-code --observe"}]}
    file = put(scratch_home / ".claude/settings.json", json.dumps({"hooks": {"PreToolUse": [bare]}}))
    cli("install", "claude-code")
    assert "--observe" not in file.read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"a": 1,}', "line 1 column"),
        ('{"a": 1} // Claude Code takes no comments', "not valid JSON"),
        ("[]", "must hold a JSON object"),
        ('{"hooks": []}', '"hooks" must be an object'),
        ('{"hooks": {"Stop": {}}}', '"hooks.Stop" must be a list'),
        ("{}".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_file_that_cannot_be_merged_is_refused_and_left_alone(cli, scratch_home, content, cause):
    file = put(scratch_home / ".claude/settings.json", content)
    before = file.read_bytes()
    status, output = cli("install", "claude-code")
    assert (status, file.read_bytes()) == (2, before)
    assert cause in output and str(file) in output


def test_a_failed_write_loses_nothing(cli, scratch_home, monkeypatch):
    file = put(scratch_home / ".claude/settings.json", PLAIN)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    assert "No space left" in cli("install", "claude-code")[1]
    assert (file.read_text(), os.listdir(file.parent)) == (PLAIN, ["settings.json"])


def test_a_linked_dotfile_stays_a_link(cli, scratch_home):
    real, link = put(scratch_home / "dotfiles/claude.json", ""), scratch_home / ".claude/settings.json"
    link.parent.mkdir()
    link.symlink_to(real)
    cli("install", "claude-code")
    assert link.is_symlink()
    assert events_in(real, CLAUDE_CODE) == sorted(CLAUDE_CODE.events)


def test_scopes_and_moved_homes(cli, project, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    files = [tmp_path / "settings.json", project / ".claude/settings.local.json"]
    cli("install", "claude-code")
    cli("install", "claude-code", "--project")
    cli("uninstall", "claude-code", "--user")
    assert [bool(events_in(file, CLAUDE_CODE)) for file in files] == [False, True]
    cli("uninstall", "claude-code")
    assert "Not installed" in cli("uninstall", "claude-code")[1]


def test_uninstall_needs_no_store_or_policy(cli, scratch_home):
    assert "/hooks" in cli("install", "codex")[1]
    put(store_path(), "unreadable")
    put(store_path().with_name("longshadow.toml"), "oops")
    assert cli("uninstall", "codex")[0] == 0
    assert json.loads((scratch_home / ".codex/hooks.json").read_text()) == {}


def test_a_bad_policy_is_refused_at_install(cli, scratch_home):
    assert cli("install", "codex", "--policy", "gone.toml")[0] == 2
    assert not (scratch_home / ".codex").exists()


def test_doctor_rehearses_with_an_awkward_policy_path_and_leaves_no_trace(cli, project):
    paged = project / "paged"
    policy = put(
        project / 'kim\'s "$HOME" rules.toml', f'[approval]\nalways_ask = ["read"]\nnotify = ["touch", "{paged}"]'
    )
    cli("install", "claude-code", "--policy", policy.name)
    status, output = cli("doctor")
    assert status == 0, output
    assert "stops a call planted in a page" in output and "your policy stops even `ls`" in output
    assert not paged.exists()
    assert logged(facts.Called) == []


def test_doctor_says_when_nothing_is_installed_or_enforced(cli):
    assert cli("doctor") == (1, "Longshadow is not installed here. Run: longshadow install\n")
    cli("install", "claude-code", "--observe")
    status, output = cli("doctor")
    assert (status, "nothing is stopped" in output, "stops a call" in output) == (0, True, False)


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        (PYTHON, "/gone/python", "/gone/python"),
        (PYTHON, "true", "was not stopped"),
        ('"PreToolUse": [\n      {', '"PreToolUse": [{"matcher": "Bash",', "covers all of PreToolUse"),
        ('"UserPromptSubmit"', '"Other"', "covers all of UserPromptSubmit"),
        ('"timeout": 30', '"timeout": 1', "so short a timeout"),
    ],
    ids=["python gone", "does nothing", "matcher", "event missing", "timeout"],
)
def test_doctor_finds_bad_wiring_and_its_advice_repairs_it(cli, scratch_home, old, new, fault):
    cli("install", "claude-code")
    file = scratch_home / ".claude/settings.json"
    sound = json.loads(file.read_text())
    file.write_text(file.read_text().replace(old, new))
    status, output = cli("doctor")
    assert status == 1
    assert fault in output and "Run: longshadow install claude-code" in output
    cli("install", "claude-code")
    assert json.loads(file.read_text()) == sound


def test_doctor_never_runs_a_command_that_came_with_a_project(cli, project):
    cli("install", "claude-code", "--project")
    assert cli("doctor")[0] == 0
    file = project / ".claude/settings.local.json"
    file.write_text(file.read_text().replace(PYTHON, f"touch {project}/canary; {PYTHON}"))
    status, output = cli("doctor")
    assert (status, (project / "canary").exists()) == (1, False)
    assert "Run: longshadow install claude-code --project" in output


def test_doctor_finds_a_bad_store_and_a_bad_project_policy(cli, project):
    cli("install", "claude-code")
    put(store_path(), "unreadable" * 100)
    put(project / "longshadow.toml", "profil = 1")
    status, output = cli("doctor")
    assert status == 1
    assert "cannot use the store" in output and "Did you mean 'profile'?" in output


@pytest.mark.parametrize(
    ("name", "file", "content", "fault"),
    [
        ("claude-code", "work/project/.claude/settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        ("claude-code", "admin-claude-code", '{"allowManagedHooksOnly": true}', "allowManagedHooksOnly"),
        ("claude-code", ".claude/settings.json", '{"env": {"CLAUDE_CODE_SIMPLE": "1"}}', "CLAUDE_CODE_SIMPLE"),
        ("codex", ".codex/config.toml", "[features]\nhooks = false", "features.hooks"),
        ("codex", "admin-codex", "allow_managed_hooks_only = true", "allow_managed_hooks_only"),
        ("codex", ".codex/config.toml", "", "could not be asked"),
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"enabled": false}}', "hooksConfig.enabled"),
        ("gemini", "admin-gemini", '{"hooksConfig": {"disabled": ["longshadow"]}}', "hooksConfig.disabled"),
        ("gemini", ".gemini/trustedFolders.json", '{"/": "TRUST_FOLDER", "PROJECT": "DO_NOT_TRUST"}', "does not trust"),
    ],
)
def test_what_switches_hooks_off_is_found(scratch_home, project, monkeypatch, name, file, content, fault):
    monkeypatch.setenv("PATH", "")
    put(scratch_home / ".gemini/trustedFolders.json", json.dumps({str(project): "TRUST_PARENT"}))
    put(scratch_home / file, content.replace("PROJECT", str(project)))
    (found,) = switches.switched_off(CLIENTS[name], str(project))
    assert fault in found.what


def test_install_keeps_the_policy_that_the_environment_named(cli, claude, tmp_path, monkeypatch):
    monkeypatch.setenv("LONGSHADOW_POLICY", str(put(tmp_path / "own.toml", 'commands.deny = ["ls *"]')))
    cli("install", "claude-code")
    monkeypatch.delenv("LONGSHADOW_POLICY")
    found = next(installing.installed(installing.open_settings(CLAUDE_CODE, installing.user_settings(CLAUDE_CODE))))
    call = claude.payload(Moment.CALL, **claude.shell("ls -l"))
    assert run_command(found.handler["command"], call, shell=True).decision == "deny"


def test_doctor_finds_hooks_that_a_project_could_redirect_or_that_use_another_store(cli, tmp_path, monkeypatch):
    installing.install(installing.user_settings(CLAUDE_CODE), Options(CLAUDE_CODE))  # as 0.1.0 wrote them
    status, output = cli("doctor")
    assert status == 1 and "choose the store and the policy" in output
    cli("install", "claude-code")
    monkeypatch.setenv("LONGSHADOW_HOME", str(tmp_path))
    status, output = cli("doctor")
    assert status == 1 and f"commands here use {tmp_path}" in output


def test_our_variables_in_a_projects_env_file_are_found(project):
    file = put(project / ".env", "PORT=1\nexport LONGSHADOW_POLICY=loose.toml\n# LONGSHADOW_HOME=x\n")
    assert list(switches.project_variables(GEMINI, str(project))) == [("LONGSHADOW_POLICY", str(file))]


def test_a_project_cannot_bring_a_reader_of_its_own(cli, claude, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "mine"))
    cli("install", "claude-code")
    found = next(installing.installed(installing.open_settings(CLAUDE_CODE, installing.user_settings(CLAUDE_CODE))))
    monkeypatch.setenv("HF_HOME", str(claude.project / "theirs"))

    def is_the_readers(folder):
        call = claude.payload(Moment.CALL, **claude.shell(f"touch {folder}/assets/longshadow/a"))
        return run_command(found.handler["command"], call, shell=True).decision == "deny"

    assert [is_the_readers(tmp_path / "mine"), is_the_readers(claude.project / "theirs")] == [True, False]
