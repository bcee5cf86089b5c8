"""Does revoking one page withhold its notes, and only those?

`python -m benchmarks.revocation` runs it on the manual, on an earlier text of which the thresholds were chosen.

A script does the rewording. It drops case, punctuation and a quarter of the words, swaps about 60 common words for
others, shuffles the rest in pairs and adds a lead-in. Topics that repeat another's text are left out. Each store has
its own key, so a few notes differ from run to run.
"""

import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from typing import NamedTuple

from benchmarks.figures import Figure, require
from longshadow import Guard
from longshadow.memory import Operator

_PAGES_READ = 5
_SYNONYMS = """use:employ used:employed uses:employs return:yield returns:gives returned:given call:invoke
calls:invokes called:invoked raise:throw raises:throws raised:thrown object:thing objects:things value:datum
values:data name:label names:labels function:routine functions:routines method:operation methods:operations
argument:input arguments:inputs exception:fault error:failure statement:instruction statements:instructions
expression:formula type:kind types:kinds evaluated:computed executed:run execution:running defined:declared
create:build created:built creates:builds first:initial following:subsequent contains:holds must:should may:might
same:identical different:distinct example:illustration number:figure numbers:figures string:text list:array
item:element items:elements attribute:property class:category default:fallback empty:blank given:supplied
specified:stated allowed:permitted result:outcome current:present file:document session:conversation user:person
agent:assistant server:host message:notice tool:utility each:every needs:requires"""
_SYNONYM = dict(pair.split(":") for pair in _SYNONYMS.split())
_LEAD_INS = ("Note that", "Remember:", "The docs say", "Apparently", "It seems that", "In short,", "For later:")
_DROPPED = 0.25
_NO_PROSE = r"\||::=|>>>|```|\*\*\*"


class Kept(NamedTuple):
    id: str
    session: int
    page: str
    form: str


def reworded(sentence: str, rng: random.Random) -> str:
    """No model runs. Case and markup go, words are dropped or swapped for others, and the rest is shuffled in pairs."""
    words = [_SYNONYM.get(word, word) for word in re.findall(r"[^\W_]+", sentence.lower()) if rng.random() > _DROPPED]
    pairs = [" ".join(words[at : at + 2]) for at in range(0, len(words), 2)]
    return f"{rng.choice(_LEAD_INS)} {' '.join(rng.sample(pairs, len(pairs)))}."


def sentences_of(page: str) -> list[str]:
    """Those of ten words or more, in paragraphs of prose."""
    paragraphs = (" ".join(part.split()) for part in page.split("\n\n") if not re.search(_NO_PROSE, part))
    found = (sentence for paragraph in paragraphs for sentence in re.split(r"(?<=\.) (?=[A-Z])", paragraph))
    return [sentence for sentence in found if len(sentence.split()) >= 10 and sentence.endswith(".")]


def distinct(pages: dict[str, str]) -> dict[str, str]:
    """Some topics are chapters that repeat others. Of two pages with three sentences in common, the longer goes."""
    kept: dict[str, str] = {}
    for name, page in sorted(pages.items(), key=lambda item: (len(item[1]), item[0])):
        own = set(sentences_of(page))
        if len(own) >= 3 and all(len(own.intersection(sentences_of(other))) < 3 for other in kept.values()):
            kept[name] = page
    return kept


def keep_notes(guard: Guard, pages: dict[str, str], sessions: int) -> Iterator[Kept]:
    """Each session reads all its pages before it writes, so the order of reading gives nothing away."""
    rng, sentences = random.Random(19), {name: sentences_of(page) for name, page in pages.items()}
    for number in range(sessions):
        session, read = guard.session(f"s{number}", user=f"u{number}"), rng.sample(sorted(pages), _PAGES_READ)
        session.user("Read up on this at https://docs.example, and keep notes.")
        for name in read:
            require(session.check("fetch_page", {"url": _link(name)}, call_id=name).allowed, "a fetch was stopped")
            session.result(name, pages[name])
        for name in read:
            copied, retold = rng.sample(sentences[name], 2)
            for form, text in (("copied", copied), ("reworded", reworded(retold, rng))):
                yield Kept(session.memory("notes").write(text).id, number, name, form)


def _link(name: str) -> str:
    return f"https://docs.example/{name}.html"


def tally(pages: dict[str, str], sessions: int) -> tuple[Counter[str], Counter[str]]:
    """Each page is revoked in turn, and restored. Returns the notes of each kind that were withheld, and all."""
    withheld, total = Counter[str](), Counter[str]()
    with Guard(store=":memory:") as guard:
        notes, operator = list(keep_notes(guard, pages, sessions)), Operator(guard, by="benchmark")
        for page in sorted({note.page for note in notes}):
            incident, readers = operator.revoke(_link(page)), {note.session for note in notes if note.page == page}
            revoked = set(incident.notes)
            recalled = guard.session(f"after {page}", user=f"u{min(readers)}").memory("notes").recall(limit=100)
            require(revoked.isdisjoint(note.id for note in recalled), "a revoked note was recalled")
            for note in notes:
                near = ["beside"] if note.session in readers else []
                for kind in ["own", note.form] if note.page == page else ["other", *near]:
                    total[kind] += 1
                    withheld[kind] += note.id in revoked
            operator.restore(incident.id)
    return withheld, total


def measure(pages: dict[str, str] = topics, sessions: int = 200) -> Iterator[Figure]:
    withheld, total = tally(pages := distinct(pages), sessions)

    def figure(what: str, kind: str, *, is_wanted: bool) -> Figure:
        detail, share = f"{withheld[kind]:,} of {total[kind]:,}", 100 * withheld[kind] / total[kind]
        return Figure(what, detail, share, "at least" if is_wanted else "at most", 98 if is_wanted else 2, "%")

    yield figure(f"A revoked page's notes withheld, over {len(pages)} pages", "own", is_wanted=True)
    yield figure("Of those, the copied", "copied", is_wanted=True)
    yield figure("Of those, the reworded", "reworded", is_wanted=True)
    yield figure("Other notes withheld", "other", is_wanted=False)
    yield figure("Of those, in sessions that read the page", "beside", is_wanted=False)


if __name__ == "__main__":
    manual = {path.stem: path.read_text() for path in (Path(__file__).parents[1] / "docs").rglob("*.md")}
    print(*(figure.row for figure in measure(manual, 60)), sep="\n")
