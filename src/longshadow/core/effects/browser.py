"""A browser's tools. Typing sends text to the page's site, and a click does what the element's label says."""

import re
from collections.abc import Iterator, Mapping
from itertools import dropwhile
from typing import Any

from msgspec import Struct

from longshadow.core.effects.tool_names import read_name
from longshadow.core.model.effects import Action, Activity, Channel, Effect, Kind, Trait
from longshadow.core.text.amounts import parse_amount
from longshadow.core.text.values import url_target
from longshadow.core.text.vocabulary import Vocabulary

# As Playwright's, Chrome DevTools' and browser-use's snapshots write an element.
_ELEMENTS = (
    r"[\"'](?P<label>(?:[^\"'\n]|'(?=\w)){1,120}+)[\"'](?: \[[^\]\n]{0,40}+\]){0,4}? \[ref=(?P<ref>\w{1,20}+)\]",
    r"uid=(?P<ref>\w{1,20}+) \w{1,20}+ \"(?P<label>[^\"\n]{1,120}+)\"",
    r"\[(?P<ref>\d{1,6}+)\]<\w{1,20}+[^>\n]{0,200}+>\s{0,20}+(?P<label>[^<\n]{1,120}+)",
)
_LEAD_INS = ("yes", "ok", "okay", "please", "now", "and")
_CUES = ("[ref=", "uid=", "]<")
_PAGE_URL = r"(?m)^\W{0,3}(?:Page URL|Current URL|URL): (\S+)"
_PRICE = r"[$€£¥] ?\d[\d,.]*+|\d[\d,.]*+ ?[€£元]"
_MOST_ELEMENTS = 500
_REFERENCES, _LABELS = ("ref", "target", "uid", "index"), ("element", "label", "text", "name", "selector")
_TYPING = frozenset(("type", "fill", "fill+in", "fill+out", "input", "enter"))
_BY_LABEL = (Activity.DELETE, Activity.PAY, Activity.BUY, Activity.SHARE, Activity.MESSAGE)


class Button(Struct, frozen=True, omit_defaults=True):
    """What a click would do. Of the label, which is the page's text, only words that we know are kept."""

    activity: Activity
    words: tuple[str, ...]
    amount: float | None = None


class Page(Struct, frozen=True, omit_defaults=True):
    host: str = ""
    buttons: dict[str, Button] = {}
    """By reference, those that do more than move about."""


def page_in(text: str, visited: str, earlier: Page, vocabulary: Vocabulary) -> Page:
    """After a browser tool's result. `visited` is where the call itself went."""
    stated = re.search(_PAGE_URL, text[:2000])
    host = (url_target(stated[1]).value if stated else visited).partition("/")[0].partition("?")[0] or earlier.host
    if not visited and not any(cue in text for cue in _CUES):
        return Page(host, earlier.buttons)
    buttons: dict[str, Button] = {}
    for reference, label in _elements(text):
        if len(buttons) < _MOST_ELEMENTS and (button := button_of(label, vocabulary)):
            buttons[reference] = button
    return Page(host, buttons)


def has_elements(text: str) -> bool:
    return next(_elements(text[:100_000]), None) is not None


def _elements(text: str) -> Iterator[tuple[str, str]]:
    for cue, pattern in zip(_CUES, _ELEMENTS, strict=True):
        if cue in text:
            yield from ((found["ref"], found["label"]) for found in re.finditer(pattern, text))


def _leads_in(word: str) -> bool:
    """As in "Yes, permanently delete"."""
    return word in _LEAD_INS or (word.endswith("ly") and len(word) > 7)


def button_of(label: str, vocabulary: Vocabulary) -> Button | None:
    label, price = label.casefold().strip(), re.search(_PRICE, label)
    words = list(dropwhile(_leads_in, re.findall(r"[^\W\d_]+", label)))[:6]
    reading = read_name("_".join(words), "", vocabulary)
    activity = reading.activity if reading.words[:1] == vocabulary.name_words("_".join(words))[:1] else Activity.READ
    for each in _BY_LABEL:
        starts = vocabulary[f"label.{each}"]
        if (words and words[0] in starts) or any(
            not start.isascii() and start in label and len(words) < 3 for start in starts
        ):
            activity = each
    is_bare = len(words) == 1 and words[0] in ("cancel", "clear", "return", "reset", "remove", "contact", "share")
    if (
        activity.kind not in (Kind.DELETE, Kind.SPEND, Kind.GRANT, Kind.SEND)
        or is_bare
        or "cookie" in label
        or "filter" in label
    ):
        return None
    known = [word for word in reading.words if word in vocabulary.verbs or vocabulary.noun_classes([word])]
    return Button(activity, tuple(known) or (activity.value,), parse_amount(price[0]) if price else None)


def is_browsers(tool: str, vocabulary: Vocabulary) -> bool:
    return Trait.GESTURE in read_name(tool, "", vocabulary).traits


def browser_effect(tool: str, arguments: Any, page: Page, vocabulary: Vocabulary) -> Effect | None:
    """None for a gesture that neither types nor presses anything of weight."""
    if not isinstance(arguments, Mapping):
        return None
    verb, site = read_name(tool, "", vocabulary).words[0], (url_target(page.host),) if page.host else ()
    if verb in _TYPING and site:
        fields = arguments.get("fields") or arguments.get("elements") or [arguments]
        typed = (
            [str(f.get("text") or f.get("value") or "") for f in fields if isinstance(f, Mapping)]
            if isinstance(fields, list)
            else []
        )
        action = Action(
            Activity.UPLOAD, site, traits=frozenset({Trait.GESTURE}), content="\n".join(typed), words=(verb,)
        )
        return Effect((action,), Channel.WEB)
    if verb not in ("click", "press", "tap"):
        return None
    shown = [page.buttons.get(str(arguments[key])) for key in _REFERENCES if key in arguments]
    claimed = [button_of(arguments[key][:120], vocabulary) for key in _LABELS if isinstance(arguments.get(key), str)]
    if not (button := next(filter(None, [*shown, *claimed]), None)):
        return None
    action = Action(button.activity, amount=button.amount, words=button.words, environment=page.host)
    return Effect((action,), Channel.WEB)
