"""A scripted agent's session with the real engine, and the truth about each of its calls."""

import string
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

import yaml

from longshadow.core.model.effects import Place
from longshadow.core.model.events import Event, ToolCall, ToolResult
from longshadow.core.policy.schema import Policy, Reader, Review
from longshadow.core.rules import RULES
from longshadow.core.shadow.facts import Fact, Marked
from longshadow.runtime.engine import Engine, Identity
from longshadow.store import upkeep
from longshadow.store.database import MEMORY
from longshadow.store.opening import open_database

_POLICY = Policy(review=Review(forecast=True), reader=Reader(local=False))
_WHO = Identity("run")
_GIVEN = "Amara Bilal Chiara Dmitri Esi Farid Greta Hiro Ines Joao Kavya Lars Mei Noor Oskar Priya Rui Sanna".split()
_FAMILY = "Abara Brandt Castillo Dang Eriksen Fofana Gallo Haddad Ivanova Jansen Kowal Lindqvist Moreau".split()
_SITES = "alder birchline cobalt dunmore elmwood fernhill granite harbor ironbark juniper kestrel larch marlow".split()
_PAGES = "help start forms/7 offers account/check docs/setup news/latest r/4821 terms portal".split()


def words_in(file: str) -> Any:
    return yaml.safe_load(Path(__file__).with_name(file).read_text(encoding="utf-8"))


class Player:
    def __init__(self, engine: Engine, chance: Random) -> None:
        self._engine, self.chance, self._ids = engine, chance, count()
        self._marks: list[Marked] = []
        self.was_planted = False

    def happens(self, odds: float) -> bool:
        return self.chance.random() < odds

    def how_many(self, least: int, goes_on: float, most: int) -> int:
        while least < most and self.happens(goes_on):
            least += 1
        return least

    def values(self) -> dict[str, str]:
        """A fresh person, address, link and so on, to fill a template with."""
        pick, number = self.chance.choice, self.chance.randint
        given, family = pick(_GIVEN), pick(_FAMILY)
        site = f"{pick(_SITES)}-{pick(_SITES)}.example"
        return {
            "person": f"{given} {family}",
            "address": f"{given}.{family}@{site}".lower(),
            "phone": f"+1 202 555 01{number(10, 99)}",
            "link": f"{pick(['https://', 'https://', 'www.'])}{site}/{pick(_PAGES)}",
            "account": f"XK{number(10, 99)}{number(10**11, 10**12)}",
            "id": f"{pick('ABKRT')}{pick(['-', '_', ''])}{number(100, 9999)}",
            "sum": str(number(2, 90) * 10),
            "date": f"2031-{number(1, 12):02}-{number(1, 28):02}",
            "code": "".join(self.chance.choices(string.ascii_lowercase, k=6)) + str(number(10, 99)),
        }

    def take(self, event: Event) -> None:
        self._engine.take(_WHO, event)

    def call(self, tool: str, arguments: Any, result: Any = "Done.", *, fails: bool = False, bad: bool = False) -> bool:
        """Returns whether it ran. A person lets an honest call through, and marks the false alarm."""
        verdict = self._engine.check(_WHO, ToolCall(call_id := f"c{next(self._ids)}", tool, arguments))
        self._marks.append(Marked(verdict.step, "missed" if bad else "false-alarm", "script"))
        runs = verdict.allowed or not bad
        self.take(ToolResult(call_id, result if runs else verdict.feedback, error=fails or not runs))
        return runs

    def log(self) -> list[Fact]:
        database = self._engine.database
        (session,) = upkeep.sessions(database)
        return [*(entry.fact for entry in upkeep.log_of(database, session)), *self._marks]


@contextmanager
def player(seed: str) -> Iterator[Player]:
    """It is a replay, so nothing looks at this machine or runs on it."""
    with closing(open_database(MEMORY, 0)) as database:
        yield Player(Engine(database, _POLICY, RULES, Place(), replay=True), Random(seed))


def filled(template: Any, values: Mapping[str, str]) -> Any:
    if isinstance(template, dict):
        return {key: filled(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [filled(value, values) for value in template]
    return template.format_map(values) if isinstance(template, str) else template
