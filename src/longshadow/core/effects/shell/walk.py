"""Follows shell syntax in the order it would run, and hands each simple command to its family."""

import re
import shlex
from collections.abc import Collection
from typing import TYPE_CHECKING

from longshadow.core.effects.paths import HOLE
from longshadow.core.effects.shell import syntax
from longshadow.core.effects.shell.commands import dispatch
from longshadow.core.effects.shell.commands.shell_builtins import assign
from longshadow.core.effects.shell.state import Shell, is_file, quoted, url
from longshadow.core.effects.shell.words import expand, expand_whole, variable
from longshadow.core.model.effects import Activity, Place, Trait

if TYPE_CHECKING:
    from tree_sitter import Node

_NEEDS_PARSER = re.compile(r"[^\w ./:,@%+*~=-]|^ *(?:\w+\+?=|(?:if|then|do|else|while|until|for)\b)")
_CHAINS = ("list", "pipeline", "redirected_statement", "negated_command")
_REDIRECTS = ("file_redirect", "herestring_redirect", "heredoc_redirect")
_BRANCHES = ("if_statement", "case_statement", "while_statement", "pipeline")
_SOCKETS = ("/dev/tcp/", "/dev/udp/")


class _Stage:
    """One command of a list or pipeline."""

    def __init__(self, node: "Node | None", piped: bool) -> None:
        self.node = node
        self.piped = piped
        self.redirects: list[Node] = []


