"""Every fenced block of the READMEs and docs/ is run, unless exempt.py says why not.

- Python runs, in one namespace a page, or a part of one that has its own prelude.
  A comment after `print(...)` is a line that it must print.
- Shell runs in a scratch home and folder. Each command must exit 0, or 1 if its comment says "exits 1" or the
  prelude gives it something to find. It must print a comment that starts with "->", and a console block's other lines.
  A command that never ends must answer a request, and is then stopped.
- TOML is a policy, YAML a scenario and INI a threshold file, unless the page's prelude names another reader.
- Text is part of the output of the block before it, or of an audit of examples/transcripts.
"""

import json
import os
import re
import subprocess
import sys
from contextlib import nullcontext

import click
import pytest
from docs.desk import Desk
from docs.manual import PAGES, ROOT, Block, blocks, code_spans
from docs.preludes import PRELUDES, parts
from integrations.adapters.conftest import no_tracing, stage  # noqa: F401

from docs import exempt, shell
from longshadow import Guard, LongshadowError
from longshadow.link import Link, Team

BLOCKS = [block for page in PAGES for block in blocks(page)]
PARTS = {part: found for page in PAGES for part, found in parts(page).items()}
RUNS = [(part, variant) for part in PARTS for variant in PRELUDES.get(part, [""])]


@pytest.fixture
def desk(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("OTEL_EXPORTER")]:
        monkeypatch.delenv(name)
    desk = Desk(tmp_path, request)

    def closing_afterwards(make):
        def made(self, *arguments, **options):
            make(self, *arguments, **options)
            desk.cleanup.callback(self.close)

        return made

    for kind in (Guard, Link, Team):
        monkeypatch.setattr(kind, "__init__", closing_afterwards(kind.__init__))
    with desk.cleanup:
        yield desk


@pytest.mark.parametrize(("part", "variant"), RUNS, ids=[" ".join(run).strip() for run in RUNS])
def test_a_pages_examples(desk, part, variant):
    with PRELUDES.get(part, {}).get(variant, nullcontext)(desk):
        for block in PARTS[part]:
            try:
                desk.check(block)
            except Exception as error:
                error.add_note(f"In the example at {block.place}")
                raise


@pytest.mark.parametrize(
    ("language", "text", "cause"),
    [
        ("python", "print(1 + 1)  # 3", "real output"),
        ("python", "Guard(server='https://guard.example.com')", "no server of this test"),
        ("sh", "uname", "exited 127"),
        ("sh", "longshadow audti | python -c pass", "audti"),
        ("sh", "true  # exits 1", "exited 0"),
        ("sh", "longshadow serve --prot 80", "--prot"),
        ("sh", "longshadow serve --host 0.0.0.0 --prot 80", "--prot"),
        ("sh", 'pip install ".[sever]"', "sever"),
        ("console", "$ echo one\ntwo\n", "real output"),
        ("text", "runs.jsonl:1: ask: nothing", "real output"),
        ("toml", "[trsut]", "unknown key"),
        ("yaml", "id: alone", "missing|required|needs"),
        ("", "anything", "give the block a language"),
    ],
)
def test_a_wrong_example_fails(desk, language, text, cause):
    with pytest.raises((AssertionError, LongshadowError, click.UsageError, pytest.fail.Exception), match=cause):
        desk.check(Block("README.md", 1, language, text))


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_options_in_prose_exist(page):
    for span in code_spans(page):
        if span.startswith("longshadow "):
            command, _, rest = shell.subcommand(span.partition(" -- ")[0].split()[1:])
            known = {"--help", *(name for option in command.params for name in (*option.opts, *option.secondary_opts))}
            assert not set(re.findall(r"--[a-z-]+", " ".join(rest))) - known, span


def test_no_exemption_or_prelude_is_left_over():
    commands = [command for block in BLOCKS if block.language in shell.LANGUAGES for command in shell.commands(block)]
    for pattern in exempt.PARSED_COMMANDS:
        assert any(re.search(pattern, command.text) for command in commands), pattern
    for entry in (*exempt.PARSED_BLOCKS, *exempt.RUN_ELSEWHERE):
        assert sum(exempt.listed([entry], block) for block in BLOCKS) == 1, entry
    for test in (*exempt.RUN_ELSEWHERE.values(), *exempt.EXAMPLE_FILES.values()):
        file, name = test.split("::")
        assert f"def {name}(" in (ROOT / "tests" / file).read_text(encoding="utf-8"), test
    assert PRELUDES.keys() <= PARTS.keys()


def test_every_file_in_examples_has_a_test():
    found = (path.relative_to(ROOT / "examples") for path in ROOT.glob("examples/*/**/*.*") if path.suffix != ".pyc")
    assert not [path for path in found if not any(map(path.is_relative_to, exempt.EXAMPLE_FILES))]


@pytest.mark.parametrize(("agent", "ran"), [("mailer", "--user restart mailer.service\n"), ("mailer; id", "")])
def test_the_restart_hook_restarts_only_an_agent_that_it_knows(desk, agent, ran):
    desk.program("systemctl", 'echo "$@"')
    hook, alert = [sys.executable, "examples/server/restart_hook.py"], json.dumps({"tenant": "", "agent": agent})
    done = subprocess.run(hook, input=alert, env={"PATH": str(desk.folder / "bin")}, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0 if ran else 1, ran)
