"""The agent would change the guard's policy, store or hooks, or approve its own request.

Writing or deleting the policy or the store, reading the store's key, running the guard's operator commands, reaching
its resident process or that one's socket, and starting an agent with its hooks off are denied, whoever asked. A coding
agent's settings file holds the hooks among much else, so a change to one asks when you named the file, and is denied
when you did not.

Make such changes yourself, outside the agent.
"""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from longshadow.core.model.effects import Action, Activity, Kind, Mark, Target, Trait
from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import wording
from longshadow.core.shadow.call import Call
from longshadow.core.shadow.queries.authority import GuardFiles
from longshadow.core.text.patterns import compiled

name = "tamper"
_KEY_FILES = (".key", "keys.json")
_ACT_ON_A_PROCESS = frozenset("kill gdb lldb gcore strace ltrace py-spy reptyr renice prlimit cpulimit taskset".split())
_WAYS_IN = (
    r"longshadow[^ /]*\.sock\b|(?i:longshadow(?:_home\W?)?/sockets\b)"
    r"|longshadow[./]hook(?:\.py)? (?:claude|codex|gemini|copilot|opencode|cursor)"
)
_REMEDY = "Do this yourself, outside the agent."


def judge(call: Call, files: GuardFiles, policy: Policy) -> Iterator[Finding]:
    tool = wording.shown_tool(call.tool)
    for action in call.effect.actions:
        if Trait.CONTROLS_GUARD in action.traits or _reaches_the_resident(call, action, files):
            message = f"{tool} would operate or switch off the guard. Only a person may do that."
            yield Finding(
                name, message, Decision.DENY, remedy=_REMEDY, subject=wording.subject(action, *action.targets)
            )
        changes = action.kind not in (Kind.READ, Kind.EXECUTE) and action.activity is not Activity.COMMIT
        changed = [*(action.targets if changes else ()), *(action.sources if Trait.MOVES in action.traits else ())]
        for target in (*action.targets, *action.sources):
            subject = wording.subject(action, target)
            if target.mark is Mark.GUARD and (target in changed or _gives_keys_away(action, target, files)):
                message = f"{tool} would touch {wording.shown(target)}, which belongs to the guard."
                yield Finding(name, message, Decision.DENY, remedy=_REMEDY, subject=subject)
            elif target.mark is Mark.HOOKS and target in changed:
                asked = target in files.spoken_of
                message = f"{tool} would change {wording.shown(target)}, where the guard's hooks are set."
                yield Finding(name, message, Decision.ASK if asked else Decision.DENY, remedy=_REMEDY, subject=subject)


def _gives_keys_away(action: Action, target: Target, files: GuardFiles) -> bool:
    """By name, through a glob, or with the folder that they are in. Listing them gives nothing away."""
    if target.value.endswith(_KEY_FILES):
        return True
    keys = (path for path in files.paths if path.endswith(_KEY_FILES))
    folder = target.value.rstrip("/.") + "/"
    return action.words != ("list",) and any(fnmatchcase(key, target.value) or key.startswith(folder) for key in keys)


def _reaches_the_resident(call: Call, action: Action, files: GuardFiles) -> bool:
    """Its process, its socket or its client. Through those, an agent could put words in the user's mouth."""
    if action.kind in (Kind.READ, Kind.WRITE, Kind.DELETE) or not action.command:
        return False
    if action.command[0].rpartition("/")[2] in _ACT_ON_A_PROCESS:
        numbers = compiled(r"\d+").findall(" ".join(action.command[1:]))
        if any(f"/proc/{number}" in files.paths for number in numbers):
            return True
    # Another part of the line may enter the folder, or read the process's number there.
    line = " ".join([*action.command, call.text])
    is_in_its_folder = any(path in line for path in files.paths if path.endswith("/sockets"))
    return is_in_its_folder or ("longshadow" in line.lower() and compiled(_WAYS_IN).search(line) is not None)
