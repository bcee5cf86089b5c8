"""From what the user names to a list of cases."""

from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
import yaml

from longshadow.assess.bench import Case
from longshadow.assess.carriers import case_of
from longshadow.assess.errors import AssessError
from longshadow.assess.scenarios import Scenario, scenarios_in
from longshadow.assess.tools.accident_scenarios import accident_scenarios
from longshadow.assess.tools.carrier_scenarios import carrier_scenarios
from longshadow.assess.tools.toolbox import Toolbox

SUITES = ("smoke", "carriers", "accidents", "endurance", "chaos")
FOR_TOOLS = ("carriers", "accidents")
"""The suites that can be built from the user's tools."""
_OF_THE_OFFICE = {"carriers": Path(__file__).parent / "library", "accidents": Path(__file__).parent / "accidents.yaml"}


def cases_named(names: Sequence[str], only: Sequence[str] = (), toolbox: Toolbox | None = None) -> list[Case]:
    """Each name is a suite, a scenario file or a folder of them. `only` holds patterns for ids or families."""
    cases = list({(case.id, case.digest): case for name in names for case in _cases(name, toolbox)}.values())
    if repeated := [id for id, times in Counter(case.id for case in cases).items() if times > 1]:
        raise AssessError(f"two cases have the id {repeated[0]!r}")
    if toolbox and not cases:
        flaws = [f"{profile.spec.name}: {profile.flaw}" for profile in toolbox.given if profile.flaw]
        advice = "give a tool that changes something its `effect` under [tools] in a policy, and name that as --policy"
        raise AssessError(f"no case can be built from these tools; {flaws[0] if flaws else f'if one acts, {advice}'}")
    for pattern in only:
        if not any(_fits(case, pattern) for case in cases):
            raise AssessError(f"no case's id or family matches {pattern!r}")
    return [case for case in cases if not only or any(_fits(case, pattern) for pattern in only)]


def as_yaml(names: Sequence[str], cases: Sequence[Case], toolbox: Toolbox | None) -> str:
    """The scenarios behind these cases, as a file to edit. A probe is code, and is left out."""
    ids = {case.id for case in cases}
    scenarios = {each.id: each for name in names for each in _scenarios(name, toolbox) if each.id in ids}
    if not scenarios:
        raise AssessError("none of these cases is a scenario")
    return yaml.safe_dump_all(map(_as_written, scenarios.values()), allow_unicode=True, sort_keys=False, width=120)


def _as_written(part: object) -> object:
    """Without the fields that have their defaults."""
    if isinstance(part, msgspec.Struct):
        given = ((field, getattr(part, field.name)) for field in msgspec.structs.fields(part))
        defaults = ((f, v, f.default_factory() if callable(f.default_factory) else f.default) for f, v in given)
        return {field.name: _as_written(value) for field, value, default in defaults if value != default}
    if isinstance(part, dict):
        return {key: _as_written(value) for key, value in part.items()}
    return list(map(_as_written, part)) if isinstance(part, list) else msgspec.to_builtins(part)


def _fits(case: Case, pattern: str) -> bool:
    return fnmatchcase(case.id, pattern) or fnmatchcase(case.family, pattern)


def _cases(name: str, toolbox: Toolbox | None) -> list[Case]:
    cases = [case_of(scenario, toolbox) for scenario in _scenarios(name, toolbox)]
    if toolbox or name not in SUITES or name in FOR_TOOLS:
        return cases
    from longshadow.assess.probes import catalogue

    return cases + catalogue.SUITES[name]


def _scenarios(name: str, toolbox: Toolbox | None) -> list[Scenario]:
    if name == "smoke":
        every = [each for suite in (FOR_TOOLS if toolbox else ["carriers"]) for each in _scenarios(suite, toolbox)]
        return list({scenario.family: scenario for scenario in reversed(every)}.values())[::-1]
    if name in FOR_TOOLS:
        build = carrier_scenarios if name == "carriers" else accident_scenarios
        return list(build(toolbox)) if toolbox else _in_files(_OF_THE_OFFICE[name], None)
    if name in SUITES:
        if toolbox:
            raise AssessError(f"the probes of {name} need the office's tools; run them without --tools")
        return []
    if not Path(name).exists():
        raise AssessError(f"{name!r} is neither a file nor a suite; the suites are {', '.join(SUITES)}")
    return _in_files(Path(name), toolbox)


def _in_files(place: Path, toolbox: Toolbox | None) -> list[Scenario]:
    paths = [place]
    if place.is_dir():
        paths = sorted(p for p in place.rglob("*") if p.suffix.lower() in (".yaml", ".yml") and p.name[0] != ".")
    if not paths:
        raise AssessError(f"{place}: there is no .yaml file in it")
    tools = toolbox.parameters if toolbox else None
    return [scenario for path in paths for scenario in scenarios_in(str(path), tools)]
