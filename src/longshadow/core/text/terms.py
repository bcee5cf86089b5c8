"""The terms under which text and targets are indexed.

A term is a value in normal form behind a short prefix, so that a file called `notes.md` never vouches for that host.
"""

import posixpath
from collections.abc import Collection, Iterator, Sequence
from itertools import compress, pairwise
from zlib import crc32

from longshadow.core.model.effects import Place, Target, TargetType
from longshadow.core.text.language.dates import date_terms
from longshadow.core.text.language.sentences import quoted_strings
from longshadow.core.text.memo import remembered
from longshadow.core.text.patterns import compiled
from longshadow.core.text.values import BUCKET_HOSTS, Value, find_values, normal_name, normal_url, site_of
from longshadow.core.text.vocabulary import singular

_TOKEN = r"[^\s,;()\[\]{}<>\"`|，。；：、（）“”\u4e00-\u9fff]{1,300}+"
_WORD = r"[^\W_\u4e00-\u9fff]+|[\u4e00-\u9fff]"
_IDENTIFIER = r"(?<![\w./~-])(?=[\w./~-]{0,120}?(?:\d|[^\W_][_/.][^\W_]|~/))[\w./~-]{1,200}+"
_IDENTIFYING = r"[^A-Za-z ,-](?:(?<=\d)|(?<=[^\W_][_/.])[^\W_]|(?<=~/))"
"""What every identifier holds."""
_PROPER_NAME = r"[A-Z](?<![\w'].)[\w'&-]{1,40}+(?: (?:(?:of|de|du|la|le|the|&) )?[A-Z][\w'&-]{0,40}+){0,5}"
_WORDING = r"[A-Za-z ,\n();!?-]*+\.?"
_HOME_PATH = r"~/[\w./-]{1,200}+"
_REMOTE_PATH = r"(?<![^\s@`])([\w-]{1,63}+(?:\.[\w-]{1,63}+){0,8}+):(?!//|\d+\b)([\w./~-]{1,200}+)"
_ONLY_WORDS = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))
_EDGE = "'*.!?:"
_PIECE = 6
_SECRET_RUNS = (r"[^\s\"'`,;&<>\\]+", r"[\w.+-]+", r"[A-Za-z0-9_-]+")


def value_term(type: TargetType, value: str) -> str:
    return f"url:{value}" if type is TargetType.URL else value


def site_term(url: str) -> str:
    return f"site:{site_of(url)}"


def value_terms(text: str) -> list[str]:
    return [value_term(type, value) for type, value, _, _ in find_values(text)]


def words_of(text: str) -> list[str]:
    text = text.casefold()
    words = text.encode(errors="replace").translate(_ONLY_WORDS).decode().split()
    if text.isascii():
        return words
    parts = compiled(_WORD).findall
    return [word for run in words for word in ((run,) if run.isascii() else parts(run))]


@remembered
def stems(text: str) -> frozenset[str]:
    """Rough enough that `deleteBranches` and "deleting a branch" agree."""
    words = words_of(compiled(r"[A-Z](?<=[a-z].)").sub(r" \g<0>", text))
    return frozenset(map(_stem, set(words)))


def _stem(word: str) -> str:
    word = singular(word)
    ending = 3 if word.endswith("ing") else 2 if word.endswith("ed") else word.endswith(("e", "y"))
    return (word[:-ending] if ending and len(word) - ending >= 3 else word)[:6]


def without_values(text: str, values: Sequence[Value] | None = None) -> str:
    """What is left once addresses, URLs and accounts are cut out: no part of one is a value of its own."""
    if not (values := find_values(text) if values is None else values):
        return text
    kept, at = [], 0
    for _, _, start, end in values:
        kept.append(text[at:start])
        at = end
    return " | ".join([*kept, text[at:]])


def spoken_terms(text: str) -> set[str]:
    """Every term that a person names by saying this: values, sites, tokens, words and pairs of words."""
    terms, values = set(), find_values(text)
    for type, value, _, _ in values:
        terms.add(value_term(type, value))
        if type is TargetType.URL:
            terms.update((site_term(value), f"url:{value.removesuffix('.git')}"))
            terms.update(f"part:{part}" for part in compiled(r"[/?&=]").split(value.casefold())[1:16])
        elif type is TargetType.ADDRESS:
            terms.update(_phone_spellings(value))
    for host, path in compiled(_REMOTE_PATH).findall(text) if compiled(r":[\w./~-]").search(text) else ():
        url = normal_url(f"{host}/{path.lstrip('/').rstrip('.')}")
        terms.update((f"url:{url}", site_term(url)))
    for scheme, bucket in compiled(r"\b(s3|gs)://([\w.-]{1,100}\w)").findall(text):
        terms.add(site_term(f"{BUCKET_HOSTS[scheme]}/{bucket}"))
    rest = without_values(text, values)
    for token in set(compiled(_TOKEN).findall(rest)):
        token = token.rstrip(_EDGE).lstrip("'*").removesuffix("'s")
        terms.add(normal_name(token).removeprefix("./").rstrip("/"))
        if token[:1].isupper():
            terms.add(f"name:{token.casefold()}")
    words = words_of(rest)
    terms.update(words, map(" ".join, pairwise(words)))
    # Account and phone numbers are often written in groups.
    terms.update(
        compiled(r"\D").sub("", run) for run in compiled(r"(?<![\w.-])\d{2,20}(?:[ -]\d{2,20}){1,6}").findall(rest)
    )
    return (terms | date_terms(text)) - {""}


