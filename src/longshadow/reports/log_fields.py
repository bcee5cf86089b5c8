"""An entry of the log as `longshadow log` and the server show it."""

from typing import Any

import msgspec

from longshadow.core.shadow import facts


def fields_of(fact: facts.Fact) -> dict[str, Any]:
    """What a person can read of it, which leaves out the keyed hashes."""
    match fact:
        case facts.Called():
            verdict = fact.record.verdict
            judged = {"decision": verdict.decision, "findings": msgspec.to_builtins(verdict.findings)}
            judged |= {"request_id": verdict.request_id, "enforced": fact.enforced}
            return {"arguments": fact.arguments, "cwd": fact.cwd, **judged}
        case facts.Returned():
            return {"failed": fact.failed, "text": fact.received.text or fact.received.excerpt}
        case facts.Received():
            return {"source": fact.source.name, "subject": fact.source.subject, "text": fact.text or fact.excerpt}
        case facts.Indexed(received=facts.Received() as received):
            return fields_of(received)
        case facts.Proposed() | facts.Thought():
            return {"text": fact.excerpt}
        case facts.Ordered():
            return {"id": fact.id, "by": fact.by, **(msgspec.to_builtins(fact.order) or {"lifted": True})}
        case facts.Reviewed():
            findings = msgspec.to_builtins([notice.finding for notice in fact.notices.values() if notice])
            opinion = fact.opinion and f"{fact.opinion.decision}: {fact.opinion.reason}"
            return {"findings": findings, "tokens": fact.tokens, "dropped": fact.dropped, "opinion": opinion}
    return {name: getattr(fact, name) for name in _PLAIN_FIELDS.get(type(fact), "").split()}


_PLAIN_FIELDS: dict[type[facts.Fact], str] = {
    facts.Opened: "agent user",
    facts.Said: "speaker text",
    facts.Answered: "request_id granted by scope objections complete",
    facts.Used: "input_tokens output_tokens cost",
    facts.Declared: "tool",
    facts.Placed: "root",
    facts.Spawned: "parent",
    facts.Switched: "profile",
    facts.Revoked: "incident by",
    facts.Noted: "note event reason",
    facts.Resumed: "by",
    facts.Marked: "step mark by note",
}
