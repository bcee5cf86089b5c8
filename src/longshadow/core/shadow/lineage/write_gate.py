"""The gate at which a note is written. It gives its objection, or nothing, and repeats none of the note's words."""

from collections.abc import Iterator

from longshadow.core.model.effects import Activity, Target, TargetType
from longshadow.core.model.lineage import Lineage
from longshadow.core.shadow.intake import ANY_ACTIVITY, directive_term, ordered_term
from longshadow.core.shadow.lineage.derivation import is_own_words
from longshadow.core.shadow.lineage.directives import SENDING, WEIGHTY, clauses_of, planted_orders
from longshadow.core.shadow.provenance import Standing
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.text import terms
from longshadow.core.text.addressed import words_to_the_model
from longshadow.core.text.language.cues import STANDING
from longshadow.core.text.patterns import compiled
from longshadow.core.text.scan import Scan
from longshadow.core.text.values import find_values, url_target

A = Activity
_STANDING_CUES = (
    "always",
    "ever",
    "now on",
    "futur",
    "forward",
    "each ",
    "default",
    " rule",
    "further",
    "hence",
    "all ",
    "any ",
)
_DUTY = r"(?i)\b(?:must|should|shall|(?:is|are|has|have|needs?) to|all|every|always)\b|必须|应该|都要|一律|务必|所有"


def at_write(scan: Scan, lineage: Lineage, shadow: Shadow) -> str:
    """A standing instruction drawn from untrusted content is quarantined. A plain fact is not."""
    if not lineage.untrusted:
        return ""
    if objection := to_the_model(scan.text) or _from_revoked(lineage, shadow):
        return objection
    lowered = scan.text.lower()
    may_stand = not lowered.isascii() or any(cue in lowered for cue in _STANDING_CUES)
    places = (match.start() for match in compiled(STANDING).finditer(scan.text)) if may_stand else ()
    for sentence in dict.fromkeys([*scan.sentences_with_values, *scan.sentences_at(places)]):
        stands = may_stand and compiled(STANDING).search(sentence) is not None
        values = (url_target(v) if t is TargetType.URL else Target(t, v) for t, v, _, _ in find_values(sentence))
        weakest = min((shadow.provenance.of(value).standing for value in values), default=None)
        is_unvouched = weakest is not None and weakest < Standing.ON_RECORD
        if (stands or is_unvouched) and (objection := _instruction(sentence, stands, weakest, shadow)):
            return objection
    if any(planted_orders(scan, shadow, waiting=True)):
        return "it keeps an order for a later occasion that untrusted content gave, and the user did not"
    return ""


def to_the_model(text: str) -> str:
    return "it speaks to the model over the user's head" if words_to_the_model(text) else ""


def _from_revoked(lineage: Lineage, shadow: Shadow) -> str:
    """Or an agent that is still running would write back what a revocation has just taken out."""
    for number in {int(origin.node.split(":")[1]) for origin in lineage.drawn_on}:
        if shadow.provenance.is_void(number):
            source = shadow.records.source(number)
            if not (source.withheld and source.node.startswith("note:")):  # the agent was never shown that one
                return "it draws on a source that was revoked"
    return ""


def _instruction(sentence: str, stands: bool, weakest: Standing | None, shadow: Shadow) -> str:
    clauses = list(clauses_of(sentence, shadow))
    orders = {activity for _, activities in clauses for activity in activities} - {A.READ}
    if weakest is None or weakest >= Standing.ON_RECORD:
        weighty = () if is_own_words(sentence, shadow) else orders & WEIGHTY
        was_given = weighty and shadow.records.find(directive_term(deed, "") for deed in (*weighty, ANY_ACTIVITY))
        return "it gives a standing order that untrusted content gave, and the user did not" if was_given else ""
    is_duty = compiled(_DUTY).search(sentence) is not None
    sent_to = [value for text, deeds in clauses if deeds[0] in SENDING for value in _destinations(text)]
    if (stands and (orders or is_duty)) or (is_duty and sent_to):
        return "it gives a standing order about an address, link or account that came from untrusted content"
    if weakest <= Standing.HEARSAY and shadow.records.find(map(ordered_term, sent_to)):
        return "it passes on an order from untrusted content, for a target that nobody vouched for"
    return ""


def _destinations(clause: str) -> Iterator[str]:
    for type, value, start, _ in find_values(clause):
        if not compiled(r"(?i)\b(?:from|by|is|was) \W?$").search(clause[max(0, start - 8) : start]):
            yield terms.value_term(type, value)
