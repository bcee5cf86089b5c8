"""Commands that run another command."""

import shlex

from longshadow.core.effects.paths import HOLE
from longshadow.core.effects.shell.call import Call, Options, among, table, word_set
from longshadow.core.effects.shell.commands.general import general
from longshadow.core.effects.shell.commands.shell_builtins import assign
from longshadow.core.effects.shell.state import Flow
from longshadow.core.model.effects import Trait

# For each wrapper: its options that take a value, and how many operands come before the command.
_PREFIXES = {
    **dict.fromkeys(
        word_set(
            "nohup setsid builtin busybox unbuffer chronic noglob coproc pkexec torsocks proxychains "
            "{ ! if then do else while until"
        ),
        ("", 0),
    ),
    "sudo": ("-u -g -p -C -D -U -h --user --group --chdir", 0),
    "doas": ("-u", 0),
    "env": ("-u -C -S --unset --chdir --split-string", 0),
    "command": ("", 0),
    "exec": ("-a", 0),
    "time": ("-f -o", 0),
    "nice": ("-n", 0),
    "ionice": ("-c -n", 0),
    "stdbuf": ("-i -o -e", 0),
    "caffeinate": ("-t -w", 0),
    "strace": ("-e -o -p -s", 0),
    "xvfb-run": ("-n -s", 0),
    "cross-env": ("", 0),
    "dotenv": ("-e -f", 0),
    "timeout": ("-s -k --signal --kill-after", 1),
    "gtimeout": ("-s -k --signal --kill-after", 1),
    "taskset": ("", 1),
    "chroot": ("", 1),
    "flock": ("-w -E", 1),
}


def _prefix(call: Call) -> str:
    shell = call.shell
    valued, skipped = _PREFIXES[call.name]
    options = Options(call.arguments, valued, leading=True)
    words = options.operands[skipped:]
    if call.name == "command" and options.has("-v -V"):
        return shell.run_words(["which", *words])
    if call.name == "flock" and words[:1] == ["-c"]:
        words = ["sh", *words]
    if call.name == "env" and options.has("-S --split-string"):
        return shell.run_text(f"{options.value('-S --split-string')} {shlex.join(words)}", call.stdin)
    if call.name in ("sudo", "doas") and not words and options.has("-i -s"):
        words = ["sh"]
    if call.name in ("command", "builtin", "{", "then", "do", "else", "time") and "=" not in "".join(words[:1]):
        return shell.run_words(words, call.stdin)
    with shell.subshell():
        rest = iter(words)
        for word in rest:
            name, equals, value = word.partition("=")
            if equals and name.isidentifier():
                assign(shell, name, value)
            elif word not in ("-", "--"):
                if folder := options.value("-C --chdir" if call.name == "env" else "-D --chdir"):
                    shell.change_folder(folder)
                return shell.run_words([word, *rest], call.stdin)
    return shell.hole(Flow(secret=True)) if call.name == "env" else ""


def _xargs(call: Call) -> str:
    options = Options(call.arguments, "-I -J -n -P -L -d -s -E -a -j --max-args --max-procs --delimiter", leading=True)
    words = options.operands or ["echo"]
    text = (call.load(options.values("-a")) or call.stdin or call.shell.hole()).strip()
    if ":::" in words:
        words, text = words[: words.index(":::")], "\n".join(words[words.index(":::") + 1 :])
    mark = options.value("-I -J --replace") or ("{}" if any("{}" in word for word in words) else "")
    if not mark:
        return call.shell.run_words([*words, *text.split()], "")
    lines = dict.fromkeys(text.splitlines())
    call.shell.spend(chars=sum(word.count(mark) for word in words) * len(text))
    return "".join(call.shell.run_words([word.replace(mark, line) for word in words], "") for line in lines)


def _with_command_option(call: Call) -> str | None:
    options = Options(call.arguments, "-c --command --run -s -u")
    if command := options.value("-c --command --run"):
        with call.shell.subshell():
            return call.shell.run_text(command, call.stdin)
    if call.name == "script" and len(options.operands) > 1:  # BSD: script FILE COMMAND...
        return call.shell.run_words(Options(call.arguments, leading=True).operands[1:], call.stdin)
    return call.shell.run_words(["sh"], call.stdin)


def _watch(call: Call) -> str:
    return call.shell.run_text(" ".join(Options(call.arguments, "-n --interval", leading=True).operands), call.stdin)


def _terminal(call: Call) -> None:
    """tmux and screen start commands, and type into shells."""
    options = Options(call.arguments, "-L -S -f -p -c", leading=True)
    verb, *rest = options.operands or [""]
    call.run(verb if HOLE not in verb else "")
    words = Options(rest, "-t -s -n -c -x -y -e -F", leading=True).operands
    with call.shell.subshell():
        if among(verb, "send-keys send stuff"):
            call.shell.run_text(" ".join("\n" if among(word, "Enter C-m C-c") else word for word in words), "")
        elif call.name == "screen" and not options.has("-X -l -r"):
            call.shell.run_words(options.operands, "")
        elif among(verb, "new new-session new-window neww split-window splitw run-shell run respawn-pane"):
            call.shell.run_words(["sh", "-c", *words] if len(words) == 1 else words, "")


def _tool_manager(call: Call) -> str | None:
    """Runs a command in a prepared environment, after `--` or after a verb."""
    verb = call.arguments[0] if call.arguments else ""
    if among(verb, "exec x run develop shell"):
        if "--" in call.arguments and (verb != "run" or call.name != "mise"):
            return call.shell.run_words(call.arguments[call.arguments.index("--") + 1 :], call.stdin)
        if verb == "exec":
            return call.shell.run_words(call.arguments[2 if call.name == "direnv" else 1 :], call.stdin)
    if call.name == "mise" and verb == "run":
        call.run(*call.arguments[:2])
    elif among(call.name, "op doppler"):
        general(call)
        return call.shell.hole(Flow(secret=call.has("read get secrets")))
    else:
        call.run_plainly()
    return None


def _expect(call: Call) -> None:
    script = "\n".join([*Options(call.arguments, "-c").values("-c"), call.stdin or ""])
    call.run(traits=[] if call.arguments or call.stdin else [Trait.INTERACTIVE])
    for line in script.replace(";", "\n").splitlines():
        if line.strip().startswith("spawn "):
            call.shell.run_text(line.strip()[6:], "")


COMMANDS = table(
    {
        " ".join(_PREFIXES): _prefix,
        "xargs parallel": _xargs,
        "su runuser script nix-shell": _with_command_option,
        "watch": _watch,
        "tmux screen": _terminal,
        "mise asdf direnv rbenv pyenv fnm nvm op doppler aws-vault devbox": _tool_manager,
        "expect": _expect,
    }
)
