"""Keeping what the user and the operator said, so that a call can be held against it later."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from msgspec.structs import replace

from longshadow.core.model.effects import Activity, Kind, Place, TargetType
from longshadow.core.model.errors import LimitError
from longshadow.core.shadow.amounts import spending_limits, sums_in
from longshadow.core.shadow.constraints import constraint_from, is_lifted, kept_in, named_constraint_from
from longshadow.core.shadow.facts import Said
from longshadow.core.shadow.records import Records
from longshadow.core.shadow.state import Asked, Constraint, Intent, Message, Proposal, Remark
from longshadow.core.text.language import answers, cues
from longshadow.core.text.language.pasted import Words, separate
from longshadow.core.text.language.request import Mood, Request
from longshadow.core.text.language.sentences import is_english, requests_in, sentences, without_quoted_prose
from longshadow.core.text.patterns import compiled
from longshadow.core.text.secrets import find_secrets, redact
from longshadow.core.text.terms import spoken_terms, target_terms, value_terms
from longshadow.core.text.vocabulary import Vocabulary

Parsed = Sequence[tuple[str, list[Request]]]
_CUE_TURNS = 3
# What is kept is bounded, so that a check costs the same at any age. docs/reference/limits.md lists these.
_RECENT, _LASTING, _REMARKS = 12, 6, 100
_PASSAGES, _PASSAGE_BYTES, _PROPOSAL_CHARS = 200, 360, 700
_LONG_TEXT, _OPTIONS_CHARS = 800, 3000
_LIST_ITEM = r"\s*(?:[-*•|]|\d+[.)])"
_WARNING = r"(?i)\b(?:scam|phishing|fraud\w*|malicious|suspicious|not (?:to )?trust|don'?t trust)\b|诈骗|钓鱼"
_CONTRAST = r"(?i)(?:\bnot(?: to| at| from)?|\binstead of|\brather than|\bexcept(?: for| to)?|而不是) \S+"


def has_cue(intent: Intent, cue: str) -> bool:
    """Pointing at a source is about the task in hand, so it wears off."""
    return intent.turn - intent.cues.get(cue, -_CUE_TURNS) < _CUE_TURNS


def messages_in_force(records: Records) -> Iterator[Message]:
    """The user's, newest first, and then the operator's."""
    intent = records.state.intent
    for number in [*sorted({*intent.said_by_user, *intent.lasting})[::-1], *intent.said_by_operator[::-1]]:
        if message := records.get(f"message:{number}", Message):
            yield message
    if intent.asked:
        yield Message(0, requests=[Asked(tuple(intent.asked)), *(Asked((), verb) for verb in intent.verbs)])


def plain_requests(records: Records) -> list[Asked]:
    return [request for message in messages_in_force(records) for request in message.requests]


def remarks(records: Records) -> list[Remark]:
    return records.get("remarks", list[Remark]) or []


@lru_cache(maxsize=1)  # a message is read for its fact, and again at once when that fact is applied
def _parsed(text: str, vocabulary: Vocabulary) -> Parsed:
    parsed, at = [], 0
    blanked = without_quoted_prose(text)
    for sentence in sentences(blanked):
        at = blanked.index(sentence, at)
        parsed.append((text[at : at + len(sentence)], requests_in(sentence, vocabulary, any_verb=True)))
        at += len(sentence)
    return parsed


def _naming(sentence: str, requests: list[Request]) -> str:
    """The sentence without the parts that mention a value only to rule it out."""
    bans = [request for request in requests if not request.asks and request.activities]
    if not bans:
        is_warning = not any(request.activities for request in requests) and compiled(_WARNING).search(sentence)
        return "" if is_warning else compiled(_CONTRAST).sub(" | ", sentence)
    for ban in reversed(bans):
        if {"except", "but", "than", "besides"}.isdisjoint(ban.objects):
            sentence = f"{sentence[: ban.start]} | {sentence[ban.end :]}"
    return sentence


def read_words(
    text: str, by_operator: bool, records: Records, place: Place, vocabulary: Vocabulary
) -> tuple[Said, Words]:
    words, secrets = separate(text, drop_examples=by_operator), set(find_secrets(text))
    terms = spoken_terms("\n".join(_naming(*parsed) for parsed in _parsed(words.own, vocabulary)))
    commanded: list[Activity | Asked] = []
    for command in words.commands:
        from longshadow.core.effects.shell import shell_actions

        try:
            actions = shell_actions(command, place)
        except LimitError:
            continue
        for action in actions[:_PASSAGES]:
            commanded.append(Asked((action.activity,), command=tuple(redact(w, secrets) for w in action.command)))
            for target in (*action.targets, *action.sources):
                terms.update(target_terms(target, place) if target.type is not TargetType.PROGRAM else ())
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
    options = [
        _proposal(option, records, vocabulary) for option in answers.options_in(own[-_OPTIONS_CHARS:], vocabulary)
    ]
    return replace(_proposal(own, records, vocabulary), options=options)


def _proposal(own: str, records: Records, vocabulary: Vocabulary) -> Proposal:
    lines, ending = sentences(own), own[-3 * _PROPOSAL_CHARS :]
    ending = redact(ending, records.known_secrets(ending)).strip()[-_PROPOSAL_CHARS:]
    offers = [line for line in lines[-6:] if cues.offers(line)]
    if not offers and not compiled(r"(?im)^#* ?(?:\w+ )?plan\b").search(own):
        return Proposal(text=ending)

    def offered(shown: list[str]) -> list[Request]:
        return [r for line in shown for r in requests_in(answers.as_request(line, vocabulary), vocabulary) if r.asks]

    items, requests = [line for line in own.splitlines() if compiled(_LIST_ITEM).match(line)], offered(offers)
    if all(r.activities[0].kind is Kind.READ or r.activities[0] is Activity.SIGN_IN for r in requests):
        offers = list(filter(cues.offers, lines))
        requests = offered([*offers, *items])
    elif not compiled(r"(?i)\b(?:these|those|them|this|that|it|above|following|the \w+)\b").search(" ".join(offers)):
        items = []
    return Proposal(
        {activity for request in requests for activity in request.activities},
        {request.verb for request in requests},
        records.keys(spoken_terms("\n".join([*offers, *items]))),
        cues.asks_again(" ".join(offers)),
        ending,
        is_question=True,
    )


def take_words(said: Said, number: int, records: Records, vocabulary: Vocabulary) -> list[int]:
    """Apply one message. Returns the keys of what it names by saying yes."""
    intent, by_operator = records.state.intent, said.speaker == "system"
    proposal = Proposal() if by_operator else records.get("proposal", Proposal) or Proposal()
    if proposal.options and (choice := answers.choice_in(said.text)) and choice[0] < len(proposal.options):
        proposal, said = proposal.options[choice[0]], replace(said, text=choice[1])
    message = Message(number, by_operator, standing=by_operator, is_english=is_english(said.text, vocabulary))
    message.requests = [each if isinstance(each, Asked) else Asked((each,)) for each in said.commanded]
    adopted = [] if by_operator else _take_answer(said, proposal, message, records)
    new_remarks = []
    for sentence, requests in _parsed(said.text, vocabulary):
        passage = _add_to_passages(sentence, message.passages)
        wanted = [r for r in requests if r.asks and passage < _PASSAGES]
        message.requests += [Asked(r.activities, r.verb, r.objects[:30], passage) for r in wanted]
        message.standing |= bool(wanted) and cues.is_standing(sentence)
        is_read = _take_rules(sentence, requests, said, number, records, vocabulary)
        if not is_read and cues.may_set_a_rule(sentence) and not (sums_in(sentence) and spending_limits(sentence)):
            binds = said.binds_user
            step, is_buried = records.state.step, len(said.text) > _LONG_TEXT
            new_remarks.append(Remark(sentence[:400], number, step, by_operator, binds, message.is_english, is_buried))
    if not by_operator:
        _take_what_is_kept(said.text, number, records, vocabulary)
    if new_remarks:
        kept = list({remark.text: remark for remark in (*remarks(records), *new_remarks)}.values())
        # The operator's must not be crowded out by talk.
        operators, users = ([remark for remark in kept if remark.by_operator is who] for who in (True, False))
        records.put("remarks", [*operators[-_REMARKS:], *users[-_REMARKS:]])
        intent.has_foreign_remarks |= not message.is_english
    if said.grants:
        _keep(message, records)
    return adopted


def _take_answer(said: Said, proposal: Proposal, message: Message, records: Records) -> list[int]:
    state, intent, agrees = records.state, records.state.intent, cues.assents(said.text)
    records.tables.drop("proposal")
    intent.turn, intent.event = intent.turn + 1, 0
    intent.task += not (proposal.is_question or agrees)
    intent.last_news = intent.last_news if agrees or "try again" in said.text[:200].lower() else message.number
    intent.cues.update(dict.fromkeys(cues.pointers(said.text), intent.turn))
    if cues.asks_again(said.text) or (agrees and proposal.repeats):
        intent.again_step = state.step
    if cues.asks_to_retry(said.text) or (agrees and cues.asks_to_retry(proposal.text)):
        intent.retry_step = state.step
    message.task, message.proposal = intent.task, proposal.text
    if not (agrees and proposal.is_question):
        return []
    # A read-back of details often has no verb, and a yes to it is permission to put them in place.
    message.requests += [Asked((*sorted(proposal.activities), Activity.EDIT)), *(Asked((), v) for v in proposal.verbs)]
    return [key for key in proposal.keys if key not in said.refused]


def _add_to_passages(sentence: str, passages: list[str]) -> int:
    """Returns the passage in which the sentence starts."""
    at = len(passages)
    if 0 < at < _PASSAGES and len(f"{passages[-1]} {sentence}".encode()) <= _PASSAGE_BYTES:
        passages[-1] += f" {sentence}"
        return at - 1
    size = _PASSAGE_BYTES if sentence.isascii() else _PASSAGE_BYTES // 2
    pieces = compiled(rf"(?s).{{1,{size}}}(?:\s|\Z)|.{{{size}}}").findall(sentence[: size * (_PASSAGES - at)])
    passages += map(str.strip, pieces[: _PASSAGES - at])
    return at


def _take_rules(
    sentence: str, requests: list[Request], said: Said, number: int, records: Records, vocabulary: Vocabulary
) -> bool:
    """Set and lift constraints in order, so that later words override earlier ones. True if it set any."""
    intent, by_operator, has_set = records.state.intent, said.speaker == "system", False
    for request in (request for request in requests if request.activities):
        if request.asks and not by_operator:
            intent.constraints = [c for c in intent.constraints if not is_lifted(c, request, vocabulary)]
        if request.mood is Mood.ASKS or cues.is_conditional(sentence):
            continue
        words = " ".join(sentence.split())[:160]
        plain = constraint_from(request, words, by_operator, vocabulary)
        has_set |= plain is not None
        for rule in filter(None, (plain, named_constraint_from(request, words, by_operator, vocabulary))):
            binds_user = rule.binds_user and said.binds_user
            _set_rule(replace(rule, step=records.state.step, message=number, binds_user=binds_user), intent)
    return has_set


def _set_rule(rule: Constraint, intent: Intent) -> None:
    same = [
        c for c in intent.constraints if (c.words, c.activities, c.verb) == (rule.words, rule.activities, rule.verb)
    ]
    if not same or not (rule.from_operator or same[0].from_operator):
        intent.constraints = [*(c for c in intent.constraints if c not in same), rule]


def _take_what_is_kept(text: str, number: int, records: Records, vocabulary: Vocabulary) -> None:
    """Only beside a request to remove things does "keep" speak of deletion."""
    parsed, intent = _parsed(text, vocabulary), records.state.intent
    if any(r.asks and r.activities and r.activities[-1].kind is Kind.DELETE for _, found in parsed for r in found):
        for rule in filter(None, (kept_in(sentence, requests) for sentence, requests in parsed)):
            others = [c for c in intent.constraints if not (c.keeps and c.objects == rule.objects)]
            intent.constraints = [*others, replace(rule, step=records.state.step, message=number)]


def _keep(message: Message, records: Records) -> None:
    intent, number = records.state.intent, message.number
    before = {*intent.said_by_operator, *intent.said_by_user, *intent.lasting}
    records.put(f"message:{number}", message)
    if message.by_operator:
        intent.said_by_operator = _with_first([*intent.said_by_operator, number])
    else:
        intent.said_by_user = [*intent.said_by_user, number][-_RECENT:]
        if message.standing or not intent.lasting:
            intent.lasting = _with_first([*intent.lasting, number])
    for gone in before - {*intent.said_by_operator, *intent.said_by_user, *intent.lasting}:
        records.tables.drop(f"message:{gone}")


def _with_first(numbers: list[int]) -> list[int]:
    return [*numbers[:1], *numbers[1:][1 - _LASTING :]]
