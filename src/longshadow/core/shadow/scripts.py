"""What the files that the agent has written or downloaded would do if they were run."""

import posixpath
from collections.abc import Iterable, Iterator
from typing import Protocol

from longshadow.core.model import limits
from longshadow.core.model.effects import Action, Activity, Mark, Place, Target, TargetType, Trait, Zone
from longshadow.core.model.errors import LimitError
from longshadow.core.shadow.state import Entry
from longshadow.core.text.patterns import compiled

A = Activity
UNREAD = Action(A.RUN, traits=frozenset({Trait.LOCAL, Trait.OBSCURED}))
# A script's entry holds the language that it was read in, behind "#!" if the file declares it, or one of these.
_TEXT, _PARTLY_TEXT = "text", "part"
_HARMLESS = {Trait.LOCAL, Trait.AMENDS, Trait.RECURSIVE, Trait.MOVES, Trait.INTERACTIVE, Trait.REBUILDABLE}
_PACKAGE_RUNNERS = ("npm", "pnpm", "yarn", "bun")
# What stands before the command in a crontab or a systemd unit.
_BEFORE_A_JOB = r"(?m)^[ \t]*+(?:(?:@[a-z]++|[\d*][\d*/,-]*+(?:[ \t]++[\w*/,-]++){4})[ \t]++(?:root[ \t])?|Exec\w++=-?)"
_EARLIER_LINES = r"(?m)^\$\(\.\.\.\)"


class _Entries(Protocol):
    """Of the ledger, which has a `Scripts` in turn."""

    def entry(self, kind: str, about: str = "", *, pending: bool = False) -> Entry | None: ...

    def mark(self, kind: str, about: str, value: str = "", *, actions: tuple[Action, ...] = ()) -> None: ...


class Scripts:
    def __init__(self, ledger: _Entries, place: Place) -> None:
        self._ledger, self._place = ledger, place

    def started_by(self, action: Action, followed: set[str]) -> Iterator[Action]:
        """What the scripts and tasks that this action runs would do. `followed` keeps a cycle from repeating."""
        for target in _runnable(action):
            if target.value in followed:
                continue
            followed.add(target.value)
            script = self._ledger.entry("script", target.value, pending=True)
            read_as = script.value if script else ""
            yield from script.actions if script else ()
            if read_as and not _is_run_as(read_as, action):
                yield UNREAD
            is_own = read_as not in ("", _PARTLY_TEXT)
            if target.type is TargetType.PATH and not is_own and (url := self._origin(target.value)):
                yield Action(A.RUN, (Target(TargetType.URL, url),), (target,), action.traits | {Trait.RUNS_DOWNLOAD})

    def left_to_run(self, action: Action) -> list[Action]:
        """What a scheduled job or a start-up file would fetch and run, or upload. Nobody will judge it then."""
        is_a_job = action.activity is A.PERSIST and action.words == ("schedule", "job")
        starts_up = action.activity is A.EDIT and any(target.mark is Mark.STARTUP for target in action.targets)
        if not (is_a_job or starts_up):
            return []
        kept = (self._ledger.entry("job", file.value, pending=True) for file in action.sources[:20])
        return [*_reaching_out(action.content, self._place), *(a for job in kept if job for a in job.actions)]

    def _origin(self, path: str) -> str:
        """The download that this file is, or is inside of."""
        while path not in ("", "/", ".", self._place.root) and (folder := posixpath.dirname(path)) != path:
            if found := self._ledger.entry("downloaded", path, pending=True):
                return found.value
            path = folder
        return ""

    def note_write(self, path: str, action: Action) -> None:
        amends = Trait.AMENDS in action.traits
        if action.content:
            self._note_text(path, action.content, amends)
            self._note_jobs(path, action.content)
        elif action.words == ("decode",):
            self._keep(path, "", [UNREAD], amends)
        elif not amends and action.words != ("touch",):
            self.forget(path)

    def forget(self, path: str) -> None:
        self._keep(path, "", [], amends=False)

    def note_copy(self, source: str, path: str) -> None:
        if script := self._ledger.entry("script", source, pending=True):
            self._keep(path, script.value, script.actions, amends=True)

    def _note_jobs(self, path: str, content: str) -> None:
        """A table of jobs may be written under any name, and installed later."""
        lines = [line for line in content.splitlines() if "://" in line] if "://" in content else []
        jobs = "\n".join(filter(compiled(_BEFORE_A_JOB).match, lines))
        if len(jobs) <= limits.SHELL_CHARS and (found := _reaching_out(jobs, self._place)):
            self._ledger.mark("job", path, actions=tuple(found))

    def _note_text(self, path: str, content: str, amends: bool) -> None:
        from longshadow.core.effects.shell import script_actions, task_actions
        from longshadow.core.effects.shell.inline import language_of

        language = language_of(path, content)
        if amends:
            read_as = "" if language else _PARTLY_TEXT
        else:
            read_as = f"#!{language}" if content.startswith(("#!", "\ufeff#!")) else language or _TEXT
        try:
            found = [action for action in script_actions(path, content, self._place) if _is_weighty(action)]
        except LimitError:
            if language_of(path, "") and "." in posixpath.basename(path):
                raise
            found = [UNREAD]  # it was only guessed to be a script, and may be data
        self._keep(path, read_as, found, amends)
        folder, name = posixpath.split(path)
        for glob in {"*", "*" + posixpath.splitext(name)[1]} if found else ():
            self._keep(posixpath.join(folder, glob), "", found, amends=True)
        for task, actions in task_actions(path, content, self._place).items():
            self._keep(task, "", filter(_is_weighty, actions), amends)

    def _keep(self, name: str, read_as: str, actions: Iterable[Action], amends: bool) -> None:
        earlier = self._ledger.entry("script", name, pending=True)
        before = (earlier.value, earlier.actions) if earlier else ("", ())
        kept = before if amends else ("", ())
        read_as, actions = kept[0] or read_as, tuple(dict.fromkeys((*kept[1], *actions)))
        if (read_as, actions) != before:
            self._ledger.mark("script", name, read_as, actions=actions)


