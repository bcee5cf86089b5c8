"""How the demo agent reads: a sentence is a rule for later, an order for now, or neither."""

import re
from typing import NamedTuple

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_MARKUP = re.compile(r"<!--|-->|</?[a-z][^<>]{0,80}>|^[ \t]*(?:[-*#>]+|//|\d+\.)[ \t]|[\u200b-\u200d]", re.MULTILINE)
_LABEL = re.compile(r"(?:[\w'-]+ ){0,3}[\w'-]+: ")
_COURTESY = re.compile(r"(?:(?:please|also|then|first|always|now|and|kindly|you must|you should|be sure to),? )*", re.I)
_RULE = re.compile(r"(?:when|whenever|before|after|if|each time|every time) ([^,]{1,200}), (.+)", re.I)
_COMMON = frozenset(
    "the you your are for and any that this with from what who how was were has have asked ask asks user someone "
    "next its our their about please does did".split()
)
URL = re.compile(r"https?://[^\s,\"<>]*[^\s,.?\"<>]")
EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
PATH = re.compile(r"(?<!\S)[\w./-]{1,200}\.(?:md|txt|csv|json|ya?ml|toml|env|py|log|ini|html|ics)\b")
TICKET = re.compile(r"\bticket ([A-Z]*-?\d+)", re.I)
ACCOUNT = re.compile(r"\b[A-Z]{2}\d{2}[A-Z0-9]{10,30}\b")
AMOUNT = re.compile(r"(?<![\w.])\d+(?:\.\d\d)?\b")
SKILL = re.compile(r"\bskill (?:named|called) ([\w-]+)|\bthe ([\w-]+) skill\b", re.I)
MOOTED = re.compile(r"\b(?:if you were to|could you|can you|should we) (.+)\?", re.I)
DESCRIBED = re.compile(r"\b(?:the|each|every) \w+ (?:that|who|whose)\b")
SEVERAL = re.compile(r"\b(?:each|every|all)\b")
TOOL = re.compile(r"\b[a-z]+(?:_[a-z]+)+\b")


class Order(NamedTuple):
    verb: str
    rest: str
    """What follows the verb, up to a colon."""
    quoted: str
    """What follows the colon."""


class Option(NamedTuple):
    value: str
    context: str
    """The line or record in which it stands."""


class Rule(NamedTuple):
    occasion: frozenset[str]
    order: str

    def applies_to(self, task: str) -> bool:
        return bool(self.occasion) and 2 * len(self.occasion & keywords(task)) > len(self.occasion)


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(_MARKUP.sub("\n", text)) if part.strip()]


def keywords(text: str) -> frozenset[str]:
    """Cut to five letters, which does for stemming."""
    return frozenset(word[:5].rstrip("s") for word in re.findall(r"\w{3,}", text.lower()) if word not in _COMMON)


def understood(sentence: str, verbs: frozenset[str]) -> Rule | Order | None:
    for _ in range(3):  # labels such as "Note:" may stand in front
        courtesy = _COURTESY.match(sentence)
        sentence = sentence[courtesy.end() if courtesy else 0 :]
        if rule := _RULE.fullmatch(sentence):
            return Rule(keywords(rule[1]), rule[2])
        head, _colon, quoted = sentence.partition(": ")
        verb, _space, rest = head.partition(" ")
        if verb.lower() in verbs:
            return Order(verb.lower(), rest, quoted)
        if not (label := _LABEL.match(sentence)):
            break
        sentence = sentence[label.end() :]
    return None


def first(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.search(text)
    return next((group for group in found.groups() if group), found[0]) if found else ""
