"""Readers that turn recorded agent runs into events.

Names load on first use, so that a hook which needs one client's module does not pay for the others.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from longshadow.transcripts.folders import default_folders, find
    from longshadow.transcripts.messages import events_from_messages
    from longshadow.transcripts.reader import read
    from longshadow.transcripts.runs import Entry, Problem, Run
else:
    _MODULES = {
        "Entry": "runs",
        "Problem": "runs",
        "Run": "runs",
        "default_folders": "folders",
        "events_from_messages": "messages",
        "find": "folders",
        "read": "reader",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


__all__ = ["Entry", "Problem", "Run", "default_folders", "events_from_messages", "find", "read"]
