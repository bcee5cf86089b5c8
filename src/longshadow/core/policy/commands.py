"""Command patterns. One that restricts matches loosely, and one that permits matches strictly."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from longshadow.core.model.effects import CUT, Action, Trait
from longshadow.core.policy.schema import Policy

_INSTALLED_IN = ("", "/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin")
_WRAPPER = r"(?:(?:sudo|npx|bunx|uvx|(?:uv|poetry|pipenv) run|(?:bundle|pnpm|npm|yarn) exec) )*"


class _Word(NamedTuple):
    text: str
    after: str = ""
    """The option before it, whose value it may be."""
    joined: bool = False
    """Written `--option=value`, so it is no operand."""


class _Parts(NamedTuple):
    program: str
    options: frozenset[str]
    words: tuple[_Word, ...]

    @property
    def is_open(self) -> bool:
        """Of a pattern: a lone `*` stands for all further words."""
        return any(word.text == "*" and not word.joined for word in self.words)


def fault_in_pattern(pattern: str) -> str:
    """What is wrong with a pattern, if anything."""
    try:
        words = shlex.split(pattern)
    except ValueError:
        return "a quote is not closed"
    if not words or words[0].startswith("-") or "=" in words[0]:
        return "it must start with a program"
    if any(re.fullmatch(r"[|&;<>]+|\S+;", word) for word in words):
        return "it must be one simple command. Each command of a line is matched by itself"
    if any(word.text == "*" and not (word.joined or later.after) for word, later in pairwise(_parts(words).words)):
        return "a lone * stands for all further words, so only options may follow it"
    return ""


def restricts(pattern: str, command: Sequence[str]) -> bool:
    """The command has the pattern's options anywhere, and its words in order, whatever else it has."""
    wanted = _pattern(pattern)
    path = command[0].lower().removesuffix(".exe")
    if not (fnmatchcase(path.rpartition("/")[2], wanted.program) or path.removeprefix("./") == wanted.program):
        return False
    given = _parts(command)
    letters = {f"-{letter}" for option in given.options if re.fullmatch("-[A-Za-z]+", option) for letter in option[1:]}
    if not all(any(fnmatchcase(option, name) for option in given.options | letters) for name in wanted.options):
        return False
    operands = [word for word in wanted.words if not any(_is_value(word, other) for other in given.words)]
    return not any(word.joined for word in operands) and _has_in_order(given, operands, is_cut=CUT in command)


def _has_in_order(given: _Parts, operands: list[_Word], *, is_cut: bool) -> bool:
    rest = iter(word for word in given.words if not word.joined)
    for place, operand in enumerate(word.text for word in operands if word.text != "*"):
        is_subcommand = place == 0 and operand.isalpha()  # so `git push` is not found in `git stash push`
        for word in rest:
            if word.text == CUT or fnmatchcase(word.text, operand):
                break
            if is_subcommand and not word.after:
                return False
        else:
            return is_cut
    return True


def permits(pattern: str, command: Sequence[str], verb: str) -> bool:
    """The command has the pattern's words and options, and no others unless its last operand is `*`.

    `verb` is what the command was found to do. It may not hide where an option's value could stand.
    """
    bare = re.sub(f"^{_WRAPPER}", "", pattern)
    return any(_permits(_pattern(form), command, verb) for form in {pattern, bare})


def _permits(wanted: _Parts, command: Sequence[str], verb: str) -> bool:
    folder, _, name = command[0].rpartition("/")
    program = name if folder in _INSTALLED_IN else command[0].removeprefix("./")
    if not fnmatchcase(program.lower(), wanted.program):
        return False
    given, is_open = _parts(command), wanted.is_open
    if not wanted.options <= given.options or not (is_open or (wanted.options == given.options and CUT not in command)):
        return False
    operands, bound = _operands_and_values(wanted, given)
    rest = _without_values(given, bound)
    if rest is None:
        return False
    rest = [word for word in rest if not (is_open and word.joined)]
    return _starts_with(rest, operands, wanted, verb)


def _operands_and_values(wanted: _Parts, given: _Parts) -> tuple[list[str], list[_Word]]:
    """A pattern's word after an option is that option's value if the command has it there too."""
    named = [word for word in wanted.words if word.text != "*" or word.joined]
    bound = [word for word in named if word.joined or any(_is_value(word, other) for other in given.words)]
    return [word.text for word in named if word not in bound], bound


def _without_values(given: _Parts, bound: list[_Word]) -> list[_Word] | None:
    """The command's other words. None if it gives one of these options a value that the pattern does not."""
    values = [word for word in given.words if any(word.after == value.after for value in bound)]
    if not all(any(value.after == word.after and _fits(word.text, value.text) for value in bound) for word in values):
        return None
    return [word for word in given.words if word not in values]


def _starts_with(rest: list[_Word], operands: list[str], wanted: _Parts, verb: str) -> bool:
    """Only an open pattern allows words after the operands, and other options' values between them."""
    is_open = wanted.is_open
    for operand in operands:
        while is_open and rest and rest[0].after and not _fits(rest[0].text, operand) and verb not in rest[0].text:
            rest.pop(0)
        if not rest or rest[0].joined or not _fits((word := rest.pop(0)).text, operand):
            return False
        if word.after and word.after not in wanted.options and any(verb == later.text for later in rest):
            return False
    return is_open or not rest


def _fits(word: str, pattern: str) -> bool:
    """A wildcard does not stand for a way out of its folder, nor for what was cut from the word."""
    return word == pattern or (fnmatchcase(word, pattern) and ".." not in word.split("/") and CUT not in word)


def _is_value(wanted: _Word, given: _Word) -> bool:
    return bool(wanted.after) and wanted.after == given.after and fnmatchcase(given.text, wanted.text)


@lru_cache(maxsize=1000)
def _pattern(pattern: str) -> _Parts:
    return _parts(shlex.split(pattern))


def _parts(command: Sequence[str]) -> _Parts:
    options: set[str] = set()
    words: list[_Word] = []
    last = ""
    for text in command[1:]:
        if text == "--":
            last = ""
        elif len(text) > 1 and text.startswith("-"):
            last, equals, value = text.partition("=")
            # A few letters are several options. More are one long option with a single dash.
            is_cluster = re.fullmatch("-[A-Za-z]{2,4}", last) and not equals
            options.update([f"-{letter}" for letter in last[1:]] if is_cluster else [last])
            if equals:
                words.append(_Word(value, last, joined=True))
            last = "" if equals or is_cluster else last
        else:
            words.append(_Word(text, last))
            last = ""
    return _Parts(command[0].lower().removeprefix("./"), frozenset(options), tuple(words))


def is_allowed(action: Action, tool: str, policy: Policy) -> bool:
    """Whether the policy permits this action. An entry that asks or denies still makes its own finding."""
    if "allow" in policy.decisions_on(tool):
        return True
    if not action.command or Trait.LOCAL not in action.traits:
        return False
    verb = action.words[0] if action.words else action.command[0]
    return any(permits(pattern, action.command, verb) for pattern in policy.commands.allow)
