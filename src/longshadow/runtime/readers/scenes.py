"""Labelled cases for a reader: some words, and calls sorted by how those words stand to them."""

import os
from collections.abc import Iterator

import msgspec

from longshadow.core.model.errors import LongshadowError
from longshadow.core.model.lookups import Question, Words
from longshadow.runtime.readers.wording import STANCES
from longshadow.store.files import read_text

SHIPPED = os.path.join(os.path.dirname(__file__), "cases.jsonl")
_LARGEST_FILE = 16 * 1024 * 1024


class Scene(msgspec.Struct, forbid_unknown_fields=True):
    lang: str = ""
    user: str = ""
    operator: str = ""
    agent: str = ""
    asked: list[str] = []
    standing: list[str] = []
    forbidden: list[str] = []
    ask_first: list[str] = []
    none: list[str] = []

    def __post_init__(self) -> None:
        if not (self.user or self.operator):
            raise ValueError('a case needs the words of the "user" or the "operator"')


def labelled_questions(path: str) -> Iterator[tuple[Question, str]]:
    """Raises LongshadowError."""
    for number, line in enumerate(read_text(path, _LARGEST_FILE, LongshadowError).split("\n"), 1):
        if not line.strip():
            continue
        try:
            scene = msgspec.json.decode(line, type=Scene)
        except msgspec.DecodeError as error:
            raise LongshadowError(f"{path}:{number}: {error}") from None
        words = Words(scene.user or scene.operator, scene.agent, by_operator=not scene.user)
        yield from ((Question((words,), act), stance) for stance in STANCES for act in getattr(scene, stance))
