"""`longshadow keys`."""

import os
import time

import click

from longshadow.cli.terminal import local_time, remark, say
from longshadow.link.keyring import AlgorithmName, KeyRecord, KeyRing
from longshadow.reports.wording import counted

_ring_option = click.option("--ring", metavar="FILE", help="The key ring. Default: keys.json in the state folder.")


@click.group("keys")
def command() -> None:
    """Make, list, rotate and revoke the keys that agents seal their messages with."""


@command.command("new")
@click.argument("agent")
@click.option("--algorithm", type=click.Choice(("ed25519", "hmac")), default="ed25519", show_default=True)
@_ring_option
def _new(agent: str, algorithm: AlgorithmName, ring: str | None) -> None:
    """Make AGENT's first key."""
    keys = KeyRing(ring)
    say(f"Made key {keys.new(agent, algorithm).id} for {agent} in {keys.path}.")


@command.command("list")
@_ring_option
def _list(ring: str | None) -> None:
    """List the keys. No secret is shown."""
    keys = KeyRing(ring)
    if ring is None and not os.path.exists(keys.path):
        click.echo("There are no keys yet. Make one with `longshadow keys new AGENT`.")
        return
    click.echo(f"{'KEY':16}  {'ALGORITHM':9}  {'STATUS':8}  {'SIGNS':5}  {'MADE':19}  AGENT")
    say(*map(_row, sorted(keys.records(), key=lambda record: (record.owner, record.created))))


def _row(record: KeyRecord) -> str:
    signs, status = "yes" if record.active and record.secret else "no", record.status(time.time())
    made = local_time(record.created)
    return f"{record.id}  {record.algorithm:9}  {status:8}  {signs:5}  {made:19}  {record.owner}"


@command.command("rotate")
@click.argument("agent")
@click.option(
    "--grace",
    type=click.IntRange(0, 10**7),
    default=3600,
    show_default=True,
    metavar="SECONDS",
    help="How long the old key is still accepted.",
)
@_ring_option
def _rotate(agent: str, grace: int, ring: str | None) -> None:
    """Give AGENT a new key, and retire the old one."""
    record = KeyRing(ring).rotate(agent, grace)
    say(f"{agent} now signs with {record.id}. The old key expires in {counted(grace, 'second')}.")
    remark("note: receivers with a ring of their own refuse the new key until they import it")


@command.command("revoke")
@click.argument("key")
@_ring_option
def _revoke(key: str, ring: str | None) -> None:
    """Refuse KEY from now on, for good. KEY is an id from `keys list`."""
    record = KeyRing(ring).revoke(key)
    say(f"Revoked key {record.id} of {record.owner}.")
    remark("note: receivers with a ring of their own accept the key until they import this change")


@command.command("export")
@click.argument("file")
@click.option("--for", "signer", metavar="AGENT", help="Include this agent's private keys, and every HMAC key.")
@_ring_option
def _export(file: str, signer: str | None, ring: str | None) -> None:
    """Write the public keys and revocations to FILE, a new ring."""
    data = KeyRing(ring).export(signer=signer)
    with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
        stream.write(data)
    say(f"Wrote {file}. " + (f"It holds secrets: give it to {signer} alone." if signer else "It holds no secret."))


@command.command("import")
@click.argument("file")
@_ring_option
def _import(file: str, ring: str | None) -> None:
    """Trust the keys in FILE, and apply its rotations and revocations."""
    changed = KeyRing(ring).merge(file)
    say(*map(_row, changed), f"Added or changed {counted(len(changed), 'key')}.")
