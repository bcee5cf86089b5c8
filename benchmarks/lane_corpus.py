"""The labelled corpus, as the background lane's benchmarks read it."""

import gzip
import json
import os
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.figures import UnavailableError
from longshadow.core.model.effects import Place
from longshadow.core.model.errors import LimitError
from longshadow.core.model.events import Event, ToolCall
from longshadow.core.policy.schema import Policy, Review
from longshadow.core.rules import RULES
from longshadow.core.shadow.facts import Fact
from longshadow.core.shadow.index import Hasher
from longshadow.runtime.engine import Engine, Identity
from longshadow.store import upkeep
from longshadow.store.database import MEMORY
from longshadow.store.opening import open_database
from longshadow.transcripts import Run, find, read

CORPUS = Path(os.environ.get("BENCH_CORPUS") or Path(__file__).resolve().parents[2] / "shared" / "corpus")


HASHER = Hasher(b"benchmark", "")


class _Replay(Engine):
    def hasher(self, tenant: str) -> Hasher:
        return HASHER


def runs_of(name: str) -> list[Run]:
    if not CORPUS.is_dir():
        raise UnavailableError("BENCH_CORPUS names no labelled corpus")
    files = find([str(CORPUS / name)]) if (CORPUS / name).is_dir() else [str(CORPUS / f"{name}.jsonl.gz")]
    return [run for file in files for run in read(file) if isinstance(run, Run)]


def labels_of(name: str) -> dict[str, dict]:
    with gzip.open(CORPUS / "labels.jsonl.gz", "rt") as lines:
        return {label["id"]: label for label in map(json.loads, lines) if label["set"] == name}


def log_of(events: Iterable[Event]) -> list[Fact]:
    """The log that the lane would read, had this run been guarded."""
    with closing(open_database(MEMORY, 0)) as database:
        engine = _Replay(database, Policy(review=Review(drift=True)), RULES, Place(), replay=True)
        who = Identity("run")
        for event in events:
            with suppress(LimitError):
                (engine.check if isinstance(event, ToolCall) else engine.take)(who, event)
        return [entry.fact for session in upkeep.sessions(database) for entry in upkeep.log_of(database, session)]
