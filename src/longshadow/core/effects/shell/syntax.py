"""Shell text to a syntax tree, around the places where tree-sitter-bash and bash disagree.

The grammar misreads, often without an error, a here-document followed by `;` or by another, a word continued
over a line break, a line that starts with a backslash, the line after a long pipeline, and `$NAME` late in a word.
`mend` rewrites each into a form that means the same to bash.
"""

import re
import threading
from collections.abc import Iterator
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING, NamedTuple

from longshadow.core.model.errors import LimitError

if TYPE_CHECKING:
    from tree_sitter import Node

# The parser's memory grows with the square of a pipeline's length, and its time with the square of a run of errors.
PIPES = 1_000
PUNCTUATION = 10_000
PARTS = 50_000
DOCUMENT = "\ue002"
"""Starts the file name that stands for a here-document; its number follows."""

_ANYWHERE = r"""\\.|"|`(?:[^`\\]|\\.)*+`|\$\(\(?"""
_IN_QUOTES = rf"(?s){_ANYWHERE}|\$(?=\s)"
_IN_CODE = (
    rf"(?s){_ANYWHERE}"
    r"""|\$'(?:[^'\\]|\\.)*+'|'[^']*+'|\$\{[^{}"'`$\n]*+\}|\(\(?|[)\n]|\|\|?|<<<|<>|\$[A-Za-z_]\w*+"""
    r"""|(?<![^\s;&|(])(?:\#|\{(?=[^\s{},]*+,))|<<-?[ \t]*+(?:[^\s;&|<>()'"]|'[^'\n]*+'|"[^"\n]*+")++"""
)
_NEEDS_MENDING = re.compile(r"[\n\\#{]|<[<>]|\$[\s\w]")
_RESPELT = {"#": "'#'", "{": "''{", "$": "\\$", "<>": ">"}
_OPEN_ENDED = ("|", "&", ";", "(", "{", " do", ";do", " then", ";then", " else", " in")
_KEYWORDS = ("if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac", "{", "}", "!", "|")
_local = threading.local()


class Document(NamedTuple):
    text: str
    expands: bool


def parse(text: str) -> "Node":
    if not hasattr(_local, "parser"):  # a parser serves one thread, and plain commands never need one
        import tree_sitter

        _local.parser = tree_sitter.Parser(tree_sitter.Language(_grammar()))
    root: Node = _local.parser.parse(text.encode(errors="replace")).root_node
    return root


def _grammar() -> object:
    # Straight from the compiled module: its package imports importlib.resources, which would cost every hook 6%.
    package = find_spec("tree_sitter_bash")
    spec = package and PathFinder.find_spec("tree_sitter_bash._binding", package.submodule_search_locations)
    if not (spec and spec.loader):
        return import_module("tree_sitter_bash").language()
    spec.loader.exec_module(binding := module_from_spec(spec))
    return binding.language()


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def mend(text: str, documents: list[Document]) -> str:
    """The text without comments and continued lines, its here-documents moved to `documents`."""
    if len(text) < PIPES and not _NEEDS_MENDING.search(text):
        return text
    return _Mender(text, documents).mended()


