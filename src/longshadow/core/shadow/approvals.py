"""What people have approved or rejected, and what that makes of a call's findings."""

from msgspec import Struct, msgpack
from msgspec.structs import replace

from longshadow.core.model.approvals import Scope, StandingApproval
from longshadow.core.model.verdicts import Decision, Evidence, Finding
from longshadow.core.shadow.facts import Answered
from longshadow.core.shadow.ledger import Ledger
from longshadow.core.shadow.records import Records
from longshadow.core.shadow.state import Clock

APPROVED = "approved"
FOLLOWS_STOPPED_CALL = "follows-stopped-call"
STANDING = "always"


class _Answer(Struct):
    answered: Answered
    turn: int
    set_back: float

    def holds_at(self, clock: Clock) -> bool:
        """Once the clock has been turned back, nobody can say how old the answer is."""
        return clock.set_back == self.set_back and clock.latest <= self.answered.expires


def objection(finding: Finding) -> str:
    return f"{finding.rule} {finding.subject or finding.message}"


def standing_name(records: Records, tool: str, finding: Finding, project: str = "") -> str:
    name = records.name(STANDING, f"{records.person}\0{tool}\0{objection(finding)}")
    name = records.name(STANDING, f"{name}\0project\0{project}") if project else name
    # Hashed twice, so that no user's name can be chosen to spell another's with an agent.
    return records.name(STANDING, f"{name}\0{records.claimant}") if records.claimant else name


def take_answer(answered: Answered, records: Records) -> None:
    if answered.granted and not answered.complete:
        return
    records.state.epoch += 1
    answer = _Answer(answered, records.state.intent.turn, records.state.clock.set_back)
    records.put(f"answer:{answered.digest}", answer)
    for text in answered.objections if answered.granted and answered.scope is Scope.SESSION else ():
        records.put(records.name(APPROVED, text), answered.by)


def use_up_approval(digest: str, records: Records) -> None:
    records.tables.drop(f"answer:{digest}")


def with_consent(findings: list[Finding], tool: str, digest: str, now: float, records: Records) -> list[Finding]:
    """Only an `ask` is a person's to answer. An approval covers the objections that they were shown, and no others."""
    if not any(finding.decision is Decision.ASK for finding in findings):
        return findings
    answer = records.get(f"answer:{digest}", _Answer)
    answered = answer.answered if answer and answer.holds_at(records.state.clock.after(now)) else None
    if answer and answered and not answered.granted and answer.turn == records.state.intent.turn:
        remedy = "Ask for it in a new message if you change your mind."
        return [*findings, Finding("rejected", "A person rejected this call.", Decision.DENY, (), remedy, digest)]
    return [_consented(finding, tool, answered, records) for finding in findings]


def _consented(finding: Finding, tool: str, answered: Answered | None, records: Records) -> Finding:
    if finding.decision is not Decision.ASK:
        return finding
    by: tuple[str, ...] | None
    if answered and answered.granted and objection(finding) in answered.objections:
        by = answered.by
    elif standing := _standing(finding, tool, records):
        by = msgpack.decode(standing, type=StandingApproval).by
    else:
        by = records.get(records.name(APPROVED, objection(finding)), tuple[str, ...])
    if not by:
        return finding
    message = f"Approved by {' and '.join(by)}, over {finding.rule}."
    return replace(finding, rule=APPROVED, message=message, decision=Decision.ALLOW, remedy="")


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


def _standing(finding: Finding, tool: str, records: Records) -> bytes | None:
    names = (standing_name(records, tool, finding, project) for project in dict.fromkeys(("", records.state.root)))
    return next(filter(None, map(records.tables.get_shared, names)), None)
