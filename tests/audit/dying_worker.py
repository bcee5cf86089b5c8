"""In a module of its own, so that a worker process can import it."""

import os
from pathlib import Path

from longshadow.audit.judging import audit_file


def work_or_die(task, settings):
    if Path(task.source).stem == "fatal":
        os._exit(9)
    return list(audit_file(task.source, settings, task.shard))
