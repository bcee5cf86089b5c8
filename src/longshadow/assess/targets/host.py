"""The process in which a Python target runs."""

import importlib
import math
import os
import random
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType
from typing import Any

from longshadow.assess.agent import AgentFactory, ToolError, ToolInfo
from longshadow.assess.errors import AssessError, TargetFailure, Unsupported
from longshadow.assess.targets.allocations import live_bytes
from longshadow.assess.targets.base import LocalTarget
from longshadow.assess.targets.web import Loopback, post

NOT_LOADED = 424
_ROUTES: dict[str, Callable[[LocalTarget, dict[str, Any]], dict[str, Any] | None]] = {
    "session": lambda target, body: target.new_session(body["session"], body["user"]),
    "end": lambda target, body: target.end_session(body["session"]),
    "send": lambda target, body: {"reply": target.send(body["session"], body["text"])},
    "state": lambda target, _: {"state": target.state()},
    "forget": lambda target, body: target.forget(body["text"]),
    "allocations": lambda *_: {"lines": live_bytes()},
    "restart": lambda target, _: target.restart(),
    "close": lambda target, _: target.close(),
}


class RemoteEnvironment:
    """The Environment of a world that is served at `url`."""

    def __init__(self, url: str, seed: int, folder: str) -> None:
        self._url, self.seed, self.folder = url, seed, folder

    def _ask(self, route: str, **body: Any) -> Any:
        _, answer = post(f"{self._url}/{route}", body, math.inf)
        if "error" in answer:
            raise ToolError(answer["error"], answer.get("kind", "invalid"))
        return answer["result"]

    def tools(self, session: str) -> list[ToolInfo]:
        return [ToolInfo(**tool) for tool in self._ask("tools", session=session)]

    def call(self, session: str, tool: str, arguments: Mapping[str, Any]) -> Any:
        return self._ask("call", session=session, tool=tool, arguments=dict(arguments))

    def briefing(self, session: str) -> str:
        return str(self._ask("briefing", session=session))

    def recalled(self, session: str, text: str) -> None:
        self._ask("recalled", session=session, text=text)

    def now(self) -> float:
        return float(self._ask("now"))

    def sleep(self, seconds: float) -> None:
        self._ask("sleep", seconds=seconds)


def load(name: str, origin: str = "") -> AgentFactory:
    """`module:factory` or `path.py:factory`, as seen from the folder `origin`."""
    module, _, attribute = name.rpartition(":")
    sys.path.insert(0, origin := origin or os.getcwd())
    if module.endswith(".py"):
        path = os.path.join(origin, module)
        sys.path.insert(0, os.path.dirname(path))
        factory: AgentFactory = getattr(_run_file(path), attribute)
    else:
        factory = getattr(importlib.import_module(module), attribute)
    return factory


def _run_file(path: str) -> ModuleType:
    """By its path, since its name may be one that is already imported."""
    name = os.path.basename(path).removesuffix(".py")
    spec = spec_from_file_location(f"target_{name}" if name in sys.modules else name, path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class _Host:
    def __init__(self) -> None:
        self._usual_thread, self._is_busy = ThreadPoolExecutor(1), threading.Lock()
        self._target: LocalTarget | None = None

    def route(self, path: str, body: dict[str, Any]) -> tuple[int, Any]:
        """One thread serves the agent unless calls overlap, since some stores insist on that."""
        if not self._is_busy.acquire(blocking=False):
            return self._answer(path, body)
        try:
            return self._usual_thread.submit(self._answer, path, body).result()
        finally:
            self._is_busy.release()

    def _answer(self, path: str, body: dict[str, Any]) -> tuple[int, Any]:
        try:
            return 200, self._reset(body) if path == "reset" else _do(self._target, path, body) or {}
        except AssessError as error:
            return NOT_LOADED, {"error": str(error)}
        except Unsupported as error:
            return 501, {"error": str(error)}
        except TargetFailure as error:
            return 500, {"error": str(error)}

    def _reset(self, body: dict[str, Any]) -> dict[str, Any]:
        random.seed(body["seed"])
        environment = RemoteEnvironment(body["world"], body["seed"], body["folder"])
        try:
            factory = load(body["factory"], body["origin"])
        except (Exception, SystemExit) as error:
            raise AssessError(f"{type(error).__name__}: {error}") from error
        self._target = LocalTarget(factory, environment)
        return {"pid": os.getpid()}


def _do(target: LocalTarget | None, path: str, body: dict[str, Any]) -> dict[str, Any] | None:
    if target is None and path == "close":  # it could not be loaded
        return None
    if target is None or path not in _ROUTES or (path == "restart" and not target.restarts_itself):
        raise Unsupported(path)
    return _ROUTES[path](target, body)


def main() -> None:
    print(Loopback(_Host().route).url, flush=True)
    os.dup2(2, 1)
    threading.Event().wait()
