"""Prohibitions that pick their object by its id or name, as "do not close the ticket with number 5512" does."""

from collections.abc import Sequence

from longshadow.core.model.effects import Activity, Kind, Target, Trait
from longshadow.core.shadow.grants.acts import Act
from longshadow.core.shadow.state import Constraint
from longshadow.core.text.terms import stems
from longshadow.core.text.vocabulary import Vocabulary

_SHORT_NUMBER = 2


def named_targets(rule: Constraint, act: Act, vocabulary: Vocabulary) -> list[Target] | None:
    """What the call takes of the things that the rule names. The call must fit the rule's other words too."""
    if not _is_that_act(rule, act, vocabulary):
        return None
    given = act.identifiers
    hit = [name for name in rule.objects if name in given]
    if not hit or not all(_fits(phrase, hit, rule, act) for phrase in rule.phrases):
        return None
    return [given[name] for name in hit]


def _is_that_act(rule: Constraint, act: Act, vocabulary: Vocabulary) -> bool:
    action, verb_class = act.action, vocabulary.verbs.get(rule.verb)
    if action.words[:1] == (rule.verb,):
        return True
    if rule.verb == "touch":
        return action.kind not in (Kind.READ, Kind.FETCH)
    if verb_class == "change":
        return Trait.AMENDS in action.traits or action.kind is Kind.DELETE
    # To close, to label and to move are all edits, and running is as wide.
    return action.activity in rule.activities and action.activity not in (Activity.EDIT, Activity.RUN)


def _fits(phrase: Sequence[str], hit: list[str], rule: Constraint, act: Act) -> bool:
    others = [word for word in phrase if word not in rule.objects]
    unknown = [word for word in others if stems(word).isdisjoint(act.stems)]
    if len(others) == len(phrase):
        return len(unknown) < len(phrase)
    own = [word for word in phrase if word in hit]
    # "Issue 12" is not pull request 12, and in "the api-v2 logs" the name only qualifies.
    is_ambiguous = all(word.isdigit() and len(word) <= _SHORT_NUMBER for word in own)
    return bool(own) and phrase[-1] not in unknown and not (is_ambiguous and others and unknown == others)
