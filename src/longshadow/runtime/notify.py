"""Telling a person, through the operator's own command, that a call is waiting."""

import logging
import subprocess
import tempfile
import threading
from collections.abc import Sequence

import msgspec

from longshadow.core.model.approvals import Request
from longshadow.core.text.secrets import mask


def notify(command: Sequence[str], request: Request) -> str:
    """Start the command, with the request as JSON on its standard input. Returns why it could not start, if so.

    No shell is involved and nothing from the agent goes into its arguments. It is not waited for.
    """
    notice = {
        "id": request.id,
        "session": request.session,
        "agent": request.agent,
        "tool": request.tool,
        "message": mask(" ".join(finding.message for finding in request.findings)),
        "approve": f"longshadow approve {request.id}",
    }
    try:
        process = start(command, msgspec.json.encode(notice))
    except OSError as error:
        return f"The notify command could not be started ({error.strerror})."
    threading.Thread(target=_reap, args=(process,), daemon=True).start()
    return ""


def start(command: Sequence[str], line: bytes) -> "subprocess.Popen[bytes]":
    """In a session of its own, with no shell, and with the line on its standard input. Raises OSError."""
    # A file rather than a pipe, so that a command which reads slowly holds nobody up.
    with tempfile.TemporaryFile() as stdin:
        stdin.write(line + b"\n")
        stdin.seek(0)
        quiet = subprocess.DEVNULL
        return subprocess.Popen(command, stdin=stdin, stdout=quiet, stderr=quiet, start_new_session=True)


def _reap(process: "subprocess.Popen[bytes]") -> None:
    if status := process.wait():
        logging.getLogger("longshadow").warning("the notify command exited with status %d", status)
