"""One reading of `program [options] noun... verb [object...]`, for any program.

An unknown option may or may not take a value. So a verb just after one counts, and the search goes on.
The gravest reading wins.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from longshadow.core.effects.paths import HOLE
from longshadow.core.effects.shell import lexicon
from longshadow.core.effects.shell.lexicon import VERBS, Impact
from longshadow.core.effects.shell.programs import EXCEPTIONS, SERVICE_FIRST
from longshadow.core.text.vocabulary import singular

_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_COMMAND_WORD = re.compile(r"[A-Za-z][A-Za-z_-]{0,60}(?:[:.][A-Za-z][A-Za-z0-9_-]{0,60}){0,6}")
_FILE = re.compile(r"\.(?:py|js|ts|sh|rb|go|rs|php|md|txt|json|ya?ml|toml|sql|csv|html|log|xml|cfg|ini|com|org|net)\Z")
_METHOD = re.compile(r"[\w.]{1,200}[./]([A-Z][a-z]+[A-Z]?[A-Za-z]{0,60})")
_GONE = r"\b(?:state|ensure)=>? ?absent\b|\b[Aa]ction\"? ?[:=] ?\"?DELETE\b"
_WRITES_A_MIGRATION = r"\b(?:make|gen|generate|g)[:. ]migration\b"
_STARTS_AFRESH = r"\b(?:(?:schema|migration|migrate|db):(?:re)?fresh|(?:fixtures|schema):load)\b"
_MOST_WORDS, _DEEPEST_VERB = 200, 7
_BARE_OPTIONS = frozenset("y yes force quiet q verbose debug json auto-approve noinput no-input all recursive".split())


class Word(NamedTuple):
    text: str
    option: str = ""
    """The option just before it, without dashes, whose value it may be."""
    is_value: bool = False
    """As in `--option=value`."""


class Line(NamedTuple):
    impact: Impact
    verb: str
    nouns: tuple[str, ...]
    """What it acts on, the nearest to the verb first."""
    path: tuple[str, ...]
    """The words up to the verb, as typed."""
    objects: tuple[Word, ...]
    words: tuple[Word, ...]
    options: frozenset[str]

    def values(self, options: frozenset[str]) -> list[str]:
        return [word.text for word in self.words if word.option in options]


def parts_of(word: str) -> list[str]:
    return [part.lower() for part in _PARTS.findall(word[:200])]


def verb_in(word: str) -> tuple[str, list[str]]:
    """The verb of `delete-bucket`, `batchDeleteImage`, `snapshot-delete` or `flushall`, and its other words."""
    if word.lower() in VERBS:
        return word.lower(), []
    parts = parts_of(word)
    while len(parts) > 1 and parts[0] in lexicon.ADVERBS and parts[1] in VERBS:
        parts = parts[1:]
    ends = [at for at in dict.fromkeys((0, len(parts) - 1)) if parts and parts[at] in VERBS]
    ends += [at for at, part in enumerate(parts) if VERBS.get(part, Impact.NONE) >= Impact.REMOVE or part == "kill"]
    if firm := [at for at in ends if parts[at] not in lexicon.OFTEN_NOUNS] or ends:
        return parts[firm[0]], [*parts[: firm[0]], *parts[firm[0] + 1 :]]
    return _glued_verb(parts) if parts else ("", parts)


def _glued_verb(parts: list[str]) -> tuple[str, list[str]]:
    for verb in lexicon.GLUED if singular(parts[0]) not in lexicon.NOT_VERBS else ():
        if parts[0].startswith(verb) or parts[-1].endswith(verb):
            return verb, [rest for part in parts if (rest := part.replace(verb, ""))]
    start, rest = parts[0][:3], parts[0][3:]
    return ("del", [rest]) if start == "del" and singular(rest) in lexicon.STORES else ("", parts)


def read_line(program: str, arguments: list[str]) -> Line:
    words, options = _split(arguments[:_MOST_WORDS])
    line = max(_readings(program, words, options), key=lambda line: line.impact)
    if line.impact is not Impact.READ and line.impact < Impact.REMOVE and (verb := _removal(program, line)):
        line = line._replace(impact=Impact.REMOVE, verb=verb)
    start = " ".join([word.text for word in words if not word.option and len(word.text) < 80][:4])
    if re.search(_WRITES_A_MIGRATION, start):
        return line._replace(impact=Impact.LOCAL, verb="generate")
    if line.impact is not Impact.READ and (found := re.search(_STARTS_AFRESH, start)):
        return line._replace(
            impact=Impact.DESTROY, verb="reset", nouns=("database",), path=("db", found[0]), objects=()
        )
    return _as_listed(program, line)


def _removal(program: str, line: Line) -> str:
    """The verb to go by, where an option or an object makes a milder one remove something."""
    by_option = [verb_in(option)[0] or "delete" for option in sorted(line.options) if _destroys(option)]
    for verb in (by_option[-1] if by_option else line.verb, *parts_of(program)[-1:]):
        if not line.options.isdisjoint(lexicon.DESTROYING_WITH.get(verb, "").split()):
            return "delete"
    if by_option:
        return by_option[-1]
    migrates = line.verb == "migrate" or (line.verb == "update" and "database" in line.nouns)
    if migrates and any(word.text in ("zero", "0", "VERSION=0") and not word.option for word in line.objects):
        return "downgrade"
    return "delete" if any(re.search(_GONE, word.text[:2000]) for word in line.words) else ""


def _as_listed(program: str, line: Line) -> Line:
    """With the exception that `programs` lists for it, if any."""
    plain = [part.lower() for word in line.words if not word.option for part in word.text.split(":")][:3]
    keys = [" ".join([program, *plain[:count]]) for count in range(len(plain), 0, -1)] or [program]
    listed = next((EXCEPTIONS[key] for key in keys if key in EXCEPTIONS), None)
    if listed is None or (listed > Impact.LOCAL and (line.impact is Impact.READ or line.impact >= Impact.REMOVE)):
        return line
    return line._replace(impact=listed, verb=line.verb or (plain or ["deploy"])[-1])


def _destroys(option: str) -> bool:
    """As `--purge` and `--drop-all-tables` do, but not `--remove-unused-imports`."""
    verb, *nouns = option.replace("-all", "").split("-")
    is_of_a_store = all(singular(noun) in lexicon.STORES | lexicon.WHOLES for noun in nouns)
    return option in lexicon.DESTROYING_OPTIONS or (verb in lexicon.DESTROYING_OPTIONS and is_of_a_store)


def is_dry_run(line: Line) -> bool:
    is_off = any(word.option in lexicon.DRY_RUNS and word.text.lower() in ("none", "false", "0") for word in line.words)
    # To programs that copy or prune, `-n` alone says the same. To others it may name something.
    says_no = "n" in line.options and not line.values(frozenset("n")) and line.verb in ("prune", "sync", "rsync")
    return says_no or (not is_off and not line.options.isdisjoint(lexicon.DRY_RUNS))


def _split(arguments: list[str]) -> tuple[tuple[Word, ...], frozenset[str]]:
    words: list[Word] = []
    options, pending = set(), ""
    for text in arguments:
        if text == "--":
            pending = ""
            continue
        if text.startswith("-") and text[1:2] not in ("", *"0123456789"):
            name, equals, value = text.lstrip("-").partition("=")
            if text.startswith("-X") and name[1:].isupper():
                name, equals, value = "X", "=", name[1:]
            elif text[1] != "-" and " " in name:  # as in -c"TRUNCATE t"
                name, equals, value = text[1], "=", text[2:]
            options.add(name := name.replace("_", "-") if len(name) == 1 else name.replace("_", "-").lower())
            words += [Word(value, name, is_value=True)] if equals else []
            pending = "" if equals or name in _BARE_OPTIONS else name
        else:
            words.append(Word(text, pending))
            pending = ""
    return tuple(words), frozenset(options)


def _readings(program: str, words: tuple[Word, ...], options: frozenset[str]) -> Iterator[Line]:
    nouns: list[str] = []
    path: list[str] = []
    settled = Line(Impact.NONE, "", (), (), tuple(word for word in words if not word.option), words, options)
    verb, others = verb_in(program)
    if VERBS.get(verb, Impact.NONE) >= Impact.REMOVE:  # as in `dropdb`
        yield settled._replace(impact=VERBS[verb], verb=verb, nouns=_singular(others[::-1]))
    for at, word in enumerate(words):
        if word.is_value and word.option not in ("X", "method", "request", "action", "command"):
            continue
        for segment in _segments(word.text):
            verb, others = _verb_at(program, word, segment, path, settled)
            if not verb:
                nouns += others if not word.option else ()
                continue
            found = _singular([*others[::-1], *nouns[::-1]])
            line = Line(VERBS[verb], verb, found, (*path, word.text), words[at + 1 :], words, options)
            if word.option:
                yield from [line] if line.impact is not Impact.READ else ()
            elif verb in lexicon.OFTEN_NOUNS or (line.impact < Impact.TIDY and not word.text.endswith(segment)):
                settled, nouns = settled if _names_what_is_read(settled, line) else line, [*nouns, verb]
            else:
                yield line
                return
        path += [word.text] if not word.option else []
        if len(path) > _DEEPEST_VERB or (settled.impact is Impact.READ and len(path) > len(settled.path) + 3):
            break
    yield settled


def _verb_at(program: str, word: Word, segment: str, path: list[str], settled: Line) -> tuple[str, list[str]]:
    """As `verb_in`, for a part of a word that follows `path`."""
    if program in SERVICE_FIRST:
        return verb_in(segment) if path or word.option else ("", [segment])
    verb, others = verb_in(segment)
    # After `logs` or `run`, `delete-old-jobs` is more likely a thing's name than a verb.
    return "" if others and settled.verb and ":" not in word.text else verb, others


def _names_what_is_read(settled: Line, later: Line) -> bool:
    """As the second word of `logs deploy` does."""
    return settled.impact is Impact.READ and later.verb in lexicon.OFTEN_NOUNS and later.impact < Impact.TIDY


def _segments(text: str) -> list[str]:
    """`db:drop` is two words. A file, an address or a sentence is none."""
    if HOLE in text or len(text) > 300:
        return []
    if "/" in text or text.count(".") > 1:
        method = _METHOD.fullmatch(text)
        return [method[1]] if method else []
    return re.split(r"[:.]", text) if _COMMAND_WORD.fullmatch(text) and not _FILE.search(text) else []


def _singular(words: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(singular, words)))
