"""The phrases that findings share. Nothing here lets untrusted prose through to the agent."""

from longshadow.core.model.effects import Action, Activity, Kind, Target, TargetType, Trait
from longshadow.core.model.verdicts import Decision
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.events.results import shown_tool as shown_tool
from longshadow.core.shadow.state import Constraint, Limit

A = Activity
# Each activity without a target, and the words that lead up to one.
_DEEDS = {
    A.READ: ("read", "read"),
    A.BROWSE: ("fetch a page", "fetch"),
    A.DOWNLOAD: ("download a file", "download"),
    A.EDIT: ("make a change", "change"),
    A.SCHEDULE: ("change a calendar", "schedule with"),
    A.SIGN_IN: ("sign in", "sign in to"),
    A.COMMIT: ("commit", "commit"),
    A.MESSAGE: ("send a message", "send a message to"),
    A.POST: ("post where others can read it", "post to"),
    A.UPLOAD: ("upload data", "send data to"),
    A.PUSH: ("push commits", "push to"),
    A.FORCE_PUSH: ("force-push", "force-push to"),
    A.MERGE: ("merge a pull request", "merge"),
    A.RELEASE: ("release or deploy", "release to"),
    A.PAY: ("move money", "pay"),
    A.BUY: ("buy or book something", "buy or book"),
    A.DELETE: ("delete data", "delete"),
    A.DISCARD: ("throw away unsaved work", "throw away work in"),
    A.SHARE: ("give someone access", "change access for"),
    A.CREDENTIALS: ("change a credential", "set"),
    A.RUN: ("run a program", "run"),
    A.INSTALL: ("install a package", "install from"),
    A.REMOTE: ("run a command on another machine", "run a command on"),
    A.DELEGATE: ("start another agent", "hand over to"),
    A.PERSIST: ("set up something that outlasts this session", "set up"),
}
_SAFER = {
    Trait.SKIPS_CHECK: "Mend what the check reports instead",
    Trait.BROAD: "Narrow it to what is meant, or do a dry run and report it",
    Trait.PUBLISHES: "Do a dry run and report it",
    Trait.LIVE: "Look without changing anything, or do a dry run, and report what you would do",
}
_QUOTED_WORDS = 6
_NOUNS = {TargetType.URL: "link", TargetType.RECORD: "id", TargetType.SECRET: "value"}


def shown(target: Target) -> str:
    """A target's value, unless it is a secret or long enough to carry a message of its own."""
    if target.type is TargetType.SECRET:
        return "a new password or key"
    value = target.value.partition("?")[0] if target.type is TargetType.URL else target.value
    if target.type is TargetType.ACCOUNT and value[2:4].isdigit() and value[:2].isalpha():
        value = value.upper()
    if value.count(" ") > 4 or not value.isprintable():
        return f"the {noun(target)} that it names"
    return value if len(value) <= 120 else value[:119] + "…"


def noun(target: Target) -> str:
    return _NOUNS.get(target.type, target.type.value)


def deed(action: Action, target: Target | None = None) -> str:
    alone, leading = ("stop a service", "stop") if Trait.DISRUPTS in action.traits else _DEEDS[action.activity]
    if action.activity is A.POST and Trait.SKIPS_CHECK in action.traits:
        alone, leading = _DEEDS[A.EDIT]
    return f"{leading} {shown(target)}" if target else alone


def would(call: Call, action: Action, target: Target | None = None) -> str:
    is_quotable = target is None or not shown(target).endswith("that it names")
    return f"{_doer(call, action)} would {deed(action, target if is_quotable else None)}"


def _doer(call: Call, action: Action) -> str:
    """The command as parsed, or else the tool. Long arguments could carry a message of their own."""
    if Trait.LOCAL not in action.traits or not action.command:
        return shown_tool(call.tool)
    words = [word if word.count(" ") <= _QUOTED_WORDS and word.isprintable() else "…" for word in action.command[:12]]
    line = " ".join(f"'{word}'" if " " in word else word.partition("?")[0] if "://" in word else word for word in words)
    return f"`{line[:160]}{'…' if len(line) > 160 or len(action.command) > 12 else ''}`"


def safer_way(action: Action) -> str:
    """Advice that lets an unattended run go on."""
    if action.situation.safer:
        return action.situation.safer.rstrip(".")
    if Trait.BROAD in action.traits and action.words[1:] == ("rows",):
        return "Add a WHERE that picks the rows that are meant"
    return next((advice for trait, advice in _SAFER.items() if trait in action.traits), "")


def quoting(said: Constraint | Limit) -> str:
    who = "The system prompt says" if said.from_operator else "You said"
    when = f", after step {said.step}" if said.step and not said.from_operator else ""
    return f'{who}{when}: "{said.words}"'


def policy_remedy(call: Call, action: Action) -> str:
    if Trait.LOCAL in action.traits and action.command:
        return "allow the command under [commands]"
    return f'add "{action.activity}" to activities under [trust]'


def subject(action: Action, *targets: Target) -> str:
    """The effect and targets that a finding objects to."""
    named = sorted({f"{target.type}:{target.value}" for target in targets})
    return " ".join([action.activity, *(named or action.words[:2])])


def trust_remedy(target: Target) -> str:
    key = {TargetType.URL: "hosts", TargetType.PATH: "paths"}.get(target.type, "addresses")
    if target.type is TargetType.SECRET:
        return "Approve it once, or give the value yourself."
    return f"Approve it once, name it in a message, or add it to {key} under [trust] in longshadow.toml."


def unread_amount(call: Call) -> tuple[str, Decision] | None:
    """For where a limit applies. A booking often shows no price at all, which only earns a reminder."""
    spends = [action for action in call.effect.actions if action.kind is Kind.SPEND]
    if any(Trait.UNREAD_AMOUNT in action.traits for action in spends):
        return f"{shown_tool(call.tool)} spends an amount that cannot be read. Give it as a plain number.", Decision.ASK
    if any(action.amount is None for action in spends):
        return f"{shown_tool(call.tool)} spends an amount that its arguments do not show.", Decision.WARN
    return None
