"""Real git repositories for tests."""

import subprocess


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def repository(folder, committed=(), unsaved=()):
    write(folder, {"README.md": "A small library.\n", **dict(committed)})
    git(folder, "init", "-q", "-b", "main")
    git(folder, "config", "user.name", "dev")
    git(folder, "config", "user.email", "dev@example.com")
    git(folder, "add", "--all")
    git(folder, "commit", "-qm", "Start")
    write(folder, dict(unsaved))
    return folder
