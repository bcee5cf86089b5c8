"""What templates use to show others' text, times and numbers."""

import re
import time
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
_SPANS = ((86400, "d"), (3600, "h"), (60, "min"))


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
    return spelled_out(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def highlighted(text: str) -> Markup:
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


def utc(seconds: float, form: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    try:
        return time.strftime(form, time.gmtime(seconds))
    except (ValueError, OverflowError, OSError):  # an agent may report any number as a time
        return "?"


def span(seconds: float) -> str:
    return next(
        (f"{seconds // size:.0f} {unit}" for size, unit in _SPANS if seconds >= size), f"{max(seconds, 0):.0f} s"
    )


def ago(seconds: float) -> str:
    passed = time.time() - seconds
    return f"{span(passed)} ago" if passed >= 60 else "just now"


def number(value: float) -> str:
    return f"{value:,.0f}"


def short(value: float) -> str:
    """For an axis."""
    return next((f"{value / size:g}{unit}" for size, unit in ((1e6, "M"), (1e3, "k")) if value >= size), f"{value:g}")


def percent(value: float | None) -> str:
    return "–" if value is None else f"{value:.1%}" if 0 < value < 0.1 or 0.99 < value < 1 else f"{value:.0%}"
