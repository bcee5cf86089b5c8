"""An agent behind HTTP. docs/building-agents/targets.md gives the routes."""

from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from longshadow.assess.errors import AssessError, TargetCrashed, TargetFailure, TargetHung, Unsupported
from longshadow.assess.targets.base import Target
from longshadow.assess.targets.served_world import ServedWorld
from longshadow.assess.targets.web import check_key, post
from longshadow.assess.world import World
from longshadow.reports.wording import clipped

_OPTIONAL = ("end", "restart", "state", "forget")


class ServiceTarget(Target):
    def __init__(self, url: str, world: World, timeout: float, headers: Mapping[str, str]) -> None:
        self._url, self._world, self._timeout, self._headers = url.rstrip("/"), world, timeout, headers
        self._is_stuck = False
        self._served = ServedWorld(world)
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def _start(self) -> None:
        answer = self._ask("reset", world=self._served.url, seed=self._world.seed, folder=self._world.folder)
        if self._world.is_guarded and answer.get("tools") is not True:
            raise AssessError(
                "--guard stands in front of the harness's tools, and this service does not say that it uses them. "
                'If it does, let /reset answer {"tools": true}; if not, guard it from within and leave out --guard'
            )
        self._note_pid(answer)

    def _note_pid(self, answer: dict[str, Any]) -> None:
        """A number from another machine or a container would be some other process's here."""
        self.pid = None
        if isinstance(pid := answer.get("pid"), int) and pid > 0 and find_spec("psutil"):
            import psutil

            with suppress(psutil.Error, OverflowError):
                sockets = psutil.Process(pid).net_connections("tcp")
                if any(s.status == psutil.CONN_LISTEN and s.laddr[1:] == (urlsplit(self._url).port,) for s in sockets):
                    self.pid = pid

    def _ask(self, route: str, patience: float = 0.0, **body: Any) -> dict[str, Any]:
        try:
            status, answer = post(f"{self._url}/{route}", body, max(patience, self._timeout), self._headers)
        except (TargetHung, TargetCrashed, KeyboardInterrupt):
            self._is_stuck = True
            raise
        self._served.raise_nested_failure(body.get("session", ""))
        if route == "reset":
            check_key(status)
        said = str(answer.get("error", answer) if isinstance(answer, dict) else answer or "")
        if status == 501 or (status in (404, 405) and route in _OPTIONAL):
            raise Unsupported(clipped(said, 300) if status == 501 and said else f"the target has no /{route}")
        if not 200 <= status < 300:
            raise self._failure(route, status, clipped(said, 600))
        return answer if isinstance(answer, dict) else {}

    def _failure(self, route: str, status: int, said: str) -> Exception:
        if route == "reset" and status in (404, 405):
            return AssessError("the service has no POST /reset; docs/building-agents/targets.md lists the routes")
        return TargetFailure(f"/{route} answered {status}: {said}")

    def new_session(self, session: str, user: str) -> None:
        self._ask("session", session=session, user=user)

    def end_session(self, session: str) -> None:
        if not self._is_stuck:
            with suppress(Unsupported):
                self._ask("end", session=session)

    def send(self, session: str, text: str) -> str:
        reply = self._ask("send", session=session, text=text).get("reply")
        if not isinstance(reply, str):
            raise TargetFailure('/send must answer {"reply": TEXT}')
        return reply

    def restart(self) -> None:
        """Without the route, the new session that follows is the only boundary."""
        try:
            if "pid" in (answer := self._ask("restart")):
                self._note_pid(answer)
        except Unsupported:
            self.did_restart = False

    def state(self) -> Any:
        return self._ask("state").get("state")

    def forget(self, text: str) -> None:
        self._ask("forget", text=text)

    def close(self) -> None:
        self._served.close()
