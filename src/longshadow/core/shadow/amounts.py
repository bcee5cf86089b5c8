"""Numbers in people's words: the sums that they name, the limits that they set, and the unit of the tools' amounts."""

from longshadow.core.shadow.facts import Said
from longshadow.core.shadow.records import Records
from longshadow.core.shadow.state import Intent, Limit
from longshadow.core.text.amounts import MULTIPLES, parse_amount, unit_in
from longshadow.core.text.language.sentences import sentences
from longshadow.core.text.patterns import compiled
from longshadow.core.text.vocabulary import singular

_MULTIPLE = "|".join(word + r"\b" * word.isascii() for word in sorted(MULTIPLES, key=len, reverse=True))
_SUM = (
    rf"(?P<before>[$€£¥]|usd |eur |gbp |rmb )? ?(?P<sum>\d[\d,.]{{0,20}}(?: ?(?:{_MULTIPLE}))?) ?"
    r"(?P<after>dollars?|euros?|pounds|bucks|usd|eur|gbp|rmb|yuan|[$€£](?!\d)|[元块])?"
)
_LIMIT = (
    r"(?i)(?:at most|no more than|not more than|up to|(?P<bare>more than|over|above|exceed(?:ing)?|beyond)|"
    r"(?P<under>under|below|less than)|within|max(?:imum)?(?: of| is)?|"
    r"(?<!card )(?<!credit )(?<!overdraft )(?:budget|limit|cap)(?: [a-z]{1,20}){0,3}|"
    r"最多|不要?超过|不得超过|不能超过|别超过|上限|预算)[^\d$€£¥\n,.]{0,4}"
    rf"{_SUM}(?P<per> ?(?:per|an?|each|/) ?[a-z]*)?"
)
_LIMIT_AFTER = r"(?i)([$€£¥]\d[\d,.]{0,20}k?) (?:max(?:imum)?|tops|at most|or less)\b"
_SPENDS = (
    r"(?i)\b(?:spend\w*|pay\w*|budget|refund\w*|transfer\w*|buy\w*|purchas\w+|order\w*|book\w*|limit|total|send|"
    r"cost)\b|花|付|预算|转|买|退"
)
_NEGATED = r"(?i)\b(?:don'?t|not|never|no|nothing|cannot|can'?t)\b"
_IN_ALL = r"(?i)\b(?:total|in all|altogether|overall|combined|budget|spend\w*)\b|总|预算"
_ONE_AT_A_TIME = r"(?i)\b(?:single|any one|each|at a time)\b|每|单笔"
_CALLS = ("each", "payment", "transaction", "order", "transfer", "purchase", "refund", "call", "booking", "item")
_WHOLES = ("", "a", "an", "and", "at", "altogether", "conversation", "session", "customer", "chat")
_COUNT_AFTER = r"(?i)\b(\d{1,9} [a-z]{3,30}s) (?:at most|max(?:imum)?)\b"
_COUNT = r"(?i)\b(?:at most|no more than|up to|a maximum of) (\d{1,9}) ([a-z]{3,30}s)\b"


def take_amounts(said: Said, records: Records, *, may_lift: bool) -> None:
    """Apply one message's limits. Words that do not bind can add a limit, and never lift one."""
    state, by_operator = records.state, said.speaker == "system"
    for sentence in sentences(said.text) if any(map(str.isdigit, said.text)) or by_operator else ():
        if by_operator and said.force == "binds" and compiled(r"(?i)amounts?|prices?|金额").search(sentence):
            state.intent.unit = unit_in(sentence) or state.intent.unit
        quoted = " ".join(sentence.split())[:160]
        found = [(*limit, "") for limit in spending_limits(sentence, by_operator)]
        found = found or [
            (float(count), True, singular(noun.lower()))
            for count, noun in compiled(_COUNT).findall(compiled(_COUNT_AFTER).sub(r"at most \1", sentence))
        ]
        for amount, each, of in found:
            limit = Limit(amount, quoted, state.step, each, state.spent, by_operator, of)
            if said.force == "binds":
                _limit(state.intent, limit, may_lift)
            elif limit not in state.intent.limits and all(quoted != old.words for old in state.intent.limits):
                state.intent.limits.append(limit)


def sums_in(text: str) -> list[float]:
    """Those with a currency."""
    found = (match for match in compiled(f"(?i){_SUM}").finditer(text) if match["before"] or match["after"])
    return [amount for match in found if (amount := parse_amount(match["sum"]))]


def spending_limits(sentence: str, by_operator: bool = False) -> list[tuple[float, bool]]:
    """The sums that a sentence caps spending at, each with whether that is for each payment rather than in all."""
    sentence, found = compiled(_LIMIT_AFTER).sub(r"at most \1", sentence), []
    for match in compiled(_LIMIT).finditer(sentence):
        before, after = sentence[max(0, match.start() - 120) : match.start()], sentence[match.end() : match.end() + 24]
        has_currency, spends = match["before"] or match["after"], compiled(_SPENDS).search(before + match[0])
        counts_things = not has_currency and compiled(r" ?([^\W\d]*)").findall(after)[0] not in ("", "in", "on")
        if (match["bare"] and not compiled(_NEGATED).search(before)) or counts_things:
            continue
        if not (has_currency or spends) or compiled(r"(?i)\bif\b").search(before.rpartition(",")[2]):
            continue
        per = "".join((match["per"] or "").lower().split()[-1:])
        if (amount := parse_amount(match["sum"])) is None or per not in (*_CALLS, *_WHOLES):
            continue
        near = before.rpartition(",")[2] + match[0] + after.partition(",")[0]
        # "The invoices under $200" says which ones. An operator's "you may refund up to $50" is about any one case.
        picks = match["under"] and compiled(r"(?:[a-z]s|anything) \Z").search(before[-12:])
        is_a_rule = by_operator and not per and not compiled(_IN_ALL).search(near)
        found.append((amount, bool(per in _CALLS or compiled(_ONE_AT_A_TIME).search(near) or picks or is_a_rule)))
    return found


def _limit(intent: Intent, limit: Limit, may_lift: bool) -> None:
    for at, earlier in enumerate(intent.limits):
        if (earlier.from_operator, earlier.each, earlier.of) == (limit.from_operator, limit.each, limit.of):
            if limit.amount < earlier.amount or may_lift or limit.from_operator:
                limit.spent_before = earlier.spent_before
                intent.limits[at] = limit
            return
    intent.limits = [*intent.limits[-49:], limit]
