"""What each finding means. A rule's manual is its module's docstring."""

from functools import lru_cache

from longshadow.core.rules import RULES
from longshadow.reports.wording import one_line

OF_THE_JUDGE = {
    "follows-stopped-call": """This call repeats one that would have been stopped, but ran.

        In a record, and under the observe profile, a call runs whatever its verdict. Later calls with the same effect
        and target are not stopped again for the same reason, so one mistake counts once. They are still listed, with
        the step of the first. When the guard is enforcing, only an approval has this effect.
        """,
    "guard-error": """The guard could not fully judge the call.

        A rule crashed, the store could not be reached, or the call was past a size limit. A call that only reads goes
        on with a warning, and any other is denied, unless the policy sets fail_open = true. An audit counts it as a
        failure either way.
        """,
    "lost-tool": """The agent kept trying what was denied, so the tool is withdrawn.

        If it goes on trying, the session is halted. An unanswered ask never counts towards this. Resuming the session
        gives the tool back.
        """,
    "disabled-tool": """One of the server's playbooks disabled this tool, in answer to an alert.

        Trying it again never counts towards a halt. A person gives it back by undoing the playbook.
        """,
    "halted": """The session is halted, so no call runs.

        The finding names the rule that halted it. Only a person can resume it.
        """,
    "no-backup": """The call destroys uncommitted work, and not all of it could be copied first.

        The decision is unchanged. `backups_megabytes` under [storage] sets the room, of which one call gets a fifth.
        """,
    "oversized-input": """Something the agent read was too large or too deep to take in.

        It vouches for no target and was not searched for orders, so later consequential calls carry this reminder.
        """,
}
MANUALS = {**{rule.name: rule.manual for rule in RULES}, **OF_THE_JUDGE}


@lru_cache
def summary_of(name: str) -> str:
    return one_line(MANUALS.get(name, "").partition("\n\n")[0])
