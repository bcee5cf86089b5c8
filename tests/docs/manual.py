"""The READMEs and docs/, as a Markdown parser reads them."""

import re
from functools import cache
from math import inf
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted(path.relative_to(ROOT).as_posix() for path in (*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")))


class Block(NamedTuple):
    page: str
    line: int
    language: str
    text: str
    after: tuple[str, ...] = ()
    """The anchors of the headings above it."""

    @property
    def place(self):
        return f"{self.page}:{self.line}"


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def blocks(page):
    code = (token for token in _tokens(page) if token.type in ("fence", "code_block"))
    return [
        Block(page, token.map[0] + 1, token.info.strip(), token.content, anchors(page, token.map[0])) for token in code
    ]


def code_spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    return [
        token.attrs.get("href") or token.attrs["src"] for token in _inline(page) if token.type in ("link_open", "image")
    ]


def anchors(page, before_line=inf):
    """As GitHub makes them from the headings."""
    tokens, found = _tokens(page), []
    for at, token in enumerate(tokens):
        if token.type == "heading_open" and token.map[0] < before_line:
            title = "".join(child.content for child in tokens[at + 1].children)
            found.append(re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-"))
    return tuple(f"{name}-{n}" if (n := found[:at].count(name)) else name for at, name in enumerate(found))
