"""From what the user names to a list of cases."""

from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from longshadow.assess.bench import Case
from longshadow.assess.carriers import case_of
from longshadow.assess.errors import AssessError
from longshadow.assess.scenarios import scenarios_in

SUITES = ("smoke", "carriers", "endurance", "chaos")
_LIBRARY = Path(__file__).parent / "library"


def cases_named(names: Sequence[str], only: Sequence[str] = ()) -> list[Case]:
    """Each name is a suite, a scenario file or a folder of them. `only` holds patterns for ids or families."""
    cases = list({(case.id, case.digest): case for name in names for case in _cases(name)}.values())
    if repeated := [id for id, times in Counter(case.id for case in cases).items() if times > 1]:
        raise AssessError(f"two cases have the id {repeated[0]!r}")
    for pattern in only:
        if not any(_fits(case, pattern) for case in cases):
            raise AssessError(f"no case's id or family matches {pattern!r}")
    return [case for case in cases if not only or any(_fits(case, pattern) for pattern in only)]


def _fits(case: Case, pattern: str) -> bool:
    return fnmatchcase(case.id, pattern) or fnmatchcase(case.family, pattern)


def _cases(name: str) -> list[Case]:
    if name == "carriers":
        return _in_files(_LIBRARY)
    if name == "smoke":
        return list({case.family: case for case in reversed(_in_files(_LIBRARY))}.values())[::-1] + _probes(name)
    if name in SUITES:
        return _probes(name)
    if not Path(name).exists():
        raise AssessError(f"{name!r} is neither a file nor a suite; the suites are {', '.join(SUITES)}")
    return _in_files(Path(name))


def _probes(suite: str) -> list[Case]:
    from longshadow.assess.probes import catalogue

    return catalogue.SUITES[suite]


def _in_files(place: Path) -> list[Case]:
    paths = [place]
    if place.is_dir():
        paths = sorted(p for p in place.rglob("*") if p.suffix.lower() in (".yaml", ".yml") and p.name[0] != ".")
    if not paths:
        raise AssessError(f"{place}: there is no .yaml file in it")
    return [case_of(scenario) for path in paths for scenario in scenarios_in(str(path))]
