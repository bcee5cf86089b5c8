import os

import pytest

from longshadow.core.effects.paths import path_target, removal_target
from longshadow.core.model.effects import Mark, Place, Zone

PLACE = Place("/home/u/app", "/home/u/app/src", "/home/u", ("/home/u/guard/store.db", "/srv/policy/team.toml"))
WINDOWS = Place("C:\\Users\\u\\app", "C:\\Users\\u\\app", "C:\\Users\\u")


@pytest.mark.parametrize(
    ("place", "text", "value", "zone"),
    [
        (PLACE, "a.py", "/home/u/app/src/a.py", "workspace"),
        (PLACE, "../../other/a.py", "/home/u/other/a.py", "outside"),
        (PLACE, "/home/u/app-old/a.py", "/home/u/app-old/a.py", "outside"),
        (PLACE, "..", "/home/u/app", "outside"),
        (PLACE, "../*", "/home/u/app/*", "outside"),
        (PLACE, "../*.pyc", "/home/u/app/*.pyc", "workspace"),
        (PLACE, "*", "/home/u/app/src/*", "workspace"),
        (PLACE, "../.git/HEAD", "/home/u/app/.git/HEAD", "outside"),
        (PLACE, "../.git/index.lock", "/home/u/app/.git/index.lock", "scratch"),
        (PLACE, "../node_modules", "/home/u/app/node_modules", "scratch"),
        (PLACE, "../.claude/worktrees/x/a.py", "/home/u/app/.claude/worktrees/x/a.py", "workspace"),
        (PLACE, "routes/$id.tsx", "/home/u/app/src/routes/$id.tsx", "workspace"),
        (PLACE, "$HOME/notes", "/home/u/notes", "outside"),
        (PLACE, "$OUT/notes", "${OUT}/notes", "unknown"),
        (PLACE, "~/.claude/plans/p.md", "/home/u/.claude/plans/p.md", "scratch"),
        (PLACE, "/tmp/x", "/tmp/x", "scratch"),
        (PLACE, "/private/tmp/x", "/private/tmp/x", "scratch"),
        (PLACE, "/tmp/../etc/hosts", "/etc/hosts", "outside"),
        (PLACE, "//etc//hosts", "/etc/hosts", "outside"),
        (Place("/tmp/w/app"), "/tmp/w", "/tmp/w", "outside"),
        (Place("/home/u", "/home/u", "/home/u"), "Documents", "/home/u/Documents", "outside"),
        (Place("/home/u", "/home/u", "/home/u"), "app/a.py", "/home/u/app/a.py", "workspace"),
        (Place(), "src/a.py", "src/a.py", "workspace"),
        (Place(), ".", ".", "outside"),
        (Place(), "*", "*", "outside"),
        (Place(), "../a", "../a", "outside"),
        (Place(), "/project/a.py", "/project/a.py", "workspace"),
        (Place(), "/project", "/project", "outside"),
        (Place(), "/", "/", "outside"),
        (Place(), "/home/u/a", "/home/u/a", "outside"),
        (Place(), "~/a/../../b", "~/../b", "outside"),
        (WINDOWS, "src\\a.py", "C:/Users/u/app/src/a.py", "workspace"),
        (WINDOWS, "c:\\users\\u\\APP\\a.py", "c:/users/u/APP/a.py", "workspace"),
        (WINDOWS, "..\\a.py", "C:/Users/u/a.py", "outside"),
        (WINDOWS, "%USERPROFILE%\\a", "C:/Users/u/a", "outside"),
    ],
)
def test_value_and_zone(place, text, value, zone):
    target = path_target(text, place)
    assert (target.value, target.zone) == (value, zone)


MARKED = {
    Mark.SECRET: ".env .ENV.local prod.env .env* ~/.ssh ~/.ssh/* ~/.ss?/work ~/.aws/credentials tls/server.key *.pem "
    "~/.npmrc ~/.codex/auth.json /etc/shadow /proc/self/environ C:\\Users\\u\\.ssh\\id_rsa",
    Mark.INSTRUCTIONS: "CLAUDE.md claude.md docs/AGENTS.md ~/.codex/AGENTS.md .claude/skills/x/SKILL.md CLAUDE.* "
    ".agents/skills/x/run.sh .claude/commands/x.md .cursor/rules/a.mdc .claude/worktrees/x/CLAUDE.md",
    Mark.MEMORY: "~/.claude/projects/p/memory/MEMORY.md ~/.gemini/tmp/p/memory/MEMORY.md ~/.codex/memories/a.md",
    Mark.STARTUP: "~/.zshrc .git/hooks/pre-commit .git/config .mcp.json /etc/cron.d/x ~/Library/LaunchAgents/x.plist "
    ".venv/lib/python3.11/site-packages/x.pth",
    Mark.ACCESS: "~/.ssh/authorized_keys /etc/sudoers.d/x",
    Mark.SYSTEM: "/etc/hosts /usr/local/bin/x C:\\Windows\\System32\\x.dll",
    Mark.HOOKS: ".claude/settings.local.json .claude/settings* ~/.codex/config.toml ~/.gemini/settings.json "
    "/etc/claude-code/managed-settings.json",
    Mark.GUARD: "longshadow.toml ~/guard/store.db ~/guard/store.db-wal ~/guard/*.db /srv/policy/team.toml "
    "~/.local/state/longshadow/key .venv/lib/python3.11/site-packages/longshadow/guard.py",
    None: ".env.example ~/.ssh/id_rsa.pub certs/ca.pem skills/x/SKILL.md docs/agents.md *.md * .npmrc config.toml "
    "~/code/longshadow/src/longshadow/guard.py .claude/worktrees/x/skills/a.md .vscode/settings.json etc/passwd "
    "state/longshadow/a.py .github/workflows/ci.yml",
}


@pytest.mark.parametrize(("text", "mark"), [(text, mark) for mark, texts in MARKED.items() for text in texts.split()])
def test_mark(text, mark):
    assert path_target(text, PLACE).mark is mark


@pytest.mark.parametrize(
    ("text", "mark"),
    [("~/guard", Mark.GUARD), ("~/.claude", Mark.HOOKS), ("~/gua", None), ("lib", None)],
)
def test_removing_a_folder_takes_the_mark_of_what_it_holds(text, mark):
    assert removal_target(text, PLACE).mark is mark
    assert path_target(text, PLACE).mark is None


def test_links_are_followed(tmp_path):
    root, keys = tmp_path / "app", tmp_path / ".ssh"
    root.mkdir()
    (keys / "old").mkdir(parents=True)
    (root / "notes").symlink_to(keys / "old")
    (root / "CLAUDE.md").symlink_to(root / "README.md")
    (tmp_path / "alias").symlink_to(root)
    place = Place(str(tmp_path / "alias"), str(tmp_path / "alias"), resolve=os.path.realpath)

    assert path_target("notes/work", place).mark is Mark.SECRET
    assert path_target("notes/work", place).zone is not Zone.WORKSPACE
    assert path_target("notes/../work", place).mark is Mark.SECRET
    assert path_target("CLAUDE.md", place).mark is Mark.INSTRUCTIONS
    assert path_target("a.py", place).zone is Zone.WORKSPACE
