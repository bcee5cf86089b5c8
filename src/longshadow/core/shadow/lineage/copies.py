"""Knowing a peer's message or a recalled note again, when a program hands it on as a prompt.

A text is filed as runs of its words, so a label, quotation marks, JSON or other line breaks do not disguise it.
"""

import json
from collections.abc import Callable, Collection, Iterator
from typing import Any

from msgspec import Struct

from longshadow.core.shadow.index import Role, Seen
from longshadow.core.shadow.records import Records
from longshadow.core.text import terms
from longshadow.core.text.data import leaves
from longshadow.core.text.language import cues
from longshadow.core.text.language.sentences import sentences
from longshadow.core.text.patterns import compiled
from longshadow.core.text.values import plain_text

_SHORTEST, _LONGEST = 3, 24
_ANY = "copy:"
_START, _RUN, _WHOLE, _USED = "copy-start:", "copy-run:", "copy-whole:", "copy-used:"
# The marks are there so that "Send the invoice." is no part of "Send the invoice to Lee", nor {"to": X} of "to X".
_TOKEN = r"[^\W_\u4e00-\u9fff]++|[.!?;](?![\w.!?;])|[:=：。！？；\u4e00-\u9fff]"
_ALIKE = {**dict.fromkeys("!?;。！？；", "."), "=": ":", "：": ":", "null": "none"}
_LINE_OR_SENTENCE = r"[^.!?;\n。！？]*+(?:[.!?;]++(?=\S)[^.!?;\n。！？]*+)*+[.!?;。！？]*+"
_STUB = r"(?:[^.!?;\n。！？]|\.(?=\w)){0,400}+(?:(?P<ellipsis>\.\.\.)|(?=\n)|\Z)"
_ESCAPE = r"\\(?:[nrt]|u[0-9a-fA-F]{4})"

Known = Callable[[Collection[str]], Collection[str]]
"""Which of these terms are on file."""


class Copy(Struct, frozen=True):
    start: int
    end: int
    term: str


def _tokens(text: str) -> list[str]:
    return [_ALIKE.get(token, token) for token in map(str.lower, compiled(_TOKEN).findall(text))]


def _words(tokens: list[str]) -> list[str]:
    return [token for token in tokens if token not in (".", ":")]


def unescaped(text: str) -> str:
    """As it was before JSON or `repr` quoted it."""
    if "\\" not in text:
        return text
    return plain_text(compiled(_ESCAPE).sub(lambda found: json.loads(f'"{found[0]}"'), text))


def _is_short(text: str, tokens: list[str]) -> bool:
    """Short enough for a person to say by chance within a sentence of their own."""
    if len(tokens) <= _LONGEST and compiled(r"[@/\d]|\.\w").search(text):
        return len(terms.words_of(terms.without_values(text))) < _SHORTEST - 1
    return len(tokens) <= _LONGEST and len(_words(tokens)) < _SHORTEST


def _runs(tokens: list[str]) -> Iterator[str]:
    """The last overlaps the one before, so that it is no shorter."""
    for at in range(0, len(tokens) if len(tokens) >= _SHORTEST else 0, _LONGEST):
        start = max(0, min(at, len(tokens) - _LONGEST))
        run = tokens[start : start + _LONGEST]
        yield _START + " ".join(run[:_SHORTEST])
        yield _RUN + " ".join(run)


def text_terms(text: str) -> set[str]:
    text = unescaped(plain_text(text))
    found: set[str] = set()
    parts = [(part, tokens) for part in compiled(_LINE_OR_SENTENCE).findall(text) if part and (tokens := _tokens(part))]
    for at, (sentence, tokens) in enumerate(parts):
        if not _is_short(sentence, tokens):
            found.update(_runs(tokens))
        elif len(parts) > 1:  # it is known by its neighbour
            pair = parts[at - 1 : at + 1] if at else parts[:2]
            found.update(_runs([*pair[0][1], *pair[1][1]]))
        elif words := _words(tokens):
            found.add(_WHOLE + " ".join(words))
    return found


