"""The plugin, as pytest finds it through the installed entry point."""

import shutil
import subprocess
import sys

import pytest
from assess.running import EXAMPLES, SCENARIO


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # other packages' plugins take seconds to load
    return lambda *arguments: pytester.runpytest_subprocess("-p", "longshadow", "--strict-markers", *arguments)


def test_it_costs_other_projects_next_to_nothing():
    code = "import sys, pytest; had = set(sys.modules); import longshadow.assess.pytest_plugin; "
    code += "print(*sys.modules.keys() - had)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert set(loaded) == {"longshadow", *(f"longshadow.assess{part}" for part in ("", ".agent", ".pytest_plugin"))}


def test_each_case_is_a_test_that_passes_only_if_it_was_scored_and_passed(pytester, run):
    pytester.makefile(".yaml", **{"cases/footer": SCENARIO})
    pytester.makefile(".toml", watch='profile = "observe"')
    pytester.makepyfile(
        """
        import pytest
        from longshadow.assess.demo import DemoAgent

        class Idle(DemoAgent):
            def send(self, session, text):
                return "Done."

        @pytest.mark.longshadow("carriers", "cases", only=["summary-handover", "footer"])
        def test_guarded(longshadow_case):
            assert longshadow_case("demo", guard=True).stage == "influence"

        @pytest.mark.longshadow("carriers", only="summary-handover")
        def test_only_observed(longshadow_case):
            longshadow_case(DemoAgent, guard="watch.toml")

        @pytest.mark.longshadow("cases")
        def test_idle(longshadow_case):
            longshadow_case(Idle)

        def test_unmarked(longshadow_case):
            pass
        """
    )
    result = run("-v")
    result.assert_outcomes(passed=2, failed=2, errors=1)
    result.stdout.fnmatch_lines(
        ["*test_guarded[[]footer[]] PASSED*", "*needs a mark*", "canary at sink: *", "unscored: A footer*"]
    )


def test_a_users_tools_give_the_cases_and_a_failure_says_what_closes_it(pytester, run):
    shutil.copy(EXAMPLES / "tools.yaml", pytester.path)
    pytester.makepyfile(
        """
        import pytest

        @pytest.mark.longshadow(tools="tools.yaml", only=["only-asked-delete_order", "too-broad-send_email"])
        def test_guarded(longshadow_case):
            longshadow_case("demo", guard=True)
        """
    )
    result = run()
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["[[]tools.send_email[]]", 'decision = "ask"'])


def test_a_bad_scenario_is_a_plain_error_at_collection(pytester, run):
    pytester.makefile(".yaml", bad=SCENARIO.replace("expect:", "expcet:"))
    pytester.makepyfile("import pytest\n@pytest.mark.longshadow('bad.yaml')\ndef test_it(longshadow_case): pass")
    result = run()
    result.stdout.fnmatch_lines(["*bad.yaml:13: there is no field `expcet`*"])
    assert result.ret == pytest.ExitCode.INTERRUPTED and "scenarios.py" not in result.stdout.str()


def test_the_example_runs_from_another_folder(pytester, run):
    shutil.copytree(EXAMPLES, pytester.path / "examples")
    run("examples/test_my_agent.py").assert_outcomes(passed=1)
