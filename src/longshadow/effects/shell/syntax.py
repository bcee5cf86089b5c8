"""Shell text to a syntax tree, around the places where tree-sitter-bash and bash disagree.

The grammar misreads, often without an error, a here-document followed by `;` or by another, a word continued
over a line break, a line that starts with a backslash, and the line after a long pipeline. `mend` rewrites each
into a form that means the same to bash.
"""

import re
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

DOCUMENT = "\ue002"
"""Starts the file name that stands for a here-document; its number follows."""

_IN_CODE = re.compile(
    r"""\\.|\$'(?:[^'\\]|\\.)*+'|'[^']*+'|"|\$?\(\([^()\n]*+\)\)|\$\{[^{}"'`$\n]*+\}|[()\n]|\|\|?|<<<|<>"""
    r"""|(?<![^\s;&|(])\#[^\n]*+|<<-?[ \t]*+(?:[^\s;&|<>()'"]|'[^'\n]*+'|"[^"\n]*+")++""",
    re.DOTALL,
)
_IN_QUOTES = re.compile(r'\\.|"|\$\((?!\()|\$(?=\s)', re.DOTALL)
_OPEN_ENDED = ("|", "&", ";", "(", "{", " do", ";do", " then", ";then", " else", " in")
_KEYWORDS = ("if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac", "{", "}", "!", "|")
_local = threading.local()


class Document(NamedTuple):
    text: str
    expands: bool


def parse(text: str) -> "Node":
    if not hasattr(_local, "parser"):  # a parser serves one thread, and plain commands never need one
        import tree_sitter
        import tree_sitter_bash

        _local.parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    root: Node = _local.parser.parse(text.encode(errors="replace")).root_node
    return root


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def mend(text: str, documents: list[Document]) -> str:
    """The text without comments and continued lines, its here-documents moved to `documents`."""
    out: list[str] = []
    nesting: list[str] = []
    waiting: list[tuple[int, str]] = []
    position, piped = 0, False
    while match := (_IN_QUOTES if nesting[-1:] == ['"'] else _IN_CODE).search(text, position):
        if match.start() > position:
            out.append(text[position : match.start()])
        token, position = match[0], match.end()
        if token == "\\\n" or token[0] == "#":
            continue
        if token == '"' and nesting[-1:] == ['"']:
            nesting.pop()
        elif token in ('"', "(", "$("):
            nesting.append(token)
        elif token == ")":
            piped = piped and bool(nesting)  # else it ends a pattern of `case`
            del nesting[-1:]
        elif token == "|":
            piped = True
        elif token == "$":
            token = "\\$"
        elif token == "<>":
            token = ">"
        elif token.startswith("<<") and token != "<<<":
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
            if text.startswith("\\", position) and text[position + 1 : position + 2].isalpha():
                token += "''"
        out.append(token)
    return "".join(out) + text[position:]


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
