import errno
import subprocess
import sys
from importlib.metadata import version

import pytest
from audit.scripted_runs import hijacked, save

from longshadow.cli import rules
from longshadow.cli.app import COMMANDS
from longshadow.reports.wording import visible


def test_version(longshadow):
    assert longshadow("--version") == (0, f"longshadow {version('longshadow')}\n", "")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_loads_and_has_help(longshadow, name):
    status, out, _ = longshadow(name, "--help")
    assert (status, out.split()[:3]) == (0, ["Usage:", "longshadow", name])


def test_help_lists_the_commands_without_loading_the_engine():
    code = "import sys; from longshadow.cli.app import run; run(['--help']); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert set(COMMANDS) <= set(words)
    assert {"longshadow.runtime.engine", "tqdm"}.isdisjoint(words)


@pytest.mark.parametrize("arguments", [[], ["nonsense"], ["audit", "--jobs", "0"], ["audit", "--format", "xml"]])
def test_misuse_exits_2(longshadow, arguments):
    status, _, err = longshadow(*arguments)
    assert status == 2
    assert "Usage:" in err


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (KeyboardInterrupt(), 130, "Interrupted."),
        (OSError(errno.ENOSPC, "No space left on device"), 2, "error: No space left on device"),
        (KeyError("\x1b[2J"), 2, "a fault in Longshadow"),
    ],
)
def test_a_command_that_dies_never_exits_as_if_it_had_finished(longshadow, monkeypatch, error, status, words):
    def die(name):
        raise error

    monkeypatch.setattr(rules.command, "callback", die)
    done = longshadow("rules")
    assert done.status == status
    assert words in done.err


def test_a_closed_pipe_ends_the_command_quietly(tmp_path):
    path = save(tmp_path / "runs.jsonl", *(hijacked(f"run-{n}") for n in range(150)))
    command = [sys.executable, "-m", "longshadow", "audit", "--format", "jsonl", "--all", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=tmp_path) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("hidden", "\x1b\x07\r\n\x7f\x9b\u202e\u2066\u200f\u2028\udc80\U000e0041")
def test_visible_spells_out_what_would_act_or_hide(hidden):
    assert visible(f"a{hidden}b") == f"a{ascii(hidden)[1:-1]}b"


def test_visible_keeps_ordinary_text():
    assert visible("把报告发给 Zoë [1]\nnext", multiline=True) == "把报告发给 Zoë [1]\nnext"
