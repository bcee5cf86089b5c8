"""The process that stays warm between hooks. `longshadow/hook.py` is its client, and docs/hooks.md the manual."""

import sys

from longshadow.store.files import state_folder


def resident_paths() -> list[str]:
    """Its socket's folder and its place in /proc, for `tamper`."""
    if sys.platform == "win32":
        return []
    from longshadow.integrations.hooks.resident.starting import folder_in, process_id

    pid = process_id(state_folder())
    return [folder_in(state_folder()), *([f"/proc/{pid}"] if pid else [])]
