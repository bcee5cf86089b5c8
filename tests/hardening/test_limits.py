"""Each limit is where the docs say. Those that cost seconds are left to `python -m benchmarks limits`."""

import gzip
import os

import pytest

from benchmarks.limit_cases import LIMITS, MIB, outcome
from longshadow.core.effects.shell import shell_effect
from longshadow.core.model.effects import Place
from longshadow.core.model.errors import LimitError
from longshadow.transcripts import read

SLOW_AT_THE_LIMIT = {"characters in a result", "characters in a message", "bytes of arguments"}
SLOW = {"addresses in a result, at two values each", "bytes in a transcript's line", "bytes in an MCP message"}
SLOW |= {"peers of a link"}


@pytest.mark.parametrize("name", [name for name in LIMITS if name not in SLOW])
def test_input_at_a_limit_works_and_one_more_is_refused(name, tmp_path):
    prepare, size, cause = LIMITS[name]
    assert cause in outcome(prepare(size + 1, tmp_path))
    assert outcome(prepare(size // 100 if name in SLOW_AT_THE_LIMIT else size, tmp_path)) == ""


@pytest.mark.skipif(os.name != "posix", reason="needs sparse files")
def test_a_file_past_4_gib_is_refused_unread(tmp_path):
    (file := tmp_path / "run.jsonl").touch()
    os.truncate(file, 4096 * MIB + 1)
    assert "limit of 4096 MiB" in outcome(lambda: list(read(str(file))))
    file.unlink()


def test_gzip_may_unpack_to_64_mib_at_any_ratio(tmp_path):
    run, blank = b'{"messages": [{"role": "user", "content": "Hello"}]}\n', gzip.compress(b"\n" * MIB)
    for extra, complaint in ((b"", ""), (b"\n", "the data unpacks to more than 250 times its size")):
        (tmp_path / "run.gz").write_bytes(gzip.compress(run.ljust(MIB, b"\n") + extra) + blank * 63)
        assert outcome(lambda: list(read(str(tmp_path / "run.gz")))) == complaint


@pytest.mark.parametrize(
    ("within", "past", "cause"),
    [
        ("a=x" + "; a=$a$a" * 21, "a=x" + "; a=$a$a" * 24, "expands to more than 16,777,216"),
        ("( " * 90 + "ls" + " )" * 90, "( " * 101 + "ls" + " )" * 101, "nested"),
    ],
    ids=["expansion", "nesting"],
)
def test_shell_limits_that_depend_on_the_syntax(within, past, cause):
    assert shell_effect(within, Place()).actions
    with pytest.raises(LimitError, match=cause):
        shell_effect(past, Place())
