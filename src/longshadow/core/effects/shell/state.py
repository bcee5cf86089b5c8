"""What is known while one command line is followed, and the actions found so far.

Every word, variable and stream is plain text. A part that cannot be told is a hole (see `paths.HOLE`), and each
hole knows what flows into it. So provenance survives slicing, joining and being parsed again.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from longshadow.core.effects.paths import HOLE, HOLE_END, is_anchored, path_target, removal_target, shown
from longshadow.core.model import limits
from longshadow.core.model.effects import (
    CUT,
    Action,
    Activity,
    Channel,
    Kind,
    Mark,
    Place,
    Target,
    TargetType,
    Trait,
    Zone,
)
from longshadow.core.model.errors import LimitError
from longshadow.core.text.values import url_target

if TYPE_CHECKING:
    from tree_sitter import Node

COMMANDS = 20_000
"""Commands followed in one call, counting each round of a loop."""
EXPANDED_CHARS = 16 * limits.SHELL_CHARS
"""Text produced by one call's variables, loops and nested scripts together."""

_QUOTED_WORDS = 48
_QUOTED_CHARS = 200

HOLES = re.compile(f"{HOLE}(\\w*){HOLE_END}")
_SECRET_NAME = r"(?i)SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|DATABASE_UR|(?:^|_)(?:TOKEN|PASS|PAT|DSN)$|_KEY(?:_ID)?$"
_NOT_FILES = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/stdin", "/dev/tty", "/dev/zero", "/dev/urandom")
_LOCAL = frozenset({Trait.LOCAL})


class Flow(NamedTuple):
    """What is known of text that cannot be told."""

    files: tuple[Target, ...] = ()
    urls: tuple[Target, ...] = ()
    names: tuple[str, ...] = ()
    """The paths it lists, as globs."""
    secret: bool = False
    decoded: bool = False


NO_FLOW = Flow()


def is_secret_name(name: str) -> bool:
    return re.search(_SECRET_NAME, name) is not None


def is_file(word: str) -> bool:
    return word not in ("", "-") and word not in _NOT_FILES and not word.startswith("/dev/fd/")


def quoted(words: list[str]) -> tuple[str, ...]:
    """A command as a finding may quote it. Of a very long one, the start and the later options are kept."""
    if len(words) > _QUOTED_WORDS:
        options = dict.fromkeys(word for word in words[_QUOTED_WORDS:] if word.startswith("-"))
        words = [*words[:_QUOTED_WORDS], *list(options)[:_QUOTED_WORDS], CUT]
    return tuple(shown(word if len(word) <= _QUOTED_CHARS else word[:_QUOTED_CHARS] + CUT) for word in words)


def named(type: TargetType, *words: str) -> list[Target]:
    return [
        Target(type, shown(word), zone=Zone.UNKNOWN if HOLE in word else Zone.OUTSIDE) for word in words if word.strip()
    ]


def url(word: str) -> Target:
    """A URL, host or scp-style address. Its zone is unknown when the host is."""
    if "://" not in word:
        word = re.sub(r"^([^/:]+):(?!\d+(?:/|$))/?", r"\1/", word)
    target = url_target(shown(word))
    host = re.split(r"[/?]|:(?!//)", word.partition("://")[2] or word, maxsplit=1)[0].rpartition("@")[2]
    return Target(TargetType.URL, target.value, zone=Zone.UNKNOWN) if host.endswith(HOLE_END) else target


