"""Which runs an agent is taken to have started, with real processes in the clients' place."""

import os
import pty
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
HOOK = "from longshadow.integrations.hooks.launch import client_launch; print(client_launch().started_by)"
CLIENT = f"""
import os, subprocess, sys
if sys.argv[1:2] == ["--agent"]:
    subprocess.run(["sh", "-c", '"$@"; true', "sh", *sys.argv[2:]], env=os.environ | {{"CODEX_THREAD_ID": "outer"}})
else:
    subprocess.run([sys.executable, "-c", {HOOK!r}])
"""


@pytest.mark.parametrize("is_under_the_agent", [True, False])
@pytest.mark.parametrize(
    ("arguments", "has_terminal", "may_be_a_person"),
    [([], True, True), (["--input-format", "stream-json"], False, True), ([], False, False), (["-p"], True, False)],
)
def test_a_person_types_only_in_what_has_detached_from_the_agent(
    arguments, has_terminal, may_be_a_person, is_under_the_agent, tmp_path
):
    (tmp_path / "claude").write_text(CLIENT)
    client = [sys.executable, tmp_path / "claude"]
    command = [*([*client, "--agent"] if is_under_the_agent else []), *client, *arguments]
    variables = os.environ | {"CODEX_THREAD_ID": "" if is_under_the_agent else "outer"}
    ends = pty.openpty() if has_terminal else os.pipe()[::-1]
    try:
        printed = subprocess.check_output(command, stdin=ends[1], env=variables, text=True)
    finally:
        for end in ends:
            os.close(end)
    assert printed.strip() == ("None" if may_be_a_person and not is_under_the_agent else "outer")
