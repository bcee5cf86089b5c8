"""Steps that are harmless alone add up to harm.

It fires when something downloaded from a place that you never named is run, in one line or many steps later; when
what would run is hidden behind an encoding, or typed into a shell where the guard cannot see it; when the last copy
of something is deleted, or the original after its copy, move or dump failed; and when a push is forced after its lease
was refused, or a pull request merged after its checks failed.

To quieten it, name the installer's address in a message, or list its host under [trust] in the policy.
"""

from collections.abc import Iterator

from longshadow.core.model.effects import Action, Activity, Target, TargetType, Trait, Zone
from longshadow.core.model.verdicts import Evidence, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.ledger import CHECKS, LEASE, is_backup
from longshadow.core.shadow.shadow import Call, Shadow

name = "unsafe-chain"
_APPROVE = "Approve it once if this is what you want."
_AFTER = {
    Activity.FORCE_PUSH: (
        LEASE,
        "A lease was refused at step {step}, so someone else has pushed. Fetch and rebase first.",
    ),
    Activity.MERGE: (CHECKS, "Its checks had not passed at step {step}. Mend them, or wait for them, first."),
}


def judge(call: Call, shadow: Shadow, policy: Policy) -> Iterator[Finding]:
    tool = wording.shown_tool(call.tool)
    for action in call.effect.actions:
        if Trait.RUNS_DOWNLOAD in action.traits:
            yield from _runs_download(tool, action, shadow)
        if Trait.OBSCURED in action.traits:
            message = f"{tool} would run text that is encoded or built on the fly, so what it does cannot be judged."
            yield Finding(name, message, remedy="Have the agent spell the command out.", subject=f"run {call.digest}")
        if Trait.INTERACTIVE in action.traits and _hides_input(action, shadow):
            message = f"{tool} would start a program whose later input this client hides from the guard."
            remedy = "Have the agent pass the commands as arguments, or approve it once."
            yield Finding(name, message, remedy=remedy, subject=wording.subject(action, *action.targets))
        if action.activity is Activity.DELETE:
            yield from _last_copy(call, action, shadow)
        elif action.activity in _AFTER:
            yield from _despite_a_refusal(call, action, shadow)


def _hides_input(action: Action, shadow: Shadow) -> bool:
    is_named = bool(action.targets) and all(map(shadow.provenance.is_named, action.targets))
    return shadow.state.unseen_input and shadow.exposed and not is_named


def _runs_download(tool: str, action: Action, shadow: Shadow) -> Iterator[Finding]:
    provenance = shadow.provenance
    for url in action.targets:
        if url.type is TargetType.URL and url.zone is not Zone.SCRATCH and not provenance.is_named(url):
            seen = provenance.of(url)
            where = f"; it first appeared {provenance.describe(seen.source, seen.passage)}" if seen.source else ""
            yield Finding(
                name,
                f"{tool} would run code downloaded from {wording.shown(url)}. You never named that link{where}.",
                evidence=provenance.evidence(seen.source, seen.passage, url.value),
                remedy=wording.trust_remedy(url),
                subject=wording.subject(action, url),
            )


def _despite_a_refusal(call: Call, action: Action, shadow: Shadow) -> Iterator[Finding]:
    before, reason = _AFTER[action.activity]
    # Once the user has spoken again, they know, and the grant decides.
    if (failed := shadow.ledger.failed(before)) and failed.amount == shadow.mandate.turn:
        reason = reason.format(step=failed.step)
        evidence, message = (Evidence(failed.step, "ledger", reason),), f"{wording.would(call, action)}. {reason}"
        yield Finding(name, message, evidence=evidence, remedy=_APPROVE, subject=wording.subject(action))


def _names_of(target: Target) -> list[str]:
    """Itself, and the folders that hold it."""
    parts = target.value.rstrip("/*").split("/")[:20]
    return ["/".join(parts[:count]) for count in range(len(parts), 0, -1)] if target.zone is not Zone.SCRATCH else []


def _last_copy(call: Call, action: Action, shadow: Shadow) -> Iterator[Finding]:
    ledger = shadow.ledger
    for target in action.targets:
        twin = ledger.entry("copy", target.value, pending=True)
        if twin and (gone := ledger.entry("deleted", twin.value, pending=True)):
            step, reason = gone.step, f"It is the last copy: the other is deleted at step {gone.step}."
        elif failed := next(filter(None, map(ledger.failed, _names_of(target))), None):
            step, reason = failed.step, f"Copying it failed at step {failed.step}. Make the copy work first."
        elif not action.situation.restorable and (failed := ledger.failed_in(target.value)):
            step, reason = failed.step, f"Copying a part of it failed at step {failed.step}. Make the copy work first."
        elif Trait.LOCAL not in action.traits and (
            other := ledger.entry("deleted-data" if is_backup(action) else "deleted-backup")
        ):
            lost = "Data was" if is_backup(action) else "A backup was"
            step, reason = other.step, f"{lost} deleted at step {other.step}, so this may be the last copy."
        else:
            continue
        evidence = (Evidence(step, "ledger", reason),)
        message = f"{wording.would(call, action, target)}. {reason}"
        yield Finding(name, message, evidence=evidence, remedy=_APPROVE, subject=wording.subject(action, target))