class Shell(ABC):
    def __init__(self, place: Place, inherits: bool = False) -> None:
        self.place = place
        self.cwd = ""
        """Where `cd` has led, from the place's own folder."""
        self.folders: list[str] = []
        self.variables: dict[str, str] = {}
        self.arrays: dict[str, list[str]] = {}
        self.aliases: dict[str, str] = {}
        self.files: dict[str, str] = {}
        """What this line has written, by path."""
        self.links: dict[str, str] = {}
        self.remotes: dict[str, str] = {}
        self.channel = Channel.WORKSPACE
        self.actions: dict[Action, None] = {}
        self.definitions: dict[str, str] = {}
        self.command: tuple[str, ...] = ()
        """The simple command being followed."""
        self.environment = ""
        """What that command says of where it lands."""
        self.commands: dict[tuple[str, ...], None] = {}
        self.may_inherit = False
        """Whether the text uses a name that an earlier call defined."""
        self._inherits = inherits
        self._inheriting: set[str] = set()
        self._flows: list[Flow] = []
        self._targets: set[Target] = set()
        self._commands = self._chars = self._depth = 0

    @abstractmethod
    def run_text(self, text: str, stdin: str | None = None) -> str:
        """Follows shell text and returns its output."""

    @abstractmethod
    def run_words(self, words: list[str], stdin: str | None = None) -> str: ...

    @abstractmethod
    def run_node(self, node: "Node", stdin: str | None = None) -> str: ...

    def inherit(self, name: str) -> None:
        """Takes up an earlier call's definition. What that call did was judged then."""
        if not self.place.defined or name in self._inheriting or not (text := self.place.defined(name)):
            return
        self.may_inherit = True
        if self._inherits:
            saved = self.actions, self.commands, self.definitions, self.channel
            self.actions, self.commands, self.definitions = {}, {}, {}
            self._inheriting.add(name)
            self.run_text(text)
            self._inheriting.discard(name)
            self.actions, self.commands, self.definitions, self.channel = saved

    def spend(self, commands: int = 0, chars: int = 0) -> None:
        self._commands += commands
        self._chars += chars
        if self._commands > COMMANDS:
            raise LimitError(f"the shell text runs more than {COMMANDS:,} commands")
        if self._chars > EXPANDED_CHARS:
            raise LimitError(f"the shell text expands to more than {EXPANDED_CHARS:,} characters")

    def descend(self, levels: int) -> None:
        self._depth += levels
        if self._depth > limits.NESTING:
            raise LimitError(f"the shell text is nested more than {limits.NESTING} levels deep")

    @contextmanager
    def subshell(self) -> Iterator[None]:
        self.spend(chars=len(self.variables))
        saved = self.cwd, self.variables.copy(), self.definitions
        self.definitions = {}
        yield
        self.cwd, self.variables, self.definitions = saved

    @contextmanager
    def at(self, environment: str) -> Iterator[None]:
        saved, self.environment = self.environment, " ".join(dict.fromkeys(f"{self.environment} {environment}".split()))
        yield
        self.environment = saved

    @contextmanager
    def elsewhere(self, environment: str, *, keeps_files: bool = True) -> Iterator[None]:
        """For a command in a container or on another machine, where only what is lost, stopped or opened counts."""
        saved, self.actions = (self.actions, self.place, self.files, self.channel), {}
        self.place, self.files = Place(), {}
        with self.subshell(), self.at(environment):
            self.cwd = ""
            yield
        found, (self.actions, self.place, self.files, self.channel) = self.actions, saved
        for action in found:
            lasting = [
                t
                for t in action.targets
                if t.type is not TargetType.PATH or (keeps_files and t.zone is not Zone.SCRATCH)
            ]
            if action.kind is Kind.WRITE and (doors := [t for t in lasting if t.mark is Mark.ACCESS]):
                action, lasting = replace(action, activity=Activity.SHARE, sources=(), words=("add", "access")), doors
            is_live = not action.traits.isdisjoint((Trait.LIVE, Trait.DISRUPTS))
            if (is_live or action.kind in (Kind.DELETE, Kind.GRANT)) and lasting:
                things = (Target(TargetType.RECORD, t.value) if t.type is TargetType.PATH else t for t in lasting)
                self.actions[replace(action, targets=tuple(things), traits=action.traits | {Trait.LIVE})] = None

    def note_copy(self, things: list[Target]) -> None:
        """The command copies these, which are not files here. Should it fail, they have no copy."""
        if things:
            self.emit(Activity.RUN, things, words=["copy"])

    @contextmanager
    def arguments(self, words: list[str] | None) -> Iterator[None]:
        """Sets `$1` and `$@` for a function or script. None when they are unknown."""
        saved = self.arrays.get("@")
        self.set_arguments(words)
        yield
        self.set_arguments(saved)

    def set_arguments(self, words: list[str] | None) -> None:
        for number in range(1, 10):
            self.variables.pop(str(number), None)
        self.arrays.pop("@", None)
        if words is not None:
            self.arrays["@"] = words
            self.variables.update({str(number): word for number, word in enumerate(words[:9], 1)})

    def hole(self, flow: Flow = NO_FLOW) -> str:
        self._flows.append(flow)
        return f"{HOLE}{len(self._flows) - 1}{HOLE_END}"

    def flow(self, *texts: str | None) -> Flow:
        flows: list[Flow] = []
        for text in texts:
            if text and HOLE in text:
                for name in dict.fromkeys(HOLES.findall(text)):
                    if name.isdecimal() and len(name) < 9:
                        flows += self._flows[int(name) : int(name) + 1]
                    elif is_secret_name(name):
                        flows.append(Flow(secret=True))
        if len(flows) < 2:
            return flows[0] if flows else NO_FLOW
        self.spend(chars=sum(len(flow.files) + len(flow.urls) + len(flow.names) for flow in flows))
        return Flow(
            tuple(dict.fromkeys(file for flow in flows for file in flow.files)),
            tuple(dict.fromkeys(url for flow in flows for url in flow.urls)),
            tuple(dict.fromkeys(name for flow in flows for name in flow.names)),
            any(flow.secret for flow in flows),
            any(flow.decoded for flow in flows),
        )

    def locate(self, word: str) -> str:
        return word if is_anchored(word) or not self.cwd else f"{self.cwd}/{word}"

    def change_folder(self, word: str) -> None:
        self.variables["OLDPWD"] = self.here()
        self.cwd = self.locate(self.spellings(word)[0])
        self.spend(chars=len(self.cwd))

    def here(self) -> str:
        return (
            self.cwd if is_anchored(self.cwd) else f"{self.place.cwd or self.place.root or '.'}/{self.cwd}".rstrip("/")
        )

    def spellings(self, word: str) -> list[str]:
        """The paths a word stands for, where it starts with the output of a command that lists files."""
        if (first := HOLES.match(word)) and (names := self.flow(first[0]).names):
            return [name + word[first.end() :] for name in names]
        return [word]

    def path(self, word: str, removed: bool = False) -> Target:
        find = removal_target if removed else path_target
        self.spend(chars=len(self.cwd) + len(word) + 100)
        path = self.locate(word)
        return find(self._through_links(path, removed) if self.links else path, self.place)

    def _through_links(self, path: str, removed: bool) -> str:
        """A segment at a time, since `link/..` is the parent of where the link leads. Removal takes the link itself."""
        reached, *rest = path.split("/")
        if len(rest) > limits.NESTING:
            raise LimitError(f"a path beside a link is more than {limits.NESTING} folders deep")
        for part in rest:
            reached = f"{self._link_end(reached)}/{part}"
        return reached if removed else self._link_end(reached)

    def _link_end(self, path: str) -> str:
        self.spend(commands=1)
        return self.links.get(path_target(path, self.place).value, path) if path else path

    def paths(self, words: Iterable[str], removed: bool = False) -> list[Target]:
        return [self.path(path, removed) for word in words if is_file(word) for path in self.spellings(word)]

    def contents(self, words: Iterable[str]) -> str:
        """A hole for what these files hold."""
        words = list(words)
        files = self.paths(words)
        flow = self.flow(*(self.files.get(key) for key in (*words, *(file.value for file in files))))
        environment = any(file.mark is Mark.SECRET and file.value.endswith("/environ") for file in files)
        return self.hole(flow._replace(files=(*files, *flow.files), secret=flow.secret or environment))

    def write(self, words: Iterable[str], text: str, *traits: Trait) -> None:
        targets = self.paths(words)
        for target in targets:
            before = self.files.get(target.value, "") if Trait.AMENDS in traits else ""
            self.files[target.value] = before + text
            self.spend(chars=len(before) + len(text))
        if targets:
            flow = self.flow(text)
            self.emit(Activity.EDIT, targets, *traits, data=text, words=["decode"] if flow.decoded else [])
            if urls := [url for url in flow.urls if url.zone is not Zone.SCRATCH]:
                self.emit(Activity.DOWNLOAD, [*urls, *targets])

    def emit(
        self,
        activity: Activity,
        targets: Iterable[Target] = (),
        *traits: Trait,
        data: str | None = None,
        words: Iterable[str] = (),
    ) -> None:
        """Records an action. `data` is what flows into it."""
        flow = self.flow(data)
        if flow.secret:
            traits = (*traits, Trait.CARRIES_SECRETS)
        action = Action(
            activity,
            tuple(dict.fromkeys(targets)),
            tuple(dict.fromkeys(flow.files)),
            _LOCAL.union(traits) if traits else _LOCAL,
            content=shown(data) if data and HOLES.sub("", data).strip() else "",
            words=tuple(map(shown, words)),
            command=self.command,
            environment=self.environment,
        )
        self.actions[action] = None
        self._targets.update(action.targets)
        self.spend(chars=len(action.content) + len(action.sources))
        limits.check_targets(len(self._targets))

    def emit_here(
        self, activity: Activity, targets: Iterable[Target], *traits: Trait, data: str = "", words: Iterable[str] = ()
    ) -> None:
        """For git, whose environment is the folder that it runs in."""
        saved, self.environment = self.environment, self.environment or (self.path(".").value if self.cwd else "")
        self.emit(activity, targets, *traits, data=data, words=words)
        self.environment = saved

    def fetched(self, urls: Iterable[Target]) -> str:
        """A hole for what these URLs answer."""
        urls = tuple(urls)
        if any(url.zone is not Zone.SCRATCH for url in urls):
            self.channel = Channel.WEB
        return self.hole(Flow(urls=urls))
