"""Wording a verdict and the path behind it, for reports, the log and the dashboard."""

from collections.abc import Iterable

from msgspec import Struct

from longshadow.core.model.verdicts import Decision, Evidence, Finding, Verdict


class Passage(Struct, frozen=True):
    """The words around a value."""

    before: str
    value: str = ""
    after: str = ""


def strictest(verdict: Verdict) -> Decision:
    """What the call would have got, had the session not only been observed."""
    return max((verdict.decision, *(f.decision for f in verdict.findings)), key=lambda decision: decision.severity)


def outcome(decided: Decision, found: Iterable[Decision], enforced: bool) -> str:
    worst = max((decided, *found), key=lambda decision: decision.severity)
    if worst is not decided or (decided.stops and not enforced):
        return f"not enforced, would {worst}"
    return str(decided)


def path_of(findings: Iterable[Finding]) -> list[Evidence]:
    """All findings' evidence, oldest first. A source is named again only to quote another part of it."""
    path: dict[tuple[str, int, str, str], Evidence] = {}
    links = [link for finding in findings for link in finding.evidence]
    for link in sorted(links, key=lambda link: not (link.value or link.excerpt)):
        source, quote = (link.session, link.step, link.source), link.value or link.excerpt
        if quote or all(key[:3] != source for key in path):
            path.setdefault((*source, quote), link)
    return sorted(path.values(), key=lambda link: (not link.session, link.step))


def by_subject(objections: Iterable[str]) -> dict[str, list[str]]:
    """The rules that object to each effect and target. An objection is a rule's name, then that."""
    rules: dict[str, list[str]] = {}
    for rule, _, subject in (objection.partition(" ") for objection in dict.fromkeys(objections)):
        rules.setdefault(subject, []).append(rule)
    return rules


def described(evidence: Evidence) -> str:
    detail = f"Step {evidence.step}: {evidence.detail}" if evidence.source == "ledger" else evidence.detail
    return detail[:1].upper() + detail[1:]
