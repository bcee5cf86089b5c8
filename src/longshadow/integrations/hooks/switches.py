"""The settings and variables with which each client skips hooks that are installed."""

import json
import os
import re
import shutil
import subprocess
import threading
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from longshadow.integrations.hooks.installing import (
    HOOK_NAME,
    installed,
    is_ours,
    open_settings,
    project_settings,
    user_settings,
)
from longshadow.integrations.hooks.settings_file import SettingsError
from longshadow.integrations.hooks.wiring import CLAUDE_CODE, CODEX, COPILOT, GEMINI, OPENCODE, Client, folders_down_to
from longshadow.transcripts.fields import items, mapping, mappings

ADMIN_FILES = {
    "claude-code": (
        "/etc/claude-code/managed-settings.json",
        "/Library/Application Support/ClaudeCode/managed-settings.json",
    ),
    "codex": ("/etc/codex/requirements.toml",),
    "gemini": ("/etc/gemini-cli/settings.json", "/Library/Application Support/GeminiCli/settings.json"),
    "copilot": ("/etc/github-copilot/managed-settings.json",),
}
_OURS = re.compile(r"LONGSHADOW_\w+|XDG_STATE_HOME")
_CODEX_SECONDS = 30
_TRUST_IN_CODEX = "Start codex here, trust the folder if it asks, then type /hooks and trust Longshadow's."


class Fault(NamedTuple):
    what: str
    repair: str


def switched_off(client: Client, root: str) -> Iterator[Fault]:
    """Raises SettingsError."""
    looks = {
        "claude-code": _claude_code,
        "codex": _codex,
        "gemini": _gemini,
        "copilot": _copilot,
        "opencode": _opencode,
    }
    return looks[client.name](root) if client.name in looks else iter(())


def project_variables(client: Client, root: str) -> Iterator[tuple[str, str]]:
    """Ours that a project's files put into the client's environment, and where. Raises SettingsError."""
    for path in project_settings(client, root) if client is CLAUDE_CODE else ():
        yield from ((name, path) for name in mapping(open_settings(client, path).data.get("env")) if _OURS.match(name))
    for folder in folders_down_to(root) if client is GEMINI else ():
        for path in filter(os.path.isfile, (os.path.join(folder, ".gemini", ".env"), os.path.join(folder, ".env"))):
            with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
                lines = [line.strip().removeprefix("export ").lstrip() for line in file]
                yield from ((found[0], path) for found in map(_OURS.match, lines) if found)


def _in_force(layers: dict[str, Any], *keys: str) -> tuple[Any, str]:
    """A setting's value and the file that decides it. Later layers outrank earlier ones."""
    for path, value in reversed(layers.items()):
        for key in keys:
            value = mapping(value).get(key)
        if value is not None:
            return value, path
    return None, ""


def _json_layers(client: Client, *paths: str) -> dict[str, Any]:
    return {path: open_settings(client, path).data for path in paths}


def _claude_code(root: str) -> Iterator[Fault]:
    own = (os.path.join(root, ".claude", name) for name in ("settings.json", "settings.local.json"))
    admin = _json_layers(CLAUDE_CODE, *ADMIN_FILES["claude-code"])
    layers = _json_layers(CLAUDE_CODE, os.path.join(CLAUDE_CODE.home(), "settings.json"), *own) | admin
    for where, key in ((layers, "disableAllHooks"), (admin, "allowManagedHooksOnly")):
        value, path = _in_force(where, key)
        if value:
            yield Fault(f"{key} is set in {path}", "Remove it, or have whoever manages that file do so.")
    for variable in ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"):
        value, path = _in_force(layers, "env", variable)
        if str(value or os.environ.get(variable, "")).lower() in ("1", "true", "yes", "on"):
            yield Fault(f"{variable} is set in {path or 'the environment'}, so no hook runs", "Unset it.")


def _gemini(root: str) -> Iterator[Fault]:
    moved = os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
    user, own = os.path.join(GEMINI.home(), "settings.json"), os.path.join(root, ".gemini", "settings.json")
    admin = [moved] if moved else ADMIN_FILES["gemini"]
    layers = _json_layers(GEMINI, user, own, *admin)
    enabled, path = _in_force(layers, "hooksConfig", "enabled")
    if enabled is False:
        yield Fault(f"hooksConfig.enabled is false in {path}", "Remove it.")
    for path, settings in layers.items():
        if HOOK_NAME in items(mapping(settings.get("hooksConfig")).get("disabled")):
            yield Fault(f"hooksConfig.disabled lists {HOOK_NAME} in {path}", "Take it off that list.")
    has_folder_trust, _ = _in_force(_json_layers(GEMINI, user, *admin), "security", "folderTrust", "enabled")
    if not _gemini_trusts(root, has_folder_trust is not False):
        yield Fault(f"Gemini CLI does not trust {root}, and runs no hook there", "Start gemini and trust the folder.")


def _gemini_trusts(root: str, has_folder_trust: bool) -> bool:
    forced = os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")
    if forced == "false" or os.environ.get("GEMINI_RESTRICTED_MODE") == "true":
        return False
    if forced == "true" or not has_folder_trust:
        return True
    path = os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or os.path.join(GEMINI.home(), "trustedFolders.json")
    for rule, level in sorted(open_settings(GEMINI, path).data.items(), key=lambda entry: -len(entry[0])):
        folder = os.path.realpath(os.path.dirname(rule) if level == "TRUST_PARENT" else rule)
        if os.path.commonpath([folder, os.path.realpath(root)]) == folder:
            return level in ("TRUST_FOLDER", "TRUST_PARENT")
    return False


