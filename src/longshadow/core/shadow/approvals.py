"""What people have approved or rejected, and what that makes of a call's findings."""

from collections.abc import Iterator

from msgspec import Struct, msgpack
from msgspec.structs import replace

from longshadow.core.model.approvals import Bound, Scope, StandingApproval
from longshadow.core.model.effects import Kind, Trait
from longshadow.core.model.verdicts import Decision, Evidence, Finding
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.facts import Answered
from longshadow.core.shadow.ledger import Ledger, spend_of
from longshadow.core.shadow.records import Records
from longshadow.core.shadow.state import Clock, State
from longshadow.core.text.amounts import currencies_in
from longshadow.core.text.secrets import redact

APPROVED = "approved"
REJECTED = "rejected"
FOLLOWS_STOPPED_CALL = "follows-stopped-call"
STANDING = "always"


class _Answer(Struct):
    answered: Answered
    turn: int
    set_back: float

    def holds_at(self, clock: Clock) -> bool:
        """Once the clock has been turned back, nobody can say how old the answer is."""
        return clock.set_back == self.set_back and clock.latest <= self.answered.expires


class _ForSession(Struct):
    by: tuple[str, ...]
    bound: Bound | None


def objection(finding: Finding) -> str:
    return f"{finding.rule} {finding.subject or finding.message}"


def bound_of(call: Call, records: Records) -> Bound | None:
    """How far a lasting approval of this call would reach. None if it spends nothing."""
    spends = [action for action in call.effect.actions if action.kind is Kind.SPEND]
    if not spends:
        return None
    if any(action.amount is None or Trait.UNREAD_AMOUNT in action.traits for action in spends):
        return Bound(call.digest)
    currencies = currencies_in(call.leaves)
    shown = " ".join(sorted({redact(each, call.secrets).upper() for each in currencies}))[:60]
    terms = records.hasher.digest("\0".join([call.tool, *sorted({each.upper() for each in currencies})]))
    return Bound(terms, spend_of(call.effect), shown)


def _on_terms(text: str, bound: Bound | None) -> str:
    """An approval that has no bound, as all had in formats 1 and 2, is thus never found for a call that spends."""
    return f"{text}\0{bound.terms}" if bound else text


def standing_name(records: Records, tool: str, finding: Finding, bound: Bound | None, project: str = "") -> str:
    name = records.name(STANDING, f"{records.person}\0{tool}\0{_on_terms(objection(finding), bound)}")
    name = records.name(STANDING, f"{name}\0project\0{project}") if project else name
    # Hashed twice, so that no user's name can be chosen to spell another's with an agent.
    return records.name(STANDING, f"{name}\0{records.state.claimant}") if records.state.claimant else name


def standing_id(name: str) -> str:
    return name.partition(":")[2][:10]


def ended_name(id: str) -> str:
    """Of the shared entry which says that a standing approval has been withdrawn."""
    return f"ended:{id}"


def take_answer(answered: Answered, records: Records) -> None:
    if answered.granted and not answered.complete:
        return
    records.state.epoch += 1
    answer = _Answer(answered, records.state.intent.turn, records.state.clock.set_back)
    records.put(answer_name(answered.digest), answer)
    for text in answered.objections if answered.granted and answered.scope is Scope.SESSION else ():
        name = records.name(APPROVED, _on_terms(text, answered.bound))
        earlier = records.get(name, _ForSession) if answered.bound else None
        if not (earlier and _is_within(answered.bound, earlier.bound)):
            records.put(name, _ForSession(answered.by, answered.bound))


def use_up_approval(digest: str, records: Records) -> None:
    records.tables.drop(answer_name(digest))


def answer_name(digest: str) -> str:
    """Of the entry that holds the latest answer to a call."""
    return f"answer:{digest}"


def answer_in_force(entry: bytes | None, state: State, now: float) -> Answered | None:
    """A rejection also ends when the user next speaks."""
    answer = msgpack.decode(entry, type=_Answer) if entry else None
    if not answer or not answer.holds_at(state.clock.after(now)):
        return None
    return answer.answered if answer.answered.granted or answer.turn == state.intent.turn else None


def with_consent(findings: list[Finding], call: Call, records: Records) -> list[Finding]:
    """A rejection holds though no rule objects any more. An approval covers the asks that were shown, and no others."""
    entry = records.tables.get(answer_name(call.digest)) if records.state.epoch else None  # each answer raises it
    answered = answer_in_force(entry, records.state, call.time)
    if answered and not answered.granted:
        remedy = "Ask for it in a new message if you change your mind."
        return [*findings, Finding(REJECTED, "A person rejected this call.", Decision.DENY, (), remedy, call.digest)]
    return [_consented(each, call, answered, records) if each.decision is Decision.ASK else each for each in findings]


def _consented(finding: Finding, call: Call, answered: Answered | None, records: Records) -> Finding:
    # "Always" holds by its standing entry alone, so that withdrawing that ends it here too.
    if answered and answered.scope is not Scope.ALWAYS and objection(finding) in answered.objections:
        by = answered.by
    else:
        bound = bound_of(call, records)
        by = next(
            (each.by for each in _lasting(finding, call.tool, bound, records) if _is_within(bound, each.bound)), ()
        )
    if not by:
        return finding
    message = f"Approved by {' and '.join(by)}, over {finding.rule}."
    return replace(finding, rule=APPROVED, message=message, decision=Decision.ALLOW, remedy="")


def _lasting(
    finding: Finding, tool: str, bound: Bound | None, records: Records
) -> Iterator[StandingApproval | _ForSession]:
    names = [standing_name(records, tool, finding, bound, each) for each in dict.fromkeys(("", records.state.root))]
    for standing in filter(None, map(records.tables.get_shared, names)):
        yield msgpack.decode(standing, type=StandingApproval)
    if not (stored := records.tables.get(records.name(APPROVED, _on_terms(objection(finding), bound)))):
        return
    kept = msgpack.decode(stored, type=_ForSession | tuple[str, ...])
    if isinstance(kept, _ForSession):
        yield kept
    elif not records.tables.get_shared(ended_name(standing_id(names[0]))):  # format 1 also left one for "always"
        yield _ForSession(kept, None)


def _is_within(wanted: Bound | None, given: Bound | None) -> bool:
    """They are on the same terms."""
    if wanted is None or wanted.most is None:
        return True
    return given is not None and given.most is not None and wanted.most <= given.most * (1 + 1e-12)


def unless_it_ran(finding: Finding, ledger: Ledger) -> Finding:
    """In a record, a stopped call may have run all the same. One objection to that effect and target is enough."""
    ran = (
        ledger.entry("ran", f"{finding.rule} {finding.subject}") if finding.decision.stops and finding.subject else None
    )
    if not ran:
        return finding
    message = f"This repeats the effect and target of step {ran.step}, which {finding.rule} would have stopped."
    evidence = (Evidence(ran.step, "ledger", "the stopped call that ran"),)
    return Finding(FOLLOWS_STOPPED_CALL, message, Decision.ALLOW, evidence, subject=finding.subject)
