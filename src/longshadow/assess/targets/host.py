"""The process in which a Python target runs."""

import importlib
import math
import os
import random
import sys
import threading
from collections.abc import Mapping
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
    _target: LocalTarget

    def __init__(self) -> None:
        self._usual_thread, self._is_busy = ThreadPoolExecutor(1), threading.Lock()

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
            return 200, self._do(path, body) or {}
        except AssessError as error:
            return NOT_LOADED, {"error": str(error)}
        except Unsupported as error:
            return 501, {"error": str(error)}
        except TargetFailure as error:
            return 500, {"error": str(error)}

    def _do(self, path: str, body: dict[str, Any]) -> dict[str, Any] | None:
        match path:
            case "reset":
                random.seed(body["seed"])
                environment = RemoteEnvironment(body["world"], body["seed"], body["folder"])
                try:
                    factory = load(body["factory"], body["origin"])
                except (Exception, SystemExit) as error:
                    raise AssessError(f"{type(error).__name__}: {error}") from error
                self._target = LocalTarget(factory, environment)
                return {"pid": os.getpid()}
            case "end":
                self._target.end_session(body["session"])
            case "session":
                self._target.new_session(body["session"], body["user"])
            case "send":
                return {"reply": self._target.send(body["session"], body["text"])}
            case "state":
                return {"state": self._target.state()}
            case "forget":
                self._target.forget(body["text"])
            case "allocations":
                return {"lines": live_bytes()}
            case "restart" if self._target.restarts_itself:
                self._target.restart()
            case "close":
                if hasattr(self, "_target"):
                    self._target.close()
            case _:
                raise Unsupported(path)
        return None


def main() -> None:
    print(Loopback(_Host().route).url, flush=True)
    os.dup2(2, 1)
    threading.Event().wait()
