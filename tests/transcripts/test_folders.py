import os
import subprocess
import sys

from longshadow.transcripts import default_folders, find, read

SESSION = "11111111-2222-3333-4444-555555555555"


def test_folders_expand_in_order_without_the_clients_side_files(write, tmp_path):
    kept = [
        f".claude/projects/p/{SESSION}/subagents/agent-a.jsonl",
        f".claude/projects/p/{SESSION}.jsonl",
        ".codex/sessions/2026/01/01/rollout-a.jsonl.zst",
        ".gemini/tmp/p/chats/session-1.jsonl",
        "mine/history.jsonl",
        "mine/logs.json.gz",
    ]
    left_out = [
        *(".claude/history.jsonl", ".claude/settings.json", ".claude/projects/p/sessions-index.json"),
        f".claude/projects/p/{SESSION}/subagents/agent-a.meta.json",
        f".claude/projects/p/{SESSION}/tool-results/a.json",
        *(".codex/auth.json", ".gemini/tmp/p/logs.json", ".gemini/tmp/p/chats/session-1.json"),
        *("mine/notes.txt", "mine/node_modules/a/package.json"),
    ]
    for name in [*left_out, *reversed(kept)]:
        write([{}], name)
    assert find([str(tmp_path)]) == [str(tmp_path / name) for name in kept]


def test_each_file_is_listed_once_and_named_paths_always_stay(write, tmp_path):
    run, notes, missing = write([{}], "a/run.jsonl"), write(b"", "notes.txt"), str(tmp_path / "missing")
    os.symlink(tmp_path, tmp_path / "a" / "loop")
    os.mkfifo(tmp_path / "a" / "pipe.jsonl")
    assert find([str(tmp_path), run, notes, "-", missing]) == [run, notes, "-", missing]
    (problem,) = read(missing)
    assert problem.message == "cannot be read: No such file or directory"


def test_default_folders_follow_the_environment(tmp_path):
    usual = [".claude/projects", ".codex/sessions", ".gemini/tmp"]
    moved = ["a/projects", "b/sessions", "b/archived_sessions", "c/.gemini/tmp"]
    assert default_folders(tmp_path, {}) == []
    for name in usual + moved:
        (tmp_path / name).mkdir(parents=True)
    environ = {"CLAUDE_CONFIG_DIR": f"{tmp_path}/a", "CODEX_HOME": f"{tmp_path}/b", "GEMINI_CLI_HOME": f"{tmp_path}/c"}
    assert default_folders(str(tmp_path), {}) == [str(tmp_path / name) for name in usual]
    assert default_folders(tmp_path, environ) == [str(tmp_path / name) for name in moved]


def test_a_hook_loads_only_its_own_clients_reader():
    script = "import sys, longshadow.transcripts.claude_code; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    others = {f"longshadow.transcripts.{name}" for name in ("reader", "records", "codex", "gemini", "traces")}
    assert "longshadow.transcripts.claude_code" in loaded
    assert not others & set(loaded)