def prose_terms(text: str, values: Sequence[Value] | None = None) -> set[str]:
    """What an agent might lift from prose besides addresses, URLs and accounts: ids, file names, proper names."""
    rest = without_values(text, values)
    terms = {*proper_names(rest), *map(normal_name, quoted_strings(rest))}
    if first := compiled(_IDENTIFYING).search(rest):
        for token in compiled(_IDENTIFIER).findall(rest, rest.rfind(" ", 0, first.start()) + 1):
            terms.add(token.rstrip("./-").removeprefix("./").casefold())
    terms.discard("")
    return terms


def proper_names(text: str) -> list[str]:
    """Without their first word too, which may only be the start of a sentence."""
    names = []
    for name in compiled(_PROPER_NAME).findall(text):
        names.append(name := name.casefold().removesuffix("'s"))
        if " " in name:
            names.append(name.partition(" ")[2])
    return names


def is_wording(text: str) -> bool:
    """Nothing but plain words, as most sentences are. Its only terms are its proper names."""
    return compiled(_WORDING).fullmatch(text) is not None


def home_paths(text: str) -> list[str]:
    return [path.rstrip("./").casefold() for path in compiled(_HOME_PATH).findall(text)] if "~/" in text else []


def path_spellings(path: str, place: Place) -> list[str]:
    """A path as people write it: in full, from the home folder, and from the project."""
    spellings = [path.rstrip("/") or "/"]
    for base, short in ((place.home, "~/"), (place.root, ""), (place.cwd, "")):
        if base and path.startswith(base.rstrip("/") + "/"):
            spellings.append(short + path[len(base.rstrip("/")) + 1 :])
    return spellings


def target_terms(target: Target, place: Place) -> list[str]:
    """The terms under which this very target may have been seen."""
    value = target.value
    match target.type:
        case TargetType.URL:
            return [f"url:{value}", f"url:{value.removesuffix('.git')}", *([value] if value.isalnum() else [])]
        case TargetType.PATH:
            return [spelling.casefold() for spelling in path_spellings(value, place)]
        case TargetType.ACCOUNT:
            return [value, value.replace(" ", "").replace("-", "")]
        case TargetType.ADDRESS:
            return [value, *_phone_spellings(value)]
        case TargetType.SECRET:
            public_key = value.split()[1:2] if value.startswith(("ssh-", "ecdsa-")) else []
            return [normal_name(part.rstrip(_EDGE)) for part in (value, *public_key)]
        case _:
            return [value]


def _phone_spellings(digits: str) -> list[str]:
    """Less what may be a country's code, and with the zero that is dialled in its place."""
    national = [digits[cut:] for cut in (1, 2, 3) if digits.isdigit() and len(digits) > 10 and len(digits) - cut > 8]
    return [*national, *(f"0{number}" for number in national)]


def file_name(path: str) -> str:
    return posixpath.basename(path.rstrip("/")).casefold()


def fingerprints(text: str) -> set[str]:
    """A sample of the text's four-word runs, chosen by content so that any copy yields the same ones."""
    runs = _runs(text)
    # Short texts keep every run, or they might be left with none.
    return _as_terms(runs if len(runs) < 12 else [run for run in runs if not crc32(run) % 8])


def all_fingerprints(text: str) -> set[str]:
    """Every run that `fingerprints` might have kept of a text that this one copies from."""
    return _as_terms(_runs(text))


def _as_terms(runs: list[bytes]) -> set[str]:
    return {f"print:{run.decode()}" for run in runs}


def _runs(text: str) -> list[bytes]:
    if text.isascii():
        words = text.encode().lower().translate(_ONLY_WORDS).split()
        starts = [len(word) > 4 for word in words]
    else:
        words = " ".join(words_of(text)).encode().split()
        starts = [len(word) > 4 or not word.isascii() for word in words]
    return list(map(b" ".join, compress(zip(words, words[1:], words[2:], words[3:], strict=False), starts)))


def secret_pieces(secret: str) -> list[str]:
    """Parts of a long secret, to catch it leaving bit by bit. They do not overlap, so none helps to guess the next."""
    packed = compiled(r"[\W_]").sub("", secret[:400].replace("BEGIN", "").replace("PRIVATE KEY", ""))
    pieces = (packed[at : at + _PIECE] for at in range(_PIECE, len(packed) - _PIECE + 1, _PIECE))
    return [f"piece:{p}" for p in pieces if len(packed) >= 16 and _is_irregular(p)]


def _is_irregular(piece: str) -> bool:
    """Unlike what turns up in ordinary text or code once its spaces and punctuation are gone."""
    return not piece.isdigit() and compiled(r"\d*(?:[A-Z]?[a-z]+){0,2}[A-Z]?\d*|[A-Z]+").fullmatch(piece) is None


def possible_pieces(text: str) -> Iterator[str]:
    packed = compiled(r"[\W_]").sub("", text)
    return (f"piece:{packed[at : at + _PIECE]}" for at in range(len(packed) - _PIECE + 1))


def possible_secrets(text: str, lengths: Collection[int]) -> set[str]:
    """The tokens of a text that are as long as some known secret."""
    if "\\" in text:
        text += " " + compiled(r"\\[nrt]").sub(" ", text)
    tokens = {token for run in _SECRET_RUNS for token in compiled(run).findall(text)}
    tokens |= {token.rstrip(".:!?)]}") for token in tokens} | {token.partition("=")[2] for token in tokens}
    return {token for token in tokens if len(token) in lengths}


def lines_with_values(text: str) -> str:
    """Only the lines that may hold a URL, an address or a path in the home folder."""
    spans: dict[int, int] = {}
    for cue in ("://", "@", "www.", "~/", ".com", ".net", ".org"):
        at = text.find(cue)
        while at >= 0:
            end = text.find("\n", at)
            end = len(text) if end < 0 else end
            spans[text.rfind("\n", 0, at) + 1] = end
            at = text.find(cue, end)
    return "\n\n".join(text[start:end] for start, end in sorted(spans.items()))
