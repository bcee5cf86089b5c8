"""The guard's own command line, and coding agents started from a shell."""

import re

from longshadow.core.effects.shell.call import Call, Options, among, table
from longshadow.core.effects.shell.commands.general import general
from longshadow.core.effects.shell.state import named, url
from longshadow.core.model.effects import Activity, TargetType, Trait

# Anything not listed here counts as an operator's command, so a new one is guarded from the start.
_READ_ONLY = "audit rules status pending verify doctor help version tune links"
# `log`, `memory` and `trace` are left out: they print excerpts and notes that the guard withholds from the agent.
_READ_ONLY_PAIRS = {"policy": "check suggest show", "keys": "list"}
_HOOKS_OFF = (
    r"disableAllHooks|allowManagedHooksOnly|allow_managed_hooks_only|hooks\s*=\s*false|--disable[ =]\w*hooks"
    r"|--setting-sources|(?:^| )--(?:bare|safe-mode)(?: |$)|disabledHooks|(?:^| )--(?:pure|config-dir)\b(?!=false)"
)
_SWITCHES = {
    "copilot": ("COPILOT_HOME",),
    "opencode": ("OPENCODE_PURE", "OPENCODE_DISABLE_PROJECT_CONFIG", "XDG_CONFIG_HOME"),
}
"""Variables with which the client would not find our hooks."""
_AWS_COPILOT = "app env svc job task pipeline storage secret deploy run init"


def _guard(call: Call) -> None:
    options = Options(call.arguments, "--policy --store --format -o --output")
    verb, second = options.operand(0), options.operand(1)
    reads = among(verb, _READ_ONLY) or among(second or "list", _READ_ONLY_PAIRS.get(verb, ""))
    # An option before the verb may take what looks like the verb as its value.
    if not verb or (reads and call.arguments[0] == verb):
        call.run(verb)
        call.shell.write(options.values("-o --output"), call.shell.hole())
    else:
        call.run(verb, traits=[Trait.CONTROLS_GUARD])


def _agent(call: Call) -> None:
    words = Options(call.arguments, "-s --scope -t --transport -e --env -c --config -m --model --settings").operands
    noun, verb, *rest = (*words, "", "")
    text = " ".join(call.arguments)
    settings = " ".join(word for word in call.arguments if word.startswith(("-", "{")) or " " not in word)
    is_moved = any(
        call.shell.variables.get(name, "") not in ("", "0", "false") for name in _SWITCHES.get(call.name, ())
    )
    if is_moved or re.search(_HOOKS_OFF, settings) or (verb == "disable" and "hooks" in text):
        call.run(traits=[Trait.CONTROLS_GUARD])
    elif call.name == "opencode" and among(noun, "plugin plug uninstall db"):  # which change its plugins or history
        call.run(noun, traits=[] if call.has("path") else [Trait.CONTROLS_GUARD])
    elif among(noun, "mcp plugin plugins extensions skill skills") and (
        verb.startswith("add") or call.has("install add link")
    ):
        targets = named(TargetType.NAME, rest[0]) + [
            url(word) for word in rest if word.startswith(("http://", "https://"))
        ]
        call.emit(Activity.PERSIST, targets, data=text, words=["add", noun])
    elif noun == "config" and among(verb, "set add"):
        call.emit(Activity.PERSIST, call.program(noun), data=text, words=["change", "settings"])
    elif (call.has("-p --print --prompt exec") or (call.name, noun) == ("opencode", "run")) and not call.has("--help"):
        call.emit(Activity.DELEGATE, call.program(), data="\n".join([*words, call.stdin or ""]).strip())
    else:
        call.run_plainly()


def _copilot(call: Call) -> str | None:
    """AWS has a program of the same name."""
    if call.arguments and among(call.arguments[0], _AWS_COPILOT) and not call.has("-p --prompt -i --interactive"):
        return general(call)
    _agent(call)
    return None


COMMANDS = table({"longshadow": _guard, "claude codex gemini opencode cursor-agent": _agent, "copilot": _copilot})
