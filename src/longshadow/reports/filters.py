"""What templates use to show others' text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, urlencode

from markupsafe import Markup, escape

from longshadow.core.model.verdicts import Finding
from longshadow.reports.wording import as_text

_UNUSUAL = re.compile(r"[^ -~\n\t]")
# Unicode counts these as letters, marks or symbols, yet they leave no ink.
_INKLESS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def spelled_out(text: str, form: str = "‹U+{:04X}›") -> str:
    """With each character that would hide, or reorder its neighbours, named. Joiners too: a decision hangs on it."""

    def shown(found: re.Match[str]) -> str:
        char, at = found[0], found.start()
        if char == "\r" and text.startswith("\n", at + 1):
            return ""
        is_emoji_style = char == "\ufe0f" and at > 0 and unicodedata.category(text[at - 1]) == "So"
        has_ink = (char.isprintable() and not _INKLESS.match(char)) or unicodedata.category(char) == "Zs"
        return char if has_ink or is_emoji_style else form.format(ord(char))

    return _UNUSUAL.sub(shown, text)


def finalize(value: Any) -> Any:
    """Every value passes here on its way into a page, so no template can forget."""
    if not isinstance(value, str) or isinstance(value, Markup) or (value.isascii() and value.isprintable()):
        return value
    return spelled_out(value)


def highlighted(text: str) -> str:
    if not _UNUSUAL.search(text):
        return text  # the template escapes it, which is quicker
    return Markup(spelled_out(str(escape(text)), '<mark class="unseen" title="A hidden character">U+{:04X}</mark>'))


def pairs(arguments: Any) -> list[tuple[str, str]]:
    named = arguments if isinstance(arguments, dict) else {} if arguments is None else {"input": arguments}
    return [(str(name), as_text(value)) for name, value in named.items()]


def without_repeats(findings: Iterable[Finding]) -> Iterator[tuple[Finding, str]]:
    """Findings often open with the same sentence, which is then given once for a run of them."""
    previous = ""
    for finding in findings:
        first, _, rest = finding.message.partition(". ")
        yield finding, rest if rest and first == previous else finding.message
        previous = first


def opening(text: str, chars: int, lines: int) -> str:
    return "\n".join(text[:chars].split("\n")[:lines])


def url(path: str, fragment: str = "", /, **query: object) -> str:
    """Empty values are left out, but for an id: a session may have the empty one."""
    given = {name: value for name, value in query.items() if value or name == "id"}
    encoded = urlencode(given, quote_via=quote, errors="replace")
    return path + (f"?{encoded}" if encoded else "") + (f"#{fragment}" if fragment else "")
