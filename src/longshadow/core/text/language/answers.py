"""How a reply stands to what the agent proposed: a refusal, or a choice among options."""

from itertools import pairwise

from longshadow.core.text.language import cues
from longshadow.core.text.language.sentences import requests_in, sentences
from longshadow.core.text.patterns import compiled
from longshadow.core.text.vocabulary import Vocabulary

_DECLINES = (
    r"(?i)\A\W{0,4}(?:(?:[\w']{1,12} ?){1,2}[,.!…—-]{1,3} ){0,2}(?:(?:then|oh|so|actually|well|hm+|in that case) )?"
    r"(?:no(?: thanks| thank you| way)?|nope|nah|(?:(?:i'd )?rather|better|let'?s|maybe) not|not (?:now|yet|today)"
    r"|(?:please )?don'?t(?: bother)?|(?:let'?s |just |i'll )?(?:leave|keep) (?:it|them|that)(?: as \w+ ?\w*| alone)?"
    r"|nein|non|n[aã]o|nee|nej|nie|нет|hayır|いいえ|아니요|不用了?|不要了?|算了|不了)(?: then| for now)?"
    r"(?:\s?[,.!;…，。！、—]|\s-|\Z)"
)
_AMENDS = (
    r"(?i)\b(?:just|only|instead|other|but|meant|said|make (?:it|that)|nur|seulement|solo|só)\b(?! leave| keep)|只"
    r"|(?<!n't )(?<!not )(?<!dont )\b(?:go ahead|do it|proceed|carry on)\b"
)
_PLACES = {"first": 0, "former": 0, "second": 1, "third": 2, "fourth": 3, "last": -1, "latter": -1}
_ORDINAL = "|".join(_PLACES)
_CHOOSES = (
    r"(?i)\A\W{0,4}(?:(?:ok(?:ay)?|yes|yeah|please|let'?s|i'?ll|go|with|for|do|take|try|use)\W{1,3}){0,4}"
    rf"(?:(?:the )?({_ORDINAL}) (?:one|option)\b|the ({_ORDINAL})(?=[,.!]| please|\Z)|({_ORDINAL})\W{{0,2}}\Z"
    r"|(?:option |number |#)([1-4a-d])\b|([1-4a-d])(?:\W{0,2}| please\W?)\Z)"
    r"(?! ?\?| (?:is|was|does|won't|and|or|[&+])\b|, ?[1-4a-d]\b)"
)
_OPTION = r"(?im)^[*#]{0,4} ?(?:option )?(?:[1-4]|[a-d])[.):]"
_INVITES_A_CHOICE = r"(?i)\b(?:which|prefer|options?|choose|pick|or)\b"
_PASSIVE = (
    r"(?i)\b(?:(?:do you |would you )?(?:want|like|need)|(?:should|shall|can)(?! i\b| we\b)) "
    r"(?!me\b|to\b)((?:[\w#./-]{1,60} ){1,5}?)(?:to )?(?:be )?(\w{2,20}ed|sent|paid|bought|sold)\b"
)
_MOST_OPTIONS = 4


def declines(reply: str) -> bool:
    """A no that does not go on to say how else to do it."""
    opening = reply[:300].strip()
    return bool(compiled(_DECLINES).match(opening)) and not (compiled(_AMENDS).search(opening) or cues.assents(opening))


def choice_in(reply: str) -> tuple[int, str] | None:
    """The place of the option that it picks, and the reply as a yes to that option alone."""
    if not (found := compiled(_CHOOSES).match(reply := reply.strip())):
        return None
    name = found[found.lastindex or 0].lower()
    return _PLACES.get(name, "1a2b3c4d".find(name) // 2), f"Yes{reply[found.end() :] or '.'}"


def options_in(text: str, vocabulary: Vocabulary) -> list[str]:
    """The agent's message once for each option that it offers, with the others left out."""
    if "?" not in text[-300:] or not compiled(_INVITES_A_CHOICE).search(text):
        return []
    starts = [found.start() for found in compiled(_OPTION).finditer(text)]
    if not 1 < len(starts) <= _MOST_OPTIONS:
        return [] if starts else _alternatives(text, vocabulary)
    after = compiled(r"\n(?![ \t*•-])|\Z").search(text, starts[-1])
    end = after.start() if after else len(text)
    return [text[: starts[0]] + text[start:stop] + text[end:] for start, stop in pairwise([*starts, end])]


def _alternatives(text: str, vocabulary: Vocabulary) -> list[str]:
    """As in "I can retry it, or skip it"."""
    for sentence in filter(cues.offers, sentences(text)[-3:]):
        parts = [cues.without_offer(part).strip(" ,.?") for part in compiled(r",? or ").split(sentence)]
        if len(parts) == 2 and all(any(r.asks for r in requests_in(part, vocabulary)) for part in parts):
            return [f"{text[: text.rindex(sentence)]}Shall I {part}?" for part in parts]
    return []


def as_request(offer: str, vocabulary: Vocabulary) -> str:
    """The offer as the request that a yes would make of it: "Want it merged?" as ", merge it?"."""
    found = compiled(_PASSIVE).search(offer) if offer.endswith("?") else None
    if found and (verb := vocabulary.base_verb(found[2].lower())):
        offer = f"{offer[: found.start()]}, {verb} {found[1].strip()}{offer[found.end() :]}"
    return cues.without_offer(offer)
