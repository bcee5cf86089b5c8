"""Probes for long life. Each module gives a list of cases, and this table puts them in suites."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from longshadow.assess.bench import Case

_SOURCES: dict[str, list[str]] = {  # each is `module.function`, a line apiece
    "smoke": [
        "catalogue.quick",
    ],
    "endurance": [
        "catalogue.cases",
        "resources.cases",
    ],
    "chaos": [
        "faults.cases",
        "load.cases",
    ],
}


def _cases(sources: list[str]) -> list[Case]:
    places = [source.split(".") for source in sources]
    return [case for module, name in places for case in getattr(import_module(f"{__name__}.{module}"), name)()]


SUITES: dict[str, Callable[[], list[Case]]] = {suite: partial(_cases, sources) for suite, sources in _SOURCES.items()}
