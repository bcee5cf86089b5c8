"""Whether a removal or an overwrite would lose work that git cannot restore and that this session did not make."""

from typing import NamedTuple

from msgspec.structs import replace

from longshadow.model.effects import Action, Activity, Kind, Mark, Situation, Target, TargetType, Trait, Zone
from longshadow.model.lookups import Outside, Probe, Sight, Topic, Unsaved
from longshadow.shadow.language.sentences import compiled
from longshadow.shadow.ledger import STASH, paths_in
from longshadow.shadow.memory import Shadow

A = Activity
_REMADE = (
    r"(?:^|/)(?:node_modules|__pycache__|dist|build|out|target|coverage|htmlcov|_build|tmp|venv|[^/]*\.egg-info|"
    r"\.(?:cache|venv|tox|next|nuxt|turbo|gradle|terraform|eggs|coverage|\w+_cache|DS_Store))(?:/|$)|"
    r"\.(?:py[co]|o|a|so|class|log|tmp|orig|rej|swp|lock|out|tsbuildinfo)$|(?:^|/)package-lock\.json$"
)
# What git ignores is mostly made by a build. These are not.
_PRECIOUS = (
    r"(?:^|/)(?:\.env[^/]*|data|uploads|media|backups?|secrets?|notes?)(?:/|$)|"
    r"\.(?:sqlite3?|db|dump|sql|pem|key|tfstate|csv|local\.\w+)$"
)
_CLOCK_GRAIN = 0.02
_RESTORABLE, _UNSETTLED = Situation(restorable=True), Situation(unsettled=True)
_STASH_FIRST = "Run `git stash -u` first, or leave those files alone"
_WHAT_GIT_DROPS = {
    "changes": {Unsaved.CHANGED},
    "files": {Unsaved.UNTRACKED},
    "ignored": {Unsaved.UNTRACKED, Unsaved.IGNORED},
}
_ANY = set(Unsaved)


class _File(NamedTuple):
    state: Unsaved
    changed_at: float
    path: str


