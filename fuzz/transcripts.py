"""Any file is read or reported, what is read can be judged, and how it was saved changes nothing."""

import codecs
import gzip
import io
import sys
from pathlib import Path
from unittest import mock

import msgspec

from fuzz.mutation import JsonLines, words_of
from longshadow.core.model.verdicts import Verdict
from longshadow.core.policy.schema import Policy
from longshadow.runtime.replay import replay
from longshadow.transcripts import Problem, Run, read

_HERE = Path(__file__).parent
_FILES = [*_HERE.glob("seeds/*.jsonl"), *_HERE.parent.glob("examples/transcripts/*.jsonl")]
SEEDS = [file.read_bytes() for file in sorted(_FILES) if file.stat().st_size < 5000]
mutate = JsonLines(SEEDS, words_of("transcripts"))
# With a budget, a replay takes in usage too.
_POLICY = msgspec.convert({"budget": {"tokens": 10**6, "cost": 100, "minutes": 600}}, Policy)


def check(data: bytes) -> None:
    found = _read(data)
    assert found, "the file gave neither a run nor a problem"
    for each in found:
        if isinstance(each, Run):
            _check_run(each)
        else:
            assert each.message.encode()
    if data.isascii() and not any(isinstance(each, Problem) for each in found):
        resaved = gzip.compress(codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n"), 1)
        assert repr(_read(resaved)) == repr(found), "gzip, a byte-order mark or CRLF changed what was read"


def _read(data: bytes) -> list[Run | Problem]:
    with mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(data))):
        return list(read("-"))


def _check_run(run: Run) -> None:
    events = [entry.event for entry in run.entries]
    for event in events:
        # A report must be able to write it, and each field must be of its declared type.
        msgspec.json.encode(event)
        msgspec.convert(msgspec.to_builtins(event), type(event))
    for outcome in replay(events, _POLICY):
        for finding in outcome.findings if isinstance(outcome, Verdict) else ():
            assert finding.rule != "guard-error" or "too large" in finding.message, finding.message