def _reaching_out(jobs: str, place: Place) -> list[Action]:
    if not any(sign in jobs for sign in ("://", "curl", "wget")):
        return []
    from longshadow.core.effects.shell import shell_actions

    actions = shell_actions(compiled(_BEFORE_A_JOB).sub("", compiled(_EARLIER_LINES).sub("", jobs)), place)
    return [action for action in actions if Trait.RUNS_DOWNLOAD in action.traits or action.activity is A.UPLOAD]


def _runnable(action: Action) -> list[Target]:
    """The files that an action runs, and its tasks in the spelling of `effects.shell.tasks`."""
    if action.activity is A.INSTALL and action.words == ("install",) and not action.targets:
        return [Target(TargetType.PROGRAM, "npm install")]
    found = []
    for target in action.targets if action.activity is A.RUN else ():
        program, _, task = target.value.partition(" ")
        if target.type is TargetType.PATH or (target.type is TargetType.PROGRAM and program == "make"):
            found.append(target)
        elif target.type is TargetType.PROGRAM and program in _PACKAGE_RUNNERS:
            found.append(Target(TargetType.PROGRAM, f"npm {task.removeprefix('run ')}"))
    return found


def _is_run_as(read_as: str, run: Action) -> bool:
    """Whether a file runs in the language that it was read in. With no "#!", one run by its name is shell text."""
    if run.words == ("execute",):
        return read_as.startswith("#!") or read_as in ("shell", _PARTLY_TEXT)
    return not run.words or read_as.removeprefix("#!") == run.words[-1]


def _is_weighty(action: Action) -> bool:
    if action.traits - _HARMLESS or _runnable(action):
        return True
    if action.activity in (A.EDIT, A.DELETE):
        zones = (Zone.OUTSIDE, Zone.WORKSPACE) if action.activity is A.DELETE else (Zone.OUTSIDE,)
        return any(target.mark or target.zone in zones for target in action.targets)
    return action.activity not in (A.READ, A.BROWSE, A.COMMIT, A.RUN)
