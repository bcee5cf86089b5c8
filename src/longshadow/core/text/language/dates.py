"""Calendar days, however they are written, as terms that compare equal."""

from longshadow.core.text.patterns import compiled
from longshadow.core.text.sieve import Sieve

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_NUMERIC = r"(?<!\d)(?:\d{4}[-/年])(\d\d?)[-/月](\d\d?)(?!\d)|(?<![\d年])(\d\d?)月(\d\d?)[日号]"
_MONTH_FIRST = rf"(?i)\b{_MONTH}\.? (?:the )?{_DAY}\b"
_DAY_FIRST = rf"(?i)\b{_DAY}(?: (?:to|and|until) (?:the )?{_DAY})? (?:of )?{_MONTH}"
_DATES = Sieve(_NUMERIC, _MONTH_FIRST, _DAY_FIRST)


def date_terms(text: str) -> set[str]:
    if not compiled(r"\d").search(text) or len(_DATES.ruled_out(text)) == len(_DATES.patterns):
        return set()
    days = {(int(m[1] or m[3]), int(m[2] or m[4])) for m in compiled(_NUMERIC).finditer(text)}
    days |= {(_number(month), int(day)) for month, day in compiled(_MONTH_FIRST).findall(text)}
    for first, second, month in compiled(_DAY_FIRST).findall(text):
        days |= {(_number(month), int(day)) for day in (first, second) if day}
    return {f"day:{month}-{day}" for month, day in days}


def _number(month: str) -> int:
    return _MONTHS.index(month.casefold()) + 1 if month.casefold() in _MONTHS else 0
