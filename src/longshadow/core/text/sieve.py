"""One pass of a compiled matcher, which rules out most of many slow patterns before any of them is run.

RE2 is given a looser form of each pattern, which matches wherever the pattern itself does. So a sieve only ever saves
time: what is found is always found by the pattern.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from longshadow.core.text.patterns import compiled

_SHORTEST = 200
"""Below this a pass saves nothing, and each lets go of the interpreter's lock."""
_WORTH_BUILDING = 50_000
"""Characters. A process that reads fewer, as a hook's own does, is quicker without the import and the compiling."""
_MOST_COPIES = 12
_ASCII = "".join(map(chr, range(128)))
_BEYOND_ASCII = r"\x{80}-\x{10ffff}"
_FOLDED = {"i": "İı", "k": "\u212a", "s": "ſ"}
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w", "NOT_DIGIT": r"\D", "NOT_SPACE": r"\S", "NOT_WORD": r"\W"}
NOTHING: frozenset[str] = frozenset()


class Sieve:
    def __init__(self, *patterns: str) -> None:
        self.patterns, self._all, self._met = patterns, frozenset(patterns), 0

    def ruled_out(self, text: str) -> frozenset[str]:
        """Patterns that match nowhere in the text, nor in any part of it."""
        if len(text) < _SHORTEST:
            return NOTHING
        self._met += len(text)
        return self.scan(text) if self._met >= _WORTH_BUILDING else NOTHING

    def scan(self, text: str) -> frozenset[str]:
        found, last = self._match(text.encode(errors="surrogatepass")) or (), len(self.patterns)
        if last not in found:  # RE2 reports a failure as no match, so the last pattern is one that always does
            return NOTHING
        return self._all.difference(self.patterns[at] for at in found if at != last)

    @cached_property
    def _match(self) -> Callable[[bytes], list[int] | None]:
        import re2

        options = re2.Options()
        options.log_errors = False
        matcher = re2.Set.SearchSet(options)
        for tree in map(_parser.parse, self.patterns):
            matcher.Add(_loosened(tree, bool(tree.state.flags & re.IGNORECASE)))
        matcher.Add(r"\z")
        matcher.Compile()
        return matcher.Match  # type: ignore[no-any-return]


_sieve_for = cache(Sieve)


def search(pattern: str, text: str) -> re.Match[str] | None:
    """For a pattern that is slow to fail."""
    return None if _sieve_for(pattern).ruled_out(text) else compiled(pattern).search(text)


def _loosened(nodes: Iterable[tuple[Any, Any]], any_case: bool) -> str:
    return "".join(_node(str(kind), value, any_case) for kind, value in nodes)


def _node(kind: str, value: Any, any_case: bool) -> str:
    match kind:
        case "LITERAL":
            return _literal(chr(value), any_case)
        case "NOT_LITERAL":
            return _one_of([("NEGATE", None), ("LITERAL", value)], any_case)
        case "IN":
            return _one_of([(str(name), member) for name, member in value], any_case)
        case "ANY":
            return "(?s:.)"
        case "AT" | "ASSERT" | "ASSERT_NOT":
            return ""
        case "BRANCH":
            return f"(?:{'|'.join(_loosened(branch, any_case) for branch in value[1])})"
        case "SUBPATTERN":
            return _loosened(value[3], any_case or bool(value[1] & re.IGNORECASE))
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, repeated = value  # long counts would multiply the matcher's states
            return f"(?:{_loosened(repeated, any_case)}){{{min(least, _MOST_COPIES)},{most if most <= 4 else ''}}}"
    return "(?s:.*)"


def _literal(character: str, any_case: bool) -> str:
    if not any_case or character.lower() == character.upper():
        return _escaped(character)
    return f"[{_escaped(_cases(character))}]" if character.isascii() else "(?s:.)"


def _one_of(members: list[tuple[str, Any]], any_case: bool) -> str:
    """Exact within ASCII. Beyond it, all or nothing."""
    held, is_wide, is_negated = "", False, members[0][0] == "NEGATE"
    for name, member in members[is_negated:]:
        if name == "CATEGORY":
            held, is_wide = held + "".join(re.findall(_CATEGORIES[str(member).partition("_")[2]], _ASCII)), True
        else:
            first, last = member if name == "RANGE" else (member, member)
            held, is_wide = held + _ASCII[first : last + 1], is_wide or last >= len(_ASCII)
    if is_negated:
        return f"[^{_escaped(held)}]" if held else "(?s:.)"
    if any_case:
        held = "".join(map(_cases, held + "".join(_FOLDED) * is_wide))
    return f"[{_escaped(held)}{_BEYOND_ASCII * is_wide}]"


def _cases(letter: str) -> str:
    return letter + letter.swapcase() + _FOLDED.get(letter.lower(), "")


def _escaped(characters: str) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in dict.fromkeys(characters))
