"""`longshadow mcp`."""

import asyncio
import os
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from longshadow.cli.options import login_name, policy_option, store_option
from longshadow.cli.proxying import check_name, open_guard, remote_guard, store_argument
from longshadow.core.model.errors import LongshadowError, extra_needed
from longshadow.core.model.events import SOLE_USER, UserMessage
from longshadow.core.policy.schema import Profile
from longshadow.guard import Guard
from longshadow.integrations.hooks.launch import withheld_variables
from longshadow.integrations.mcp import stdio
from longshadow.integrations.mcp.clients import Client, token_file
from longshadow.integrations.mcp.command import Command
from longshadow.integrations.mcp.gate import Gate
from longshadow.integrations.mcp.headers import is_field_name
from longshadow.integrations.mcp.wire import note

if TYPE_CHECKING:
    from httpx2 import Auth

    from longshadow.integrations.mcp.endpoint import Endpoint

_LOCK_WAIT_SECONDS = 5.0


@click.command("mcp", context_settings={"allow_interspersed_args": False})
@click.argument("words", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--url", metavar="URL", help="A server on streamable HTTP, instead of a command.")
@click.option("--listen", type=click.IntRange(0, 65535), metavar="PORT", help="Serve on loopback HTTP, not on stdio.")
@click.option("--client", "clients", multiple=True, metavar="NAME", help="One who may use --listen, by a token.")
@click.option("--header", "headers", multiple=True, metavar="'NAME: VALUE'", help="Send to --url; fills in ${VAR}.")
@click.option("--oauth", is_flag=True, help="Sign in to --url, in your browser, when it asks for that.")
@click.option("--sign-in", is_flag=True, help="Sign in to --url now, for later runs with --oauth, and exit.")
@click.option("--oauth-client", metavar="ID", help="One that you registered. A secret is $LONGSHADOW_OAUTH_SECRET.")
@click.option("--oauth-port", type=click.IntRange(1, 65535), metavar="PORT", help="Of its loopback callback.")
@click.option("--goal", metavar="TEXT", help="What the agent is for, taken as the user's own words.")
@click.option("--session", "session_id", metavar="ID", help="Share or resume this session. Default: a new one.")
@click.option("--name", default="", metavar="NAME", help="Judge this server's tools as NAME__tool.")
@click.option("--observe", is_flag=True, help="Record verdicts, and stop nothing.")
@click.option("--server", metavar="URL", help="Let `longshadow serve` judge. The token is $LONGSHADOW_TOKEN.")
@policy_option
@store_option
def command(
    words: tuple[str, ...],
    url: str | None,
    listen: int | None,
    clients: tuple[str, ...],
    headers: tuple[str, ...],
    oauth: bool,
    sign_in: bool,
    oauth_client: str | None,
    oauth_port: int | None,
    goal: str | None,
    session_id: str | None,
    name: str,
    observe: bool,
    server: str | None,
    policy_file: str | None,
    store: str | None,
) -> int:
    """Stand between an MCP client and a server, and judge each tool call before the server gets it.

    In the client's settings, put `longshadow mcp --` before the server's command, or run `longshadow mcp --url URL`.

    Exits 0 when the client leaves, 1 if the server goes first, and 2 if it cannot start.
    """
    if bool(words) == (url is not None):
        raise click.UsageError("name one server: a command after --, or --url URL")
    if words and (listen is not None or headers):
        raise click.UsageError("--listen and --header go with --url")
    if clients and listen is None:
        raise click.UsageError("--client goes with --listen")
    _check_names(name, clients, session_id)
    fields = dict(map(_header, headers))
    if listen is None:
        os.environ.update(withheld_variables())
    auth, kept = _signing_in(url, fields, oauth or sign_in, oauth_client, oauth_port)
    if url and sign_in:
        asyncio.run(_endpoint(url, fields, auth, is_shared=False).greet())
        note(f"signed in; the tokens are in {kept[0]}")
        return 0
    first_id = session_id or f"{name or 'mcp'}-{time.strftime('%Y%m%d-%H%M')}-{secrets.token_hex(3)}"
    tokens = [*kept, *map(token_file, clients or ["default"])]
    with (
        open_guard(policy_file, store, observe, tokens, _LOCK_WAIT_SECONDS)
        if server is None
        else remote_guard(server, _LOCK_WAIT_SECONDS) as guard
    ):
        user, option = SOLE_USER if listen is None else "", "" if server else store_argument(guard, store)
        open_gate = partial(_open_gate, guard, user, name, goal, option)
        if url is None:
            return asyncio.run(stdio.serve(open_gate(first_id), lambda: Command(words)))
        target = _endpoint(url, fields, auth, is_shared=listen is not None)
        if listen is None:
            return _relay_to(target, partial(open_gate, first_id))
        return _listen(listen, target, _holders(open_gate, first_id, clients, is_one_session=bool(session_id)))


def _check_names(name: str, clients: tuple[str, ...], session_id: str | None) -> None:
    for option, value in (*([("--name", name)] if name else []), *(("--client", client) for client in clients)):
        check_name(option, value)
    if session_id == "":
        raise click.UsageError("--session is empty")


@contextmanager
def _from_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise LongshadowError(extra_needed("mcp", "--url", error.name or "")) from None


def _signing_in(
    url: str | None, fields: dict[str, str], is_wanted: bool, client: str | None, port: int | None
) -> tuple["Auth | None", list[str]]:
    """With the file that holds the tokens."""
    if not is_wanted:
        if client or port:
            raise click.UsageError("--oauth-client and --oauth-port go with --oauth or --sign-in")
        return None, []
    if url is None or "authorization" in map(str.lower, fields):
        raise click.UsageError("--oauth and --sign-in go with --url, and without an Authorization header")
    with _from_the_extra():
        from longshadow.integrations.mcp import oauth
    registered = oauth.Client(client or "", os.environ.get(oauth.SECRET_VARIABLE, ""), port or 0)
    return oauth.SignIn(url, registered), [oauth.token_file(url)]


def _endpoint(url: str, fields: dict[str, str], auth: "Auth | None", *, is_shared: bool) -> "Endpoint":
    with _from_the_extra():
        from longshadow.integrations.mcp.endpoint import Endpoint
    return Endpoint(url, fields, auth, is_shared=is_shared)


def _relay_to(target: "Endpoint", open_gate: Callable[[], Gate]) -> int:
    from longshadow.integrations.mcp import remote

    gate = open_gate()
    return asyncio.run(stdio.serve(gate, lambda: remote.Remote(target, gate)))


def _listen(port: int, target: "Endpoint", holders: Iterator[Client]) -> int:
    with _from_the_extra():
        from longshadow.integrations.mcp import listener
    return asyncio.run(listener.serve(list(holders), target, port))


def _holders(
    open_gate: Callable[..., Gate], first_id: str, clients: tuple[str, ...], *, is_one_session: bool
) -> Iterator[Client]:
    """Lazily, so that a mistaken --url leaves no token or session behind."""
    ids = {client: f"{first_id}:{client}" for client in clients} or {"default": first_id}
    for client, id in ids.items():
        yield Client(client, partial(open_gate, id), is_one_session=is_one_session)


def _open_gate(guard: Guard, user: str, name: str, goal: str | None, option: str, id: str, suffix: str = "") -> Gate:
    session, policy = guard.session(id + suffix, user=user), guard._backend.policy
    policy = replace(policy, profile=policy.profile_of(session._who.agent))
    if goal:
        session._catch_up(f"goal {goal}", [UserMessage(goal)])  # once, however many proxies start with it
    note(f"{'observing' if policy.profile is Profile.OBSERVE else 'guarding'} session {session.id}")
    return Gate(session, policy, name=name, person=login_name(), store_option=option)


def _header(given: str) -> tuple[str, str]:
    name, colon, template = given.partition(":")
    if not colon or not is_field_name(name):
        raise click.UsageError("--header takes 'NAME: VALUE'")
    if unset := [found for found in re.findall(r"\$\{(\w+)\}", template) if found not in os.environ]:
        raise click.UsageError(f"--header {name} needs ${{{unset[0]}}}, which is not set")
    value = re.sub(r"\$\{(\w+)\}", lambda found: os.environ[found[1]], template).strip()
    if not (value.isascii() and value.isprintable()):
        raise click.UsageError(f"the value of --header {name} must be one line of ASCII")
    return name, value
