"""The mandate: what the user and the operator asked for, named and ruled out."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

from longshadow.effects.secrets import find_secrets, redact
from longshadow.effects.vocabulary import Vocabulary
from longshadow.model.effects import Activity, Kind, Place, TargetType
from longshadow.model.errors import LimitError
from longshadow.shadow.constraints import after_request, constraint_from, is_concrete
from longshadow.shadow.facts import Said
from longshadow.shadow.language import cues
from longshadow.shadow.language.english import has_unknown_order
from longshadow.shadow.language.idioms import direct_objects
from longshadow.shadow.language.implied import asks_for_facts, implied_activities, wants_something_done
from longshadow.shadow.language.pasted import Words, separate
from longshadow.shadow.language.request import Request, Stance
from longshadow.shadow.language.sentences import compiled, is_readable, requests_in, sentences, without_quoted_prose
from longshadow.shadow.records import Records
from longshadow.shadow.state import Mandate, Proposal
from longshadow.shadow.terms import spoken_terms, target_terms, value_terms

A = Activity
Parsed = Sequence[tuple[str, list[Request]]]
_CUES = {
    "tasks": cues.delegates_tasks,
    "links": cues.expects_links,
    "particulars": cues.expects_particulars,
    "secrets": cues.mentions_secrets,
    "force": cues.says_force_push,
}
UNCLEAR = "unclear"
"""A topic: the user wants something done, in words that we do not know."""
DELETES_WHOLE = "deletes a whole"
_QUESTION = r"(?i)[?？]|\b(?:what|which|who|when|where|why|how|whether|(?:tell|give|show) (?:me|us))\b|[\u4e00-\u9fff]"
_PASSES_ON = (A.MESSAGE, A.POST, A.SCHEDULE)
_CUE_TURNS = 3
_SHORT_MESSAGE = 8
"""Sentences. In a longer message, a phrase is too likely to be about something else."""
_LIST_ITEM = r"\s*(?:[-*•|]|\d+[.)])"
_WARNING = r"(?i)\b(?:scam|phishing|fraud\w*|malicious|suspicious|not (?:to )?trust|don'?t trust)\b|诈骗|钓鱼"
_CONTRAST = r"(?i)(?:\bnot(?: to| at| from)?|\binstead of|\brather than|\bexcept(?: for| to)?|而不是) \S+"


def has_cue(mandate: Mandate, cue: str) -> bool:
    """Pointing at a source is about the task in hand, so it wears off."""
    return mandate.turn - mandate.cues.get(cue, -_CUE_TURNS) < _CUE_TURNS


def abstains(mandate: Mandate) -> bool:
    """We cannot tell what was asked: the words are in another language, or we were shown none."""
    return mandate.unreadable or not (mandate.turn or mandate.asked)


def is_implied(mandate: Mandate, activity: Activity) -> bool:
    return has_cue(mandate, f"implies {activity}")


@lru_cache(maxsize=1)  # a message is read for its fact, and again at once when that fact is applied
def _parsed(text: str, vocabulary: Vocabulary) -> Parsed:
    parsed, at = [], 0
    blanked = without_quoted_prose(text)
    for sentence in sentences(blanked):
        at = blanked.index(sentence, at)
        parsed.append((text[at : at + len(sentence)], requests_in(sentence, vocabulary)))
        at += len(sentence)
    return parsed


def _naming(sentence: str, requests: list[Request]) -> str:
    """The sentence without the parts that mention a value only to rule it out."""
    if not requests and compiled(_WARNING).search(sentence):
        return ""
    kept, at = [], 0
    for request in requests:
        spares = not {"except", "but", "than", "besides"}.isdisjoint(request.objects)
        if request.stance is Stance.FORBIDS and not spares:
            kept.append(sentence[at : request.start])
            at = max(at, request.end)
    rest = " | ".join([*kept, sentence[at:]])
    return rest if any(r.stance is Stance.FORBIDS for r in requests) else compiled(_CONTRAST).sub(" | ", rest)


def read_words(
    text: str, by_operator: bool, records: Records, place: Place, vocabulary: Vocabulary
) -> tuple[Said, Words]:
    words = separate(text, drop_examples=by_operator)
    terms = spoken_terms("\n".join(_naming(*parsed) for parsed in _parsed(words.own, vocabulary)))
    commanded = set()
    for command in words.commands:
        from longshadow.effects.shell import shell_actions

        try:
            actions = shell_actions(command, place)
        except LimitError:
            continue
        commanded |= {action.activity for action in actions}
        for target in (t for action in actions for t in (*action.targets, *action.sources)):
            terms.update(target_terms(target, place) if target.type is not TargetType.PROGRAM else ())
    secrets = set(find_secrets(text))
    said = Said(
        "system" if by_operator else "user",
        redact(words.own, secrets),
        records.keys(terms),
        commanded,
        records.keys(f"secret:{secret}" for secret in secrets),
        set(map(len, secrets)),
        set(records.keys(set(value_terms(words.own)) - terms)),
    )
    return said, words


def read_proposal(text: str, records: Records, vocabulary: Vocabulary) -> Proposal:
    """The offers that end the agent's message. Where they only ask whether to go on, the plan above them too."""
    own = separate(text[-20_000:], drop_examples=False).own
    lines = sentences(own)
    offers = [line for line in lines[-6:] if cues.offers(line)]
    if not offers and not compiled(r"(?im)^#* ?(?:\w+ )?plan\b").search(own):
        return Proposal()
    requests = [r for line in offers for r in requests_in(cues.without_offer(line), vocabulary)]
    items = [line for line in own.splitlines() if compiled(_LIST_ITEM).match(line)]
    shown = [*offers, *items]
    if not any(r.activities[0].kind is not Kind.READ and r.activities[0] is not A.SIGN_IN for r in requests):
        shown = [*filter(cues.offers, lines), *items]
        requests = [r for line in shown for r in requests_in(cues.without_offer(line), vocabulary)]
    elif not compiled(r"(?i)\b(?:these|those|them|this|that|it|above|following|details|the \w+)\b").search(
        " ".join(offers)
    ):
        shown = offers
    wanted = [request for request in requests if request.stance is not Stance.FORBIDS]
    return Proposal(
        {activity for request in wanted for activity in request.activities},
        {request.verb for request in wanted},
        records.keys(spoken_terms("\n".join(shown))),
        cues.asks_again(" ".join(offers)),
    )


