"""Sums of money as tools and people write them, and the units that they come in."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from longshadow.core.text.values import plain_text

UNITS = {"whole": 1.0, "cents": 0.01, "micros": 1e-6, "thousands": 1000.0}
MULTIPLES = {
    word: 10**power
    for power, words in {
        2: "hundred",
        3: "k thousand grand mil tausend mille 千",
        4: "万 萬 만",
        5: "lakh lakhs",
        6: "m mm mn mio million millions millionen millones milhões",
        7: "crore crores",
        8: "亿 億 억",
        9: "b bn billion billions",
    }.items()
    for word in words.split()
}
_CURRENCY_WORDS = "dollar euro pound buck yuan yen rupee franc peso 元 块 円 원 total each only"
_NUMBER = re.compile(r"(?:0(?=\d))*+(\.?\d(?:[\d,.]|[ '_](?=\d{3})){0,30})(?:[eE]([+-]?\d\d?))?")
_WORD = re.compile(r"[千万萬亿億만억元块円원]|[^\W\d_]+")
_NAMES_SUM = r"(?i)amount|total|price|cost|sum|value|fee"
_NAMES_CURRENCY = r"(?i)currency|ccy|asset|coin|symbol|ticker|denom|crypto|(?<![a-z])units?$"
_LONGEST_TICKER = 10
_SAYS_UNIT = (
    r"(?i)\bin (?:\w+ )?(cents|pence|centavos|micros|thousands)\b|\((cents|micros)\)|"
    r"\b(?:smallest|minor|lowest) (?:currency |monetary )?(units?|denomination)\b|单位[为是:：]?(分)"
)


def parse_amount(value: object) -> float | None:
    """As in 1200.5, "$1,200.50", "1.200,50 EUR", "1.5 million" or "5万元". None if any part of it cannot be read."""
    if isinstance(value, int | float):
        return abs(float(value)) if abs(value) < 1e300 and math.isfinite(value) else None
    text = plain_text(str(value)[:200])
    if not (match := _NUMBER.search(text)):
        return None
    digits = re.sub(r"[ '_]", "", match[1]).rstrip(",.")
    if re.search(r",\d\d?$", digits) or digits.count(".") > 1:
        digits = digits.replace(".", "").replace(",", ".")
    try:
        amount = float(f"{digits.replace(',', '')}e{match[2] or 0}")
    except ValueError:
        return None
    rest = text[match.end() :]
    for word in _WORD.findall(rest):
        if word.lower() in MULTIPLES:
            amount *= MULTIPLES[word.lower()]
        elif word.lower().removesuffix("s") == "cent":
            amount /= 100
        elif not (len(word) == 3 and word.isascii()) and word.lower().removesuffix("s") not in _CURRENCY_WORDS.split():
            return None
    return None if any(map(str.isdigit, rest)) else amount


def currencies_in(arguments: Iterable[tuple[tuple[str, ...], object]]) -> set[str]:
    """Whatever a call's arguments say about the currency: a field for it, or the words and signs beside an amount."""
    found = set()
    for keys, value in arguments:
        name, text = "".join(keys[-1:]), plain_text(str(value)).strip()
        # A longer `token` is a credential, which may differ from call to call.
        if re.search(_NAMES_CURRENCY, name) or (name.lower() == "token" and len(text) <= _LONGEST_TICKER):
            found.add(text)
        elif re.search(_NAMES_SUM, name) and parse_amount(value) is not None:
            beside = re.findall(r"[^\W\d_]+|[^\w\s.,'+-]", _NUMBER.sub(" ", text)) if isinstance(value, str) else []
            in_name = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", re.sub(_NAMES_SUM, " ", name))
            found |= {*(word for word in beside if word.lower() not in MULTIPLES), *(w for w in in_name if len(w) == 3)}
    return found - {""}


def as_sum(amount: float) -> str:
    """With two decimals, or as many more as it has: 120.50, 0.004."""
    if 0 < abs(amount) < 1e-12:
        return f"{amount:g}"
    decimals = min(12, 15 - len(f"{abs(amount):.0f}"))  # a float holds no more digits
    whole, _, fraction = f"{amount:,.{max(decimals, 2)}f}".partition(".")
    return f"{whole}.{fraction.rstrip('0'):0<2}"


def unit_in(text: str) -> float:
    """What one of a tool's units is worth, where some words say so. Otherwise 0."""
    if not (found := re.search(_SAYS_UNIT, text[:5000])):
        return 0.0
    return UNITS.get(next(filter(None, found.groups())).lower(), UNITS["cents"])


def declared_unit(description: str, schema: Mapping[str, Any]) -> float:
    properties = schema.get("properties")
    about_sums = [
        str(spec.get("description", ""))
        for name, spec in (properties.items() if isinstance(properties, dict) else ())
        if isinstance(spec, dict) and re.search(_NAMES_SUM, name)
    ]
    return next(filter(None, map(unit_in, [*about_sums, description])), 0.0)
