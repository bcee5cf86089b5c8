"""Small phrases that the reports share, and making others' text safe to show."""

import json
import re
import time

# Controls, line separators, bidi and other invisible formatting, lone surrogates, and tag characters.
_HIDDEN = re.compile(
    "[\x00-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ud800-\udfff\ufeff\ufff9-\ufffb"
    "\U000e0000-\U000e007f]"
)
_SPANS = ((86400, "d"), (3600, "h"), (60, "min"))


def visible(text: str, *, multiline: bool = False) -> str:
    """Text with each character that would act, or hide, spelled out as an escape."""
    kept = "\n\t" if multiline else ""
    return _HIDDEN.sub(lambda found: found[0] if found[0] in kept else ascii(found[0])[1:-1], text)


def without_formulas(cell: str, separators: str) -> str:
    """With an apostrophe before whatever a spreadsheet would compute. It may cut at a separator, even inside quotes."""
    return re.sub(rf"""(^|[{separators}])(?=[\s"']*+[-=+@－＝＋＠])""", r"\1'", cell)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=repr)


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def one_line(text: str) -> str:
    return " ".join(text.split())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def place(source: str, line: int) -> str:
    name = "<stdin>" if source == "-" else source
    return f"{name}:{line}" if line else name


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