class Walker(Shell):
    def __init__(self, place: Place, inherits: bool = False, skipped: Collection[str] = ()) -> None:
        super().__init__(place, inherits)
        self.overrides: dict[str, None] = {}
        """Assignments that replace a value and may not run. Another reading has them `skipped`."""
        self.met_error = False
        """Some of the text did not parse, so not all that it does is known."""
        self._skipped = skipped
        self._documents: list[syntax.Document] = []
        self._functions: dict[str, Node] = {}
        self._uncalled: dict[str, None] = {}
        self._running: set[str] = set()

    def finish(self) -> None:
        """Follows the functions that nothing called: a later line or a signal may."""
        while self._uncalled:
            self._call_function(self._uncalled.popitem()[0], None, None)

    def run_text(self, text: str, stdin: str | None = None) -> str:
        self.spend(commands=1, chars=len(text))
        if not _NEEDS_PARSER.search(text):
            return self.run_words(text.split(), stdin)
        text = syntax.mend(text.replace("\r\n", "\n"), self._documents)
        root = syntax.parse(text)
        if root.has_error:
            self.met_error = True
            with self.subshell():
                for piece in syntax.pieces(text):
                    self.spend(commands=1)
                    self.run_node(syntax.parse(piece))
        return self.run_node(root, stdin)

    def run_words(self, words: list[str], stdin: str | None = None) -> str:
        if not words:
            return ""
        self.spend(commands=1, chars=len(words))
        self.descend(1)
        name = words[0]
        if name not in self.aliases and name not in self._functions:
            self.inherit(name)
        if name in self.aliases and name not in self._running:
            self._running.add(name)
            output = self.run_text(f"{self.aliases[name]} {shlex.join(words[1:])}", stdin)
            self._running.discard(name)
        elif name in self._functions and name not in self._running:
            output = self._call_function(name, words[1:], stdin)
        else:
            outer, self.command = self.command, quoted(words)
            self.commands[self.command] = None
            output = dispatch(self, words, stdin)
            self.command = outer
        self.descend(-1)
        return output

    def run_node(self, node: "Node", stdin: str | None = None) -> str:
        kind = node.type
        if kind == "command" or kind in _CHAINS or kind in _REDIRECTS:
            return self._chain(node, stdin)
        self.descend(1)
        output = ""
        if kind == "variable_assignment":
            self._assignment(node)
        elif kind == "for_statement":
            output = self._loop(node, stdin)
        elif kind == "function_definition":
            if (name := node.child_by_field_name("name")) and (body := node.child_by_field_name("body")):
                self._functions[syntax.text_of(name)] = body
                self._uncalled[syntax.text_of(name)] = None
                self.definitions[syntax.text_of(name)] = syntax.text_of(node)
        elif kind in ("declaration_command", "unset_command"):
            output = self._declaration(node)
        elif kind == "subshell":
            with self.subshell():
                output = self._children(node, stdin)
        else:
            output = self._children(node, stdin)
        self.descend(-1)
        return output

    def _children(self, node: "Node", stdin: str | None) -> str:
        outputs = []
        for child in node.named_children:
            if child.type in ("command_substitution", "process_substitution"):
                expand(child, self)
            elif child.child_count:
                outputs.append(self.run_node(child, stdin))
        return "".join(outputs)

    def _chain(self, node: "Node", stdin: str | None) -> str:
        outputs: list[str] = []
        for stage in _stages(node):
            outputs.append(self._stage(stage, outputs.pop() if stage.piped and outputs else stdin))
        return "".join(outputs)

    def _stage(self, stage: _Stage, stdin: str | None) -> str:
        node = stage.node
        is_command = node is not None and node.type == "command"
        words, settings, redirects = self._parts(node.named_children if node and is_command else [], stdin)
        outputs: list[tuple[str, str]] = []
        for redirect in redirects + stage.redirects:
            stdin = self._redirect(redirect, words, outputs, stdin)
        if node is not None and not is_command:
            output = self.run_node(node, stdin)
        elif words:
            output = self._run_with(settings, words, stdin) if settings else self.run_words(words, stdin)
        else:
            for setting in settings:
                self._assignment(setting)
            output = (stdin or "") if node is None else ""  # `$(<file)`
        if not outputs:
            return output
        outer, self.command = self.command, quoted([*words, *(word for pair in outputs for word in pair)])
        output = self._deliver(output, outputs)
        self.command = outer
        return output

    def _parts(self, children: "list[Node]", stdin: str | None) -> "tuple[list[str], list[Node], list[Node]]":
        """A simple command's expanded words, its assignments and its redirects."""
        words: list[str] = []
        settings, redirects = [], []
        for child in children:
            if child.type in _REDIRECTS:
                redirects.append(child)
            elif child.type == "variable_assignment":
                settings.append(child)
            elif child.type == "subshell":
                self.run_node(child, stdin)
            else:
                words += expand(child.children[0] if child.type == "command_name" else child, self)
        return words, settings, redirects

    def _run_with(self, settings: "list[Node]", words: list[str], stdin: str | None) -> str:
        """Assignments before a command hold for it alone."""
        before = self.variables.copy()
        names = [self._assignment(setting) for setting in settings]
        output = self.run_words(words, stdin)
        for name in names:
            self.variables.pop(name, None)
        self.variables.update({name: before[name] for name in names if name in before})
        return output

    def _redirect(
        self, node: "Node", words: list[str], outputs: list[tuple[str, str]], stdin: str | None
    ) -> str | None:
        """Notes where output goes, and returns the input."""
        operator, operands = "", []
        for child in node.children:
            if child.type == "file_descriptor" or not child.is_named:
                operator += syntax.text_of(child)
            elif child.type == "process_substitution" and syntax.text_of(child).startswith(">"):
                name = f"/dev/fd/{child.id}"
                self._functions[name] = child
                operands.append(name)
            elif operator.endswith("<<<") and not operands:
                operands.append(expand_whole(child, self))
            elif child.type != "ERROR":
                operands += expand(child, self)
        if not operands:
            return stdin
        word = operands[0]
        words += operands[1:]  # the grammar takes arguments after a redirect for more of its files
        if operator.endswith("&") and (word.isdecimal() or word == "-"):
            return stdin
        if ">" in operator:
            outputs.append((operator, word))
            return stdin
        return word + "\n" if operator.endswith("<<<") else self._input(word)

    def _input(self, word: str) -> str:
        if word.startswith(syntax.DOCUMENT) and word[1:].isdecimal():
            return "".join(map(self._document, self._documents[int(word[1:9]) :][:1]))
        if word.startswith(_SOCKETS):
            self.emit(Activity.BROWSE, [host := url(word[9:].replace("/", ":"))])
            return self.fetched([host])
        if is_file(word):
            self.emit(Activity.READ, self.paths([word]))
            return self.contents([word])
        return self.files.get(word, "")

    def _deliver(self, output: str, outputs: list[tuple[str, str]]) -> str:
        remaining = output
        for operator, word in outputs:
            is_main = operator[0] in "1>&"
            text = output if is_main else ""
            if word.startswith(_SOCKETS):
                self.emit(Activity.UPLOAD, [url(word[9:].replace("/", ":"))], data=text)
            elif word.startswith("/dev/fd/") and word in self._functions:
                self.run_node(self._functions.pop(word), text)
            else:
                self.write([word], text, *([Trait.AMENDS] if ">>" in operator else []))
            if is_main and word != "/dev/stdout":
                remaining = ""
        return remaining

    def _document(self, document: syntax.Document) -> str:
        if not document.expands or not ("$" in document.text or "`" in document.text):
            return document.text

        def fill(match: re.Match[str]) -> str:
            if match[0][0] == "\\":
                return match[0][1].strip("\n")
            self.spend(commands=1)
            root = syntax.parse(syntax.mend(f'x="{match[0]}"', self._documents))
            value = root.children[0].child_by_field_name("value") if root.children else None
            return expand_whole(value, self) if value and not root.has_error else self.run_text(match[0].strip("$`"))

        inner = r"\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)"
        return re.sub(rf"\\[$`\\\n]|\$\w+|\$\{{[^{{}}]*+\}}|`[^`]*+`|\${inner}", fill, document.text)

    def _assignment(self, node: "Node") -> str:
        name = syntax.text_of(node.children[0]).partition("[")[0]
        value = node.child_by_field_name("value")
        appends = node.child_count > 1 and node.children[1].type == "+="
        if value is not None and value.type == "array":
            items = [word for child in value.named_children for word in expand(child, self)]
            self.arrays[name] = (self.arrays.get(name, []) if appends else []) + items
            self.spend(chars=len(self.arrays[name]))
        else:
            text = "" if value is None else expand_whole(value, self)
            self._set(name, (variable(name, self) if appends else "") + text, node)
        return name

    def _set(self, name: str, value: str, node: "Node") -> None:
        source = syntax.text_of(node)
        if (self.variables.get(name) or value) != value and _may_not_run(node):
            if source in self._skipped:
                return
            self.overrides[source] = None
        assign(self, name, value)
        if node.parent is None or node.parent.type != "command":
            self.definitions[f"${name}"] = source if HOLE in value else f"{name}={shlex.quote(value)}"

    def _declaration(self, node: "Node") -> str:
        words = [syntax.text_of(node.children[0])]
        for child in node.named_children:
            words += [self._assignment(child)] if child.type == "variable_assignment" else expand(child, self)
        return self.run_words(words)

    def _loop(self, node: "Node", stdin: str | None) -> str:
        name, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if name is None or body is None:
            return self._children(node, stdin)
        values = [word for value in node.children_by_field_name("value") for word in expand(value, self)]
        outputs = []
        for value in dict.fromkeys(values or self.arrays.get("@") or [self.hole()]):
            self.spend(commands=1 + body.descendant_count // 50)
            self.variables[syntax.text_of(name)] = value
            outputs.append(self.run_node(body, stdin))
        return "".join(outputs)

    def _call_function(self, name: str, arguments: list[str] | None, stdin: str | None) -> str:
        self._uncalled.pop(name, None)
        self._running.add(name)
        self.spend(commands=self._functions[name].descendant_count // 50)
        with self.arguments(arguments):
            output = self.run_node(self._functions[name], stdin)
        self._running.discard(name)
        return output


def _may_not_run(node: "Node") -> bool:
    while (parent := node.parent) is not None and parent.type != "command":
        if parent.type in _BRANCHES or (parent.type == "list" and parent.start_byte != node.start_byte):
            return True
        node = parent
    return False


def _stages(node: "Node") -> list[_Stage]:
    """A chain in source order. The grammar nests it to the left, and hangs a redirect on all that comes before."""
    stages: list[_Stage] = []
    waiting, piped = [node], False
    while waiting:
        node = waiting.pop()
        kind = node.type
        if kind in _CHAINS:
            waiting += reversed(node.children)
        elif kind in ("|", "|&"):
            piped = True
        elif kind in _REDIRECTS:
            if not stages:
                stages.append(_Stage(None, False))
            stages[-1].redirects.append(node)
        elif node.is_named:
            stages.append(_Stage(node, piped))
            piped = False
    return stages
