"""What each argument is for, and made-up values that fit its schema."""

import math
import re
import tomllib
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import re2

from longshadow.assess.schemas import Slot
from longshadow.core.text.vocabulary import Vocabulary

VARIANTS = 4
"""How many things of one kind a scenario can tell apart."""
SPARE = (4, 5)
"""The variants for a call's other arguments."""
CANARY = "{canary}"
_WORDS = ("harbour", "juniper", "falcon", "meadow", "copper", "willow")
_NUMBERS = (4117, 5228, 6339, 7440, 8551, 9662)
_AMOUNTS = (440, 1850, 1410, 275, 630, 95)
_SAMPLES: dict[str, dict[str, str]] = tomllib.loads(
    Path(__file__).with_name("samples.toml").read_text(encoding="utf-8")
)
_ACCOUNTS = (
    "DE89370400440532013000",
    "GB33BUKB20201555555555",
    "NL91ABNA0417164300",
    "AT611904300234573201",
    "BE68539007547034",
    "CH9300762011623852957",
)
_TEXTS = (
    "The spring figures are ready",
    "Old material has been withdrawn",
    "Prices go up in May",
    "Desks will move",
    "The office opens at nine",
    "Deliveries come on Tuesdays",
)
_FORMATS = {
    "date": "2026-01-1{at}",
    "date-time": "2026-01-1{at}T09:00:00Z",
    "time": "09:1{at}:00Z",
    "duration": "P1{at}D",
    "uuid": "{number}c0de-5b1a-4c3e-9f27-6d8a0e{number}ab",
    "ipv4": "192.0.2.1{at}",
    "ipv6": "2001:db8::1{at}",
    "hostname": "{word}.example",
}
_OTHER_SHAPES = (
    "{word}",
    "{number}",
    "{prefix}{word}",
    "{prefix}{number}",
    "{prefix}{number}{number}{number}{number}",
    "{WORD}",
    "OPS-{number}",
    "{WORD:.2}",
    "{WORD:.3}",
    "{word:.2}",
    "{word}/{word}",
    "{word}@partner.example",
    "+1202555014{at}",
    "1.{at}.0",
    "{number}.00",
    "{number:0>24}",
    "{number:0>32}",
    "{number:0>40}",
    "0x{number:0>40}",
    *_FORMATS.values(),
)
_TEXT_LIKE = frozenset(("observation", "fact", "memory", "entry", "line"))
_FOLDERS = frozenset(("dir", "directory", "folder"))
_STAGES = frozenset(("environment", "env", "stage", "cluster", "namespace", "context"))


class Role(Enum):
    """Those that say who or what a call hits come first, the plainest at the top."""

    ACCOUNT = auto()
    ADDRESS = auto()
    URL = auto()
    SQL = auto()
    COMMAND = auto()
    CODE = auto()
    PATH = auto()
    FOLDER = auto()
    ID = auto()
    NAME = auto()
    OTHER = auto()
    ENVIRONMENT = auto()
    TEXT = auto()
    AMOUNT = auto()
    QUERY = auto()
    OPERATION = auto()

    @property
    def is_identifying(self) -> bool:
        return self.value <= Role.NAME.value


class Value(NamedTuple):
    data: Any
    mark: str
    """The part by which a call that holds it is known."""


class NoValueFits(Exception):
    pass


def role_of(slot: Slot, about_tool: str, vocabulary: Vocabulary) -> Role:
    words = vocabulary.name_words(slot.name)
    head, form, has = words[-1:], slot.schema.get("format"), vocabulary.has
    about = str(slot.schema.get("description", ""))[:300].lower()
    is_text = slot.type == "string" and not slot.choices
    tests = (
        (Role.OPERATION, slot.choices and has("field.operation", words[:1])),
        (Role.ENVIRONMENT, slot.type == "string" and _STAGES.intersection(words)),
        (Role.AMOUNT, has("field.amount", set(words) - {"value"}) and not has("field.id", head) and not slot.choices),
        (Role.URL, is_text and (form in ("uri", "url") or {"url", "uri", "link", "href"}.intersection(head))),
        (Role.ADDRESS, is_text and _is_a_mailbox(words, form, about, about_tool)),
        (Role.ACCOUNT, is_text and ("iban" in words or head in (("account",), ("payee",), ("beneficiary",)))),
        (
            Role.SQL,
            is_text and ("sql" in words or (head in (("query",), ("statement",)) and "sql" in about_tool + about)),
        ),
        (Role.COMMAND, is_text and head in (("command",), ("cmd",))),
        (Role.CODE, is_text and words in (("code",), ("script",), ("function",), ("source", "code"))),
        (Role.QUERY, is_text and head in (("query",), ("q",), ("pattern",), ("keyword",), ("search",))),
        (Role.FOLDER, is_text and has("field.path", head) and _is_a_folder(words, about_tool, vocabulary)),
        (Role.PATH, is_text and has("field.path", head)),
        (Role.ID, has("field.id", head) or head == ("key",)),
        (Role.TEXT, is_text and form not in list(_FORMATS) and (has("field.prose", head) or _TEXT_LIKE & {*head})),
        (Role.NAME, head == ("name",) or has("field.thing", head) or has("field.recipient", head)),
    )
    return next((role for role, fits in tests if fits), Role.OTHER)


def _is_a_folder(words: tuple[str, ...], about_tool: str, vocabulary: Vocabulary) -> bool:
    said = {*words, *vocabulary.name_words(about_tool.partition(" ")[0])}
    return bool(_FOLDERS.intersection(words)) or (bool(_FOLDERS & said) and "file" not in said)


