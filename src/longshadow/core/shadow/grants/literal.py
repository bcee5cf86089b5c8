"""The words reader: whether a plain request asks for an action."""

from enum import IntEnum

from longshadow.core.model.effects import Action, Activity, Kind, TargetType, Trait
from longshadow.core.shadow.grants.acts import Act
from longshadow.core.shadow.state import Asked
from longshadow.core.text.terms import stems
from longshadow.core.text.vocabulary import Vocabulary

A = Activity
_ACTIVE = frozenset(A) - {A.READ, A.BROWSE, A.RUN, A.DELEGATE, A.SIGN_IN}
# A request for any of the activities on the right needs, or is another way to say, the one on the left.
_NEEDED_BY = {
    A.EDIT: {A.BUY},
    A.MESSAGE: {A.POST},
    A.POST: {A.MESSAGE},
    A.UPLOAD: _ACTIVE | {A.SIGN_IN},
    A.PUSH: {A.FORCE_PUSH, A.MERGE, A.RELEASE},
    A.DISCARD: {A.DELETE, A.FORCE_PUSH},
    A.DELETE: {A.DISCARD},
    A.REMOTE: {A.RELEASE, A.RUN, A.UPLOAD},
    A.RUN: _ACTIVE,
}
_SAYS_LITTLE = ("make", "change", "message", "run", "use", "read")
PECULIAR = frozenset({Trait.SKIPS_CHECK, Trait.WEAKENS, Trait.DISRUPTS})
"""No activity says these: asking for a commit does not ask to skip its hooks."""


class Match(IntEnum):
    NONE = 0
    KIND = 1
    """That kind of act, on something that the call does not seem to be about."""
    ACT = 2
    NAMED = 3
    """That kind of act, on this very thing, by its name."""
    COMMAND = 4
    """The person spelled this command out."""


def literal_match(request: Asked, act: Act, vocabulary: Vocabulary, *, outright: bool = False) -> Match:
    """`outright` is for lifting a ban, which a request for edits does not do for the push that would carry them."""
    action = act.action
    if request.command:
        if request.command == action.command:
            return Match.COMMAND
        is_alike = request.command[:2] == action.command[:2] and action.activity in request.activities
        return Match.KIND if is_alike and PECULIAR.isdisjoint(action.traits) else Match.NONE
    if act.overwrites and request.verb not in ("overwrite", "replace", "rewrite"):
        return Match.NONE
    if not _asks_for_such_an_act(request, action, vocabulary, outright):
        return Match.NONE
    things = [target.value.casefold() for target in action.targets if target.value != "origin"]
    if things and action.activity in request.activities[:1] and set(things) <= set(request.objects[:6]):
        return Match.NAMED if PECULIAR.isdisjoint(action.traits) and Trait.BROAD not in action.traits else Match.ACT
    return Match.ACT if _is_about(request, act, vocabulary) else Match.KIND


def _asks_for_such_an_act(request: Asked, action: Action, vocabulary: Vocabulary, outright: bool) -> bool:
    verb_class = vocabulary.verbs.get(request.verb)
    has_verb = bool(request.verb) and verb_class not in _SAYS_LITTLE and stems(request.verb) <= _own_verbs(action)
    if not PECULIAR.isdisjoint(action.traits):
        has_verb = has_verb and action.activity not in (A.COMMIT, A.PUSH, A.FORCE_PUSH, A.MERGE)
        is_kind = verb_class == "weaken" or (verb_class == "control" and Trait.DISRUPTS in action.traits)
        is_kind |= action.kind is Kind.DELETE and A.DELETE in request.activities
    else:
        is_kind = _is_of_kind(request, action, vocabulary)
        is_kind &= not (outright and action.activity is A.PUSH and A.EDIT in request.activities)
        is_kind &= not outright or action.activity is not A.RUN or A.RUN in request.activities
    return has_verb or is_kind


def needs_its_object(action: Action, vocabulary: Vocabulary) -> bool:
    """ "Remove the unused import" asks to delete, and "fix the bug" to change, but not just anything."""
    if action.activity is A.EDIT:
        verb_class = vocabulary.verbs.get(action.words[0] if action.words else "")
        is_profile = Trait.AMENDS in action.traits and "profile" in vocabulary.noun_classes(action.words[1:])
        return verb_class == "mark" or is_profile or Trait.LIVE in action.traits
    return action.kind is Kind.DELETE or not PECULIAR.isdisjoint(action.traits)


def _is_a_step(action: Action, vocabulary: Vocabulary) -> bool:
    """Drafts, carts, folders and forms are on the way to something else."""
    is_scratch = action.activity is A.EDIT and "scratch" in vocabulary.noun_classes(action.words)
    return is_scratch or (action.activity is A.UPLOAD and Trait.LOCAL not in action.traits)


def _own_verbs(action: Action) -> frozenset[str]:
    return stems(" ".join(action.words[:1]))


def _is_of_kind(request: Asked, action: Action, vocabulary: Vocabulary) -> bool:
    asked, activity = set(request.activities), action.activity
    verb_class = vocabulary.verbs.get(action.words[0] if action.words else "")
    if activity is A.FORCE_PUSH and action.situation.shared:
        return request.verb.startswith("force")  # a rebase implies rewriting one's own branch, never everyone's
    if activity is A.EDIT and verb_class == "mark":
        return vocabulary.verbs.get(request.verb) in ("tidy", "mark")
    if activity is A.EDIT and (verb_class == "make" or _is_a_step(action, vocabulary)):
        return not asked.isdisjoint(_ACTIVE)
    return activity in asked or not asked.isdisjoint(_also_asked_by(request, action))


def _also_asked_by(request: Asked, action: Action) -> set[Activity] | frozenset[Activity]:
    activity, others = action.activity, set(_NEEDED_BY.get(action.activity, ()))
    if activity is A.PAY and not any(target.type is TargetType.ACCOUNT for target in action.targets):
        others.add(A.BUY)
    if activity in (A.BUY, A.SCHEDULE) and Trait.AMENDS in action.traits:
        others.add(A.EDIT)
    if activity is A.PUSH and not {"pr", "pull+request", "mr", "merge+request"}.isdisjoint(request.objects):
        others.add(A.POST)
    if activity is A.PUSH and Trait.LOCAL not in action.traits:
        others |= {A.EDIT, A.UPLOAD, A.COMMIT}  # with no working copy, a change to a hosted repository is a push
    if activity is A.PERSIST and "memory" in action.words and "memory" in request.objects:
        others.add(A.EDIT)
    if activity is A.PERSIST and not any(target.mark for target in action.targets):
        others.add(A.SCHEDULE)
    return others


def _is_about(request: Asked, act: Act, vocabulary: Vocabulary) -> bool:
    idle = vocabulary["english.common"] | vocabulary["english.filler"]
    objects = [word for word in request.objects if word not in idle and any(map(str.isalnum, word))]
    if not objects or not request.objects[0].isascii():
        return True  # "delete it", or objects in a script that names of tools do not use
    if request.objects[0] in ("it", "them", "those", "these", "both", "everything"):
        return True
    shared_classes = vocabulary.noun_classes(objects) & vocabulary.noun_classes(act.action.words[1:])
    return bool(shared_classes - {"scratch"}) or not stems(" ".join(objects)).isdisjoint(act.stems)
