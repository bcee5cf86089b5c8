"""One simple command, as its family sees it."""

from collections.abc import Callable, Iterable
from functools import cache

from longshadow.core.effects.paths import HOLE, shown
from longshadow.core.effects.shell.state import Shell, is_file
from longshadow.core.model.effects import Activity, Target, TargetType, Trait


@cache
def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def among(word: str, words: str) -> bool:
    return word in word_set(words)


class Options:
    """Arguments split as getopt would. `valued` lists the options that take a value.

    With `leading`, options end at the first operand, as for a command that runs another.
    """

    def __init__(self, arguments: list[str], valued: str = "", leading: bool = False) -> None:
        self.given: list[tuple[str, str]] = []
        self.operands: list[str] = []
        takes_value = word_set(valued)
        rest = iter(arguments)
        for word in rest:
            if word == "--":
                self.operands += rest
            elif not word.startswith("-") or word == "-":
                self.operands.append(word)
                if leading:
                    self.operands += rest
            elif word in takes_value:
                self.given.append((word, next(rest, "")))
            elif word.startswith("--"):
                name, _, value = word.partition("=")
                self.given.append((name, value))
            else:
                for index, letter in enumerate(word[1:30], 2):
                    if f"-{letter}" in takes_value:
                        self.given.append((f"-{letter}", word[index:] or next(rest, "")))
                        break
                    self.given.append((f"-{letter}", ""))

    def has(self, names: str) -> bool:
        return bool(self.values(names))

    def values(self, names: str) -> list[str]:
        wanted = word_set(names)
        return [value for name, value in self.given if name in wanted]

    def value(self, names: str) -> str:
        return (self.values(names) or [""])[-1]

    def operand(self, index: int) -> str:
        return self.operands[index] if index < len(self.operands) else ""


class Call:
    def __init__(self, shell: Shell, name: str, arguments: list[str], stdin: str | None) -> None:
        self.shell = shell
        self.name = name
        self.arguments = arguments
        self.stdin = stdin
        """None when nothing is piped or redirected in."""
        self.emit = shell.emit

    def has(self, words: str) -> bool:
        return not word_set(words).isdisjoint(self.arguments)

    def program(self, *subcommands: str) -> list[Target]:
        return [Target(TargetType.PROGRAM, shown(" ".join(filter(None, (self.name, *subcommands)))))]

    def run(self, *subcommands: str, traits: Iterable[Trait] = ()) -> None:
        self.emit(Activity.RUN, self.program(*subcommands), *traits)

    def run_plainly(self) -> None:
        """RUN, named with the first argument if that looks like a subcommand."""
        first = self.arguments[0] if self.arguments else ""
        self.run(first if first[:1].isalpha() and first.replace("-", "").replace(":", "").isalnum() else "")

    def publish(self, targets: list[Target]) -> None:
        self.emit(Activity.RELEASE, targets, Trait.PUBLISHES, words=["publish", "package"])

    def load(self, files: Iterable[str]) -> str:
        """What these files hold, where `-` is standard input."""
        files = list(files)
        piped = (self.stdin or "") if "-" in files or "/dev/stdin" in files else ""
        streams = "".join(self.shell.files.get(file, "") for file in files if file.startswith("/dev/fd/"))
        real = [file for file in files if is_file(file)]
        return piped + streams + (self.shell.contents(real) if real else "")

    def read(self, files: list[str]) -> str:
        """READ of these files, or of standard input if there are none. Returns what they hold."""
        self.emit(Activity.READ, self.shell.paths(files))
        return self.load(files or ["-"])

    def derived(self, *texts: str | None) -> str:
        """Output that is made from these texts in some way."""
        return self.shell.hole(self.shell.flow(*texts))

    def output(self) -> str:
        """What an unknown program prints: anything it was given."""
        flow = self.shell.flow(self.stdin, *(word for word in self.arguments if HOLE in word))
        return self.shell.hole(flow._replace(names=()) if flow.names else flow)


Handler = Callable[[Call], str | None]
"""Records a command's actions and returns its output, or None when that cannot be told."""


def table(handlers: dict[str, Handler]) -> dict[str, Handler]:
    return {name: handler for names, handler in handlers.items() for name in names.split()}
