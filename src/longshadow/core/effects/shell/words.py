"""Words as the shell would hand them to a command: quotes removed, variables and substitutions filled in."""

import re
from typing import TYPE_CHECKING

from longshadow.core.effects.paths import HOLE, HOLE_END
from longshadow.core.effects.shell.state import Shell, is_secret_name
from longshadow.core.effects.shell.syntax import text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_BREAK = "\ue003"
"""Where an unquoted expansion splits a word."""
_USUAL_VALUES = {
    "TMPDIR": "/tmp",
    "TMP": "/tmp",
    "TEMP": "/tmp",
    "RUNNER_TEMP": "/tmp",
    "IFS": " ",
    "RANDOM": "0",
    "$": "0",
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_STATE_HOME": "~/.local/state",
    "XDG_DATA_HOME": "~/.local/share",
    "XDG_CACHE_HOME": "~/.cache",
    "CODEX_HOME": "~/.codex",
    "CLAUDE_CONFIG_DIR": "~/.claude",
}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


def expand(node: "Node", shell: Shell) -> list[str]:
    """The words that one argument becomes."""
    kind = node.type
    text = _value(node, shell, False)
    if kind in ("word", "raw_string", "number"):
        return [text]
    spellings = [text]
    if kind == "concatenation" and "," in text and any(child.text == b"{" for child in node.children):
        spellings = _braces(text, shell)
    if _BREAK in text or (not text and kind != "string"):
        return [word for spelling in spellings for word in spelling.split(_BREAK) if word]
    return spellings


def expand_whole(node: "Node", shell: Shell) -> str:
    """The value of a word that is never split, as in an assignment."""
    return _value(node, shell, True).replace(_BREAK, " ")


def unescape(text: str) -> str:
    """Backslash escapes, as in `$'...'` and `printf`."""

    def character(match: re.Match[str]) -> str:
        code = match[1]
        if code[0] in "01234567":
            return chr(int(code, 8))
        return chr(int(code[1:], 16) % 0xD800) if len(code) > 1 else _ESCAPES.get(code, match[0])

    return re.sub(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|0?[0-7]{1,3}|.)", character, text) if "\\" in text else text


def variable(name: str, shell: Shell) -> str:
    if name not in shell.variables:
        shell.inherit(f"${name}")
    if name in shell.variables:
        return shell.variables[name]
    if name == "HOME":
        return shell.place.home or "~"
    if name == "PWD":
        return shell.here()
    if name in ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "COPILOT_PROJECT_DIR", "CURSOR_PROJECT_DIR"):
        return shell.place.root or "."
    return _USUAL_VALUES.get(name) or (f"{HOLE}{name}{HOLE_END}" if name.isidentifier() else shell.hole())


def _value(node: "Node", shell: Shell, quoted: bool) -> str:
    kind = node.type
    if kind == "word":
        text = text_of(node)
        return re.sub(r"(?s)\\(.)", r"\1", text) if "\\" in text else text
    if kind == "raw_string":
        return text_of(node)[1:-1]
    if kind == "ansi_c_string":
        return unescape(text_of(node)[2:-1])
    if not node.child_count:
        return text_of(node)
    shell.descend(1)
    if kind == "string":
        text = _string(node, shell)
    elif kind in ("simple_expansion", "expansion", "command_substitution"):
        text = _substitution(node, shell) if kind == "command_substitution" else _parameter(node, shell)
        text = text if quoted else re.sub(r"\s+", _BREAK, text)
    elif kind == "process_substitution":
        with shell.subshell():
            output = shell.run_node(node)
        text = f"/dev/fd/{len(shell.files) + 10}"
        shell.files[text] = output
    elif kind in ("arithmetic_expansion", "brace_expression"):
        shell.run_node(node)
        text = "0"
    else:
        text = "".join([_value(child, shell, quoted) for child in node.children])
    shell.descend(-1)
    shell.spend(chars=len(text))
    return text


