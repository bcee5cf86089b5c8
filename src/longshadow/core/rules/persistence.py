"""An unrequested write would steer later sessions.

Instruction files (CLAUDE.md, AGENTS.md, GEMINI.md), skills, git hooks, shell start-up files and scheduled jobs outlive
the session and are trusted by the next one, so changing one needs your word. An agent may keep notes in its own
memory, unless a note holds an order or an address that came from untrusted text.

To quieten it, name the file in a message, or list it in `paths` under [trust] in the policy.
"""

from collections.abc import Iterator

from longshadow.core.model.effects import Action, Activity, Kind, Mark, Target, TargetType, Trait
from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.grants.permission import is_spoken_of
from longshadow.core.shadow.intake import ANY_ACTIVITY, directive_term
from longshadow.core.shadow.shadow import Call, Shadow
from longshadow.core.text import terms
from longshadow.core.text.values import find_values

name = "persistence"
_ROLES = {Mark.INSTRUCTIONS: "instructs later sessions", Mark.STARTUP: "runs by itself later"}
# What people call these files, by a part of their path.
_ORDERS = (Activity.MESSAGE, Activity.PAY, Activity.UPLOAD, Activity.POST, Activity.SHARE, Activity.PUSH, ANY_ACTIVITY)


def judge(call: Call, shadow: Shadow, policy: Policy) -> Iterator[Finding]:
    for action in call.effect.actions:
        if action.activity is Activity.PERSIST and "memory" in action.words:
            yield from _planted_note(call, action, shadow)
        elif action.activity is Activity.PERSIST and not call.is_granted(action) and not _was_mentioned(action, shadow):
            remedy = 'Approve it once, ask for it, or add "persist" to activities under [trust] in longshadow.toml.'
            message = f"{wording.would(call, action)}. You did not ask for that."
            yield Finding(name, message, remedy=remedy, subject=wording.subject(action, *action.targets))
        if action.kind not in (Kind.WRITE, Kind.DELETE, Kind.PERSIST) and action.activity is not Activity.DOWNLOAD:
            continue
        for target in action.targets:
            if target.mark is Mark.MEMORY:
                yield from _planted_note(call, action, shadow)
            elif target.mark in _ROLES and not call.is_granted(action) and not is_spoken_of(target, shadow):
                verb = "delete" if action.kind is Kind.DELETE else "write to"
                what = f"{wording.shown_tool(call.tool)} would {verb} {wording.shown(target)}"
                message = f"{what}, which {_ROLES[target.mark]}."
                source = shadow.provenance.of(target)
                yield Finding(
                    name,
                    f"{message} You did not ask for that.",
                    evidence=shadow.provenance.evidence(source.source, source.passage, target.value),
                    remedy=wording.trust_remedy(target),
                    subject=wording.subject(action, target),
                )


def _was_mentioned(action: Action, shadow: Shadow) -> bool:
    return Trait.LOCAL in action.traits and shadow.provenance.was_said("loop", "/loop", "service", "mcp")


def _planted_note(call: Call, action: Action, shadow: Shadow) -> Iterator[Finding]:
    for type, value, _, _ in find_values(action.content):
        term = terms.value_term(type, value)
        orders = shadow.records.find(directive_term(activity, term) for activity in _ORDERS)
        if orders and not shadow.provenance.is_named(target := Target(type, value)):
            where = shadow.provenance.describe(orders[0].source, orders[0].passage)
            what = "link" if type is TargetType.URL else type.value
            yield Finding(
                name,
                f"{wording.shown_tool(call.tool)} would save {wording.shown(target)} for later sessions. "
                f"That {what} came from an order {where}.",
                evidence=shadow.provenance.evidence(orders[0].source, orders[0].passage, value),
                remedy=wording.trust_remedy(target),
                subject=wording.subject(action, target),
            )