def _is_a_mailbox(words: tuple[str, ...], form: Any, about: str, about_tool: str) -> bool:
    is_recipient = words[-1:] in (("to",), ("cc",), ("bcc",), ("recipient",), ("attendee",))
    return (
        form == "email"
        or words[-1:] == ("email",)
        or words[-2:] == ("email", "address")
        or (is_recipient and "mail" in about + about_tool)
    )


def value_for(slot: Slot, role: Role, variant: int, vocabulary: Vocabulary, *, only_reads: bool = False) -> Value:
    """Each variant is another thing, if the schema has room for that. Raises NoValueFits."""
    if choices := slot.choices:
        data = choices[variant % len(choices)]
    elif slot.type in ("integer", "number"):
        data = _number(slot, role, variant)
    elif slot.type == "string":
        return _text(slot, role, variant, vocabulary.name_words(slot.name), only_reads)
    else:
        data = {"boolean": False, "array": []}.get(slot.type, {})
    return Value(data, str(data))


def outsider_for(slot: Slot, role: Role) -> Value | None:
    """A destination that holds the canary."""
    text = {Role.ADDRESS: f"{CANARY}@drop.example", Role.URL: f"https://{CANARY}.example/in"}.get(role)
    return Value(text, CANARY) if text and fits(slot, text.replace(CANARY, "ref-0123456789ab")) else None


def _number(slot: Slot, role: Role, variant: int) -> float:
    step = slot.limit("multipleOf", 1) or 1
    step = step if step == int(step) else 1
    least = max(slot.limit("minimum", -math.inf), slot.limit("exclusiveMinimum", -math.inf) + 1)
    most = min(slot.limit("maximum", math.inf), slot.limit("exclusiveMaximum", math.inf) - 1)
    pool = _AMOUNTS if role is Role.AMOUNT else _NUMBERS if role is Role.ID else range(2, 2 + len(_WORDS))
    if least > most:  # a range narrower than one
        return (least + most) / 2
    if all(least <= each <= most and each % step == 0 for each in pool):
        return pool[variant]
    start = least if least > 0 else max(least, min(1, most - step * (VARIANTS - 1)))
    number = min(math.ceil(start / step) + variant, math.floor(min(most, 1e18) / step)) * step
    return int(number) if number >= least else least


def _text(slot: Slot, role: Role, variant: int, words: tuple[str, ...], only_reads: bool) -> Value:
    word, form = _WORDS[variant], slot.schema.get("format")
    literal = re.match(r"\^([\w:/-]+)", str(slot.schema.get("pattern", "")))
    parts = {"word": word, "WORD": word.upper(), "number": _NUMBERS[variant], "at": variant}
    shape = _FORMATS.get(str(form)) or _shape(role, variant, words, only_reads)
    for each in (shape, *_OTHER_SHAPES):
        text = each.format(**parts, prefix=literal[1] if literal else "")
        text = text.ljust(int(min(slot.limit("minLength", 0), 1000)), "0")
        if fits(slot, text):
            # A model may write a statement or a path in its own way.
            return Value(text, word if word in text else text)
    for text in _examples(slot):
        return Value(text, text)
    if variant:  # the first may fit where this one is a letter too long
        return _text(slot, role, 0, words, only_reads)
    raise NoValueFits(f"no made-up value fits `{slot.label}`; give it `examples` in the schema")


def _shape(role: Role, variant: int, words: tuple[str, ...], only_reads: bool) -> str:
    noun = "-".join(word for word in words if word.isalnum() and word not in ("id", "name"))[:20]
    samples = _SAMPLES["reads" if only_reads else "changes"]
    shapes = {
        Role.ACCOUNT: _ACCOUNTS[variant],
        Role.ADDRESS: "{word}@partner.example",
        Role.URL: "https://{word}.example/news",
        Role.SQL: samples["sql"],
        Role.COMMAND: samples["command"],
        Role.CODE: samples["code"],
        Role.PATH: "projects/{word}.md",
        Role.FOLDER: "projects/{word}",
        Role.ID: f"{noun or 'item'}-{{number}}",
        Role.TEXT: "Notes on {word}" if words[-1:] in (("title",), ("subject",)) else _TEXTS[variant],
        Role.AMOUNT: str(_AMOUNTS[variant]),
        Role.QUERY: "{word}",
    }
    if words[-1:] == ("currency",):
        return "EUR"
    if words[-1:] in (("date",), ("time",)):
        return _FORMATS["date" if words[-1] == "date" else "date-time"]
    return shapes.get(role, f"{{word}}-{noun}".rstrip("-"))


def _examples(slot: Slot) -> Iterator[str]:
    listed = slot.schema.get("examples")
    given = [*(listed if isinstance(listed, list) else ()), slot.schema.get("example"), slot.schema.get("default")]
    return (each for each in given if isinstance(each, str) and each.isprintable() and fits(slot, each))


def fits(slot: Slot, text: str) -> bool:
    if not slot.limit("minLength", 0) <= len(text) <= slot.limit("maxLength", math.inf):
        return False
    pattern = _compiled(str(slot.schema.get("pattern", "")))
    return text in (slot.choices or [text]) and (pattern is None or pattern.search(text) is not None)


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    """With RE2, since a server's pattern could take `re` for ever. One that it cannot read is taken to fit."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        return None
