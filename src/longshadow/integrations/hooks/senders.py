"""Cursor and Copilot CLI also run the hooks in Claude Code's settings. Whose is an event, and which hook takes it?"""

import os
from typing import Any

from longshadow.integrations.hooks.wiring import CLAUDE_CODE, COPILOT, CURSOR, Client


def sender_of(payload: dict[str, Any], client: Client) -> Client:
    """`client` is the one that the hook was installed for."""
    if client is not CLAUDE_CODE:
        return client
    if payload["hook_event_name"] in CURSOR.events:
        return CURSOR
    # The variable alone would not do: a project can have Claude Code set it.
    return COPILOT if "timestamp" in payload and os.environ.get("COPILOT_PROJECT_DIR") else client


def is_spare(payload: dict[str, Any], client: Client) -> bool:
    """Whether this hook should let the event go by."""
    sender = sender_of(payload, client)
    if sender is CURSOR and payload.get("failure_type") == "permission_denied":
        return True  # The call never ran.
    return sender is not client and _has_own_hook(sender, payload)


def _has_own_hook(sender: Client, payload: dict[str, Any]) -> bool:
    """In doubt it has none: an event that is judged twice is better than one that is not judged."""
    from longshadow.integrations.hooks import installing
    from longshadow.integrations.hooks.settings_file import SettingsError
    from longshadow.integrations.hooks.switches import disabled_in_copilot

    root = os.environ.get(f"{sender.name.upper()}_PROJECT_DIR", "")
    try:
        # Cursor runs the user's Claude Code hooks even where it does not trust the project's own.
        is_users = sender is CURSOR and _covers(CLAUDE_CODE, installing.user_settings(CLAUDE_CODE), "PreToolUse")
        paths = [installing.user_settings(sender)] if is_users or not root else installing.all_settings(sender, root)
        found = [path for path in paths if _covers(sender, path, payload["hook_event_name"])]
        if sender is CURSOR or not found:  # Cursor reads its hooks again when they change.
            return bool(found)
        return _is_loaded(found, payload) and not any(disabled_in_copilot(root))
    except (SettingsError, OSError):
        return False


def _covers(client: Client, path: str, event: str) -> bool:
    from longshadow.integrations.hooks import installing

    hooks = installing.installed(installing.open_settings(client, path))
    return any(hook.event == event and hook.sees_everything and not hook.handler.get("async") for hook in hooks)


def _is_loaded(paths: list[str], payload: dict[str, Any]) -> bool:
    """Copilot CLI reads its hooks when it opens a session, and it locks the session then."""
    from longshadow.integrations.hooks.copilot import Hook
    from longshadow.integrations.hooks.dialect import files_in

    locks = files_in([os.path.dirname(Hook(payload).transcript)], "inuse.*.lock")
    return bool(locks) and min(map(os.path.getmtime, paths)) < max(map(os.path.getmtime, locks))
