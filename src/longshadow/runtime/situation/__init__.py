"""Looking at the machine that a call would run on. Nothing from the repository is run."""

import os
import subprocess
from collections.abc import Callable

from longshadow.core.model.lookups import Probe, Sight, Topic
from longshadow.runtime.situation import contents, environments, history, work

_LOOKS: dict[Topic, Callable[[str, tuple[str, ...]], Sight]] = {
    Topic.UNSAVED: work.unsaved,
    Topic.PRESENT: work.present,
    Topic.BRANCH: history.branch,
    Topic.UNMERGED: history.unmerged,
    Topic.STASHES: history.stashes,
    Topic.SECRETS: contents.secrets,
    Topic.CHECKS: contents.checks,
    Topic.DECLARED: contents.declared,
    Topic.HOLDS: contents.holds,
    Topic.ENVIRONMENT: environments.in_use,
}


def look(probe: Probe) -> Sight:
    """Never raises. Where the folder is not on this machine, neither are the agent's tools."""
    try:
        return _LOOKS[probe.kind](probe.folder, probe.subjects) if os.path.isdir(probe.folder) else Sight(failed=True)
    except (OSError, ValueError, subprocess.SubprocessError):
        return Sight(failed=True)
