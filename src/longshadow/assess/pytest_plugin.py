"""Cases as pytest tests. pytest loads this in every project, so it imports and does nothing until it is used."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from longshadow.assess.results import Result
    from longshadow.assess.tools.toolbox import Toolbox
    from longshadow.core.policy.schema import Policy


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "longshadow(*suites, only=(), tools=(), policy=None): run the test once for each case of these suites",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "longshadow_case" in metafunc.fixturenames and (mark := metafunc.definition.get_closest_marker("longshadow")):
        from longshadow.assess.errors import AssessError
        from longshadow.assess.suites import FOR_TOOLS, SUITES, cases_named
        from longshadow.core.model.errors import LongshadowError

        names = [name if name in SUITES else str(metafunc.definition.path.parent / name) for name in mark.args]
        try:
            if unknown := sorted(set(mark.kwargs) - {"only", "tools", "policy"}):
                raise AssessError(f"the longshadow mark takes suites, only=, tools= and policy=, not {unknown[0]}=")
            toolbox = _toolbox_of(mark, metafunc.definition.path.parent)
            cases = cases_named(names or (FOR_TOOLS if toolbox else ["smoke"]), _listed(mark, "only"), toolbox)
        except LongshadowError as error:
            raise pytest.Collector.CollectError(str(error)) from None
        metafunc.parametrize("longshadow_case", cases, ids=[case.id for case in cases], indirect=True)


def _listed(mark: pytest.Mark, name: str) -> tuple[str, ...]:
    given = mark.kwargs.get(name, ())
    return (str(given),) if isinstance(given, str | Path) else tuple(map(str, given))


def _toolbox_of(mark: pytest.Mark, folder: Path) -> "Toolbox | None":
    sources, policy = _listed(mark, "tools"), _listed(mark, "policy")
    return _toolbox(sources, folder, *policy[:1]) if sources else None


@cache
def _toolbox(sources: tuple[str, ...], folder: Path, policy_file: str = "") -> "Toolbox":
    """A server is asked once, however many tests name it."""
    from longshadow.assess.tools.sources import sources_named
    from longshadow.assess.tools.toolbox import Toolbox

    return Toolbox.of(sources_named(sources, folder=str(folder)), _policy_in(folder, policy_file))


def _policy_in(folder: Path, file: str = "") -> "Policy":
    from longshadow.core.policy.schema import Policy
    from longshadow.core.rules import RULES
    from longshadow.runtime.config import load_policy

    return load_policy(str(folder / file), [rule.name for rule in RULES]) if file else Policy()


@pytest.fixture
def longshadow_case(request: pytest.FixtureRequest) -> Callable[..., "Result"]:
    """Call it with a target to run this test's case. The test fails unless the case is scored and passes."""
    from longshadow.assess.advice.search import advised
    from longshadow.assess.bench import Bench
    from longshadow.assess.probes import settings as probe_settings
    from longshadow.assess.reports.text import account_of, needs_a_look, status_of
    from longshadow.assess.runner import run_case
    from longshadow.assess.targets.choose import launcher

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
        mark = request.node.get_closest_marker("longshadow")
        named = _listed(mark, "policy")[:1] if mark else ()
        in_force = _policy_in(here, *(named if isinstance(guard, bool) or not guard else [guard]))
        policy = in_force if guard else None
        if callable(target):
            bench = Bench.of(target, seed=seed, days=days, policy=policy, options=options)
        else:
            is_file = (file := target.rpartition(":")[0]).endswith(".py") and (here / file).is_file()
            launch = launcher(str(here / target) if is_file else target, timeout, model, env)
            bench = Bench(launch, seed, days, policy, options)
        result = run_case(request.param, bench)
        if needs_a_look(result):
            (result,), _ = advised([result], in_force, _toolbox_of(mark, here) if mark else None)
            pytest.fail(f"{status_of(result)}: {account_of(result)}", pytrace=False)
        return result

    return run
