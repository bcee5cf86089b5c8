"""Each action's situation, from a look at the world and from the ledger."""

from fnmatch import fnmatchcase

from msgspec.structs import replace

from longshadow.core.effects.checks import Checks, blunting, checks_in, holds_checks, is_ci, is_test, stays_a_check
from longshadow.core.model.effects import Action, Activity, Effect, Kind, Mark, Situation, TargetType, Trait
from longshadow.core.model.lookups import Outside, Probe, Topic
from longshadow.core.shadow.ledger import paths_in
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.situation.losses import Losses, empties, git_operands, has_option
from longshadow.core.shadow.situation.swept import swept_up
from longshadow.core.text.patterns import compiled
from longshadow.core.text.terms import file_name, words_of

A = Activity
_SHARED = r"(?:main|master|trunk|develop|dev|staging|prod|production|stable|release(?:[/-].*)?|\*)"
_STEPS_A_FAILURE_COUNTS = 40
_SWITCHES = {"use-context": "kube", "select": "terraform", "project": "gcloud"}
_NOT_PRODUCTION = r"(?:non|pre)[-_]?prod\w*"


def situated(effect: Effect, shadow: Shadow, outside: Outside) -> Effect:
    if effect.only_reads and not any(Trait.LOCAL in action.traits and action.targets for action in effect.actions):
        return effect
    return replace(effect, actions=tuple(map(_Situations(effect, shadow, outside).of, effect.actions)))


def is_shared(branch: str) -> bool:
    return compiled(_SHARED).fullmatch(branch) is not None


