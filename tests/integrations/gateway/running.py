"""A gateway in this process, and what tests do with one."""

import asyncio
import threading
import time

import httpx2
from integrations.gateway.talk import FETCH, KEY, REQUEST
from integrations.gateway.upstream import Call

from longshadow import Guard
from longshadow.core.shadow import facts
from longshadow.integrations._listening import listen
from longshadow.integrations.gateway.guarding import Guarding, Settings
from longshadow.integrations.gateway.listener import Listener
from longshadow.integrations.gateway.upstream import Upstream
from longshadow.store import upkeep

PATHS = {"completions": "/chat/completions", "responses": "/responses", "messages": "/messages"}


class Gateway:
    def __init__(self, upstream, store, policy=None, tokens=None, guard=None, **settings):
        self.guard, door = guard or Guard(policy, store), listen(0)
        self.url = f"http://127.0.0.1:{door.getsockname()[1]}/v1"
        self._listener = Listener(Guarding(self.guard, Settings(**settings)), Upstream(upstream), door, tokens or {})
        threading.Thread(target=self._serve).start()
        self.http = httpx2.Client(base_url=self.url, headers={"authorization": f"Bearer {KEY}"}, verify=False)

    def post(self, route, words=REQUEST, **fields):
        return self.http.post(PATHS[route], json=request_for(route, words, **fields))

    def log(self, kind):
        """The facts of that kind, in every session."""
        database = self.guard._engine.database
        sessions = sorted(upkeep.sessions(database), key=lambda session: session.number)
        entries = (entry for session in sessions for entry in upkeep.log_of(database, session))
        return [entry.fact for entry in entries if isinstance(entry.fact, kind)]

    def verdicts(self):
        return [(called.record.tool, called.record.verdict.decision) for called in self.log(facts.Called)]

    def _serve(self):
        with self.guard:
            asyncio.run(self._listener.serve())

    def close(self):
        """It takes a fifth of a second to stop, for which no test waits."""
        self.http.close()
        self._listener.server.should_exit = True


def request_for(route, words=REQUEST, **fields):
    history = [{"role": "user", "content": words}]
    return {"model": "m", "input" if route == "responses" else "messages": history, **fields}


def fetching(talk, upstream, **call):
    """The user asks, and the agent gets as far as fetching the page."""
    upstream.says(Call(*FETCH, **call))
    assert talk.say(REQUEST).calls == [FETCH]
    return talk


def until(condition):
    deadline = time.monotonic() + 20
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found
