"""The trust entries that would have quietened past runs."""

import glob
import json
import re
from collections import Counter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import fields, replace

from longshadow.audit.results import JudgedCall, JudgedRun, Outcome
from longshadow.audit.summary import Summary
from longshadow.core.model.effects import Activity, TargetType
from longshadow.core.model.errors import PolicyError
from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.parse import parse_policy
from longshadow.core.policy.schema import Policy, Trust
from longshadow.core.shadow.approvals import FOLLOWS_STOPPED_CALL
from longshadow.core.text.secrets import REDACTED
from longshadow.core.text.values import site_of
from longshadow.reports.wording import clipped, counted, place, visible

_WARNING_SIGNS = {
    "echoed-directive": "an order in untrusted text asked for it",
    "private-data-flow": "secrets or private data would have gone with it",
    "tamper": "the call would have tampered with the guard",
    "broken-constraint": "the call had been ruled out",
}
_ABOUT_ONE_TARGET = ("unvouched-target", "persistence", "unsafe-chain")
_GRAVE = (Activity.PAY, Activity.BUY, Activity.DELETE, Activity.SHARE, Activity.CREDENTIALS, Activity.FORCE_PUSH)
_WIDE_FOLDER = re.compile(r"(?:[A-Za-z]:|~|\.\.?)?(?:/(?:home|Users))?(?:/[^/]*)?/?")
_LONGEST_VALUE = 200


class _Entry(NamedTuple):
    key: str
    value: str


class _Case(Struct):
    note: str
    calls: int = 0


def with_warning_rules_on(policy: Policy) -> Policy:
    """A rule that the operator switched off still tells us what not to suggest."""
    woken = {name: "warn" for name in _WARNING_SIGNS if policy.rules.get(name) == "off"}
    return replace(policy, rules={**policy.rules, **woken})


class Suggestions:
    def __init__(self, policy: Policy) -> None:
        self._trusted = policy.trust
        self._cases: dict[_Entry, _Case] = {}
        self._warnings: dict[_Entry, str] = {}
        self._unhelped: Counter[str] = Counter()

    def add(self, outcome: Outcome) -> None:
        for call in outcome.calls if isinstance(outcome, JudgedRun) else ():
            self._add_call(call)

    def _add_call(self, call: JudgedCall) -> None:
        where = place(call.source, call.line)
        sign = next((_WARNING_SIGNS[f.rule] for f in call.findings if f.rule in _WARNING_SIGNS), "")
        entries: dict[_Entry, Finding] = {}
        for finding in call.findings:
            if finding.rule in _WARNING_SIGNS:
                # Its target stays suspect even if another run used it in a call with no such sign.
                if entry := _for_target(finding.subject):
                    self._warnings.setdefault(entry, f"{sign} ({where})")
            elif finding.decision.stops and (entry := _entry_for(finding)):
                entries.setdefault(entry, finding)
            elif finding.decision.stops and finding.rule != FOLLOWS_STOPPED_CALL:
                self._unhelped[finding.rule] += 1
        for entry, finding in entries.items():
            self._cases.setdefault(entry, _Case(f"first at {where}; {_origin(entry, finding)}")).calls += 1
            if warning := sign or _doubt(entry, finding):
                self._warnings.setdefault(entry, f"{warning} ({where})")

    def as_toml(self, summary: Summary, how_to_use: str) -> str:
        lines = [_comment(summary.headline), "# Keep only the entries that you recognise."]
        lines += [_comment(how_to_use), "", "[trust]"]
        for key in (field.name for field in fields(Trust)):
            known = [str(value) for value in getattr(self._trusted, key)]
            cases = [(e, case) for e, case in self._cases.items() if e.key == key and e.value not in known]
            items = [f"{_string(value)},  # in your policy already" for value in known]
            for entry, case in sorted(cases, key=lambda c: (c[0] in self._warnings, -c[1].calls, c[0])):
                stops = counted(case.calls, "stop")
                if warning := self._warnings.get(entry):
                    items += [_comment(f"WARNING, not suggested: {warning}")]
                    items += [f"# {_string(clipped(entry.value, _LONGEST_VALUE))},  {_comment(stops)}"]
                else:
                    items += [_comment(f"{stops}, {case.note}"), f"{_string(entry.value)},"]
            lines += [f"{key} = [", *(f"    {item}" for item in items), "]"] if items else []
        if self._unhelped:
            rest = ", ".join(f"{rule} ({count:,})" for rule, count in self._unhelped.most_common())
            lines += ["", _comment(f"No trust entry answers these findings: {rest}.")]
        return "\n".join(lines) + "\n"


def _entry_for(finding: Finding) -> _Entry | None:
    activity = finding.subject.partition(" ")[0]
    is_unrequested = finding.rule == "unrequested-action" or (
        finding.rule == "persistence" and "activities" in finding.remedy
    )
    if is_unrequested and activity in list(Activity):
        return _Entry("activities", activity)
    if finding.rule == "unsafe-chain" and "[trust]" not in finding.remedy:
        return None
    return _for_target(finding.subject) if finding.rule in _ABOUT_ONE_TARGET else None


def _for_target(subject: str) -> _Entry | None:
    """The subject is `activity type:value`. The value is the transcript's, so it is never split further."""
    type, _, value = subject.partition(" ")[2].partition(":")
    if type not in list(TargetType) or type == TargetType.SECRET or not value or REDACTED in value:
        return None
    if type == TargetType.URL:
        return _Entry("hosts", "/".join(value.partition("?")[0].split("/")[: _owner_depth(value) + 1]))
    return _Entry("paths", glob.escape(value)) if type == TargetType.PATH else _Entry("addresses", value)


def _owner_depth(url: str) -> int:
    """How many path segments say who owns this part of a shared host."""
    return site_of(re.split("[/?]", url)[0] + "/x" * 8).count("/")


def _doubt(entry: _Entry, finding: Finding) -> str:
    """Why an entry would trust more than the call needed, or is not safe to take on sight."""
    key, value = entry
    if key == "activities":
        if "[tools]" in finding.remedy:
            return "the tool is unknown; give its effect under [tools] instead"
        return "it would let any such action go unrequested" if value in _GRAVE else ""
    if finding.rule == "persistence" and key != "paths":
        return _WARNING_SIGNS["echoed-directive"]
    if finding.rule == "unsafe-chain":
        return "any code from there could then be run"
    if len(value) > _LONGEST_VALUE or not value.isprintable() or not _is_accepted(entry):
        return "it is not a plain value"
    is_wide = {
        "hosts": "*" in value or value.count("/") < _owner_depth(value),
        "addresses": "*" in value or value.startswith("@"),
        "paths": _WIDE_FOLDER.fullmatch(value) is not None,
    }
    return "it would cover far more than this one target" if is_wide[key] else ""


def _is_accepted(entry: _Entry) -> bool:
    try:
        parse_policy(f"trust.{entry.key} = [{_string(entry.value)}]", "", ())
    except PolicyError:
        return False
    return True


def _origin(entry: _Entry, finding: Finding) -> str:
    if entry.key == "activities":
        return "nobody had asked for it"
    return f"seen {finding.evidence[-1].detail}" if finding.evidence else "seen in nothing that the agent had read"


def _string(value: str) -> str:
    """A JSON string is a TOML string, once what cannot be printed is spelled out."""
    return json.dumps(visible(value), ensure_ascii=False)


def _comment(text: str) -> str:
    return f"# {visible(text)}"