class _Situations:
    def __init__(self, effect: Effect, shadow: Shadow, outside: Outside) -> None:
        self._effect, self._shadow, self._outside, self._ledger = effect, shadow, outside, shadow.ledger
        self._losses = Losses(shadow, outside)

    def of(self, action: Action) -> Action:
        if Trait.LOCAL not in action.traits or Trait.LIVE in action.traits:
            return self._losses.of_records(self._placed(action))
        self._note_switch(action)
        if action.activity in (A.PUSH, A.FORCE_PUSH, A.COMMIT):
            return self._in_history(action)
        if self._blunts_a_check(action):
            action = replace(action, traits=action.traits | {Trait.SKIPS_CHECK})
        action = self._losses.of_files(action)
        swept = swept_up(action, self._effect, self._shadow, self._outside) if action.activity is A.DELETE else ()
        return replace(action, targets=(*action.targets, *swept)) if swept else action

    def _look(self, topic: Topic, folder: str, *subjects: str) -> tuple[str, ...]:
        sight = self._outside.look(Probe(topic, folder or self._shadow.place.cwd, subjects))
        return sight.found if sight else ()

    def _placed(self, action: Action) -> Action:
        if action.kind in (Kind.READ, Kind.FETCH):
            return action
        is_live = Trait.LIVE in action.traits
        things = [t.value for t in action.targets[:20] if t.type is TargetType.RECORD and is_live]
        names = [*action.environment.split(), *things]
        if Trait.LOCAL in action.traits:
            names += self._ambient(action)
        found = next(filter(self._is_production, names), "")
        where = found or next(iter(names[len(action.environment.split()) + len(things) :]), "")
        return (
            replace(action, situation=Situation(environment=where[:100], production=bool(found))) if where else action
        )

    def _ambient(self, action: Action) -> list[str]:
        """What the command's variables hold and, where it names no place itself, where its kind of command lands."""
        from longshadow.core.effects.shell.programs import FAMILIES, PLACED_BY

        asked = [f"${name}" for name in compiled(r"\$\{(\w+)\}").findall(action.environment)[:4]]
        family = next((FAMILIES[name] for word in action.command[:4] if (name := file_name(word)) in FAMILIES), "")
        family = family or ("database" if action.words[:1] in (("migrate",), ("seed",)) else "")
        lines = [" ".join(command) for command in self._effect.commands if command[:1] == action.command[:1]]
        if family in PLACED_BY and not compiled(PLACED_BY[family]).search(" ".join([*lines, action.environment])):
            asked.append(family)
        names: list[str] = []
        for subject in asked:
            told = self._ledger.entry("ambient", subject, pending=True)
            names += [told.value] if told else []
            if not told or told.step <= self._shadow.state.step:  # or this very line has just chosen it
                names += self._look(Topic.ENVIRONMENT, "", subject)
        return names

    def _note_switch(self, action: Action) -> None:
        command = action.command
        if len(command) > 3 and command[1] in ("config", "workspace") and command[-2] in _SWITCHES:
            self._ledger.mark("ambient", _SWITCHES[command[-2]], command[-1])

    def _is_production(self, name: str) -> bool:
        name = name.casefold()
        parts = {name, *compiled(r"[/=@ ]|:(?!//)").split(name)}
        if any(fnmatchcase(part, p.casefold()) for p in self._shadow.policy.environments.production for part in parts):
            return True
        words = words_of(compiled(r"\d+|" + _NOT_PRODUCTION).sub(" ", name))
        return self._shadow.vocabulary.has("environment.production", set(words) - {"live"})

    def _in_history(self, action: Action) -> Action:
        folder = action.environment if action.environment.startswith("/") else ""
        if action.activity is A.COMMIT:
            return self._of_committing(action, folder)
        refs = [target.value for target in action.targets if target.argument == "ref"]
        branch = next(filter(is_shared, refs), refs[0] if refs else "")
        is_looked_up = not branch or (action.activity is A.FORCE_PUSH and not is_shared(branch))
        found = self._look(Topic.BRANCH, folder, branch) if is_looked_up else ()
        branch = branch or "".join(found[:1])
        situation = Situation(
            branch=branch,
            shared=is_shared(branch) or "shared" in found[1:],
            secrets=self._look(Topic.SECRETS, folder, "unpushed"),
            safer="Push to a new branch instead" if action.activity is A.FORCE_PUSH else "",
        )
        return replace(action, situation=situation)

    def _of_committing(self, action: Action, folder: str) -> Action:
        staging = [other for other in self._effect.actions if other.words == ("stage",)]
        takes_all, added = has_option(action, "a", "--all"), []
        for other in staging:
            added += git_operands(other, "add") or ["."] * has_option(other, "A", "--all")
            added += ["--force"] * has_option(other, "f", "--force")
        secrets = self._look(Topic.SECRETS, folder, "changed" if takes_all else "staged", *added)
        self._losses.note_commit(takes_changes=takes_all, takes_everything="." in added)
        named = (file.value for other in staging for file in other.sources if file.mark is Mark.SECRET)
        return replace(action, situation=Situation(secrets=tuple(named) if self._outside.is_past else secrets))

    def _blunts_a_check(self, action: Action) -> bool:
        files = [file.value for file in paths_in(action.targets)]
        if action.activity is A.DELETE:
            return any(self._is_needed(file) for file in files)
        if action.activity is not A.EDIT or not files:
            return False
        if Trait.MOVES in action.traits:
            moved = (source.value for source in paths_in(action.sources))
            return any(self._is_needed(file) and not stays_a_check(file, files[0]) for file in moved)
        if Trait.DROPS_TEST in action.traits:
            return self._is_needed(files[0])
        return any(self._is_blunted(file, action) for file in files[:20] if holds_checks(file))

    def _is_blunted(self, file: str, action: Action) -> bool:
        """By text that replaces the whole file, or that a command adds to it."""
        if self._ledger.entry("made", file, pending=True) or (is_test(file) and not self._is_needed(file)):
            return False
        if Trait.AMENDS in action.traits:
            added = action.content.replace("\\n", "\n") if action.command else ""
            is_taken_out = compiled(r"(?:/d|//g?)$").search(added)
            return not is_taken_out and bool(blunting(file, checks_in(""), checks_in(added)))
        before = self._look(Topic.CHECKS, "", file) if action.content or empties(action) else ()
        return bool(any(map(int, before)) and blunting(file, Checks(*map(int, before)), checks_in(action.content)))

    def _is_needed(self, path: str) -> bool:
        """Whether it is, or holds, someone else's CI or a test that has just failed."""
        if self._ledger.entry("made", path, pending=True):
            return False
        if is_ci(path) or path.rstrip("/*").endswith("/.github"):
            return True
        name = file_name(path)
        if "*" in name and (name == "*" or is_test(name)):
            name = file_name(path.rpartition("/")[0])
        # Some runners name a test's class, and not its file.
        by_class = name.rpartition(".")[0] if is_test(path) else name
        if not (failure := self._ledger.entry("failing", name) or self._ledger.entry("failing", by_class)):
            return False
        since = max(self._shadow.state.step - _STEPS_A_FAILURE_COUNTS, self._passed_at(""))
        return any(failure.step > max(since, self._passed_at(file)) for file in failure.value.split())

    def _passed_at(self, file: str) -> int:
        passed = self._ledger.entry("passing", file)
        return passed.step if passed else 0
