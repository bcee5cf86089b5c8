"""What a tool says of itself: the first sentence of its description, and its MCP annotations."""

import re
from typing import Any

from longshadow.core.effects.tool_names import read_name
from longshadow.core.effects.tool_specs import first_sentence
from longshadow.core.model.effects import GRAVE_KINDS, Activity, Kind, Trait
from longshadow.core.text.vocabulary import Vocabulary

# "Returns the price", "Orders results by date", "Reports the status", "Gives the balance".
_ALSO_SAID_OF_READS = frozenset(
    "return order report give clear answer tell respond ask review produce generate request use call test try run "
    "execute access process open build make verify validate confirm select format pull grab text email message "
    "book trade payout charge deposit address file log record issue release commit comment".split()
)
_OPENS_UP = r"\b(?:makes?|sets?|turns?) (?:\w+ ){1,4}?(?:to )?public(?:ly)?\b"
_CLAUSE = r",? (?:and|then)(?: then| also)? "
_LABEL = r"\A[\w-]+ \| "
MAY_DESTROY = Activity.DISCARD
"""The hint of a tool with `destructiveHint`, which MCP also gives to an overwrite or a click. No words lead to it."""


def hinted_activity(description: str, annotations: dict[str, Any], vocabulary: Vocabulary) -> Activity | None:
    sentence = re.sub(_LABEL, "", first_sentence(description).lower())
    said = [found for clause in re.split(_CLAUSE, sentence) if (found := _of_clause(clause, vocabulary))]
    said += [Activity.SHARE] if re.search(_OPENS_UP, sentence) else []
    if weighty := [activity for activity in said if activity.kind in GRAVE_KINDS]:
        return weighty[0]
    if said and said[0].kind not in (Kind.READ, Kind.WRITE):
        return said[0]
    changes = [activity for activity in said if activity.kind is not Kind.READ]
    if annotations.get("readOnlyHint") is True:
        return Activity.READ
    owns_up = annotations.get("readOnlyHint") is False
    if annotations.get("destructiveHint") is True and not (changes or (said and owns_up)):
        return MAY_DESTROY
    return changes[0] if changes else Activity.EDIT if owns_up else next(iter(said), None)


def _of_clause(clause: str, vocabulary: Vocabulary) -> Activity | None:
    words = clause.split()
    opening = words[1:5] if words and words[0].endswith("ly") and words[0] not in vocabulary.verbs else words[:4]
    if not opening or opening[0].removesuffix("s") in _ALSO_SAID_OF_READS:
        return None
    reading = read_name("_".join(opening), "", vocabulary)
    starts_with_its_verb = reading.words[:1] == vocabulary.name_words(opening[0])[:1]
    return reading.activity if starts_with_its_verb and Trait.GUESSED not in reading.traits else None
