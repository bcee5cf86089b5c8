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
    out: list[str] = []
    nesting: list[str] = []  # the open quotes and brackets; `((` is arithmetic, and takes two places
    waiting: list[tuple[int, str]] = []
    code: list[str] = []
    position, piped = 0, False
    in_code, in_quotes = re.compile(_IN_CODE), re.compile(_IN_QUOTES)
    while match := (in_quotes if nesting[-1:] == ['"'] else in_code).search(text, position):
        before, token, position = text[position : match.start()], match[0], match.end()
        quoted = nesting[-1:] == ['"']
        if before:
            out.append(before)
        code.append(("" if quoted else before) + ("'" if token.endswith("'") else token))
        if token == "\\\n":
            continue
        if token == "#" and (not out or (out[-1][-1] in " \t\n;&|(" and out[-1][:-1] != "\\")):
            end = text.find("\n", position)
            position = len(text) if end < 0 else end
            continue
        if token in ("#", "{"):
            token = "'#'" if token == "#" else "''{"
        elif token[0] == "\\" and not quoted and (token[1].isalnum() or token[1] in "/._-"):
            token = token[1]
        elif token == '"' and quoted:
            nesting.pop()
        elif token in ('"', "(", "$("):
            nesting.append(token)
        elif token in ("((", "$(("):
            nesting += ["((", "(("]
        elif token == ")":
            piped = piped and bool(nesting)  # else it ends a pattern of `case`
            del nesting[-1:]
        elif token == "|":
            piped = True
        elif token == "$":
            token = "\\$"
        elif token[0] == "$" and token[1:].isidentifier():
            token = f"${{{token[1:]}}}"
        elif token == "<>":
            token = ">"
        elif token.startswith("<<") and token != "<<<" and nesting[-1:] != ["(("]:
            waiting.append((len(documents), token))
            token = f"< {DOCUMENT}{len(documents)} "
            documents.append(Document("", False))
        elif token == "\n":
            for number, opening in waiting:
                documents[number], position = _document(text, position, opening, bool(nesting))
            waiting.clear()
            line_end = "".join(out[-3:]).rpartition("\n")[2].rstrip()
            closes = piped and bool(line_end) and not line_end.endswith(_OPEN_ENDED)
            token = " ;\n " if closes else "\n "
            piped = piped and line_end.endswith("|")
        out.append(token)
    _check_complexity("".join(code) + text[position:])
    return "".join(out) + text[position:]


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
