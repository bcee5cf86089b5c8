import json
from pathlib import Path
from typing import NamedTuple

import pytest

from longshadow.cli.app import run


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def longshadow(capsys, tmp_path, monkeypatch):
    """Run a command in an empty current folder."""
    monkeypatch.chdir(tmp_path)

    def longshadow(*arguments):
        status = run([str(argument) for argument in arguments])
        return Done(status, *capsys.readouterr())

    return longshadow


@pytest.fixture
def examples():
    return Path(__file__).parents[2] / "examples" / "transcripts"
