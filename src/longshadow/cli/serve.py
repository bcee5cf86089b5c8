"""`longshadow serve`."""

import os
import shlex
import signal
import socket
import sys
import tempfile
from contextlib import ExitStack
from urllib.parse import urlsplit

import click

from longshadow.cli.options import policy_option, store_option
from longshadow.cli.terminal import say
from longshadow.core.model.errors import LongshadowError
from longshadow.runtime import config
from longshadow.runtime.extras import require_extra
from longshadow.server.settings import LOOPBACK_NAMES, Settings
from longshadow.store import files

DEFAULT_PORT = 8720
_EVERY_ADDRESS = ("0.0.0.0", "::", "")


def checked_url(context: click.Context, option: click.Parameter, url: str | None) -> str | None:
    if url is None:
        return None
    try:
        parts = urlsplit(url)
        is_plain = parts.hostname and parts.port != 0 and url.rstrip("/") == f"{parts.scheme}://{parts.netloc}"
    except ValueError:
        is_plain = False
    if not is_plain or not url.startswith(("http://", "https://")) or "@" in url:
        raise click.BadParameter("write it as https://guard.example.com, with no path")
    return url.rstrip("/")


@click.command("serve")
@click.option("--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, show_default=True, help="0 picks one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--url", callback=checked_url, help="Where people and agents reach it, if through a proxy.")
@click.option("--allow-host", "more_hosts", metavar="NAME", multiple=True, help="Another host name to answer to.")
@store_option
@policy_option
@click.option("--tenant-policies", metavar="DIR", help="A TENANT.toml there is laid over the policy for that tenant.")
@click.option("--alerts", metavar="FILE", help="Thresholds, routes and playbooks.")
@click.option("--rate", type=click.IntRange(min=1), default=2000, show_default=True, help="Requests a second a token.")
@click.option(
    "--quota",
    metavar="MIB",
    type=click.IntRange(min=1),
    default=256,
    show_default=True,
    help="What one tenant's agents may send in a minute.",
)
@click.option("--max-body", metavar="MIB", type=click.IntRange(min=1), default=48, show_default=True)
@click.option("--demo", is_flag=True, help="Serve example data from a store that is thrown away afterwards.")
def command(
    port: int,
    host: str,
    url: str | None,
    more_hosts: tuple[str, ...],
    store: str | None,
    policy_file: str | None,
    tenant_policies: str | None,
    alerts: str | None,
    rate: int,
    quota: int,
    max_body: int,
    demo: bool,
) -> None:
    """Run one guard for many agents, with an HTTP API, a dashboard and alerts.

    The first start prints a login link. `longshadow token` makes more links, and the agents' tokens.
    """
    require_extra("server", "longshadow serve")
    if demo and store:
        raise click.UsageError("--demo makes its own store, so that examples never mix with your data")
    if host in _EVERY_ADDRESS and url is None:
        raise click.UsageError("to listen on every address, say with --url where the server is reached")
    import uvicorn

    from longshadow.server.app import create_app
    from longshadow.server.operations.logs import configure_logging
    from longshadow.server.service import Service

    configure_logging()
    with ExitStack() as stack:
        _unwind_when_stopped(stack)
        listener = stack.enter_context(_listen(host, port))
        own_url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        if demo:
            store = os.path.join(stack.enter_context(tempfile.TemporaryDirectory(prefix="longshadow-")), "demo.db")
        settings = Settings(
            store or files.default_store(),
            config.policy_path(policy_file),
            alerts,
            url or own_url,
            (*more_hosts, *(() if host in _EVERY_ADDRESS else (host,))),
            max_body * 1024 * 1024,
            rate,
            quota * 1024 * 1024,
            awaited_policy=None if config.policy_path(policy_file) else config.standing_policy_path(),
            tenant_policies=tenant_policies and os.path.expanduser(tenant_policies),
        )
        service = Service.open(settings)
        stack.callback(service.close)
        app = create_app(service)
        if demo:
            from longshadow.server.demo import fill

            fill(service)
        service.tokens.note_url(settings.url)
        say(f"Longshadow is serving {service.database.path} at {settings.url}")
        if host not in LOOPBACK_NAMES and not settings.uses_https:
            say("Warning: tokens will cross the network in the clear. Put a TLS proxy in front, and name it in --url.")
        same_store = f" --store {shlex.quote(service.database.path)}" if store else ""
        if first := service.tokens.create_first():
            say(f"Log in, once, within the hour: {settings.url}/login?code={service.tokens.new_link(first)}")
            say(f"Give each agent a token: longshadow token create NAME --role agent{same_store}")
        else:
            is_usual = settings.url == f"http://127.0.0.1:{DEFAULT_PORT}"
            same_url = "" if is_usual else f" --url {shlex.quote(settings.url)}"
            say(f"For a new login link: longshadow token login{same_store}{same_url}")
        options = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
        )
        uvicorn.Server(options).run([listener])


def _unwind_when_stopped(stack: ExitStack) -> None:
    """Once it has shut down, uvicorn raises the signal again, which by default would end the process on the spot."""
    stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, lambda *_: sys.exit(0)))
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:  # nohup ignores it
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
        stack.callback(signal.signal, signal.SIGHUP, signal.SIG_DFL)


def _listen(host: str, port: int) -> socket.socket:
    """Before the store is touched, so that a busy port does not use up the first login link."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise LongshadowError(f"cannot listen on {host}, port {port}: {cause}") from None
    # Accepted sockets inherit this. Without it, the second piece of a reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
