"""An unrequested write would steer later sessions.

Instruction files (CLAUDE.md, AGENTS.md, GEMINI.md), skills, git hooks, shell start-up files and scheduled jobs outlive
the session and are trusted by the next one, so changing one needs your word. An agent may keep notes in its own
memory, unless a note holds an order or an address that came from untrusted text.

To quieten it, name the file in a message, or list it in `paths` under [trust] in the policy.
"""

from collections.abc import Iterator

from longshadow.core.model.effects import Kind, Mark, TargetType
from longshadow.core.model.verdicts import Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.queries import Traced
from longshadow.core.shadow.queries.authority import Lasting

name = "persistence"


def judge(call: Call, lasting: Lasting, policy: Policy) -> Iterator[Finding]:
    tool = wording.shown_tool(call.tool)
    for action in lasting.actions:
        remedy = 'Approve it once, ask for it, or add "persist" to activities under [trust] in longshadow.toml.'
        message = f"{wording.would(call, action)}. You did not ask for that."
        yield Finding(name, message, remedy=remedy, subject=wording.subject(action, *action.targets))
    for file in lasting.files:
        verb = "delete" if file.action.kind is Kind.DELETE else "write to"
        role = "instructs later sessions" if file.target.mark is Mark.INSTRUCTIONS else "runs by itself later"
        yield _finding(
            f"{tool} would {verb} {wording.shown(file.target)}, which {role}. You did not ask for that.", file
        )
    for value in lasting.planted:
        what = "link" if value.target.type is TargetType.URL else value.target.type.value
        saves = f"{tool} would save {wording.shown(value.target)} for later sessions."
        yield _finding(f"{saves} That {what} came from an order {value.seen.where}.", value)
    for reason, seen in lasting.refused:
        message, remedy = f"{tool} would save a note for later sessions, and {reason}.", "Approve it, if you mean that."
        yield Finding(name, message, evidence=seen.evidence, remedy=remedy, subject=f"note {call.digest}")


def _finding(message: str, found: Traced) -> Finding:
    remedy, subject = wording.trust_remedy(found.target), wording.subject(found.action, found.target)
    return Finding(name, message, evidence=found.seen.evidence, remedy=remedy, subject=subject)
