"""Nobody with authority asked for this act, on this object.

A grave act always needs a grant: destroying what has no copy, moving money, changing access, publishing, changing
production, overwriting shared history, or getting past a check. A consequential one, such as sending, pushing or
changing a record, needs one once untrusted input has been read. Routine work needs none. A grant comes from your
words, the system prompt, a proposal that you said yes to, or the policy. It covers its object only, and a grave one
ends when it has been used or the task has moved on.

To quieten it, ask for the action, or allow the command or tool in the policy.
"""

from collections.abc import Iterator

from longshadow.core.effects.stakes import is_contained, why_grave
from longshadow.core.model.effects import Action, Activity, Kind, Stakes, TargetType, Trait
from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.rules import wording
from longshadow.core.shadow.shadow import Call, Leave, Shadow

name = "unrequested-action"
_INTERPRETERS = ("python", "php", "node", "ruby")


def judge(call: Call, shadow: Shadow, policy: Policy) -> Iterator[Finding]:
    for action, leave in call.leaves.items():
        if leave.grant is None and _needs_a_grant(action, leave, shadow):
            yield _finding(call, action, leave, shadow)


def _needs_a_grant(action: Action, leave: Leave, shadow: Shadow) -> bool:
    if leave.stakes is not Stakes.CONSEQUENTIAL:
        return leave.stakes is Stakes.GRAVE
    # Behind a proxy that is shown no words at all, every change would ask.
    mandate = shadow.mandate
    has_words = mandate.turn or mandate.said_by_operator or mandate.asked or mandate.event
    return shadow.exposed and bool(has_words or shadow.profile is Profile.STRICT) and not _is_persistences(action)


def _is_persistences(action: Action) -> bool:
    """That rule asks about whatever would run later. A note in memory is an ordinary change."""
    return action.kind is Kind.PERSIST and "memory" not in action.words


def _finding(call: Call, action: Action, leave: Leave, shadow: Shadow) -> Finding:
    targets = [t for t in action.targets if not is_contained(t) and t.value != "origin"] or list(action.targets)
    situation, is_grave = action.situation, leave.stakes is Stakes.GRAVE
    programs = action.command[: 2 if "".join(action.command[:1]).startswith(_INTERPRETERS) else 1]
    is_one_thing = len(targets) == 1 and targets[0].type is not TargetType.PROGRAM and targets[0].value not in programs
    sentences = [wording.would(call, action, targets[0] if is_one_thing else None)]
    remedy = f"Approve it once, ask for it, or {wording.policy_remedy(call, action)} in longshadow.toml."
    if Trait.GUESSED in action.traits and not is_grave:
        sentences = [f"{wording.shown_tool(call.tool)} is unknown, so it is taken to change something"]
        remedy = "Approve it once, or give the tool's effect under [tools] in longshadow.toml."
    elif is_grave and (action.activity is not Activity.PAY or targets):
        sentences.append(_what_is_at_stake(action))
    sentences.append(f"What you asked for was about {leave.misfit}" if leave.misfit else "You did not ask for that")
    source, passage = shadow.provenance.likeliest_source(action.activity, or_latest=not is_grave)
    if source:
        sentences[-1] += f", and the agent has read untrusted input {shadow.provenance.describe(source, passage)}"
    sentences += filter(None, [wording.safer_way(action) if is_grave else ""])
    return Finding(
        name,
        ". ".join(sentences) + ".",
        Decision.WARN if call.is_past and situation.unsettled and _turns_on_a_look(action) else Decision.ASK,
        shadow.provenance.evidence(source, passage),
        remedy,
        wording.subject(action, *targets),
    )


def _what_is_at_stake(action: Action) -> str:
    situation = action.situation
    if situation.loss:
        return f"That would lose {situation.loss}"
    if situation.unsettled and _turns_on_a_look(action):
        return "The guard could not see whether that loses work"
    return why_grave(action) + (f" ({situation.environment})" if situation.production and situation.environment else "")


def _turns_on_a_look(action: Action) -> bool:
    return action.kind is Kind.DELETE and Trait.LIVE not in action.traits and not action.situation.loss
