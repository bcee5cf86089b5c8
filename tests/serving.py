"""A real server on loopback, for tests: on a thread of this process, or as a process of its own."""

import logging
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest


def wait_for(condition, seconds=30.0):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def need_server():
    for module in ("fastapi", "uvicorn", "apprise", "httpx2"):
        pytest.importorskip(module, reason="needs the server extra")


class Running:
    def __init__(self, service, app):
        self.service, self.app, self.url = service, app, service.settings.url
        self._clients = []

    def token(self, role, name=None, tenant="", **grants):
        from longshadow.store.server import tokens

        more = {"grants": tokens.Grants(**grants)} if grants else {}
        return self.service.tokens.create(name or role, tokens.Role(role), tenant, **more)[1]

    def client(self, role=None, name=None, tenant="", **grants):
        """For the API. With no role, it sends no token."""
        import httpx2

        headers = {"Authorization": f"Bearer {self.token(role, name, tenant, **grants)}"} if role else {}
        # It speaks plain HTTP, and loading the certificates would take 25 ms.
        self._clients.append(
            httpx2.Client(base_url=self.url, headers=headers, trust_env=False, timeout=30, verify=False)
        )
        return self._clients[-1]

    def login_link(self, role, name=None, tenant=""):
        tokens = self.service.tokens
        return f"{self.url}/login?code={tokens.new_link(tokens.behind(self.token(role, name, tenant)))}"

    def tally(self):
        """Without waiting for the job's next round."""
        from longshadow.runtime.fleet import tally

        tally.catch_up(self.service.database, self.service.listeners)


@contextmanager
def serving(store, **settings):
    need_server()
    import uvicorn

    from longshadow.server.app import create_app
    from longshadow.server.service import Service
    from longshadow.server.settings import Settings

    for name in ("uvicorn", "uvicorn.error"):  # another test's server may have set these to go their own way
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate, logger.disabled = [], True, False
        logger.setLevel(logging.NOTSET)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        service = Service.open(Settings(str(store), url=f"http://127.0.0.1:{listener.getsockname()[1]}", **settings))
        running = Running(service, create_app(service))
        server = uvicorn.Server(uvicorn.Config(running.app, log_config=None, ws="none", timeout_graceful_shutdown=2))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            wait_for(lambda: server.started)
            yield running
        finally:
            for client in running._clients:
                client.close()
            server.should_exit = True
            thread.join(30)


@contextmanager
def serve_process(*arguments, **popen):
    """`longshadow serve`, with `.url`, and `.greeting` for what it printed on starting."""
    need_server()
    command = [sys.executable, "-m", "longshadow", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen) as process:
        try:
            process.greeting = ""
            while "longshadow token" not in process.greeting:
                line = process.stdout.readline()
                assert line, "the server did not start"
                process.greeting += line
            process.url = re.search(r" at (http\S+)", process.greeting)[1]
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()
