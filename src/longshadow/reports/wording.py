"""Small phrases that the reports share, and making others' text safe to show."""

import json
import re

# Controls, line separators, bidi and other invisible formatting, lone surrogates, and tag characters.
_HIDDEN = re.compile(
    "[\x00-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ud800-\udfff\ufeff\ufff9-\ufffb"
    "\U000e0000-\U000e007f]"
)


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
