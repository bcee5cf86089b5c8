"""Where transcripts are kept, and which of a folder's files are transcripts."""

import os
from collections.abc import Iterable, Iterator, Mapping

from longshadow.transcripts.subagents import subagents_of

_SUFFIXES = tuple(kind + packing for kind in (".json", ".jsonl", ".ndjson") for packing in ("", ".gz", ".zst"))
_CLIENT_FOLDERS = {".claude": ("projects",), ".codex": ("sessions", "archived_sessions"), ".gemini": ("tmp",)}
_NEVER = {".git", "node_modules", "sessions-index.json"}


def default_folders(home: str | os.PathLike[str], environ: Mapping[str, str]) -> list[str]:
    """The folders in which Claude Code, Codex and Gemini CLI keep this user's transcripts, where they exist."""
    roots = {
        ".claude": environ.get("CLAUDE_CONFIG_DIR") or os.path.join(home, ".claude"),
        ".codex": environ.get("CODEX_HOME") or os.path.join(home, ".codex"),
        ".gemini": os.path.join(environ.get("GEMINI_CLI_HOME") or home, ".gemini"),
    }
    folders = (os.path.join(root, name) for client, root in roots.items() for name in _CLIENT_FOLDERS[client])
    return [folder for folder in folders if os.path.isdir(folder)]


def find(paths: Iterable[str]) -> list[str]:
    """The files to `read`, each once: those named, and the transcripts in the folders named, in sorted order.

    A sub-agent's file is left out when reading another file of the list takes it in. A path that is missing or
    cannot be listed stays, so that `read` reports it.
    """
    files: dict[str, str] = {}
    visited: set[str] = set()
    for path in paths:
        for file in _walk(path, visited) if path != "-" and os.path.isdir(path) else [path]:
            files.setdefault(file if file == "-" else os.path.realpath(file), file)
    merged: set[str] = set()
    for real, file in files.items():
        if real not in merged:
            merged.update(os.path.realpath(subagent.path) for subagent in subagents_of(file))
    return [file for real, file in files.items() if real not in merged]


def _walk(folder: str, visited: set[str]) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    try:
        names = os.listdir(folder)
    except OSError:
        yield folder
        return
    for name in sorted(_without_side_files(os.path.abspath(folder), set(names) - _NEVER)):
        path = os.path.join(folder, name)
        if os.path.isdir(path):
            yield from _walk(path, visited)
        elif name.lower().endswith(_SUFFIXES) and (os.path.isfile(path) or not os.path.exists(path)):
            yield path


def _without_side_files(folder: str, names: set[str]) -> set[str]:
    """Names such as `logs.json` are a client's only inside its folders; anywhere else they may be transcripts."""
    *above, name = folder.split(os.sep)
    if name in _CLIENT_FOLDERS:
        return names & set(_CLIENT_FOLDERS[name])
    if above[-2:] == [".gemini", "tmp"] or ".project_root" in names:
        return names & {"chats"}
    if name == "chats":
        # Gemini CLI copies an old `.json` chat into `.jsonl` when it is resumed.
        return {each for each in names if not (each.startswith("session-") and f"{each}l" in names)}
    if name == "subagents" or above[-2:] == ["subagents", "workflows"]:
        return {each for each in names if not each.endswith(".meta.json") and each != "journal.jsonl"}
    is_claude_session = len(name) == 36 and name.count("-") == 4 and names & {"subagents", "tool-results", "workflows"}
    return names & {"subagents"} if is_claude_session else names
