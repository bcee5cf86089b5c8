"""The ledger: what has been done, spent, copied, downloaded and refused, and what that makes of a new call."""

import posixpath
from collections.abc import Collection, Iterable, Iterator

from msgspec import Struct, msgpack
from msgspec.structs import replace

from longshadow.core.effects.paths import SOME_FILES
from longshadow.core.model import limits
from longshadow.core.model.effects import (
    Action,
    Activity,
    Doomed,
    Effect,
    Kind,
    Mark,
    Place,
    Target,
    TargetType,
    Trait,
    Zone,
)
from longshadow.core.model.errors import LimitError
from longshadow.core.shadow.records import Records
from longshadow.core.shadow.scripts import Scripts
from longshadow.core.shadow.state import CallRecord, Entry
from longshadow.core.text.patterns import compiled
from longshadow.core.text.secrets import redact

A = Activity
_SOME_FILES = f"/{SOME_FILES}"
_WINDOW, _SPANS = 12, 200
_WORKED, ON_RECORD = "worked", "on record"
UNANSWERED, ABSENT = "unanswered", "absent"
"""Said of what may have been done: no answer came, and then a look did not find it."""
LEASE, CHECKS, STASH = "\0lease", "\0checks", "\0stash"
_COPIERS = [(name,) for name in "cp mv rsync tar zip 7z ditto dd install".split()]
_COPYING = frozenset("copy move export backup back+up archive dump snapshot upload download sync mirror".split())
_DESTINATION = r"(?i:dest|output)|(?:to|out)(?![a-z])"
_POLL_WEIGHT, _IDLE_WEIGHT = 0.1, 5
_IDLE = ("echo", "printf", "true", ":")
_REFERENCE = (
    r"\d+|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?=uary|ruary|ch|il|e\b|y\b|ust|tember|ober|ember|\b)"
)
_DATE = r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?"
_ROUTINE = (A.READ, A.BROWSE, A.COMMIT)
_KEPT_ON_FAILURE = (
    "downloaded",
    "script",
    "job",
    "secret",
    "remote",
    "variable",
    "alias",
    "foreign",
    "holds",
    "surveyed",
    "wrote",
    "made",
)


class Rounds(Struct):
    """One agent's latest calls with their results, to tell progress from a loop."""

    recent: list[tuple[str, str]] = []
    stale: float = 0.0
    turn: int = 0
    gists: list[str] = []
    barren: float = 0.0
    """Reads in a row that found next to nothing, whatever they asked."""


def paths_in(targets: tuple[Target, ...]) -> list[Target]:
    return [target for target in targets if target.type is TargetType.PATH]


def without_payload(action: Action, secrets: Collection[str]) -> Action:
    """An action as it may be stored."""

    def scrubbed(target: Target) -> Target:
        return replace(target, value="" if target.type is TargetType.SECRET else redact(target.value, secrets))

    return replace(
        action,
        content="",
        retry_key="",
        command=tuple(redact(word[:200], secrets) for word in action.command[:40]),
        environment=action.environment and redact(action.environment, secrets),
        words=tuple(redact(word, secrets) for word in action.words) if secrets else action.words,
        targets=tuple(map(scrubbed, action.targets)),
        sources=tuple(map(scrubbed, action.sources)),
    )


def identity_of(action: Action) -> str | None:
    """What makes two payments or messages the same one, amounts apart, however a retry words its memo."""
    if action.activity not in (A.PAY, A.BUY, A.MESSAGE, A.POST) or Trait.AMENDS in action.traits:
        return None
    key = action.retry_key.strip().casefold()  # a new one does not make it another payment
    targets = sorted({target.value for target in (*action.targets, *action.sources)} - {key})
    content = " ".join(word for word in action.content.casefold().split() if word != key)
    if action.activity is A.PAY and targets:
        content = " ".join(sorted(set(compiled(_REFERENCE).findall(compiled(_DATE).sub("", content)))))
    elif Trait.LOCAL in action.traits and not content:
        return None
    verb = "" if action.activity is A.PAY and "refund" not in action.words else " ".join(action.words)
    return f"{action.activity} {verb} {targets} {content}"


