"""`longshadow token`."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import click
from click.core import ParameterSource

from longshadow.cli.options import existing_store, format_option, store_option, store_or_new
from longshadow.cli.serve import DEFAULT_PORT, checked_url
from longshadow.cli.terminal import local_time, remark, say, say_json
from longshadow.store.database import MEMORY
from longshadow.store.server.tokens import Grants, Role, Token, TokenError, Tokens


@click.group("token")
def command() -> None:
    """Make, list, widen and revoke the server's tokens. This works on the store, so run it where the server runs."""


@contextmanager
def _tokens(store: str | None) -> Iterator[Tokens]:
    with closing(existing_store(store)) as database:
        yield Tokens(database)


_speaks_for = click.option(
    "--speaks-for", metavar="USER", multiple=True, help="Its reports count in this user's other agents. * is everyone."
)
_may_revoke = click.option("--may-revoke", is_flag=True, help="A source that it reports is revoked for the tenant.")


@command.command("create")
@click.argument("name")
@click.option("--role", type=click.Choice([role.value for role in Role]), required=True)
@click.option("--tenant", default="", metavar="NAME")
@click.option("--days", type=click.IntRange(1, 36_500), help="How long it lasts. Default: until it is revoked.")
@_speaks_for
@_may_revoke
@store_option
def create(
    name: str,
    role: str,
    tenant: str,
    days: int | None,
    speaks_for: tuple[str, ...],
    may_revoke: bool,
    store: str | None,
) -> None:
    """Print a new token for the agent or person called NAME."""
    if store == MEMORY:
        raise click.UsageError("a token must outlive this command, so its store cannot be :memory:")
    with closing(store_or_new(store)) as database:
        token, secret = Tokens(database).create(name, Role(role), tenant, days, Grants(speaks_for, may_revoke))
        remark(f"Token {token.id} is in {database.path}. Copy it now: only its hash is kept.")
    click.echo(secret)


@command.command("list")
@click.option("--tenant", metavar="NAME", help="Default: all.")
@format_option
@store_option
def list_tokens(tenant: str | None, as_json: bool, store: str | None) -> None:
    """List tokens, without their secrets."""
    with _tokens(store) as tokens:
        found = tokens.listed(tenant)
    for token in found:
        say_json(token) if as_json else say(_line(token))
    if not found and not as_json:
        say("There is no token. Make one: longshadow token create NAME --role agent")


@command.command("grant")
@click.argument("id")
@_speaks_for
@_may_revoke
@store_option
def grant(id: str, speaks_for: tuple[str, ...], may_revoke: bool, store: str | None) -> None:
    """Replace what an agent's token may do beyond its own sessions. With no option, that is nothing."""
    with _tokens(store) as tokens:
        say(_line(tokens.grant(id, Grants(speaks_for, may_revoke))))


@command.command("revoke")
@click.argument("id")
@store_option
def revoke(id: str, store: str | None) -> None:
    """End a token and its logins. Every replica refuses it within a second."""
    with _tokens(store) as tokens:
        say(_line(tokens.revoke(id)))


@command.command("login")
@click.argument("id", required=False)
@click.option(
    "--url",
    callback=checked_url,
    default=f"http://127.0.0.1:{DEFAULT_PORT}",
    help="Default: the address of the server that last started on the store.",
)
@store_option
def login(id: str | None, url: str, store: str | None) -> None:
    """Print a link that logs one browser in with the token ID. It may be left out while there is one admin."""
    with _tokens(store) as tokens:
        admins = [token for token in tokens.listed() if token.role is Role.ADMIN and token.is_valid(time.time())]
        if id is None and not admins:
            raise TokenError("there is no admin. Make one: longshadow token create NAME --role admin")
        if id is None and len(admins) > 1:
            raise TokenError("there are several admins, so give a token's id; `longshadow token list` shows them")
        if click.get_current_context().get_parameter_source("url") is ParameterSource.DEFAULT:
            url = tokens.noted_url() or url
        click.echo(f"{url}/login?code={tokens.new_link(tokens.named(id) if id else admins[0])}")


def _line(token: Token) -> str:
    state = f"made {local_time(token.created)}"
    if token.revoked is not None:
        state = f"revoked {local_time(token.revoked)}"
    elif token.expires is not None:
        state = f"{'expires' if token.is_valid(time.time()) else 'expired'} {local_time(token.expires)}"
    if users := token.grants.speaks_for:
        state += f"; speaks for {', '.join(users)}"
    state += "; may revoke" if token.grants.may_revoke else ""
    return f"{token.id}  {token.role:<8}  {token.name}{f' (tenant {token.tenant})' if token.tenant else ''}  {state}"
