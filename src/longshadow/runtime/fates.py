"""What became of each ask. Every page, command and route that says so has it from here, and so from the log."""

from collections.abc import Collection, Iterator
from typing import Literal

from msgspec import Struct, msgpack

from longshadow.core.model.approvals import Scope
from longshadow.core.model.verdicts import Decision
from longshadow.core.rules.judge import ends_waiting
from longshadow.core.shadow.approvals import REJECTED
from longshadow.core.shadow.facts import Answered, Called
from longshadow.core.text.amounts import as_sum
from longshadow.store import requests
from longshadow.store.database import Database
from longshadow.store.server import log

Stage = Literal["waiting", "approved", "rejected", "expired", "allowed", "denied"]
Sequel = Literal["", "allowed", "ran", "asked again", "denied", "halted"]
WAITING = "waiting for a person"
_UNANSWERED = {"allowed": "allowed on a repeat", "ran": "ran", "denied": "denied on a repeat"}


class _Returned(Struct, tag="returned", tag_field="kind"):
    """As much of a result as matters here. The rest can be large."""

    call_id: str
    failed: bool


_DECODER = msgpack.Decoder(Called | Answered | _Returned)


class Fate(Struct):
    """Of one request. Repeats of the call that ask while it is unanswered share it."""

    request_id: str
    seq: int
    """Where the call last asked."""
    answer: Answered | None = None
    sequel: Sequel = ""
    """What last became of the same call."""
    is_waiting: bool = False

    @property
    def stage(self) -> Stage:
        if self.answer:
            return "approved" if self.answer.granted else "rejected"
        if self.sequel:
            return "denied" if self.sequel == "denied" else "allowed"
        return "waiting" if self.is_waiting else "expired"

    def __str__(self) -> str:
        if self.answer:
            return answer_in_words(self.answer) + (f", then {self.sequel}" if self.sequel else "")
        if self.sequel:
            return f"{_UNANSWERED[self.sequel]}, with no answer"
        return WAITING if self.is_waiting else "expired with no answer"


def answer_in_words(answered: Answered) -> str:
    names, bound = " and ".join(answered.by), answered.bound
    if not answered.granted:
        return f"rejected by {names}"
    if not answered.complete:
        return f"approved by {names} (a second approver is needed)"
    extent = "always in this project" if answered.project else str(answered.scope)
    if answered.scope is not Scope.ONCE and bound and bound.most is not None:
        extent += f", up to {as_sum(bound.most)} {bound.currency}".rstrip()
    return f"approved by {names} ({extent})"


class _Account:
    def __init__(self) -> None:
        self.by_seq: dict[int, Fate] = {}
        self.open: dict[str, Fate] = {}
        """By the call's digest."""
        self._stopped: dict[str, str] = {}
        """The digest of each stopped call that has no result yet, by its id."""

    def take(self, seq: int, fact: Called | Answered | _Returned, *, is_wanted: bool) -> None:
        if isinstance(fact, Called):
            self._call(seq, fact, is_wanted)
        elif isinstance(fact, _Returned):
            if (digest := self._stopped.pop(fact.call_id, "")) in self.open and not fact.failed:
                self.open.pop(digest).sequel = "ran"
        elif fact.complete and fact.request_id and (fate := self.open.get(fact.digest)):
            fate.answer = fate.answer or fact

    def _call(self, seq: int, called: Called, is_wanted: bool) -> None:
        digest, verdict = called.record.digest, called.record.verdict
        self._stopped[called.call_id] = "" if verdict.allowed else digest
        if (fate := self.open.get(digest)) and (sequel := _sequel(fate, called)):
            fate.sequel = sequel
            if not fate.answer or sequel in ("allowed", "asked again"):
                del self.open[digest]
        if verdict.request_id and (is_wanted or digest in self.open):
            self.by_seq[seq] = fate = self.open.setdefault(digest, Fate(verdict.request_id, seq))
            fate.seq = seq


def _sequel(fate: Fate, repeat: Called) -> Sequel:
    verdict = repeat.record.verdict
    if verdict.allowed:
        return "allowed"
    if not repeat.enforced:
        return ""  # its result will tell
    if not fate.answer:
        return "denied" if ends_waiting(verdict) else ""
    if verdict.request_id:
        return "asked again"
    if any(finding.rule == REJECTED for finding in verdict.findings):
        return ""
    return "halted" if verdict.decision is Decision.HALT else "denied"


def fates_of(database: Database, session: int, asks: Collection[int]) -> dict[int, Fate]:
    """By the `seq` of each of these asks. One that retention has removed has none."""
    if not asks:
        return {}
    account, wanted, last = _Account(), set(asks), max(asks)
    # Before the log, so that a request which is answered meanwhile is not taken for expired.
    with database.transaction(write=False) as connection:
        waiting = requests.ids_in(connection, session, database.clock.now())
    for seq, fact in _following(database, session, min(asks)):
        account.take(seq, fact, is_wanted=seq in wanted)
        if seq >= last and not account.open:
            break
    for fate in account.open.values():
        fate.is_waiting = fate.request_id in waiting
    return {seq: fate for seq, fate in account.by_seq.items() if seq in wanted}


def _following(database: Database, session: int, first: int) -> Iterator[tuple[int, Called | Answered | _Returned]]:
    for seq, body in log.bodies(database, session, first, ("called", "answered", "returned")):
        yield seq, _DECODER.decode(body)


def latest(database: Database, session: int, request_id: str) -> tuple[Called, Fate] | None:
    """The last call that asked under this id, and what became of it."""
    for seq, called in log.calls_backwards(database, session):
        if request_id and called.record.verdict.request_id == request_id:
            fate = fates_of(database, session, [seq]).get(seq)
            return (called, fate) if fate else None
    return None
