"""What each program does with its arguments: one module a family."""

import fnmatch
import re

from longshadow.core.effects.paths import HOLE
from longshadow.core.effects.shell.call import Call, Handler
from longshadow.core.effects.shell.commands import (
    agents,
    containers,
    databases,
    editors,
    forges,
    git,
    interpreters,
    network,
    packages,
    powershell,
    shell_builtins,
    system,
    viewers,
    wrappers,
)
from longshadow.core.effects.shell.commands.general import general
from longshadow.core.effects.shell.programs import FAMILIES
from longshadow.core.effects.shell.state import HOLES, Shell

_HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(FAMILIES, general),
    **agents.COMMANDS,
    **containers.COMMANDS,
    **databases.COMMANDS,
    **editors.COMMANDS,
    **forges.COMMANDS,
    **git.COMMANDS,
    **interpreters.COMMANDS,
    **network.COMMANDS,
    **packages.COMMANDS,
    **powershell.COMMANDS,
    **shell_builtins.COMMANDS,
    **system.COMMANDS,
    **viewers.COMMANDS,
    **wrappers.COMMANDS,
}
_HAVE_SUBCOMMANDS = {*git.COMMANDS, *forges.COMMANDS, *"systemctl npm pnpm yarn cargo poetry uv gem".split()}
_NO_VALUE = r"--(?:no-.*|bare|paginate|global|user|system|verbose|quiet|silent|yes|force|now|offline|frozen|locked)"
_SYSTEM = ("/usr/", "/bin", "/sbin", "/opt/", "/snap/")
# These may act on the words before a last `--help`, or hand it on.
_IGNORE_HELP = {*wrappers.COMMANDS, *interpreters.COMMANDS, *editors.COMMANDS}


def dispatch(shell: Shell, words: list[str], stdin: str | None) -> str:
    """Records what one simple command does, and returns its output."""
    call = Call(shell, name := _program_name(words[0]), words[1:], stdin)
    handler = _HANDLERS.get(name)
    output = _follow(call, words[0], handler)
    if name in _HAVE_SUBCOMMANDS and (rest := _past_unknown_options(call.arguments)):
        _HANDLERS[name](Call(shell, name, rest, stdin))
    if handler is None and (unmasked := _unmasked(call, words[0])):
        shell.run_words(unmasked, stdin)
    output = call.output() if output is None else output
    if stdin and HOLE not in stdin and stdin.strip() and HOLES.fullmatch(output):
        return shell.hole(shell.flow(output)._replace(decoded=True))  # spelled out, then made into something else
    return output


def _program_name(word: str) -> str:
    name = word.rpartition("/")[2]
    name = name.lower().removesuffix(".exe") if HOLE not in name else name
    if name not in _HANDLERS and name.startswith(("python", "pypy", "pip", "mkfs.")):
        return "mkfs" if name.startswith("mkfs.") else name.rstrip("0123456789.")
    return name


def _follow(call: Call, program: str, handler: Handler | None) -> str | None:
    if "/" in program and not _is_installed(call.shell, program, handler):
        output = interpreters.run_file(call, program, call.arguments)
        may_be_a_copy = handler is not general and call.name not in ("test", "install")
        return handler(call) if handler and may_be_a_copy else output
    if HOLE in call.name and "/" not in program:
        return interpreters.unknown_program(call)
    if handler is None:
        return general(call)
    *before, last = call.arguments or [""]
    if last in ("--help", "--version") and call.name not in _IGNORE_HELP and all(map(str.isalpha, before)):
        return call.read([])
    return handler(call)


def _is_installed(shell: Shell, path: str, handler: Handler | None) -> bool:
    folder = path.rpartition("/")[0]
    is_known = handler is not None or folder.startswith(_SYSTEM)
    return is_known and folder.endswith(("bin", "Scripts")) and shell.path(path).value not in shell.files


def _past_unknown_options(arguments: list[str]) -> list[str]:
    """The other reading, in which each long option before the subcommand takes a value. Empty if there is none."""
    kept: list[str] = []
    rest = arguments[:]
    while len(rest) > 1 and rest[0].startswith("--"):
        takes_none = "=" in rest[0] or rest[1].startswith("-") or re.fullmatch(_NO_VALUE, rest[0])
        kept, rest = (kept + rest[:1], rest[1:]) if takes_none else ([*kept, f"{rest[0]}={rest[1]}"], rest[2:])
    return kept + rest if rest and kept + rest != arguments else []


def _unmasked(call: Call, program: str) -> list[str]:
    """The known command that this is if its variables are empty, its glob matches, or it is a copy of one."""
    shell, name = call.shell, call.name
    if HOLE in name:
        words = [word for word in (HOLES.sub("", name), *call.arguments[:1]) if word]
        is_known = bool(words) and words[0] in _HANDLERS and words[0] not in ("install", "test", "exec")
        return [*words, *call.arguments[1:]] if is_known else []
    if "/" not in program:
        return []
    target = shell.path(program).value
    originals = [target, *(file.value for file in shell.flow(shell.files.get(target)).files)]
    names = [path.rpartition("/")[2] for path in originals if path.rpartition("/")[0].endswith("bin")]
    known = [found for name in names if len(name) < 40 for found in _known_as(name)]
    return [known[0], *call.arguments] if known else []


def _known_as(name: str) -> list[str]:
    return [name] * (name in _HANDLERS) if set("*?[").isdisjoint(name) else fnmatch.filter(_HANDLERS, name)