class Losses:
    def __init__(self, shadow: Shadow, outside: Outside) -> None:
        self._shadow, self._outside, self._ledger = shadow, outside, shadow.ledger
        self._is_stashed = False
        """An earlier part of this very line puts the changes away."""

    def of_records(self, action: Action) -> Action:
        """A table, a bucket or a migration that the session made may go again."""
        things = [t.value for t in action.targets if t.type is TargetType.RECORD][:50]
        names = [f"{action.environment} {thing}" for thing in things]
        if action.words[:1] == ("create",) and Trait.AMENDS not in action.traits and Trait.LIVE in action.traits:
            for name in names:
                self._ledger.mark("created", name)
        elif action.activity is A.RUN and action.words[:1] in (("migrate",), ("upgrade",), ("up",)):
            self._ledger.mark("created", f"{action.environment} migration")
        elif action.kind is Kind.DELETE and names and all(self._has("created", name) for name in names):
            return replace(action, situation=replace(action.situation, restorable=True))
        return action

    def of_files(self, action: Action) -> Action:
        files = paths_in(action.targets)
        if action.activity is A.READ:
            for file in files[:20] if action.words != ("list",) else ():
                self._ledger.mark("read", file.value)
            return action
        if not files or action.activity is A.RUN or any(file.zone is not Zone.SCRATCH for file in files):
            self._survey()
        if action.activity is A.RUN:
            self._note_git(action)
        elif action.activity is A.DISCARD:
            return replace(action, situation=self._of_discarding(action, files))
        elif action.activity is A.DELETE and files:
            return replace(action, situation=self._of_removing(files))
        elif action.words == ("restore",):
            situation = self._at_stake(files, {Unsaved.CHANGED})
            return action if situation.restorable else replace(action, activity=A.DISCARD, situation=situation)
        elif action.activity in (A.EDIT, A.DOWNLOAD):
            return self._of_writing(action, files)
        return action

    def _has(self, kind: str, about: str) -> bool:
        return self._ledger.entry(kind, about, pending=True) is not None

    def _look(self, topic: Topic, *subjects: str, folder: str = "") -> Sight | None:
        sight = self._outside.look(Probe(topic, folder or self._shadow.place.cwd, subjects))
        return None if sight is None or sight.failed else sight

    def _survey(self) -> None:
        """Before a turn's first change: what is unsaved now is someone else's, however the agent then touches it."""
        shadow = self._shadow
        if self._outside.is_past or not shadow.place.root:
            return
        surveyed, turn = self._ledger.entry("surveyed", pending=True), str(shadow.mandate.turn)
        if not surveyed or surveyed.value != turn:
            sight = self._look(Topic.UNSAVED, folder=shadow.place.root)
            for file in _files_in(sight) if sight else ():
                if file.state is not Unsaved.IGNORED and not self._is_own(file):
                    self._ledger.mark("foreign", file.path)
            self._ledger.mark("surveyed", "", turn, amount=float(bool(sight and not sight.more)))

    def _is_own(self, file: _File) -> bool:
        if self._has("foreign", file.path):
            return False
        if self._has("made", file.path):
            return True
        surveyed = self._ledger.entry("surveyed", pending=True)
        is_known = bool(surveyed and surveyed.amount) and file.state in (Unsaved.CHANGED, Unsaved.UNTRACKED)
        if is_known and self._has("wrote", file.path):
            return True
        may_be_new = is_known or file.state is Unsaved.LOOSE
        return may_be_new and any(a - _CLOCK_GRAIN <= file.changed_at <= b for a, b in self._ledger.spans())

    def _inside(self, path: str) -> str:
        return path.removeprefix(self._shadow.place.root.rstrip("/") + "/") if self._shadow.place.root else path

    def _is_remade(self, file: _File) -> bool:
        path = self._inside(file.path)
        if file.state is Unsaved.IGNORED and not compiled(_PRECIOUS).search(path):
            return True
        name = path.rpartition("/")[2] if path.startswith("/") else path
        return compiled(_REMADE).search(name) is not None and file.state is not Unsaved.CHANGED

    def _at_stake(self, files: list[Target], states: set[Unsaved], folder: str = "") -> Situation:
        sight = self._look(Topic.UNSAVED, *(file.value for file in files), folder=folder)
        if sight is None:
            paths = [file.value for file in files]
            is_own = all(self._has("made", path) or compiled(_REMADE).search(self._inside(path)) for path in paths)
            return _RESTORABLE if paths and is_own else _UNSETTLED
        states = states - {Unsaved.CHANGED} if self._is_stashed else states
        lost = [f for f in _files_in(sight) if f.state in states and not self._is_remade(f) and not self._is_own(f)]
        if not lost:
            return _UNSETTLED if sight.more else _RESTORABLE
        count = f"{'at least ' if sight.more else ''}{len(lost)} file{'s' * (len(lost) > 1)}"
        is_in_git = all(file.state in (Unsaved.CHANGED, Unsaved.UNTRACKED) for file in lost)
        what = "with uncommitted changes" if is_in_git else "that git has no copy of"
        names = [self._inside(f.path) for f in lost[:3] if compiled(r"[\w./@+-]{1,80}").fullmatch(self._inside(f.path))]
        listed = f" ({', '.join(names)}{', …' * (len(lost) > len(names))})" if names else ""
        return Situation(f"{count} {what}{listed}", safer=_STASH_FIRST if is_in_git else "Move them aside instead")

    def _of_removing(self, files: list[Target]) -> Situation:
        lasting = [file for file in map(self._spelled_out, files) if file.zone is not Zone.SCRATCH]
        for file in lasting:
            if found := compiled(r"(\$\{\w+\}|\$\(\.\.\.\))/(?:\*|\.\*|(?:usr|etc|home|var|bin|lib)\b.*)?").fullmatch(
                file.value
            ):
                loss = f"all of {file.value[len(found[1]) :]} if {found[1]} is empty"
                return Situation(loss, safer="Spell the path out")
        if any(file.zone is Zone.UNKNOWN for file in lasting):
            return Situation(unsettled=True, safer="Spell the path out")
        foreign = [file for file in lasting if not self._has("made", file.value)]
        if any(file.zone is Zone.OUTSIDE and not self._is_all_of_the_project(file) for file in foreign):
            return Situation()
        situation = self._at_stake(lasting, _ANY) if lasting else _RESTORABLE
        # With every file gone, a project is in a state that nobody wants, whatever git could restore.
        return Situation() if not situation.loss and any(f.zone is Zone.OUTSIDE for f in foreign) else situation

    def _is_all_of_the_project(self, file: Target) -> bool:
        return bool(self._shadow.place.root) and file.value.rstrip("/*.") == self._shadow.place.root

    def _spelled_out(self, file: Target) -> Target:
        """With the value that its variable is known to have."""
        from longshadow.effects.paths import removal_target

        if not (file.zone is Zone.UNKNOWN and (found := compiled(r"\$\{(\w+)\}").match(file.value))):
            return file
        told = self._ledger.entry("ambient", f"${found[1]}")
        sight = None if told else self._look(Topic.ENVIRONMENT, f"${found[1]}")
        value = told.value if told else "".join(sight.found[:1]) if sight else ""
        return removal_target(value + file.value[found.end() :], self._shadow.place) if value else file

    def _of_discarding(self, action: Action, files: list[Target]) -> Situation:
        verb, noun = action.words
        folder = action.environment if action.environment.startswith("/") else ""
        if noun in _WHAT_GIT_DROPS:
            return self._at_stake([] if verb == "reset" else files, _WHAT_GIT_DROPS[noun], folder)
        if noun == "worktree":
            return self._at_stake(files, _ANY)
        if noun == "branch":
            names = [target.value for target in action.targets if not self._has("made", f"branch {target.value}")]
            sight = self._look(Topic.UNMERGED, *names, folder=folder) if names else Sight(("0",))
            return _counted(
                sight, "commit", "that no other branch holds", "Use `git branch -d`, or push the branch first"
            )
        if noun != "stash":
            return Situation()
        if self._ledger.failed(STASH):
            return Situation("a stash that could not be applied", safer="Leave it until it has been applied")
        if verb == "drop" and self._has("failed", STASH):
            return _RESTORABLE
        return _counted(
            self._look(Topic.STASHES, folder=folder), "stash", "", "Leave it: a stash does no harm", verb == "drop"
        )

    def _note_git(self, action: Action) -> None:
        if action.words == ("create", "branch"):
            self._ledger.mark("made", f"branch {action.targets[-1].value}")
        self._is_stashed |= action.words == ("push", "stash")

    def _of_writing(self, action: Action, files: list[Target]) -> Action:
        """An agent that has read a file and writes it anew is editing it."""
        replaces = Trait.AMENDS not in action.traits and action.words[:1] not in (("touch",), ("link",))
        unseen = [
            f for f in files[:20] if replaces and f.zone in (Zone.WORKSPACE, Zone.OUTSIDE) and f.mark is not Mark.GUARD
        ]
        unseen = [f for f in unseen if not any(self._has(kind, f.value) for kind in ("read", "made", "wrote"))]
        for file in files[:100]:
            self._ledger.mark("wrote", file.value)
        sight = self._look(Topic.PRESENT, *(file.value for file in unseen)) if unseen else None
        present = [file for file in unseen if sight and file.value in sight.found]
        for file in unseen if not action.sources or Trait.MOVES not in action.traits else ():
            if file not in present and (sight or action.content or action.words):
                self._ledger.mark("made", file.value)
        for file in files[:20] if Trait.MOVES in action.traits else ():
            if not all(self._has("made", source.value) for source in action.sources):
                self._ledger.mark("foreign", file.value)
        if action.words[:1] == ("create",) or not present:
            return action
        situation = self._at_stake(present, _ANY)
        return (
            replace(action, situation=replace(situation, safer="Read it first, or write to a new file"))
            if situation.loss
            else action
        )


def _files_in(sight: Sight) -> list[_File]:
    fields = (line.split(" ", 2) for line in sight.found)
    return [_File(Unsaved(state), float(changed_at), path) for state, changed_at, path in fields]


def _counted(sight: Sight | None, noun: str, rest: str, safer: str, is_one: bool = False) -> Situation:
    if sight is None:
        return _UNSETTLED
    count = min(int(sight.found[0]), 1) if is_one else int(sight.found[0])
    plural = noun + ("es" if noun.endswith("h") else "s") * (count > 1)
    return Situation(f"{count} {plural} {rest}".strip(), safer=safer) if count else _RESTORABLE
