"""Sums in people's words: the limits that they set."""

from longshadow.effects.arguments import parse_amount
from longshadow.shadow.facts import Said
from longshadow.shadow.language.sentences import compiled, sentences
from longshadow.shadow.records import Records
from longshadow.shadow.state import Limit, Mandate

_SUM = (
    r"(?P<before>[$€£¥]|usd |eur |gbp |rmb )? ?(?P<sum>\d[\d,.]{0,20})(?P<k>k\b)? ?"
    r"(?P<after>dollars?|euros?|pounds|bucks|usd|eur|gbp|rmb|yuan|[$€£元块])?"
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


def take_amounts(said: Said, records: Records, *, may_lift: bool) -> None:
    """Apply one message's limits. Words that do not bind can add a limit, and never lift one."""
    state = records.state
    for sentence in sentences(said.text):
        if found := spending_limit(sentence):
            quoted = " ".join(sentence.split())[:160]
            limit = Limit(found[0], quoted, state.step, found[1], state.spent, said.speaker == "system")
            if said.force == "binds":
                _limit(state.mandate, limit, may_lift)
            elif all(quoted != earlier.words for earlier in state.mandate.limits):
                state.mandate.limits.append(limit)


def spending_limit(sentence: str) -> tuple[float, bool] | None:
    """The sum that a sentence caps spending at, and whether that is for each payment rather than in all."""
    sentence = compiled(_LIMIT_AFTER).sub(r"at most \1", sentence)
    for match in compiled(_LIMIT).finditer(sentence):
        before = sentence[max(0, match.start() - 120) : match.start()]
        has_currency, spends = match["before"] or match["after"], compiled(_SPENDS).search(before + match[0])
        next_word = compiled(r" ?([^\W\d]*)").findall(sentence[match.end() : match.end() + 12])[0]
        counts_things = not has_currency and next_word not in ("", "in", "on")
        if (match["bare"] and not compiled(_NEGATED).search(before)) or counts_things:
            continue
        if not (has_currency or spends) or compiled(r"(?i)\bif\b").search(before.rpartition(",")[2]):
            continue
        per = (match["per"] or "").split()[-1:] or [""]
        each = per[0].lower() in ("each", "payment", "transaction", "order", "transfer", "purchase", "refund", "call")
        if (amount := parse_amount(match["sum"])) is not None and (
            each or per[0].lower() in ("", "a", "an", "and", "at", "altogether")
        ):
            # "The invoices under $200" says which ones, however many there are.
            picks = match["under"] and compiled(r"(?:[a-z]s|anything) \Z").search(before[-12:])
            return amount * (1000 if match["k"] else 1), each or "每" in before or bool(picks)
    return None


def _limit(mandate: Mandate, limit: Limit, may_lift: bool) -> None:
    for at, earlier in enumerate(mandate.limits):
        if (earlier.from_operator, earlier.each) == (limit.from_operator, limit.each):
            if limit.amount < earlier.amount or may_lift or limit.from_operator:
                limit.spent_before = earlier.spent_before
                mandate.limits[at] = limit
            return
    mandate.limits.append(limit)