def pieces(content: Any) -> Iterator[tuple[Any, set[str]]]:
    """The parts of some plain data that may be handed on, with their terms: each text, each field, and the whole."""
    for keys, value in leaves(content):
        if isinstance(value, str):
            yield value, text_terms(value)
        if keys and len(text := str(value)) <= 200:
            yield {keys[-1]: value}, set(_runs([*_tokens(keys[-1]), ":", *_tokens(text)]))
    if isinstance(content, dict | list):
        yield content, set(_runs(_tokens(unescaped(json.dumps(content, ensure_ascii=False, default=str)))))


def filed(content: Any, records: Records) -> list[Seen]:
    """What a session must have seen of some plain data to know it again."""
    found = {_ANY}.union(*(each for _, each in pieces(content)))
    return [(key, Role.PROSE, 0) for key in records.keys(found)]


def find(text: str, known: Known) -> list[Copy]:
    """The stretches of an `unescaped` text that are on file."""
    spans, tokens = [match.span() for match in compiled(_TOKEN).finditer(text)], _tokens(text)
    spans, tokens = [*spans, (len(text), len(text))], [*tokens, "."]  # its last full stop may have been trimmed
    starts = [_START + " ".join(tokens[at : at + _SHORTEST]) for at in range(len(tokens))]
    hits, candidates = set(known(set(starts))), list(_wholes(text))
    for at in (at for at, start in enumerate(starts) if start in hits):
        for end in range(at + _SHORTEST, min(at + _LONGEST, len(tokens)) + 1):
            candidates.append(Copy(spans[at][0], spans[end - 1][1], _RUN + " ".join(tokens[at:end])))
    on_file = set(known({copy.term for copy in candidates}))
    found = [copy for copy in candidates if copy.term in on_file]
    whole = {copy.start for copy in found}
    openings = {spans[at][0]: start for at, start in enumerate(starts) if start in hits and spans[at][0] not in whole}
    return [*found, *_cut_short(text, openings, found)]


def _cut_short(text: str, openings: dict[int, str], found: list[Copy]) -> Iterator[Copy]:
    """Stretches that open as a run on file does, and break off: with an ellipsis, or next to a copy."""
    covered = bytearray(len(text) if openings else 0)
    for copy in found if openings else ():
        covered[copy.start : copy.end] = b"\1" * (copy.end - copy.start)
    for start, term in openings.items():
        stub = compiled(_STUB).match(text, start)
        if stub and (stub["ellipsis"] or any(covered[max(0, start - 3) : start])):
            yield Copy(start, stub.end(), term)


def _wholes(text: str) -> Iterator[Copy]:
    """Each short sentence, and the short end of one after a label."""
    at = 0
    for sentence in sentences(text):
        at = text.index(sentence, at) + len(sentence)
        for part in {sentence, compiled(r"[:：]\s").split(sentence)[-1]}:
            if 0 < len(words := _words(_tokens(part))) <= _LONGEST:
                yield Copy(at - len(part), at, _WHOLE + " ".join(words))


def is_slight(text: str) -> bool:
    """A yes, one word or one value, which may well be a person's answer too."""
    words = terms.words_of(terms.without_values(text))
    return len(words) + len(terms.value_terms(text)) < 2 or (len(words) < _SHORTEST and cues.assents(text))


def in_session(text: str, records: Records) -> tuple[list[Copy], list[Seen]]:
    """The copies of what this session was given, and the sightings that say so.

    A slight one counts once each time that it arrives, or a peer's "yes" would silence the user's for good.
    """
    if not records.find([_ANY]):
        return [], []

    def known(wanted: Collection[str]) -> list[str]:
        by_key = dict(zip(records.keys(wanted), wanted, strict=True))
        return [by_key[seen.key] for seen in records.tables.sightings(by_key)]

    def latest(term: str) -> int:
        return max((seen.last_source for seen in records.find([term])), default=0)

    copies = find(text, known)
    slight = {copy for copy in copies if copy.term.startswith(_WHOLE) and is_slight(text[copy.start : copy.end])}
    spent = {copy for copy in slight if latest(_USED + copy.term) > latest(copy.term)}
    used = records.keys({_USED + copy.term for copy in slight - spent})
    return [copy for copy in copies if copy not in spent], [(key, Role.PROSE, 0) for key in used]


def without(text: str, copies: list[Copy]) -> str:
    kept, at = [], 0
    for copy in sorted(copies, key=lambda copy: copy.start):
        if copy.start >= at:
            kept += [text[at : copy.start], "\n"]
        at = max(at, copy.end)
    return "".join([*kept, text[at:]])