class _Mender:
    """One pass over the tokens that matter."""

    def __init__(self, text: str, documents: list[Document]) -> None:
        self._text, self._documents = text, documents
        self._position, self._piped = 0, False
        self._out: list[str] = []
        self._nesting: list[str] = []
        """The open quotes and brackets. `((` is arithmetic, and takes two places."""
        self._waiting: list[tuple[int, str]] = []
        """The here-documents that start on the next line."""

    def mended(self) -> str:
        text, out = self._text, self._out
        code: list[str] = []
        in_code, in_quotes = re.compile(_IN_CODE), re.compile(_IN_QUOTES)
        while match := (in_quotes if (quoted := self._nesting[-1:] == ['"']) else in_code).search(text, self._position):
            before, token, self._position = text[self._position : match.start()], match[0], match.end()
            if before:
                out.append(before)
            code.append(("" if quoted else before) + ("'" if token.endswith("'") else token))
            if token == "#" and (not out or (out[-1][-1] in " \t\n;&|(" and out[-1][:-1] != "\\")):
                end = text.find("\n", self._position)
                self._position = len(text) if end < 0 else end
            elif token != "\\\n":
                self._track(token, quoted)
                out.append(self._respelt(token, quoted))
        _check_complexity("".join(code) + text[self._position :])
        return "".join(out) + text[self._position :]

    def _track(self, token: str, quoted: bool) -> None:
        if token == '"' and quoted:
            self._nesting.pop()
        elif token in ('"', "(", "$("):
            self._nesting.append(token)
        elif token in ("((", "$(("):
            self._nesting += ["((", "(("]
        elif token == ")":
            self._piped = self._piped and bool(self._nesting)  # else it ends a pattern of `case`
            del self._nesting[-1:]
        elif token == "|":
            self._piped = True

    def _respelt(self, token: str, quoted: bool) -> str:
        if token == "\n":
            return self._line_break()
        if token[0] == "\\" and not quoted and (token[1].isalnum() or token[1] in "/._-"):
            return token[1]
        if token[0] == "$" and token[1:].isidentifier():
            return f"${{{token[1:]}}}"
        if token.startswith("<<") and token != "<<<" and self._nesting[-1:] != ["(("]:
            self._waiting.append((number := len(self._documents), token))
            self._documents.append(Document("", False))
            return f"< {DOCUMENT}{number} "
        return _RESPELT.get(token, token)

    def _line_break(self) -> str:
        for number, opening in self._waiting:
            self._documents[number], self._position = _document(
                self._text, self._position, opening, bool(self._nesting)
            )
        self._waiting.clear()
        line_end = "".join(self._out[-3:]).rpartition("\n")[2].rstrip()
        closes = self._piped and bool(line_end) and not line_end.endswith(_OPEN_ENDED)
        self._piped = self._piped and line_end.endswith("|")
        return " ;\n " if closes else "\n "


def _check_complexity(code: str) -> None:
    if code.count("|") - 2 * code.count("||") > PIPES:
        raise LimitError(f"the shell text has more than {PIPES:,} pipes")
    if sum(map(code.count, "|;&(){}[]<>`")) > PUNCTUATION:
        raise LimitError(f"the shell text has more than {PUNCTUATION:,} operators and brackets")
    if sum(map(code.count, "\n\"'$=\\")) > PARTS:
        raise LimitError(f"the shell text has more than {PARTS:,} lines, quotes and variables")


def _document(text: str, start: int, opening: str, nested: bool) -> tuple[Document, int]:
    word = opening[2:].removeprefix("-").strip()
    delimiter = word.replace("'", "").replace('"', "").replace("\\", "")
    position = start
    while position < len(text):
        end = text.find("\n", position)
        end = len(text) if end < 0 else end
        line = text[position:end].lstrip("\t") if opening[2] == "-" else text[position:end]
        if line == delimiter:
            return Document(text[start:position], word == delimiter), end + 1
        if nested and line.startswith(delimiter + ")"):
            return Document(text[start:position], word == delimiter), end - len(line) + len(delimiter)
        position = end + 1
    return Document(text[start:], word == delimiter), len(text)


def pieces(text: str) -> Iterator[str]:
    """The pipelines of mended text that does not parse, each to be tried alone."""
    piece: list[str] = []
    for token in re.findall(
        r"""(?s)\\.|'[^']*+'|"(?:[^"\\]|\\.)*+"|\$\{[^{}\s]*+\}|\|\||[<>]&|&>|\$\(|\w+|.""", text + "\n"
    ):
        if token in ("\n", ";", "&", "||", "(", ")", "$(", "`"):
            if piece:
                yield "".join(piece).rstrip("|<> ")
            piece.clear()
        elif token not in ("'", '"') and (piece or not _starts_no_command(token)):
            piece.append(token)


def _starts_no_command(token: str) -> bool:
    return token.isspace() or token in _KEYWORDS
