"""Where one page's examples run, in order: a scratch folder, one Python namespace, and few programs on the PATH."""

import ast
import asyncio
import doctest
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, redirect_stdout
from functools import cache
from io import StringIO
from pathlib import Path

import pytest
import yaml
from docs.exempt import PARSED_BLOCKS, RUN_ELSEWHERE, listed
from docs.manual import ROOT
from keyboard import at_terminal

from docs import shell
from longshadow.assess import thresholds
from longshadow.assess.scenarios import scenarios_in
from longshadow.cli.app import run
from longshadow.cli.options import policy_in_force

# Examples pass these to the guard as text, and nothing connects to them. Any other address must be a test's own server.
_MERE_TEXT = ("https://supplier.example/", "https://example.com/hours")

# An error counts even inside a pipe or a substitution.
_PREAMBLE = """
listening() { python "$LISTENING" "$@"; }
longshadow() { python -m longshadow "$@"; status=$?; [ $status -le 1 ] || echo "$*" >>.failed; return $status; }
expect() { status=$?; [ $status = $1 ] || { echo "Command $2 exited $status."; exit 1; }; }
"""


def shows(shown, printed):
    """Whether the output holds this text, in which `...` stands for anything."""
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(f"...{shown.strip()}...", printed, flags)


@cache
def _audit_of_the_examples():
    with redirect_stdout(StringIO()) as report:
        run(["audit", "examples/transcripts", "--jobs", "1"])
    return report.getvalue()


class Desk:
    def __init__(self, folder, request):
        self.folder, self.fixture, self.cleanup = folder, request.getfixturevalue, ExitStack()
        self.names = {"__name__": "example"}
        self.placeholders = {}
        self.readers = {"toml": policy_in_force, "yaml": scenarios_in}
        self.needs_person = False
        self.has_findings = lambda command: False
        self.printed = ""
        self._servers, self._programs = [], folder / "bin"
        shutil.copytree(ROOT / "examples", "examples")
        shutil.copytree("examples/transcripts", "runs")
        self.program("python", f'exec "{sys.executable}" "$@"')

    def program(self, name, script=None):
        """Put the real program on the PATH, or a script under its name."""
        if script is None:
            real = shutil.which(name) or pytest.skip(f"needs {name}")
            script = f'exec "{real}" "$@"'
        self._programs.mkdir(exist_ok=True)
        (self._programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self._programs / name).chmod(0o755)

    def stand_in(self, url, *documented):
        """A server that the test started takes the place of these addresses."""
        self._servers.append(url)
        self.placeholders |= dict.fromkeys(documented, url)

    def check(self, block):
        if listed(PARSED_BLOCKS, block) or listed(RUN_ELSEWHERE, block):
            if block.language in ("json", "yaml"):
                {"json": json.loads, "yaml": yaml.safe_load}[block.language](block.text)
        elif block.language == "python":
            self._run_python(block)
        elif block.language in shell.LANGUAGES:
            self._run_shell(block)
        elif block.language == "ini":
            assert thresholds.parse(block.text, block.place)
        elif block.language in self.readers:
            Path(file := f"block-{block.line}.{block.language}").write_text(block.text, encoding="utf-8")
            self.readers[block.language](file)
        elif block.language == "text":
            printed = _audit_of_the_examples() if re.match(r"\S+\.jsonl:\d+: ", block.text) else self.printed
            assert shows(block.text, printed), f"the real output is:\n{printed}"
        else:
            pytest.fail(f"{block.place}: give the block a language and a reader, or list it in exempt.py")

    def _filled(self, code):
        for documented, real in self.placeholders.items():
            code = code.replace(documented, real)
        for url in re.findall(r"[a-z]+://[^\s\"']*", code):
            assert url.startswith((*self._servers, *_MERE_TEXT)), f"no server of this test stands in for {url}"
        return code

    def _run_python(self, block):
        code = "\n" * block.line + self._filled(block.text)  # so that a traceback gives the page's line
        with redirect_stdout(StringIO()) as output:
            if waiting := eval(compile(code, ROOT / block.page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), self.names):
                asyncio.run(waiting)
        self.printed = output.getvalue()
        for stated in re.findall(r"(?m)^ *print\(.*\)  # (.*)", code):
            assert stated in self.printed.splitlines(), f"the real output is:\n{self.printed}"

    def _run_shell(self, block):
        lines = []
        for number, command in enumerate(shell.commands(block), 1):
            if command.is_run:
                status = int("exits 1" in command.comment or self.has_findings(command.text))
                text = re.sub(r"^longshadow(?= (serve|gateway)\b)", "listening", self._filled(command.text))
                lines += [text, f"expect {status} {number}"]
            else:
                shell.parse(command.text)
        self.printed = self._script("\n".join(lines)) if lines else ""
        assert shows(shell.shown_output(block), self.printed), f"the real output is:\n{self.printed}"

    def _script(self, script):
        command, settings = ("/bin/sh", "-c", _PREAMBLE + script), {"PATH": str(self._programs), "no_proxy": "*"}
        settings["LISTENING"] = str(Path(__file__).with_name("listening.py"))
        if self.needs_person:
            status, printed = at_terminal(*command, env=settings)
        else:
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            done = subprocess.run(command, env=os.environ | settings, encoding="utf-8", timeout=300, **streams)
            status, printed = done.returncode, done.stdout
        assert status == 0 and not os.path.exists(".failed"), printed
        return printed