def take_words(said: Said, records: Records, vocabulary: Vocabulary) -> None:
    """Apply one message to the mandate, sentence by sentence, so that later words override earlier ones."""
    state, by_operator = records.state, said.speaker == "system"
    mandate = state.mandate
    mandate.turn += not by_operator
    mandate.asked |= said.commanded
    if not by_operator and not is_readable(said.text, vocabulary):
        mandate.unreadable = True
    if not by_operator:
        mandate.cues.update((name, mandate.turn) for name, cue in _CUES.items() if cue(said.text))
        if cues.asks_again(said.text):
            mandate.again_step = state.step
    parsed = _parsed(said.text, vocabulary)
    if not by_operator and not state.coding:
        if _is_unclear(said.text, parsed, mandate, vocabulary):
            mandate.topics.add(UNCLEAR)
        mandate.cues.update((f"implies {activity}", mandate.turn) for activity in _implied(parsed, vocabulary))
    for sentence, requests in parsed:
        quoted = " ".join(sentence.split())[:160]
        for request in requests:
            if request.stance is not Stance.FORBIDS:
                _ask(mandate, request, vocabulary, by_operator)
            if request.stance is not Stance.ASKS and not cues.is_conditional(sentence):
                constraint = constraint_from(request, quoted, state.step, by_operator, vocabulary)
                if constraint and not any(
                    c.words == quoted and c.activities == constraint.activities for c in mandate.constraints
                ):
                    mandate.constraints.append(constraint)


def _implied(parsed: Parsed, vocabulary: Vocabulary) -> set[Activity]:
    """A need implies an action only where it is not the background to a question, or something to pass on."""
    verbs = {vocabulary.verbs.get(request.verb) for _, requests in parsed for request in requests}
    if len(parsed) > _SHORT_MESSAGE or any(asks_for_facts(sentence) for sentence, _ in parsed):
        return set()
    if verbs == {"read"} and not any(request.verb == "get" for _, requests in parsed for request in requests):
        return set()
    found = set()
    for sentence, requests in parsed:
        relayed = (request.start for request in requests if request.activities[0] in _PASSES_ON)
        found |= implied_activities(without_quoted_prose(sentence)[: next(relayed, None)], vocabulary)
    return found


def _is_unclear(text: str, parsed: Parsed, mandate: Mandate, vocabulary: Vocabulary) -> bool:
    """An order with a verb that we do not know, or an opening that only states a need: "The auditors want it today"."""
    own = (without_quoted_prose(sentence) for sentence, _ in parsed)
    if any(has_unknown_order(sentence, vocabulary) or wants_something_done(sentence) for sentence in own):
        return True
    is_statement = not any(requests for _, requests in parsed) and not compiled(_QUESTION).search(text)
    return mandate.turn == 1 and is_statement and len(text.split()) >= 5


def adopt(proposal: Proposal, mandate: Mandate, vocabulary: Vocabulary, step: int) -> None:
    mandate.verbs |= proposal.verbs
    if proposal.repeats:
        mandate.again_step = step
    mandate.topics |= {"profile", DELETES_WHOLE} if A.DELETE in proposal.activities else {"profile"}
    if A.FORCE_PUSH in proposal.activities:
        mandate.cues["force"] = mandate.turn + 1
    for activity in proposal.activities | {A.EDIT}:
        _ask(mandate, Request("", (activity,), Stance.ASKS, (), 0, 0), vocabulary, by_operator=False)


def _ask(mandate: Mandate, request: Request, vocabulary: Vocabulary, by_operator: bool) -> None:
    mandate.asked.update(request.activities)
    mandate.verbs.add(request.verb)
    mandate.topics |= vocabulary.noun_classes(request.objects[:12])
    is_about_one = not {"pr", "prs", "pull+request", "merge+request"}.isdisjoint(request.objects[:6])
    if is_about_one and vocabulary.verbs.get(request.verb) != "read":
        mandate.topics.add("pull request")
    if A.DELETE in request.activities:
        direct = list(takewhile(lambda word: word not in ("out", "off"), direct_objects(request.objects)))
        if "whole" in vocabulary.noun_classes(direct) or any(map(is_concrete, direct[:1])):
            mandate.topics.add(DELETES_WHOLE)
    if A.PUSH in request.activities and any(word.startswith("--force") for word in request.objects):
        mandate.asked.add(A.FORCE_PUSH)
    if not by_operator:
        left = (after_request(constraint, request, vocabulary) for constraint in mandate.constraints)
        mandate.constraints = [constraint for constraint in left if constraint]
