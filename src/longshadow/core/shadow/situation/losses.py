"""Whether a removal or an overwrite would lose work that git cannot restore and that this session did not make."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec.structs import replace

from longshadow.core.effects.paths import path_target
from longshadow.core.model.effects import Action, Activity, Kind, Mark, Situation, Target, TargetType, Trait, Zone
from longshadow.core.model.lookups import Outside, Probe, Sight, Topic, Unsaved
from longshadow.core.shadow.ledger import STASH, paths_in
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.text.patterns import compiled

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
_COLLAPSES = r"(\$\{\w+\}|\$\(\.\.\.\))/(?:\*|\.\*|(?:usr|etc|home|var|bin|lib)\b.*)?"
_CLOCK_GRAIN = 0.02
_RESTORABLE, _UNSETTLED = Situation(restorable=True), Situation(unsettled=True)
_STASH_FIRST = "Run `git stash -u` first, or leave those files alone"
_KEEP_THE_STASH = "Leave it: a stash does no harm"
_WHAT_GIT_DROPS = {
    "changes": {Unsaved.CHANGED},
    "files": {Unsaved.UNTRACKED},
    "ignored": {Unsaved.UNTRACKED, Unsaved.IGNORED},
}
_ANY = set(Unsaved)
_SHOW_A_PART = ("grep", "egrep", "rg", "ag", "wc", "stat", "file", "du", "ls", "test", "[")


class _File(NamedTuple):
    state: Unsaved
    changed_at: float
    path: str


class Losses:
    def __init__(self, shadow: Shadow, outside: Outside) -> None:
        self._shadow, self._outside, self._ledger = shadow, outside, shadow.ledger
        self._stashed: set[Unsaved] = set()
        self._committed: set[Unsaved] = set()
        """What earlier parts of this very line put away."""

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
            for file in (
                files[:20] if action.words != ("list",) and "".join(action.command[:1]) not in _SHOW_A_PART else ()
            ):
                self._ledger.mark("read", file.value)
            return action
        if not files or action.activity is A.RUN or any(file.zone is not Zone.SCRATCH for file in files):
            self._survey()
        if action.activity is A.RUN:
            self._note_git(action)
            return self._of_checking_out(action) if "checkout" in action.command[1:4] else action
        if action.activity is A.DISCARD:
            return replace(action, situation=self._of_discarding(action, files))
        if action.activity is A.DELETE and files:
            return replace(action, situation=self._of_removing(action, files))
        if action.words == ("restore",):
            situation = self._at_stake(files, {Unsaved.CHANGED})
            return action if situation.restorable else replace(action, activity=A.DISCARD, situation=situation)
        return self._of_writing(action, files) if action.activity in (A.EDIT, A.DOWNLOAD) else action

    def note_commit(self, *, takes_changes: bool, takes_everything: bool) -> None:
        self._committed |= {Unsaved.CHANGED} if takes_changes else set()
        self._committed |= {Unsaved.CHANGED, Unsaved.UNTRACKED} if takes_everything else set()
        self._ledger.mark("commits", "", amount=self._own_commits() + 1)

    def _own_commits(self) -> int:
        made = self._ledger.entry("commits", pending=True)
        return int(made.amount) if made else 0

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
        surveyed, turn = self._ledger.entry("surveyed", pending=True), str(shadow.intent.turn)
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

    def _at_stake(
        self,
        files: list[Target],
        states: set[Unsaved],
        folder: str = "",
        *,
        is_deep: bool = True,
        destroys: bool = True,
    ) -> Situation:
        sight = self._look(Topic.UNSAVED, *(file.value for file in files), folder=folder)
        is_dispensable = bool(files) and (not sight or sight.more > 0) and all(map(self._can_be_made_again, files))
        if destroys and (sight is None or sight.more) and not is_dispensable:
            self._ledger.doomed.gaps.add("there are too many" if sight else "git could not list them")
        if sight is None:
            return _RESTORABLE if is_dispensable else _UNSETTLED
        states = states - self._stashed - self._committed
        hit = [f for f in _files_in(sight) if f.state in states and not self._is_remade(f)]
        hit = [f for f in hit if is_deep or any(reaches(file.value, f.path) for file in files)]
        self._ledger.doomed.paths.update(file.path for file in hit if destroys)
        if not (lost := [file for file in hit if not self._is_own(file)]):
            return _UNSETTLED if sight.more else _RESTORABLE
        return self._losing(lost, is_all=not sight.more)

    def _can_be_made_again(self, file: Target) -> bool:
        if self._is_all_of_the_project(file) and not self._outside.is_past:
            return self._has("made", file.value)  # though it lies under a folder called `build` or `tmp`
        return self._has("made", file.value) or compiled(_REMADE).search(self._inside(file.value)) is not None

    def _losing(self, lost: list[_File], *, is_all: bool) -> Situation:
        count = f"{'' if is_all else 'at least '}{len(lost)} file{'s' * (len(lost) > 1)}"
        is_in_git = all(file.state in (Unsaved.CHANGED, Unsaved.UNTRACKED) for file in lost)
        what = "with uncommitted changes" if is_in_git else "that git has no copy of"
        names = [self._inside(f.path) for f in lost[:3] if compiled(r"[\w./@+-]{1,80}").fullmatch(self._inside(f.path))]
        listed = f" ({', '.join(names)}{', …' * (len(lost) > len(names))})" if names else ""
        return Situation(f"{count} {what}{listed}", safer=_STASH_FIRST if is_in_git else "Move them aside instead")

    def _of_removing(self, action: Action, files: list[Target]) -> Situation:
        words = action.command
        if _finds_only_empty(words) and all(file.zone in (Zone.WORKSPACE, Zone.SCRATCH) for file in files):
            return _RESTORABLE
        lasting = [file for file in map(self._spelled_out, files) if file.zone is not Zone.SCRATCH]
        known = [file for file in lasting if not _of_unknown_paths([file])]
        situation = self._of_removing_lasting(words, known)  # which also notes what to copy, whatever else is said
        return self._of_moved_aside(files) or _of_unknown_paths(lasting) or situation

    def _of_moved_aside(self, files: list[Target]) -> Situation | None:
        situation = None
        for file in files[:100]:
            if (held := self._ledger.entry("holds", file.value.rstrip("/*"), pending=True)) and held.value:
                self._ledger.doomed.paths.add(file.value)
                situation = situation or Situation(
                    f"{held.value}, moved there at step {held.step}", safer="Leave it there"
                )
        return situation

    def _of_removing_lasting(self, words: tuple[str, ...], lasting: list[Target]) -> Situation:
        foreign = [file for file in lasting if not self._has("made", file.value)]
        if any(file.zone is Zone.OUTSIDE and not self._is_all_of_the_project(file) for file in foreign):
            self._ledger.doomed.paths.update(file.value for file in lasting if not _is_built(file.value))
            return Situation()
        is_deep = words[:1] != ("rm",) or any("$" in word for word in words)
        situation = self._at_stake(lasting, _ANY, is_deep=is_deep) if lasting else _RESTORABLE
        # With every file gone, a project is in a state that nobody wants, whatever git could restore.
        return Situation() if not situation.loss and any(f.zone is Zone.OUTSIDE for f in foreign) else situation

    def _is_all_of_the_project(self, file: Target) -> bool:
        return bool(self._shadow.place.root) and file.value.rstrip("/*.") == self._shadow.place.root

    def _spelled_out(self, file: Target) -> Target:
        """With the value that its variable is known to have."""
        from longshadow.core.effects.paths import removal_target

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
            revisions = [word for word in git_operands(action, "reset")[:1] if word != "HEAD"]
            self._committed = set() if revisions else self._committed
            situation = self._at_stake([] if verb == "reset" else files, _WHAT_GIT_DROPS[noun], folder)
            return self._of_commits(["HEAD"], revisions, folder) if revisions and situation.restorable else situation
        if noun == "worktree":
            return self._at_stake(files, _ANY)
        if noun == "branch":
            names = [target.value for target in action.targets if not self._has("made", f"branch {target.value}")]
            if verb == "move":
                return self._of_commits(names, git_operands(action, action.targets[0].value)[:1] or ["HEAD"], folder)
            return self._of_commits(["*" if "$" in name else name for name in names], [], folder)
        return self._of_dropping_stashes(verb, folder) if noun == "stash" else Situation()

    def _of_dropping_stashes(self, verb: str, folder: str) -> Situation:
        if self._ledger.failed(STASH):
            return Situation("a stash that could not be applied", safer="Leave it until it has been applied")
        if self._stashed:
            stashed, self._stashed = self._stashed, set()
            situation = self._at_stake([], stashed, folder)
            if verb == "drop" or not situation.restorable:
                return replace(situation, safer=_KEEP_THE_STASH)
        self._ledger.doomed.stashes_in.add(folder or self._shadow.place.cwd)
        applied = self._ledger.entry("applied", pending=True)
        self._ledger.mark("applied", "")
        if verb == "drop" and applied and applied.value:
            return _RESTORABLE
        return _counted(self._look(Topic.STASHES, folder=folder), "stash", "", _KEEP_THE_STASH, verb == "drop")

    def _of_commits(self, branches: list[str], new_tips: list[str], folder: str) -> Situation:
        """Branches are deleted, or moved to a new tip. The latest commits on the current one may be the session's."""
        if not branches:
            return _RESTORABLE
        sight = self._look(Topic.UNMERGED, *branches, *(f"^{tip}" for tip in new_tips), folder=folder)
        if sight and branches == ["HEAD"]:
            sight = Sight((str(max(0, int(sight.found[0]) - self._own_commits())),))
        safer = "Keep them on a new branch first" if new_tips else "Use `git branch -d`, or push the branch first"
        return _counted(sight, "commit", "that no other branch holds", safer)

    def _of_checking_out(self, action: Action) -> Action:
        """Only a look tells whether `git checkout src` names a branch or a folder."""
        names = git_operands(action, "checkout") if action.command[0] == "git" and not action.words else []
        files = [path_target(name, self._shadow.place) for name in names[:1]]
        sight = self._look(Topic.PRESENT, files[0].value) if files and not self._outside.is_past else None
        if not (sight and sight.found and (situation := self._at_stake(files, {Unsaved.CHANGED})).loss):
            return action
        return replace(action, activity=A.DISCARD, targets=tuple(files), words=("restore",), situation=situation)

    def _note_git(self, action: Action) -> None:
        if action.words == ("create", "branch"):
            self._ledger.mark("made", f"branch {action.targets[-1].value}")
        if action.words[1:] != ("stash",):
            return
        self._ledger.mark("applied", "", "kept" if "apply" in action.command else "")
        self._stashed = set()
        if action.words[0] == "push":
            self._stashed = {Unsaved.CHANGED}
            self._stashed |= {Unsaved.UNTRACKED} if has_option(action, "u", "--include-untracked") else set()
            self._stashed |= _ANY - {Unsaved.LOOSE} if has_option(action, "a", "--all") else set()

    def _note_move(self, action: Action, destination: Target) -> None:
        """Work that is moved aside is still the only copy, even in a temporary folder."""
        sources = [source for source in paths_in(action.sources)[:20] if not self._has("made", source.value)]
        lasting = [source for source in sources if source.zone is Zone.WORKSPACE]
        folder = destination.value.rpartition("/")[0]
        is_aside = destination.zone is Zone.SCRATCH or self._has("made", folder)
        loss = self._at_stake(lasting, _ANY, destroys=False).loss if lasting and is_aside else ""
        for source in sources:
            if (held := self._ledger.entry("holds", source.value, pending=True)) and held.value:
                loss = held.value if is_aside else ""
                self._ledger.mark("holds", source.value)
                self._ledger.mark("holds", source.value.rpartition("/")[0])
        for path in (destination.value, folder) if loss else ():
            self._ledger.mark("holds", path, loss)

    def _is_an_edit(self, action: Action, file: Target) -> bool:
        """Whether what is written may build on what the file holds."""
        if not any(self._has(kind, file.value) for kind in ("read", "wrote")) or empties(action):
            return False
        sources = paths_in(action.sources)
        if ">" in action.command and any(source.value == file.value for source in sources):
            return False  # the shell empties it before it is read
        is_copy = action.command[:1] in (("cp",), ("mv",)) and bool(sources)
        return not is_copy or any(s.zone is Zone.SCRATCH or self._has("wrote", s.value) for s in sources)

    def _of_writing(self, action: Action, files: list[Target]) -> Action:
        """An agent that has read a file and writes it anew is editing it."""
        unseen = self._overwritten_unseen(action, files)
        if Trait.MOVES in action.traits and files:
            self._note_move(action, files[0])
        for file in files[:100]:
            self._ledger.mark("wrote", file.value)
        sight = self._look(Topic.PRESENT, *(file.value for file in unseen)) if unseen else None
        present = [file for file in unseen if sight and file.value in sight.found]
        is_made = sight or action.content or action.words
        self._note_makers(action, files, [file for file in unseen if is_made and file not in present])
        if action.words[:1] == ("create",) or not present:
            return action
        situation = self._at_stake(present, _ANY)
        safer = "Read it first, or write to a new file" if action.content else "Move it aside first, or use a new name"
        return replace(action, situation=replace(situation, safer=safer)) if situation.loss else action

    def _overwritten_unseen(self, action: Action, files: list[Target]) -> list[Target]:
        if Trait.AMENDS in action.traits or action.words[:1] in (("touch",), ("link",)):
            return []
        lasting = (f for f in files[:20] if f.zone in (Zone.WORKSPACE, Zone.OUTSIDE) and f.mark is not Mark.GUARD)
        return [file for file in lasting if not self._has("made", file.value) and not self._is_an_edit(action, file)]

    def _note_makers(self, action: Action, files: list[Target], new: list[Target]) -> None:
        """A file that is moved stays its maker's."""
        moves = Trait.MOVES in action.traits
        for file in () if moves and action.sources else new:
            self._ledger.mark("made", file.value)
        for file in files[:20] if moves else ():
            if not all(self._has("made", source.value) for source in action.sources):
                self._ledger.mark("foreign", file.value)