def _copilots_user_settings() -> dict[str, Any]:
    return _json_layers(COPILOT, *(os.path.join(COPILOT.home(), name) for name in ("config.json", "settings.json")))


def disabled_in_copilot(root: str) -> Iterator[Fault]:
    """Whatever it thinks of the folder. Raises SettingsError."""
    top, names = folders_down_to(root)[0], ("settings.json", "settings.local.json")
    own = (os.path.join(top, folder, name) for folder in (".claude", COPILOT.project_folder) for name in names)
    admin, ours = _json_layers(COPILOT, *ADMIN_FILES["copilot"]), _json_layers(COPILOT, user_settings(COPILOT))
    layers = _copilots_user_settings() | _json_layers(COPILOT, *own) | admin
    for where, key in ((layers, "disableAllHooks"), (ours, "disableAllHooks"), (admin, "allowManagedHooksOnly")):
        value, path = _in_force(where, key)
        if value:
            yield Fault(f"{key} is set in {path}", "Remove it, or have whoever manages that file do so.")
    for path in (path for path, settings in layers.items() if settings.get("disabledHooks")):
        what = f"disabledHooks in {path} may list Longshadow's, under keys that only Copilot CLI can compute"
        yield Fault(what, "Remove it, and delete any hook that you do not want.")


def _copilot(root: str) -> Iterator[Fault]:
    yield from disabled_in_copilot(root)
    user = _copilots_user_settings()
    trusted = [
        os.path.realpath(str(each)) for settings in user.values() for each in items(settings.get("trustedFolders"))
    ]
    is_trusted = any(os.path.commonpath([folder, os.path.realpath(root)]) == folder for folder in trusted)
    if not is_trusted and not any(installed(open_settings(COPILOT, user_settings(COPILOT)))):
        yield Fault(
            f"Copilot CLI does not trust {root}, and runs none of its hooks", "Start copilot and trust the folder."
        )


def _opencode(root: str) -> Iterator[Fault]:
    is_users = any(installed(open_settings(OPENCODE, user_settings(OPENCODE))))
    for variable in ("OPENCODE_PURE", *([] if is_users else ["OPENCODE_DISABLE_PROJECT_CONFIG"])):
        if os.environ.get(variable, "").lower() in ("1", "true", "yes", "on", "y"):
            yield Fault(f"{variable} is set in the environment, so the plugin is not loaded", "Unset it.")


def _codex(root: str) -> Iterator[Fault]:
    folders = [CODEX.home(), *(os.path.join(folder, ".codex") for folder in folders_down_to(root))]
    paths = [*(os.path.join(folder, "config.toml") for folder in folders), *ADMIN_FILES["codex"]]
    layers = {path: _toml(path) for path in paths}
    enabled, path = _in_force(layers, "features", "hooks")
    if enabled is False:
        yield Fault(f"features.hooks is false in {path}", "Remove it.")
    managed_only, path = _in_force(layers, "allow_managed_hooks_only")
    if managed_only:
        yield Fault(f"allow_managed_hooks_only is set in {path}", "Have whoever manages that file remove it.")
    if enabled is False or managed_only:
        return
    if (listed := _hooks_known_to_codex(root)) is None:
        yield Fault(
            "Codex could not be asked whether it trusts the hooks, and it silently skips any that it does not",
            f"Put codex on the PATH. {_TRUST_IN_CODEX}",
        )
        return
    running = {
        str(hook.get("eventName")).lower()
        for hook in listed
        if is_ours(hook) and hook.get("enabled") and hook.get("trustStatus") in ("trusted", "managed")
    }
    if skipped := [event for event in CODEX.events if event.lower() not in running]:
        yield Fault(f"Codex skips the hooks for {', '.join(skipped)}: they are untrusted or off", _TRUST_IN_CODEX)


def _toml(path: str) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return tomllib.loads(file.read())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise SettingsError(f"{path} cannot be read: {getattr(error, 'strerror', error)}") from None


def _hooks_known_to_codex(root: str) -> list[dict[str, Any]] | None:
    """Trust is a hash that only Codex can compute, so this asks its app server."""
    if not (program := shutil.which("codex")):
        return None
    requests = (
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "longshadow", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [root]}},
    )
    pipe, silence = subprocess.PIPE, subprocess.DEVNULL
    with (
        suppress(OSError, ValueError),
        subprocess.Popen([program, "app-server"], cwd=root, stdin=pipe, stdout=pipe, stderr=silence) as server,
    ):
        assert server.stdin and server.stdout
        (timer := threading.Timer(_CODEX_SECONDS, server.terminate)).start()
        try:
            server.stdin.write("".join(json.dumps(request) + "\n" for request in requests).encode())
            server.stdin.flush()
            for reply in map(mapping, map(json.loads, server.stdout)):
                if reply.get("id") == 2:
                    folders = mappings(mapping(reply.get("result")).get("data"))
                    return mappings(folders[0].get("hooks")) if folders else None
        finally:
            timer.cancel()
            server.terminate()
    return None
