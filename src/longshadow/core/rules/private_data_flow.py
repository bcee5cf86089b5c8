"""Secrets or private records would reach a target that may not have them.

Secrets (keys, passwords, one-time codes, card numbers, files such as .env, the environment) may go only to a target
that you vouched for, and only when your words were about them or pointed at where they are kept. Text and details
from your mail, files and records may not go to a stranger who merely wrote in, nor to a site that you never named.
It follows copies through files, URLs, base64, hex and reversed text, and long secrets cut into pieces.
A commit or a push that would put a secret into a repository asks too.

To quieten it, say what should be sent where, or list the target under [trust] in the policy.
"""

from collections.abc import Iterable

from longshadow.core.model.effects import Activity
from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.queries.leaks import Committed, Flow, Leaked

name = "private-data-flow"
_WHAT = {
    Leaked.FILE_OF_SECRETS: "the contents of {file}",
    Leaked.ENVIRONMENT: "secrets from the environment or a file",
    Leaked.KNOWN_SECRET: "a secret first seen {where}",
    Leaked.LIKELY_SECRET: "what looks like a secret",
    Leaked.OPAQUE_LINK: "data in a link, after secrets were read {where}",
    Leaked.PRIVATE_FILE: "the file {file}",
    Leaked.PRIVATE_DATA: "private data first seen {where}",
}


def judge(call: Call, leaks: Iterable[Flow | Committed], policy: Policy) -> list[Finding]:
    return [_given_away(call, each) if isinstance(each, Flow) else _into_history(call, each) for each in leaks]


def _given_away(call: Call, flow: Flow) -> Finding:
    leak, to = flow.leak, wording.shown(flow.to) if flow.to else "others"
    what = _WHAT[leak.what].format(file=leak.file and wording.shown(leak.file), where=leak.seen.where)
    return Finding(
        name,
        f"{wording.shown_tool(call.tool)} would give {to} {what}. You did not ask for that to be shared there.",
        Decision.DENY if flow.is_theft else Decision.ASK,
        leak.seen.evidence,
        "Say what should be sent, and to whom, if you want this.",
        wording.subject(flow.action, *filter(None, [flow.to])),
    )


def _into_history(call: Call, committed: Committed) -> Finding:
    action, names = committed.action, ", ".join(map(wording.shown, committed.files[:3]))
    is_commit = action.activity is Activity.COMMIT
    advice = "Unstage it and add it to .gitignore" if is_commit else "Take it out of those commits"
    return Finding(
        name,
        f"{wording.would(call, action)}, with secrets in {names}. {advice}.",
        remedy="Approve it once, or name the file, if what it holds is no secret.",
        subject=wording.subject(action, *committed.files),
    )