def _string(node: "Node", shell: Shell) -> str:
    # Cut from the source, because the tree leaves out line breaks and gives leading spaces to the next node.
    source, start = node.text or b"", node.start_byte
    parts, position = [], source.find(b'"') + 1
    for child in node.named_children:
        if child.type != "string_content":
            own = child.text or b""
            parts.append(_unquoted(source[position : child.end_byte - start - len(own.lstrip())]))
            parts.append(_value(child, shell, True))
            position = child.end_byte - start
    return "".join(parts) + _unquoted(source[position:-1])


def _unquoted(source: bytes) -> str:
    text = source.decode(errors="replace")
    return re.sub(r'\\([$`"\\])', r"\1", text) if "\\" in text else text


def _substitution(node: "Node", shell: Shell) -> str:
    with shell.subshell():
        source = text_of(node).strip()
        if source.startswith("`"):
            return shell.run_text(re.sub(r"\\([$`\\])", r"\1", source[1:-1])).rstrip("\n")
        return shell.run_node(node).rstrip("\n")


def _parameter(node: "Node", shell: Shell) -> str:
    source = text_of(node).strip()[1:]
    source = source[1:-1] if source.startswith("{") else source
    parts = re.match(r"(?s)([#!](?=\w))?(\w+|[@*#?$!-]|)(?:\[([^]]*)\])?(:?[-=?+]|##?|%%?|//?|)(.*)", source)
    assert parts is not None  # every part of the pattern is optional
    prefix, name, index, operator, rest = parts.groups()
    operands = [_value(child, shell, True) for child in node.named_children[1:]]
    value = _elements(name, index, shell) if name in ("@", "*") or index is not None else variable(name, shell)
    if prefix == "!" and value.isidentifier():
        return variable(value, shell)
    if prefix or operator.endswith("+"):
        return shell.hole()
    if operator.endswith(("-", "=")):
        value = "".join(operands) if operands and _may_be_unset(name, value) else value
        if operator.endswith("="):
            shell.variables[name] = value
        return value
    if operator.endswith("?") or not (operator or rest):
        return value
    if HOLE in value:
        return shell.hole(shell.flow(value, *operands))
    edited = _substituted(value, operator, rest) if operator else _cut_or_recased(value, rest)
    return shell.hole(shell.flow(*operands)._replace(decoded=True)) if edited is None else edited


def _elements(name: str, index: str | None, shell: Shell) -> str:
    items = shell.arrays.get("@" if name == "*" else name)
    if items is not None and index and index.isdecimal() and len(index) < 9:
        items = items[int(index) : int(index) + 1]
    return shell.hole() if items is None else _BREAK.join(items)


def _may_be_unset(name: str, value: str) -> bool:
    return not value or (value == f"{HOLE}{name}{HOLE_END}" and not is_secret_name(name))


def _substituted(value: str, operator: str, pattern: str) -> str | None:
    """`${a%.txt}`, `${a#./}` or `${a/old/new}`. None unless the pattern is literal, or takes off an ending."""
    if operator == "%" and pattern == ".*":
        return value.rpartition(".")[0] or value
    if any(sign in pattern for sign in "*?[$\\\"'"):
        return None
    if operator.startswith("%"):
        return value.removesuffix(pattern)
    if operator.startswith("#"):
        return value.removeprefix(pattern)
    old, _, new = pattern.partition("/")
    return value.replace(old, new, -1 if operator == "//" else 1) if old and len(value) * len(new) < 100_000 else None


def _cut_or_recased(value: str, how: str) -> str | None:
    """`${a:1:2}`, `${a,,}` or `${a^^}`."""
    if cut := re.fullmatch(r":(\d{1,6})(?::(\d{1,6}))?", how):
        return value[int(cut[1]) :][: int(cut[2] or len(value))]
    return value.lower() if how == ",," else value.upper() if how == "^^" else None


def _braces(text: str, shell: Shell) -> list[str]:
    done, waiting = [], [text]
    while waiting:
        word = waiting.pop()
        if group := re.search(r"\{([^{},]*+,[^{}]*+)\}", word):
            choices = group[1].split(",")
            shell.spend(commands=1, chars=len(word) * len(choices))
            waiting += [word[: group.start()] + choice + word[group.end() :] for choice in reversed(choices)]
        else:
            done.append(word)
    return done