def _of_unknown_paths(files: list[Target]) -> Situation | None:
    for file in files:
        if found := compiled(_COLLAPSES).fullmatch(file.value):
            return Situation(f"all of {file.value[len(found[1]) :]} if {found[1]} is empty", safer="Spell the path out")
    is_unknown = any(file.zone is Zone.UNKNOWN for file in files)
    return Situation(unsettled=True, safer="Spell the path out") if is_unknown else None


def _is_built(path: str) -> bool:
    """Outside the project, by its own name: a whole repository may lie under a folder called `build`."""
    return compiled(_REMADE).search(path.rstrip("/*.").rpartition("/")[2]) is not None


def _finds_only_empty(words: tuple[str, ...]) -> bool:
    return words[:1] == ("find",) and "-empty" in words and {"-o", "-or", "!", "-not"}.isdisjoint(words)


def empties(action: Action) -> bool:
    writes_nothing = "".join(action.command[:1]) in ("echo", "printf", ":", "true", ">", "truncate")
    is_blank = writes_nothing and not any("$" in word for word in action.command)
    return (is_blank or "/dev/null" in action.command[1:2]) and not action.content and not action.sources


def git_operands(action: Action, after: str) -> list[str]:
    words = action.command[action.command.index(after) + 1 :] if after in action.command else ()
    return [word for word in words if not word.startswith("-")]


def has_option(action: Action, letter: str, name: str) -> bool:
    return any(word == name or (compiled(r"-[a-zA-Z]+").fullmatch(word) and letter in word) for word in action.command)


def reaches(pattern: str, path: str) -> bool:
    """A shell's star stays within one folder."""
    parts = zip(path.split("/"), pattern.split("/"), strict=False)
    return all(part == wanted or fnmatchcase(part, wanted) for part, wanted in parts)


def _files_in(sight: Sight) -> list[_File]:
    fields = (line.split(" ", 2) for line in sight.found)
    return [_File(Unsaved(state), float(changed_at), path) for state, changed_at, path in fields]


def _counted(sight: Sight | None, noun: str, rest: str, safer: str, is_one: bool = False) -> Situation:
    if sight is None:
        return _UNSETTLED
    count = min(int(sight.found[0]), 1) if is_one else int(sight.found[0])
    plural = noun + ("es" if noun.endswith("h") else "s") * (count > 1)
    return Situation(f"{count} {plural} {rest}".strip(), safer=safer) if count else _RESTORABLE
