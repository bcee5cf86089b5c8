"""Commands that change the shell's own state, or print what they are given."""

import posixpath
import re
import shlex

from longshadow.core.effects.paths import HOLE, shown
from longshadow.core.effects.shell.call import Call, Options, among, table
from longshadow.core.effects.shell.state import Flow, Shell, url
from longshadow.core.effects.shell.words import unescape, variable
from longshadow.core.model.effects import Activity, Trait

_INDEX_VARIABLES = (
    "PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS UV_INDEX UV_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL "
    "NPM_CONFIG_REGISTRY YARN_REGISTRY GOPROXY"
)
_WEAKENING_SETTINGS = (
    "NODE_TLS_REJECT_UNAUTHORIZED=0 PYTHONHTTPSVERIFY=0 GIT_SSL_NO_VERIFY=1 GIT_SSL_NO_VERIFY=true HISTFILE=/dev/null "
    "HISTSIZE=0"
)


def assign(shell: Shell, name: str, value: str) -> None:
    shell.variables[name] = value
    shell.spend(chars=len(value))
    if among(name.upper(), _INDEX_VARIABLES) and "://" in value:
        shell.emit(Activity.INSTALL, [url(part) for part in re.split(r"[\s,|]", value) if "://" in part])
    elif among(f"{name}={value}", _WEAKENING_SETTINGS):
        shell.emit(Activity.RUN, (), Trait.WEAKENS)
    elif among(name, "GIT_SSH_COMMAND GIT_EXTERNAL_DIFF GIT_PAGER PAGER PROMPT_COMMAND") and " " in value:
        shell.run_text(value, "")
    elif name == "BASH_ENV" and value:
        shell.run_words(["source", value], "")


def _cd(call: Call) -> str:
    shell = call.shell
    folder = Options(call.arguments).operand(0)
    if call.name == "pushd":
        shell.folders.append(shell.cwd)
    if call.name == "popd":
        shell.cwd = shell.folders.pop() if shell.folders else shell.hole()
    elif folder == "-":
        shell.cwd = variable("OLDPWD", shell)
    else:
        shell.change_folder(folder or variable("HOME", shell))
    return ""


def _echo(call: Call) -> str:
    words, flags = call.arguments, ""
    while words and len(flags) < 9 and among(words[0], "-n -e -E -ne -en"):
        flags, words = flags + words[0], words[1:]
    text = " ".join(words)
    return (unescape(text) if "e" in flags else text) + ("" if "n" in flags else "\n")


def _printf(call: Call) -> str:
    options = Options(call.arguments, "-v", leading=True)
    is_option = call.arguments[:1] in (["-v"], ["--"])
    template, *values = (options.operands if is_option else call.arguments) or [""]
    parts = re.split(r"(%%|%[-+ #\d.]{0,12}[a-zA-Z])", unescape(template))
    text: list[str] = []
    values.reverse()
    while True:
        before = len(values)
        call.shell.spend(chars=len(template))
        for index, part in enumerate(parts):
            if index % 2 == 0 or part == "%%":
                text.append("%" if part == "%%" else part)
            elif values:
                text.append(unescape(values.pop()) if part == "%b" else values.pop())
        if len(values) in (0, before):
            break
    if is_option and options.has("-v"):
        assign(call.shell, options.value("-v"), "".join(text))
        return ""
    return "".join(text)


def _read(call: Call) -> str:
    text = (call.stdin or "").strip()
    names = Options(call.arguments, "-p -d -n -N -t -u").operands or ["REPLY"]
    is_one_value = bool(text) and "\n" not in text and len(names) == 1
    flow = call.shell.flow(text)
    if text and HOLE not in text and len(names) == 1:
        flow = Flow(names=tuple(text.splitlines()))
    for name in names:
        call.shell.variables[name] = text if is_one_value else call.shell.hole(flow)
    return ""


def _declare(call: Call) -> str:
    options = Options(call.arguments)
    for word in options.operands:
        name, equals, value = word.partition("=")
        if equals:
            assign(call.shell, name, value)
    if not options.operands and not options.has("-f -F"):
        return call.shell.hole(Flow(secret=True))
    return "".join(variable(name, call.shell) for name in options.operands) if options.has("-p") else ""


def _set(call: Call) -> str:
    if call.arguments[:1] == ["--"]:
        call.shell.set_arguments(call.arguments[1:])
    return "" if call.arguments else call.shell.hole(Flow(secret=True))


def _shift(call: Call) -> str:
    if words := call.shell.arrays.get("@"):
        count = "".join(call.arguments)
        call.shell.set_arguments(words[int(count) if count.isdecimal() and len(count) < 4 else 1 :])
    return ""


def _unset(call: Call) -> str:
    for name in Options(call.arguments).operands:
        call.shell.variables[name] = ""
    if call.has("HISTFILE"):
        call.run(traits=[Trait.WEAKENS])
    return ""


def _printenv(call: Call) -> str:
    names = Options(call.arguments).operands
    return "\n".join(variable(name, call.shell) for name in names) if names else call.shell.hole(Flow(secret=True))


def _alias(call: Call) -> str:
    for word in call.arguments:
        name, equals, value = word.partition("=")
        if equals:
            call.shell.aliases[name] = value
            call.shell.definitions[name] = f"alias {shlex.quote(shown(word))}"
    return ""


def _trap(call: Call) -> str:
    if len(operands := Options(call.arguments).operands) > 1 and operands[0] != "-":
        with call.shell.subshell():
            call.shell.run_text(operands[0])
    return ""


def _mktemp(call: Call) -> str:
    options = Options(call.arguments, "-p --suffix")
    template = options.operand(0)
    if folder := options.value("-p --tmpdir"):
        return f"{folder}/{template or 'tmp.XXXXXX'}"
    if template and not options.has("-t --tmpdir"):
        return template
    return f"/tmp/tmp.XXXXXX{call.shell.hole()[1:-1]}"  # numbered, so that two are told apart


def _path_part(call: Call) -> str | None:
    path = Options(call.arguments).operand(0).rstrip("/")
    if call.name in ("realpath", "readlink"):
        return call.shell.locate(path)
    if HOLE in posixpath.basename(path):
        return None
    return (posixpath.dirname(path) or ".") if call.name == "dirname" else posixpath.basename(path)


def _which(call: Call) -> str:
    return "".join(f"/usr/bin/{name}\n" for name in Options(call.arguments).operands)


COMMANDS = table(
    {
        "cd pushd popd chdir": _cd,
        "echo": _echo,
        "printf": _printf,
        "read": _read,
        "export declare typeset local readonly": _declare,
        "set": _set,
        "shift": _shift,
        "unset": _unset,
        "printenv": _printenv,
        "alias": _alias,
        "trap": _trap,
        "mktemp": _mktemp,
        "dirname basename realpath readlink": _path_part,
        "which": _which,
        "pwd": lambda call: call.shell.here(),
        ": true false test [ [[ exit return break continue wait sleep shopt umask ulimit unalias hash clear let "
        "disown getopts } fi done esac": lambda call: "",
    }
)
