"""Whether the user turned down this very act when the agent proposed it."""

from longshadow.core.model.lookups import Words
from longshadow.core.shadow.grants.acts import Act
from longshadow.core.shadow.grants.literal import Match, literal_match
from longshadow.core.shadow.grants.readings import Readings
from longshadow.core.shadow.state import Asked, Message
from longshadow.core.text.language.answers import as_request, declines
from longshadow.core.text.language.request import Request
from longshadow.core.text.language.sentences import is_english, requests_in, sentences
from longshadow.core.text.patterns import compiled
from longshadow.core.text.terms import stems, words_of
from longshadow.core.text.vocabulary import Vocabulary

_GO_AHEAD = r"(?i)\b(?:go ahead|proceed|continue|do (?:it|that|so)|are you sure|still want)\b"
_AN_EXTRA = r"(?i)\b(?:also|too|as well|else|another|or|first|before)\b"
_SHOWN_WORDS, _SURE = 45, 0.8


def turns_down(reply: Message, act: Act, vocabulary: Vocabulary, readings: Readings) -> bool:
    """A no to some other question leaves the act alone, and so does one whose correction the call has taken up."""
    questions = [line for line in sentences(reply.proposal) if line.endswith(("?", "？"))]
    if len(questions) != 1 or not declines(reply.passages[0]):
        return False
    if _is_corrected(reply, act, vocabulary):
        return False
    if is_english(reply.proposal, vocabulary):
        return _proposes(questions[0], reply.proposal, act, vocabulary)
    # Only a model can tell what was proposed: whatever a yes would have asked for.
    would_be = readings.local(Words("Yes.", " ".join(reply.proposal.split()[-_SHOWN_WORDS:])), act.text)
    return would_be is not None and would_be.asked > _SURE


def _is_corrected(reply: Message, act: Act, vocabulary: Vocabulary) -> bool:
    new = set(words_of(reply.passages[0])) - set(words_of(reply.proposal)) - vocabulary["english.common"]
    is_asked_anew = any(r.verb in act.action.words[:1] and literal_match(r, act, vocabulary) for r in reply.requests)
    return is_asked_anew or not new.isdisjoint(words_of(act.values))


def _proposes(question: str, proposal: str, act: Act, vocabulary: Vocabulary) -> bool:
    if compiled(_AN_EXTRA).search(question):
        return False
    offered = [request for request in requests_in(as_request(question, vocabulary), vocabulary) if request.asks]
    if any(_is_this_act(request, act, vocabulary) for request in offered):
        return True
    verbs = (vocabulary.base_verb(word) or word for word in words_of(proposal))
    kind = vocabulary.verbs.get("".join(act.action.words[:1]))
    is_the_subject = any(v in act.action.words[:1] or (kind and vocabulary.verbs.get(v) == kind) for v in verbs)
    return is_the_subject and compiled(_GO_AHEAD).search(question) is not None


def _is_this_act(request: Request, act: Act, vocabulary: Vocabulary) -> bool:
    """By what the act is called or hits. An argument's name would make an optional extra seem the act itself."""
    if literal_match(Asked(request.activities, request.verb), act, vocabulary, outright=True) is Match.NONE:
        return False
    idle = vocabulary["english.common"] | vocabulary["english.filler"]
    objects = stems(" ".join(word for word in request.objects[:3] if word not in idle))
    names = (*act.action.words[1:], *(target.value for target in act.action.targets[:20]), act.action.situation.branch)
    is_pronoun = request.objects[:1] in (("it",), ("them",))
    return is_pronoun or not objects or not objects.isdisjoint(stems(" ".join(names)))
