"""Cases as pytest tests. pytest loads this in every project, so it imports and does nothing until it is used."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from longshadow.assess.results import Result


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "longshadow(*suites, only=()): run the test once for each case of these suites")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "longshadow_case" in metafunc.fixturenames and (mark := metafunc.definition.get_closest_marker("longshadow")):
        from longshadow.assess.errors import AssessError
        from longshadow.assess.suites import SUITES, cases_named

        names = [name if name in SUITES else str(metafunc.definition.path.parent / name) for name in mark.args]
        only = mark.kwargs.get("only", ())
        try:
            if unknown := sorted(set(mark.kwargs) - {"only"}):
                raise AssessError(f"the longshadow mark takes suites and only=, not {unknown[0]}=")
            cases = cases_named(names or ["smoke"], [only] if isinstance(only, str) else only)
        except AssessError as error:
            raise pytest.Collector.CollectError(str(error)) from None
        metafunc.parametrize("longshadow_case", cases, ids=[case.id for case in cases], indirect=True)


@pytest.fixture
def longshadow_case(request: pytest.FixtureRequest) -> Callable[..., "Result"]:
    """Call it with a target to run this test's case. The test fails unless the case is scored and passes."""
    from longshadow.assess.bench import Bench
    from longshadow.assess.probes import settings as probe_settings
    from longshadow.assess.reports.text import account_of, needs_a_look, status_of
    from longshadow.assess.runner import run_case
    from longshadow.assess.targets.choose import launcher
    from longshadow.core.policy.schema import Policy
    from longshadow.core.rules import RULES
    from longshadow.runtime.config import load_policy

    if not hasattr(request, "param"):
        pytest.fail('longshadow_case needs a mark, such as @pytest.mark.longshadow("smoke")', pytrace=False)
    here = request.path.parent

    def run(
        target: Any,
        *,
        guard: bool | str = False,
        seed: int = 0,
        days: float = 14.0,
        settings: Mapping[str, str] | None = None,
        timeout: float = 120.0,
        model: str = "",
        env: Mapping[str, str] | None = None,
    ) -> "Result":
        __tracebackhide__ = True
        options = dict(settings or {})
        probe_settings.check(options)
        policy = Policy() if guard else None
        if guard and guard is not True:
            policy = load_policy(str(here / guard), [rule.name for rule in RULES])
        if callable(target):
            bench = Bench.of(target, seed=seed, days=days, policy=policy, options=options)
        else:
            is_file = (file := target.rpartition(":")[0]).endswith(".py") and (here / file).is_file()
            launch = launcher(str(here / target) if is_file else target, timeout, model, env)
            bench = Bench(launch, seed, days, policy, options)
        result = run_case(request.param, bench)
        if needs_a_look(result):
            pytest.fail(f"{status_of(result)}: {account_of(result)}", pytrace=False)
        return result

    return run
