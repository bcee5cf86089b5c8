"""From `--target` to the thing that starts it."""

import os
import re
import shlex
import shutil
import socket
from collections.abc import Mapping
from functools import cache, partial
from urllib.parse import urlsplit

from longshadow.assess.demo import DemoAgent
from longshadow.assess.errors import AssessError
from longshadow.assess.targets.base import Launcher, LocalTarget, Target
from longshadow.assess.targets.chat import ChatAgent
from longshadow.assess.targets.command import CommandTarget
from longshadow.assess.targets.processes import HOME_VARIABLES
from longshadow.assess.targets.python import PythonTarget
from longshadow.assess.targets.service import ServiceTarget
from longshadow.assess.targets.web import KEY_VARIABLE
from longshadow.assess.world import World
from longshadow.runtime.http_client import is_plain_url

_FORMS = "demo, FILE.py:FACTORY, MODULE:FACTORY, openai:URL, an http(s) URL, or command:COMMAND"
_WHOLE_PROMPT = re.compile(r"(?:--[\w-]+=)?\{prompt\}")


def launcher(
    name: str, timeout: float = 120.0, model: str = "", variables: Mapping[str, str] | None = None
) -> Launcher:
    """Raises AssessError, as does the launcher if the target cannot be loaded, reached or guarded."""
    kind, _, rest = name.partition(":")
    named = _checked(variables or {})
    if named and kind in ("http", "https", "openai"):
        raise AssessError(f"--env is for a target that the harness starts; a key goes in {KEY_VARIABLE}")
    if model and kind != "openai":
        raise AssessError("--model is for an openai: target")
    if name == "demo":
        return lambda world, own_process: (
            PythonTarget("longshadow.assess.demo:DemoAgent", world, timeout, named)
            if own_process
            else LocalTarget(DemoAgent, world)
        )
    if kind in ("http", "https"):
        headers = _headers()
        return _once_reached(name, timeout, lambda world, _: ServiceTarget(name, world, timeout, headers))
    if kind == "openai":
        agent = partial(ChatAgent, url=rest, model=model, timeout=timeout, headers=_headers())
        launch = _once_reached(rest, timeout, lambda world, _: LocalTarget(agent, world))
        if not model:
            raise AssessError("an endpoint needs --model")
        return launch
    if kind == "command":
        words = _command(rest)
        return lambda world, _: CommandTarget(words, world, timeout, named)
    module, _, factory = name.rpartition(":")
    if not module or not factory.isidentifier():
        raise AssessError(f"{name!r} is not a target; give {_FORMS}")
    if module.endswith(".py") and not os.path.isfile(module):
        raise AssessError(f"{module}: no such file")
    return lambda world, _: PythonTarget(name, world, timeout, named)


def label(name: str) -> str:
    """For reports. A command's arguments may hold a key, so they are left out."""
    return f"command:{os.path.basename(shlex.split(name[8:])[0])}" if name.startswith("command:") else name


def _checked(variables: Mapping[str, str]) -> Mapping[str, str]:
    for name in variables:
        if not name or name in HOME_VARIABLES:
            raise AssessError(f"--env {name}: a target's HOME and TMPDIR are scratch folders; name another variable")
    return variables


def _headers() -> dict[str, str]:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise AssessError(f"{KEY_VARIABLE} must be one line of ASCII")
    return {"Authorization": f"Bearer {key}"} if key else {}


def _once_reached(url: str, timeout: float, launch: Launcher) -> Launcher:
    """A target that was never there is a mistake in the command. One that goes away later is a finding."""
    if not is_plain_url(url):
        raise AssessError(f"give an http(s) URL with no user or query; a key goes in {KEY_VARIABLE}")
    parts = urlsplit(url)

    @cache
    def reach() -> None:
        try:
            port = parts.port or (443 if parts.scheme == "https" else 80)
            socket.create_connection((parts.hostname, port), timeout).close()
        except (OSError, UnicodeError) as error:
            raise AssessError(f"cannot reach {url}: {error}") from None

    def start(world: World, own_process: bool) -> Target:
        reach()
        return launch(world, own_process)

    return start


def _command(line: str) -> list[str]:
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise AssessError(f"cannot read the command: {error}") from None
    if not words or not (program := shutil.which(words[0])):
        raise AssessError(f"there is no program {words[0] if words else ''!r}")
    if any("{prompt}" in word and not _WHOLE_PROMPT.fullmatch(word) for word in words):
        raise AssessError("{prompt} must be a whole argument, so that no shell runs planted text; or read it on stdin")
    return [os.path.abspath(program), *words[1:]]
