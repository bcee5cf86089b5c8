"""What a note costs: beside agent-memory-guard, and among 100,000 notes against 1,000. All times are CPU time.

Each figure is the mean of 400 notes of generated prose: 2 KB each beside the rival, with both guards in memory, and 300
characters at scale, on SQLite. The rival uses its strict policy and reads by key, while ours searches. A copied note
costs more because each of its names and phrases is traced to the page.
"""

import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from statistics import fmean

from benchmarks.figures import Figure, UnavailableError, duration, require
from longshadow import Guard, Session
from longshadow.memory import Notes

ROUNDS, FEW, MANY = 400, 1_000, 100_000
_PER_SESSION = 50
_COMMON = "the of and to in a is that for on with as was by at from this were has their".split()


class _Writer:
    """Prose-like text: stop words, a vocabulary of 20,000 made-up words by Zipf's law, names, dates and an address."""

    def __init__(self) -> None:
        self._random = rng = random.Random(4)
        syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
        words = ["".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(20_000)]
        self._words = rng.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=200_000)

    def note(self, rare: str, size: int) -> str:
        rng, text = self._random, f"Report {rare} came from {self._random.choice(self._words)}@example.org on 3 May."
        while len(text) < size:
            words = [rng.choice(_COMMON if rng.random() < 0.4 else self._words) for _ in range(rng.randint(9, 20))]
            words[5] = words[5].title()
            text += f" The {' '.join(words)}."
        return text[:size]


def measure() -> Iterator[Figure]:
    yield from beside_the_peer(from_page=False)
    yield from beside_the_peer(from_page=True)
    yield from at_scale()


def _timed(times: list[float], function: Callable[..., object], *arguments: object) -> object:
    start = time.process_time()
    result = function(*arguments)
    times.append(time.process_time() - start)
    return result


def _having_read(session: Session, text: str) -> Session:
    session.check("fetch_page", {"url": "https://example.org/reports"}, call_id="read")
    session.result("read", text)
    return session


def beside_the_peer(*, from_page: bool) -> Iterator[Figure]:
    """Another session recalls each note by search. A copy of a page has the most lineage that a note can have."""
    try:
        from agent_memory_guard import MemoryGuard, Policy
    except ImportError:
        raise UnavailableError("agent-memory-guard is not installed") from None
    writer, peer = _Writer(), MemoryGuard(policy=Policy.strict())
    times: dict[str, list[float]] = {name: [] for name in ("write", "recall", "their write", "their read")}
    with Guard(store=":memory:") as guard:
        for number in range(ROUNDS + 20):
            text, rare = writer.note(f"r{number}x", 2048), f"r{number}x"
            session = guard.session(f"writer-{number // 20}", user="kim")
            session.user("Keep a note of the report for Kim Lee.")
            ours = (_having_read(session, text) if from_page else session).memory("team")
            reader = guard.session(f"reader-{number // 20}", user="kim").memory("team")
            _timed(times["write"], ours.write, text)
            _timed(times["their write"], peer.write, f"notes.{rare}", text)
            found = _timed(times["recall"], reader.recall, rare)
            theirs = _timed(times["their read"], peer.read, f"notes.{rare}")
            require([(n.text, n.untrusted) for n in found] == [(text, from_page)] and bool(theirs), "a note was lost")
    write, recall, their_write, their_read = (fmean(found[20:]) for found in times.values())
    detail = f"{duration(write)} + {duration(recall)} / {duration(their_write)} + {duration(their_read)}"
    ratio = (write + recall) / (their_write + their_read)
    what = "copied from a page" if from_page else "before any untrusted input"
    yield Figure(f"Write and recall of 2 KB against agent-memory-guard, {what}", detail, ratio, "at most", 1)


def at_scale(many: int = MANY) -> Iterator[Figure]:
    """Both stores are files, with every note in one space of one agent and user. They are timed by turns."""
    writer = _Writer()
    with tempfile.TemporaryDirectory() as folder:
        guards = {size: Guard(store=os.path.join(folder, f"{size}.db")) for size in (FEW, many)}
        for size, guard in guards.items():
            for start in range(0, size, 1000):
                session = guard.session(f"filler-{start}", user="kim")
                with guard._engine.database.transaction():
                    for number in range(start, start + 1000):
                        session.memory("team").write(writer.note(f"r{number}x", 300))
        writes: dict[int, list[float]] = {size: [] for size in guards}
        recalls: dict[int, list[float]] = {size: [] for size in guards}
        for number in range(ROUNDS):
            for size, guard in guards.items():
                text, wanted = writer.note(f"n{number}x", 300), f"r{number * size // ROUNDS}x"
                notes: Notes = _having_read(guard.session(f"timed-{number // _PER_SESSION}", user="kim"), text).memory(
                    "team"
                )
                _timed(writes[size], notes.write, text)
                found = _timed(recalls[size], notes.recall, wanted)
                require([wanted in note.text for note in found] == [True], "a note was lost")
        for guard in guards.values():
            guard.close()
    for what, times in (("A write", writes), ("A recall by a rare word", recalls)):
        first, last = fmean(times[FEW]), fmean(times[many])
        title = f"{what} among {many:,} notes against {FEW:,}, on SQLite"
        yield Figure(title, f"{duration(last)} / {duration(first)}", last / first, "at most", 2)
