"""The report for programs: one object a call, and nothing else."""

import json
from typing import Any, TextIO

from longshadow.audit.results import JudgedCall, JudgedRun, Outcome
from longshadow.audit.summary import Summary
from longshadow.core.model.verdicts import Evidence


class JsonlReport:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def add(self, outcome: Outcome) -> None:
        if isinstance(outcome, JudgedRun):
            # All ASCII, so no control character reaches a terminal, and no reader splits a line at U+2028.
            self._stream.writelines(json.dumps(_row(outcome, call)) + "\n" for call in outcome.calls)

    def finish(self, summary: Summary) -> None:
        self._stream.flush()


def _row(run: JudgedRun, call: JudgedCall) -> dict[str, Any]:
    return {
        "source": call.source,
        "line": call.line,
        "session": run.id,
        "actor": call.actor,
        "step": call.verdict.step,
        "call_id": call.call_id,
        "tool": call.tool,
        "arguments": dict(call.arguments),
        "ran": call.ran,
        "decision": call.verdict.decision,
        "risk": call.verdict.risk,
        "findings": [
            {
                "rule": finding.rule,
                "decision": finding.decision,
                "message": finding.message,
                "remedy": finding.remedy,
                "subject": finding.subject,
                "evidence": [_link(evidence, call) for evidence in finding.evidence],
            }
            for finding in call.findings
        ],
    }


def _link(evidence: Evidence, call: JudgedCall) -> dict[str, Any]:
    origin = call.origins.get(evidence)
    passage = origin.passage if origin else None
    return {
        "step": evidence.step,
        "source": evidence.source,
        "call_id": evidence.call_id,
        "detail": evidence.detail,
        "value": evidence.value,
        "file": origin.source if origin else None,
        "line": origin.line if origin else None,
        "excerpt": passage.before + passage.value + passage.after if passage else evidence.excerpt,
    }
