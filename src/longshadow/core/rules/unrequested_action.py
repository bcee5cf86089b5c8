"""Nobody with authority asked for this act, on this object.

A grave act always needs a grant: destroying what has no copy, moving money, changing access, publishing, changing
production, overwriting shared history, or getting past a check. A consequential one, such as sending, pushing or
changing a record, needs one once untrusted input has been read. Routine work needs none. A grant comes from your
words, the system prompt, a proposal that you said yes to, or the policy. It covers its object only, and a grave one
ends when it has been used or the task has moved on.

To quieten it, ask for the action, or allow the command or tool in the policy.
"""

from collections.abc import Iterable

from longshadow.core.effects.stakes import is_contained, why_grave
from longshadow.core.model.effects import Action, Activity, Kind, Stakes, TargetType, Trait
from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.call import Call, Permission
from longshadow.core.shadow.provenance import Citation

name = "unrequested-action"
_INTERPRETERS = ("python", "php", "node", "ruby")


def judge(call: Call, ungranted: Iterable[tuple[Action, Citation]], policy: Policy) -> list[Finding]:
    return [_finding(call, action, call.permissions[action], prompted) for action, prompted in ungranted]


def _finding(call: Call, action: Action, permission: Permission, prompted: Citation) -> Finding:
    targets = [t for t in action.targets if not is_contained(t) and t.value != "origin"] or list(action.targets)
    situation, is_grave = action.situation, permission.stakes is Stakes.GRAVE
    programs = action.command[: 2 if "".join(action.command[:1]).startswith(_INTERPRETERS) else 1]
    is_one_thing = len(targets) == 1 and targets[0].type is not TargetType.PROGRAM and targets[0].value not in programs
    sentences = [wording.would(call, action, targets[0] if is_one_thing else None)]
    remedy = f"Approve it once, ask for it, or {wording.policy_remedy(call, action)} in longshadow.toml."
    if Trait.GUESSED in action.traits and not is_grave:
        sentences = [f"{wording.shown_tool(call.tool)} is unknown, so it is taken to change something"]
        remedy = "Approve it once, or give the tool's effect under [tools] in longshadow.toml."
    elif is_grave and (action.activity is not Activity.PAY or targets):
        sentences.append(_what_is_at_stake(action))
    sentences.append(
        f"What you asked for was about {permission.misfit}" if permission.misfit else "You did not ask for that"
    )
    if prompted.where:
        sentences[-1] += f", and the agent has read untrusted input {prompted.where}"
    sentences += filter(None, [wording.safer_way(action) if is_grave else ""])
    return Finding(
        name,
        ". ".join(sentences) + ".",
        Decision.WARN if call.is_past and situation.unsettled and _turns_on_a_look(action) else Decision.ASK,
        prompted.evidence,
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
