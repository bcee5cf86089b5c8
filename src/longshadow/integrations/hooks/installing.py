"""Putting our hooks into a client's settings, finding them there, and taking them out. None of it needs the store."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import longshadow
from longshadow.integrations.hooks.settings_file import SettingsError, SettingsFile
from longshadow.integrations.hooks.wiring import CLAUDE_CODE, CLIENT_TIMEOUT, FAILURES, GEMINI, Client, Moment, Options

HOOK_NAME = "longshadow"
_SCRIPT = os.path.join(os.path.dirname(os.path.abspath(longshadow.__file__)), "hook.py")
_CALLS_US = re.compile(r"""\blongshadow(?:['"]? hook|/hook\.py['"]?) (?:claude-code|codex|gemini)\b""")
_WORD = r"""(?:[\w@%+=:,./~-]|'[^']*'|"'")+"""
_FALLBACK = r"""(?:/bin/sh -c 'echo "[^"'$`]*" >&2; exit 2'|echo '\{"systemMessage": "[^"']*"\}')"""
_OUR_SCRIPT = r"(?<=/longshadow/hook\.py)|(?<=/longshadow/hook\.py')"
_OURS = re.compile(
    rf"(?:(?:{_WORD} (?:-E -P )?-m |[\w./~-]*/)?longshadow hook|{_WORD} -E -P -S {_WORD}(?:{_OUR_SCRIPT}))"
    rf" (?:claude-code|codex|gemini)(?: {_WORD})*(?: \|\| {_FALLBACK})?"
)
"""A command that runs the hook and nothing else. Any other is the user's, even if it calls the hook too."""


class Installed(NamedTuple):
    """A handler in a settings file."""

    event: str
    group: int
    position: int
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
    return [os.path.join(root, client.folder, name) for name in client.project_files]


def all_settings(client: Client, root: str) -> list[str]:
    """Each file once: the project may be the home folder."""
    paths = (user_settings(client), *project_settings(client, root))
    return list({os.path.realpath(path): path for path in paths}.values())


def open_settings(client: Client, path: str) -> SettingsFile:
    return SettingsFile(path, comments=client is GEMINI)


def command_for(options: Options, moment: Moment, *, is_quick: bool = True) -> str:
    """The shell answers when Python cannot. The text is the same in every scope, so that clients run it only once."""
    client = options.client
    # -E and -P: nothing in the project's folder or its environment may stand in for one of our modules.
    program = ["-S", _SCRIPT] if is_quick and options.home else ["-m", "longshadow", "hook"]
    hook = [_interpreter(), "-E", "-P", *program, *options.words()]
    way_out = (
        f"{FAILURES[moment]}. If it is gone or beyond repair, the user can delete the hooks that name it from "
        f"{client.user_file} in ~/{client.folder}, or from {client.project_files[0]} in {client.folder} in the project."
    )
    if moment.concerns_a_tool and not options.observe:
        fallback = ["/bin/sh", "-c", f'echo "{way_out}" >&2; exit 2']
    else:
        fallback = ["echo", f'{{"systemMessage": "{way_out}"}}']
    return f"{shell_words(hook)} || {shell_words(fallback)}"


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
            handlers = members.get("hooks") if isinstance(members, dict) else None
            for position, handler in enumerate(handlers if isinstance(handlers, list) else ()):
                if isinstance(handler, dict):
                    yield Installed(event, group, position, handler, members.get("matcher") in (None, "", "*"))


def install(path: str, options: Options) -> bool:
    """False if the file was right already. Raises SettingsError, and then changes nothing."""
    settings, events = open_settings(options.client, path), options.client.events
    while spare := _spare(settings, options.client):
        _remove(settings, spare)
    if "hooks" not in settings.data:
        settings.add((), {}, "hooks")
    if not isinstance(settings.data["hooks"], dict):
        raise SettingsError(f'{path}: "hooks" must be an object; mend it and try again')
    present = {found.event: found for found in installed(settings)}
    for event, moment in events.items():
        handler = handler_for(options, moment)
        if found := present.get(event):
            if found.handler != handler:
                settings.replace(("hooks", event, found.group, "hooks", found.position), handler)
        elif event not in settings.data["hooks"]:
            settings.add(("hooks",), [{"hooks": [handler]}], event)
        elif isinstance(settings.data["hooks"][event], list):
            # Last, because Codex knows the hooks that the user has trusted by their positions.
            settings.add(("hooks", event), {"hooks": [handler]})
        else:
            raise SettingsError(f'{path}: "hooks.{event}" must be a list; mend it and try again')
    return settings.save()


def uninstall(path: str, client: Client) -> bool:
    """False if none of our hooks was there. Raises SettingsError, and then changes nothing."""
    settings = open_settings(client, path)
    while found := next(installed(settings), None):
        _remove(settings, found)
    return settings.save()


def _spare(settings: SettingsFile, client: Client) -> Installed | None:
    """A handler of ours that is a repeat, is behind a matcher, or is on an event we no longer use."""
    wanted = set(client.events)
    for found in installed(settings):
        if found.event not in wanted or not found.sees_everything:
            return found
        wanted.remove(found.event)
    return None


def _remove(settings: SettingsFile, found: Installed) -> None:
    """With whatever held nothing else."""
    events = settings.data["hooks"]
    sizes = [len(events), len(events[found.event]), len(events[found.event][found.group]["hooks"])]
    depth = 5 if sizes[2] > 1 else 3 if sizes[1] > 1 else 2 if sizes[0] > 1 else 1
    settings.remove(("hooks", found.event, found.group, "hooks", found.position)[:depth])
