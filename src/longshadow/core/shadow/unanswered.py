"""Payments and messages whose call ended without telling whether they went through."""

from msgspec import Struct, msgpack

from longshadow.core.model.effects import Action, Activity, TargetType
from longshadow.core.shadow.ledger import ABSENT, UNANSWERED, identity_of
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import CallRecord, Entry
from longshadow.core.text.amounts import parse_amount
from longshadow.core.text.patterns import compiled

_NO_ANSWER = (
    r"(?i)time[d ]?[ _-]?out|deadline[ _]?exceeded|(?:\A|http|status|code|error)\W{0,4}(?:502|504|524)\b|bad gateway"
    r"|\bno (?:answer|response|reply)\b|did(?: not|n't) (?:answer|respond)|econnreset|hang ?up|disconnected|readerror"
    r"|connection ?(?:was )?(?:reset|closed|lost|abort)|broken ?pipe"
    r"|\b(?:may|might) (?:or may not )?(?:still |already )?have (?:gone|been (?:sent|paid|made|\w+ed)|succeeded)\b"
    r"|\b(?:outcome|status|result|state)\W{1,4}(?:is )?unknown|unknown (?:outcome|status|result)|超时|タイムアウト"
)
_NEVER_LEFT = (
    r"(?i)(?:connect|pool|session|lock|login)[ _]?(?:has )?time[d ]?[ _-]?out|(?:failed|unable) to connect"
    r"|\b(?:nothing|no \w+) (?:was|has been) (?!received|returned)\w+|\b(?:was|has) not (?:been )?"
    r"(?:sent|charged|paid|made|placed|posted|processed|created)|\binvalid\b|unexpected keyword"
)
_NOT_THERE = r"(?i)\bnot[ _]found\b|\bno such\b|\b(?:status|state)\W{1,4}(?:failed|declined|rejected|unpaid)\b"
_EMPTY = r"(?i)\W*(?:\w+\W+)?\[\]\W*|no [\w ]{1,40}\.?"
_LISTED_UNDER = {
    Activity.PAY: {"money", "order"},
    Activity.BUY: {"money", "order"},
    Activity.MESSAGE: {"message"},
    Activity.POST: {"post", "message"},
}
_COMPLAINT_CHARS, _ONE_RECORD_CHARS, _LIST_CHARS = 600, 400, 100_000


class _Awaited(Struct):
    action: Action
    entries: list[str]
    """The names under which the ledger has it as done."""


def leaves_it_open(call: CallRecord, complaint: str) -> bool:
    """Whether a failure, such as a time-out, may have come after the work was done."""
    if not any(name.startswith("done:") for name in call.marks):
        return False
    text = complaint[:_COMPLAINT_CHARS]
    return compiled(_NO_ANSWER).search(text) is not None and not compiled(_NEVER_LEFT).search(text)


def note_unanswered(call: CallRecord, shadow: Shadow) -> None:
    """It stays done, and its sum stays spent."""
    entries = [name for name in call.marks if name.startswith("done:")]
    for name in entries:
        shadow.records.put(name, Entry(call.verdict.step, UNANSWERED))
    if action := next(filter(identity_of, call.effect.actions), None):
        shadow.records.put("awaited", _Awaited(action, entries))


def shown_absent(call: CallRecord, text: str, failed: bool, shadow: Shadow) -> dict[str, bytes]:
    """The ledger's new entries, if the agent has looked where the latest such call would show, and it is not there."""
    awaited = shadow.records.get("awaited", _Awaited) if call.effect.only_reads else None
    if awaited is None or len(text) > _LIST_CHARS:
        return {}
    words = {word for action in call.effect.actions for word in action.words} - {"balance"}
    if not shadow.vocabulary.noun_classes(words) & _LISTED_UNDER[awaited.action.activity]:
        return {}
    says_so = len(text) < _ONE_RECORD_CHARS and compiled(_NOT_THERE).search(text)
    is_a_list = not {"list", "search", "history"}.isdisjoint(words) or "[" in text or text.startswith("- ")
    if not says_so and (failed or not is_a_list or _may_show(awaited.action, text)):
        return {}
    entries = ((name, shadow.records.get(name, Entry)) for name in awaited.entries)
    return {name: msgpack.encode(Entry(e.step, ABSENT)) for name, e in entries if e and e.value == UNANSWERED}


def _may_show(action: Action, text: str) -> bool:
    """A list shows a payment by its sum, in either unit, and a message by its recipient."""
    if action.amount and (numbers := set(map(parse_amount, compiled(r"\d+(?:[,.]\d+)*").findall(text)))):
        return not numbers.isdisjoint((action.amount, round(action.amount * 100), action.amount / 100))
    if addresses := [target.value for target in action.targets if target.type is TargetType.ADDRESS]:
        return any(address in text.casefold() for address in addresses)
    return not compiled(_EMPTY).fullmatch(text.strip()[:_ONE_RECORD_CHARS])
