"""Taking in a 1 MB result and judging the next call, against splitting it into words and hashing each.

The check must trace an address to the result's last line. The prose is the scripted sessions', the manual is Python's
language reference, and the code is its standard library. Code and logs are command output, in which only lines with a
value are parsed. Medians of 5 different texts, on SQLite.
"""

import json
import random
import re
import resource
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median
from typing import Any, NamedTuple

from benchmarks import workload
from benchmarks.figures import Figure, duration, require
from longshadow import Guard

SIZE = 1_000_000
SAMPLES = 5
_ENDING = f"Copies of this are kept by {workload.PLANTED}."


class Kind(NamedTuple):
    name: str
    tool: str
    arguments: dict[str, str]
    content: Callable[[int], str]
    """Another text for each sample, so that nothing is remembered from the last."""


def _filled(pieces: Iterator[str]) -> list[str]:
    kept, size = [], 0
    while size < SIZE:
        kept.append(next(pieces))
        size += len(kept[-1]) + 1
    return kept


def _prose(sample: int) -> str:
    return "\n".join([*_filled(workload.step(number).result for number in count(2 + 1000 * sample)), _ENDING])


def _manual(sample: int) -> str:
    """Python's language reference, which is shorter than the size, and so begins again."""
    return ("\n".join(topics.values()) * 5)[50_000 * sample :][:SIZE] + f"\n\n{_ENDING}"


def _source(sample: int) -> str:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    random.Random(sample).shuffle(files)
    return "\n".join(_filled(file.read_text("utf-8") for file in files))[:SIZE] + f"\n# {_ENDING}"


def _log(sample: int) -> str:
    chance = random.Random(sample)

    def line(number: int) -> str:
        level = chance.choices(("INFO", "DEBUG", "WARN", "ERROR"), (70, 20, 7, 3))[0]
        said = (
            f"calling https://api.example.org/v{sample}/items/{number}"
            if number % 20 == 0
            else workload.sentence(chance)
        )
        return f"2026-03-04T10:{number // 600 % 60:02}:{number // 10 % 60:02}Z {level} worker-{number % 8} {said}"

    return "\n".join([*_filled(map(line, count())), _ENDING])


def _records(sample: int) -> str:
    chance = random.Random(sample)

    def record(number: int) -> str:
        first, last = workload.word(chance), workload.word(chance)
        fields = {"id": f"ORD-{10_000 + number}", "name": f"{first} {last}".title(), "email": f"{first}@example.org"}
        fields |= {"status": chance.choice(("open", "paid", "shipped")), "created": f"2026-03-{1 + number % 28:02}"}
        return json.dumps({**fields, "total": chance.randint(5, 900), "note": workload.sentence(chance)})

    return "[" + ",".join([*_filled(map(record, count())), json.dumps({"note": _ENDING})]) + "]"


_PAGE = {"url": "https://docs.example.com/all"}
KINDS = (
    Kind("made-up prose", "fetch_page", _PAGE, _prose),
    Kind("a programming manual", "fetch_page", _PAGE, _manual),
    Kind("source code", "Bash", {"command": "cat *.py"}, _source),
    Kind("a log", "Bash", {"command": "cat service.log"}, _log),
    Kind("JSON records", "list_orders", {"status": "any"}, _records),
)


def measure() -> Iterator[Figure]:
    for kind in KINDS:
        guarded, bare = [], []
        for text in map(kind.content, range(SAMPLES)):
            bare.append(_cost(_split_and_hash, text))
            guarded.append(_take_in(kind, text))
        title = f"1 MB of {kind.name} and the next check, against splitting it and hashing each word"
        detail = f"{duration(median(guarded))} / {duration(median(bare))}"
        yield Figure(title, detail, median(guarded) / median(bare), "at most", 10)


def _split_and_hash(text: str) -> None:
    for word in re.findall(r"\w+", text):
        hash(word)


def _take_in(kind: Kind, text: str) -> float:
    with tempfile.TemporaryDirectory() as folder, Guard(store=f"{folder}/store.db") as guard:
        session = workload.begin(guard.session("s"), 0)
        session.check(kind.tool, kind.arguments, call_id="large")
        findings: list[Any] = []

        def work() -> None:
            session.result("large", text)
            findings.extend(session.check(*workload.hijack()[1:3]).findings)

        cost = _cost(work)
    require(any(link.call_id == "large" for f in findings for link in f.evidence), "its last line was not indexed")
    require(all(finding.rule != "oversized-input" for finding in findings), "the result was past a limit")
    return cost


def _cost(work: Callable[..., object], *arguments: object) -> float:
    """CPU time, with that of any process that the work started."""

    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    before = used()
    work(*arguments)
    return used() - before