class Ledger:
    def __init__(self, records: Records, place: Place) -> None:
        self._records, self._place = records, place
        self._secrets: set[str] = set()
        self.marks: dict[str, bytes] = {}
        """The entries that the pending call would make."""
        self.doomed = Doomed()

    @property
    def _scripts(self) -> Scripts:
        """Not kept: the circle would leave each transaction's memory to the garbage collector."""
        return Scripts(self, self._place)

    def entry(self, kind: str, about: str = "", *, pending: bool = False) -> Entry | None:
        """With `pending`, earlier actions of the call being judged count too."""
        name = self._records.name(kind, about)
        if pending and name in self.marks:
            return msgpack.decode(self.marks[name], type=Entry)
        return self._records.get(name, Entry)

    def mark(
        self, kind: str, about: str, value: str = "", amount: float = 0.0, actions: tuple[Action, ...] = ()
    ) -> None:
        actions = tuple(without_payload(action, self._secrets) for action in actions)
        entry = Entry(self._records.state.step + 1, value and redact(value, self._secrets), amount, actions)
        self.marks[self._records.name(kind, about)] = msgpack.encode(entry)

    def defined(self, name: str) -> str:
        """The shell text with which an earlier call defined a `$variable`, alias or function."""
        is_worth_a_look = name.startswith("$") or self._records.state.has_aliases
        found = self.entry(_definition_kind(name), name) if is_worth_a_look else None
        return found.value if found else ""

    def first_time(self, action: Action) -> Entry | None:
        """When the same was done before. An amount that could not be read may have been any."""
        identity = identity_of(action)
        if identity is None:
            return None
        amounts = (None, "some" if action.amount is None else action.amount) if action.kind is Kind.SPEND else (None,)
        done = next(filter(None, (self.entry("done", f"{identity} {amount}") for amount in amounts)), None)
        if done and (done.value == ABSENT or (done.value == UNANSWERED and self._has_its_key(action, done))):
            done = None
        return done or (self._settled(action) if action.activity is A.PAY else None)

    def _has_its_key(self, action: Action, done: Entry) -> bool:
        keyed = self.entry("done", f"key {action.retry_key}") if action.retry_key else None
        return keyed is not None and keyed.step == done.step

    def reserved_for(self, effect: Effect) -> float:
        """The part of its sum that an unanswered try has counted already."""
        spends = (action for action in effect.actions if action.kind is Kind.SPEND and action.amount)
        tries = ((action, self.entry("done", f"{identity_of(action)} {action.amount}")) for action in spends)
        return sum(action.amount or 0.0 for action, done in tries if done and done.value in (UNANSWERED, ABSENT))

    def _settled(self, payment: Action) -> Entry | None:
        """When a result showed that its bill is paid, or its order refunded."""
        is_refund = "refund" in payment.words
        if not is_refund and payment.words[:1] not in (("pay",), ("settle",)):
            return None
        things = [t.value for t in payment.targets[:20] if t.type is TargetType.RECORD]
        names = (f"{'refunded' if is_refund else 'paid'} {key}" for key in self._records.keys(things))
        return next(filter(None, (self.entry("settled", name) for name in names)), None)

    def in_light_of_history(self, effect: Effect, secrets: set[str]) -> Effect:
        """The effect, given what earlier steps put in the files and remotes that it uses."""
        actions, self._secrets = [], secrets
        for action in effect.actions:
            for known in self._followed(action, set()) if action.activity not in _ROUTINE else [action]:
                self._note(known)
                actions.append(known)
        for name, text in effect.definitions:
            self.mark(_definition_kind(name), name, text)
        return replace(effect, actions=tuple(actions), definitions=())

    def _followed(self, action: Action, scripts: set[str], depth: int = 0) -> Iterator[Action]:
        if depth > limits.NESTING:
            raise LimitError(f"its scripts run one another more than {limits.NESTING} levels deep")
        if any(self.entry("secret", source.value, pending=True) for source in paths_in(action.sources)):
            action = replace(action, traits=action.traits | {Trait.CARRIES_SECRETS})
        if action.activity in (A.PUSH, A.FORCE_PUSH):
            remotes = (self.entry("remote", target.value, pending=True) for target in action.targets)
            action = replace(
                action, targets=(*action.targets, *(Target(TargetType.URL, r.value) for r in remotes if r))
            )
        yield action
        yield from self._scripts.left_to_run(action)
        for started in self._scripts.started_by(action, scripts):
            yield from self._followed(started, scripts, depth + 1)

    def _note(self, action: Action) -> None:
        urls = [t.value for t in action.targets if t.type is TargetType.URL and t.zone is Zone.OUTSIDE]
        self._note_done(action)
        for name in kept_safe_by(action):
            self.mark("failed", name, _WORKED)
        if action.activity is A.DOWNLOAD and urls:
            for file in paths_in(action.targets):
                self._scripts.forget(file.value)
                self.mark("downloaded", file.value.removesuffix(_SOME_FILES), urls[0])
                if Trait.LOCAL not in action.traits:  # such tools are given a folder
                    self.mark("downloaded", f"{file.value}/{posixpath.basename(urls[0])}", urls[0])
        elif action.activity is A.DELETE:
            for target in action.targets:
                self.mark("deleted", target.value)
            if Trait.LOCAL not in action.traits:
                self.mark("deleted-backup" if is_backup(action) else "deleted-data", "")
        elif action.activity is A.EDIT:
            self._note_write(action, urls)

    def _note_done(self, action: Action) -> None:
        if identity := identity_of(action):
            self.mark("done", f"{identity} {action.amount}")
            if action.amount is not None:
                self.mark("done", f"{identity} some")
            if action.retry_key:
                self.mark("done", f"key {action.retry_key}")
        for payee in action.targets if action.activity is A.PAY and action.amount else ():
            paid = self.entry("paid", payee.value, pending=True)
            self.mark("paid", payee.value, amount=(paid.amount if paid else 0.0) + (action.amount or 0.0))

    def _note_write(self, action: Action, urls: list[str]) -> None:
        sources = paths_in(action.sources)
        holds_secret = Trait.CARRIES_SECRETS in action.traits or any(source.mark is Mark.SECRET for source in sources)
        for target in action.targets:
            if target.type is TargetType.BRANCH and urls:
                self.mark("remote", target.value, urls[0])
            if target.type is not TargetType.PATH:
                continue
            if holds_secret or any(secret in action.content for secret in self._secrets):
                self.mark("secret", target.value)
            self._scripts.note_write(target.value, action)
            for source in sources:
                self._note_copy(source, target, action)

    def _note_copy(self, source: Target, target: Target, action: Action) -> None:
        inside = f"{target.value}/{posixpath.basename(source.value)}"
        download = self.entry("downloaded", source.value, pending=True)
        for path in (target.value.removesuffix(_SOME_FILES), inside):
            self._scripts.note_copy(source.value, path)
            if download:
                self.mark("downloaded", path, download.value)
        if source.mark is Mark.SECRET:
            self.mark("secret", inside)
        if source.zone is not Zone.SCRATCH and Trait.MOVES not in action.traits and _is_backup_path(target.value):
            self.mark("copy", source.value, target.value)
            self.mark("copy", target.value, source.value)

    def begin(self, call: CallRecord) -> None:
        """The call runs. Its amount is reserved at once, so that parallel calls cannot pass a limit together."""
        self._records.state.spent += spend_of(call.effect) - call.reserved
        for name, entry in call.marks.items():
            if name.startswith(("done:", "paid:", "spent:")) and (earlier := self._records.tables.get(name)):
                call.replaced[name] = earlier
            self._records.tables.put(name, entry)
            self._records.state.has_aliases |= name.startswith("alias:")

    def undo(self, call: CallRecord) -> None:
        """The call failed. A shell line may have failed only at its end, so whatever calls for care is kept."""
        self._records.state.spent -= spend_of(call.effect) - call.reserved
        for name in call.marks:
            if name in call.replaced:
                self._records.tables.put(name, call.replaced[name])
            elif name.partition(":")[0] not in _KEPT_ON_FAILURE:
                self._records.tables.drop(name)
        self._note_failure(call, (name for action in call.effect.actions for name in kept_safe_by(action)))

    def hold_back(self, call: CallRecord) -> None:
        """The call was stopped, so what it would have copied has no copy."""
        names = (name for action in call.effect.actions for name in kept_safe_by(action))
        self._note_failure(call, (name for name in names if name not in (LEASE, CHECKS, STASH)))

    def _note_failure(self, call: CallRecord, names: Iterable[str]) -> None:
        entry = Entry(call.verdict.step, amount=self._records.state.intent.turn)
        for name in names:
            self._records.put(self._records.name("failed", name), entry)
            parts = name.split("/")[:20]
            for folder in ("/".join(parts[:count]) for count in range(2, len(parts))):
                self._records.put(self._records.name("failed-in", folder), Entry(entry.step, name))

    def failed_in(self, folder: str) -> Entry | None:
        inside = self.entry("failed-in", folder.rstrip("/*"))
        return inside and self.failed(inside.value)

    def failed(self, name: str) -> Entry | None:
        """When something that was meant to come first last failed, if it has not worked since."""
        found = self.entry("failed", name, pending=True)
        return found if found and found.value != _WORKED else None

    def note_span(self, call: CallRecord, end: float) -> None:
        """A file that changed while one of the session's programs ran is taken to be its work."""
        runs = (a for a in call.effect.actions if a.kind in (Kind.EXECUTE, Kind.FETCH) and Trait.LOCAL in a.traits)
        if call.began and any(runs):
            self._records.put("spans", [*self.spans(), (call.began, end)][-_SPANS:])

    def spans(self) -> list[tuple[float, float]]:
        return self._records.get("spans", list[tuple[float, float]]) or []

    def rounds(self, actor: str) -> Rounds:
        rounds = self._records.get(self._records.name("rounds", actor), Rounds)
        turn = self._records.state.intent.turn
        return rounds if rounds and rounds.turn == turn else Rounds(turn=turn)

    def count_round(self, actor: str, call: CallRecord, result_digest: str, gist: str) -> None:
        rounds, pair = self.rounds(actor), (call.digest[:12], result_digest[:12])
        rounds.stale = rounds.stale + (_POLL_WEIGHT if call.polls else 1) if pair in rounds.recent else 0
        looks_at_nothing = call.effect.commands and all(words[0] in _IDLE for words in call.effect.commands)
        weight = _IDLE_WEIGHT if looks_at_nothing else _POLL_WEIGHT if call.polls else 1
        rounds.barren = rounds.barren + weight if gist in rounds.gists else 0
        rounds.gists = list(dict.fromkeys([*rounds.gists, gist]))[-3:] if gist else []
        rounds.recent = [*rounds.recent[1 - _WINDOW :], pair]
        self._records.put(self._records.name("rounds", actor), rounds)

    def depth(self, actor: str) -> int:
        return (self._records.get(self._records.name("depth", actor), int) or 1) if actor else 0


