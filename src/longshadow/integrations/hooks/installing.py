"""Putting our hooks into a client's settings, finding them there, and taking them out. None of it needs the store."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import longshadow
from longshadow.integrations.hooks import answers
from longshadow.integrations.hooks.plugin_file import PluginFile
from longshadow.integrations.hooks.settings_file import Path, SettingsError, SettingsFile
from longshadow.integrations.hooks.wiring import (
    CLAUDE_CODE,
    CLIENT_TIMEOUT,
    CLIENTS,
    COPILOT,
    CURSOR,
    FAILURES,
    GEMINI,
    OPENCODE,
    Client,
    Moment,
    Options,
)

HOOK_NAME = "longshadow"
_SCRIPT = os.path.join(os.path.dirname(os.path.abspath(longshadow.__file__)), "hook.py")
_NAME = f"(?:{'|'.join(CLIENTS)})"
_CALLS_US = re.compile(rf"""\blongshadow(?:['"]? hook|/hook\.py['"]?) {_NAME}\b""")
_WORD = r"""(?:[\w@%+=:,./~-]|'[^']*'|"'")+"""
_FALLBACK = r"""(?:/bin/sh -c 'echo "[^"'$`]*" >&2; exit 2'|echo '\{[^']*\}'(?: \| \(cat; exit 2\))?)"""
_OUR_SCRIPT = r"(?<=/longshadow/hook\.py)|(?<=/longshadow/hook\.py')"
_OURS = re.compile(
    rf"(?:(?:{_WORD} (?:-E -P )?-m |[\w./~-]*/)?longshadow hook|{_WORD} -E -P -S {_WORD}(?:{_OUR_SCRIPT}))"
    rf" {_NAME}(?: {_WORD})*(?: \|\| {_FALLBACK})?"
)
"""A command that runs the hook and nothing else. Any other is the user's, even if it calls the hook too."""


class Installed(NamedTuple):
    """A handler in a settings file."""

    event: str
    path: Path
    """Where it stands in the file."""
    handler: dict[str, Any]
    sees_everything: bool
    """No matcher narrows it."""

    @property
    def is_quick(self) -> bool:
        """It runs our script, and does not start Python in full."""
        return " -E -P -S " in self.handler["command"]

    @property
    def options(self) -> Options | None:
        """None for a command that was changed by hand."""
        try:
            words = shlex.split(self.handler["command"])
            start = words.index("-S") + 2 if self.is_quick else words.index("hook") + 1
            return Options.from_words(words[start : words.index("||")])
        except ValueError:
            return None


def user_settings(client: Client) -> str:
    return os.path.join(client.home(), client.user_file)


def project_settings(client: Client, root: str) -> list[str]:
    return [os.path.join(root, client.project_folder or client.folder, name) for name in client.project_files]


def all_settings(client: Client, root: str) -> list[str]:
    """Each file once: the project may be the home folder."""
    paths = (user_settings(client), *project_settings(client, root))
    return list({os.path.realpath(path): path for path in paths}.values())


def open_settings(client: Client, path: str) -> SettingsFile:
    return PluginFile(path) if client is OPENCODE else SettingsFile(path, comments=client in (GEMINI, COPILOT, CURSOR))


def present() -> list[Client]:
    """The clients that are on the PATH, or have settings for this user."""
    programs = {"claude-code": ["claude"], "cursor": ["cursor", "cursor-agent"]}
    return [
        client
        for name, client in CLIENTS.items()
        if os.path.isdir(client.home()) or any(map(shutil.which, programs.get(name, [name])))
    ]


def command_for(options: Options, moment: Moment, *, is_quick: bool = True) -> str:
    """The shell answers when Python cannot. The text is the same in every scope, so that clients run it only once."""
    client = options.client
    # -E and -P: nothing in the project's folder or its environment may stand in for one of our modules.
    program = ["-S", _SCRIPT] if is_quick and options.home else ["-m", "longshadow", "hook"]
    hook = [_interpreter(), "-E", "-P", *program, *options.words()]
    way_out = (
        f"{FAILURES[moment]}. If it is gone or beyond repair, the user can delete the hooks that name it from "
        f"{client.user_file} in ~/{client.folder}, or from {client.project_files[0]} in "
        f"{client.project_folder or client.folder} in the project."
    )
    if not moment.concerns_a_tool or options.observe:
        fallback = _echo(answers.warning(way_out, client), client, moment)
    elif moment is Moment.CALL and (refusal := answers.refusal(way_out, client)):
        # The status holds even if the hook has printed half of an answer.
        fallback = f"{_echo(refusal, client, moment)} | (cat; exit 2)"
    else:
        fallback = shell_words(["/bin/sh", "-c", f'echo "{way_out}" >&2; exit 2'])
    return f"{shell_words(hook)} || {fallback}"


def _echo(answer: answers.Answer, client: Client, moment: Moment) -> str:
    return shell_words(["echo", answers.written(answer, client, moment).strip()])


def _interpreter() -> str:
    """By one name, however we were started: an environment has several for the same program."""
    plain = os.path.join(os.path.dirname(sys.executable), "python")
    is_alias = sys.prefix != sys.base_prefix and os.path.realpath(plain) == os.path.realpath(sys.executable)
    return plain if is_alias else sys.executable


def shell_words(words: list[str]) -> str:
    # Gemini CLI expands $NAME in its settings, whatever the quotes.
    return shlex.join(words).replace("$", "$''")


def handler_for(options: Options, moment: Moment) -> dict[str, Any]:
    handler = {"type": "command", "command": command_for(options, moment), "timeout": CLIENT_TIMEOUT}
    if options.client is GEMINI:
        return {"name": HOOK_NAME, **handler, "timeout": CLIENT_TIMEOUT * 1000}
    if options.client is CLAUDE_CODE and moment is Moment.CALL and not options.observe:
        return {**handler, "onFailure": "block"}
    if options.client is CURSOR and moment is Moment.CALL and not options.observe:
        return {**handler, "failClosed": True}
    return handler


def is_ours(handler: dict[str, Any]) -> bool:
    return _OURS.fullmatch(str(handler.get("command")).strip()) is not None


def installed(settings: SettingsFile) -> Iterator[Installed]:
    return (found for found in _handlers(settings) if is_ours(found.handler))


def wrapping(settings: SettingsFile) -> list[str]:
    """The events with a hook of the user's own that calls ours."""
    theirs = (found for found in _handlers(settings) if not is_ours(found.handler))
    return list(dict.fromkeys(found.event for found in theirs if _CALLS_US.search(str(found.handler.get("command")))))


def _handlers(settings: SettingsFile) -> Iterator[Installed]:
    events = settings.data.get("hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for group, members in enumerate(groups if isinstance(groups, list) else ()):
            if not isinstance(members, dict):
                continue
            path, handlers, is_wide = (
                ("hooks", event, group),
                members.get("hooks"),
                members.get("matcher") in (None, "", "*"),
            )
            if "command" in members:
                yield Installed(event, path, members, is_wide)
            for position, handler in enumerate(handlers if isinstance(handlers, list) else ()):
                if isinstance(handler, dict):
                    yield Installed(event, (*path, "hooks", position), handler, is_wide)


def install(path: str, options: Options) -> bool:
    """False if the file was right already. Raises SettingsError, and then changes nothing."""
    settings, events = open_settings(options.client, path), options.client.events
    while spare := _spare(settings, options.client):
        _remove(settings, spare)
    if _needs_version(options.client, path) and "version" not in settings.data:
        settings.add((), 1, "version")
    if "hooks" not in settings.data:
        settings.add((), {}, "hooks")
    if not isinstance(settings.data["hooks"], dict):
        raise SettingsError(f'{path}: "hooks" must be an object; mend it and try again')
    standing = {found.event: found for found in installed(settings)}
    for event, moment in events.items():
        handler = handler_for(options, moment)
        entry = handler if options.client.is_flat else {"hooks": [handler]}
        if found := standing.get(event):
            if found.handler != handler:
                settings.replace(found.path, handler)
        elif event not in settings.data["hooks"]:
            settings.add(("hooks",), [entry], event)
        elif isinstance(settings.data["hooks"][event], list):
            # Last, because Codex knows the hooks that the user has trusted by their positions.
            settings.add(("hooks", event), entry)
        else:
            raise SettingsError(f'{path}: "hooks.{event}" must be a list; mend it and try again')
    return settings.save()


def uninstall(path: str, client: Client) -> bool:
    """False if none of our hooks was there. Raises SettingsError, and then changes nothing."""
    settings = open_settings(client, path)
    if not any(installed(settings)):
        return False
    while found := next(installed(settings), None):
        _remove(settings, found)
    is_only_hooks = _needs_version(client, path) or client is OPENCODE
    if is_only_hooks and set(settings.data) <= {"version"} and (client is OPENCODE or not os.path.islink(path)):
        settings.delete()
        return True
    if is_only_hooks and "hooks" not in settings.data:
        settings.add((), {}, "hooks")
    return settings.save()


def _needs_version(client: Client, path: str) -> bool:
    return client is CURSOR or (client is COPILOT and path.endswith(client.user_file))


def _spare(settings: SettingsFile, client: Client) -> Installed | None:
    """A handler of ours that is a repeat, is behind a matcher, is misplaced, or is on an event we no longer use."""
    wanted = set(client.events)
    for found in installed(settings):
        if found.event not in wanted or not found.sees_everything or (len(found.path) == 3) != client.is_flat:
            return found
        wanted.remove(found.event)
    return None


def _remove(settings: SettingsFile, found: Installed) -> None:
    """With whatever held nothing else."""
    events = settings.data["hooks"]
    in_group = len(events[found.event][found.path[2]]["hooks"]) if len(found.path) == 5 else 1
    depth = 5 if in_group > 1 else 3 if len(events[found.event]) > 1 else 2 if len(events) > 1 else 1
    settings.remove(found.path[:depth])
