"""The history of a forked Codex thread. Its rollout holds only a pointer into its parent's."""

import re
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from longshadow.transcripts.fields import Record, mapping, text
from longshadow.transcripts.records import records

_PLACES = ("sessions/*/*/*", "archived_sessions")
_THREAD_ID = re.compile(r"[\w-]{1,100}", re.ASCII)


class Base(NamedTuple):
    thread: str
    path: str
    """Empty if its rollout is gone."""
    until: int | None
    """Bytes. What the parent did after the fork is not the fork's."""


def bases_of(path: str) -> list[Base]:
    """The rollouts that this one continues, the oldest first."""
    bases: list[Base] = []
    while path and (pointer := _pointer(path)):
        thread, until = text(pointer.get("thread_id")), pointer.get("end_byte_offset")
        is_loop = any(base.thread == thread for base in bases)
        path = "" if is_loop else rollout_near(path, thread)
        bases.insert(0, Base(thread, path, until if type(until) is int and until >= 0 else None))
    return bases


def rollout_near(path: str, thread: str) -> str:
    """Beside `path`, under another day, or in the archive."""
    folder = Path(path).absolute().parent
    homes = [folder.parent] if folder.name == "archived_sessions" else folder.parents[3:4]
    days = [_find(days, "*/*/*", thread) for days in folder.parents[2:3] if folder.name.isdigit()]
    found = [_find(folder, ".", thread), *days]
    return next(filter(None, found), "") or next((rollout_in(str(home), thread) for home in homes), "")


def rollout_in(home: str, thread: str) -> str:
    """`home` is Codex's own folder."""
    return next(filter(None, (_find(Path(home), place, thread) for place in _PLACES)), "")


def _find(root: Path, place: str, thread: str) -> str:
    if not _THREAD_ID.fullmatch(thread):
        return ""
    paths = (path for path in root.glob(f"{place}/rollout-*{thread}.jsonl*") if path.is_file())
    return str(min((path for path in paths if path.suffix in (".jsonl", ".zst", ".gz")), default=""))


def _pointer(path: str) -> Record:
    if path == "-" or not Path(path).is_file():
        return {}
    with closing(records(path)) as lines:
        opening = mapping(next(lines).value(path))
    return mapping(mapping(opening.get("payload")).get("history_base"))