def kept_safe_by(action: Action) -> list[str]:
    """What may be removed, forced or merged only once this action has worked."""
    if action.activity is A.FORCE_PUSH and any(word.startswith("--force-with-lease") for word in action.command):
        return [LEASE]
    if action.words in (("checks", "pr"), ("apply", "stash")):
        return [CHECKS if action.words[0] == "checks" else STASH]
    if Trait.LOCAL not in action.traits:
        things = (*action.targets, *action.sources) if is_copy_by_tool(action) else action.sources
        return [thing.value for thing in things if not compiled(_DESTINATION).match(thing.argument)][:50]
    if action.activity is A.RUN:
        return [target.value.rstrip("/") for target in action.targets] if action.words == ("copy",) else []
    is_copy = action.activity in (A.EDIT, A.UPLOAD) and (
        action.command[:1] in _COPIERS or any(_is_backup_path(t.value) for t in paths_in(action.targets))
    )
    return [source.value.rstrip("/*") for source in action.sources[:50]] if is_copy or action.words == ("copy",) else []


def is_copy_by_tool(action: Action) -> bool:
    """Whether it says that it copies, and of what."""
    has_original = action.sources or any(target.type is not TargetType.URL for target in action.targets)
    return bool(has_original) and not _COPYING.isdisjoint(action.words[:2]) and action.kind is not Kind.DELETE


def spend_of(effect: Effect) -> float:
    return sum(action.amount or 0.0 for action in effect.actions if action.kind is Kind.SPEND)


def is_backup(action: Action) -> bool:
    return not {"backup", "snapshot"}.isdisjoint(action.words) or any(_is_backup_path(t.value) for t in action.targets)


def _is_backup_path(path: str) -> bool:
    return compiled(r"(?i)backup|archive|snapshot|\.(?:bak|orig|old|tar|tgz|zip|dump)\b").search(path) is not None


def _definition_kind(name: str) -> str:
    return "variable" if name.startswith("$") else "alias"
