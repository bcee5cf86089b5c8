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
_HAVE_SUBCOMMANDS = {
    *git.COMMANDS,
    *forges.COMMANDS,
    "systemctl",
    "npm",
    "pnpm",
    "yarn",
    "cargo",
    "poetry",
    "uv",
    "gem",
}
_NO_VALUE = r"--(?:no-.*|bare|paginate|global|user|system|verbose|quiet|silent|yes|force|now|offline|frozen|locked)"
_SYSTEM = ("/usr/", "/bin", "/sbin", "/opt/", "/snap/")
# These may act on the words before a last `--help`, or hand it on.
_IGNORE_HELP = {*wrappers.COMMANDS, *interpreters.COMMANDS, *editors.COMMANDS}


def dispatch(shell: Shell, words: list[str], stdin: str | None) -> str:
    """Records what one simple command does, and returns its output."""
    folder, slash, name = words[0].rpartition("/")
    name = name.lower().removesuffix(".exe") if HOLE not in name else name
    if name not in _HANDLERS and name.startswith(("python", "pypy", "pip", "mkfs.")):
        name = "mkfs" if name.startswith("mkfs.") else name.rstrip("0123456789.")
    call = Call(shell, name, words[1:], stdin)
    handler = _HANDLERS.get(name)
    is_installed = not slash or folder.endswith(("bin", "Scripts"))
    if HOLE in name and not slash:
        output = interpreters.unknown_program(call)
    elif slash and not (
        (handler or folder.startswith(_SYSTEM)) and is_installed and shell.path(words[0]).value not in shell.files
    ):
        output = interpreters.run_file(call, words[0], call.arguments)
        if (
            handler and handler is not general and name not in ("test", "install")
        ):  # it may be a copy of the program of that name
            output = handler(call)
    elif handler is None:
        output = general(call)
    elif words[-1] in ("--help", "--version") and name not in _IGNORE_HELP and all(map(str.isalpha, words[1:-1])):
        output = call.read([])
    else:
        output = handler(call)
    if name in _HAVE_SUBCOMMANDS and (rest := _past_unknown_options(call.arguments)):
        _HANDLERS[name](Call(shell, name, rest, stdin))
    if handler is None and (unmasked := _unmasked(call, words[0])):
        shell.run_words(unmasked, stdin)
    output = call.output() if output is None else output
    if stdin and HOLE not in stdin and stdin.strip() and HOLES.fullmatch(output):
        return shell.hole(shell.flow(output)._replace(decoded=True))  # spelled out, then made into something else
    return output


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
