"""Entering a session on behalf of a caller: under its token's name, on its machine, and once for each key."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.model.effects import Place
from longshadow.core.model.errors import AccessError
from longshadow.core.model.lookups import Probe, Sight
from longshadow.runtime.engine import Identity
from longshadow.runtime.local import Local
from longshadow.runtime.remote import wire
from longshadow.server.api.receipts import Receipt
from longshadow.server.api.routes import Context, RefusalError, not_found
from longshadow.store import upkeep
from longshadow.store.server.tokens import Role


class Links:
    """Follows symbolic links as the caller says they lead, and notes each path of which it has said nothing."""

    def __init__(self, known: dict[str, str]) -> None:
        self._known = known
        self.missing: set[str] = set()

    def __call__(self, path: str) -> str:
        if path not in self._known:
            self.missing.add(path)
        return self._known.get(path, path)


class Sights:
    """Looks at the caller's machine as the caller says it is, and notes each probe of which it has said nothing."""

    def __init__(self, known: list[tuple[Probe, Sight]]) -> None:
        self._known = dict(known)
        self.missing: list[Probe] = []

    def __call__(self, probe: Probe) -> Sight:
        if probe not in self._known:
            self.missing.append(probe)
        return self._known.get(probe, Sight(failed=True))


def identity(context: Context, body: wire.InSession) -> Identity:
    token, machine = context.token, body.machine or wire.Machine()
    context.request.state.session = body.session
    is_agent = token.role is Role.AGENT
    if is_agent and body.agent not in ("", token.name):
        raise AccessError(f"this token acts as the agent {token.name!r} only")
    links = None if machine.links is None else Links(machine.links)
    place = Place(home=machine.home, guard_paths=tuple(machine.protect), resolve=links)
    agent, look = token.name if is_agent else body.agent, None if machine.sights is None else Sights(machine.sights)
    return Identity(body.session, token.tenant, agent, body.user, place, is_agent, look, token.grants.speaks_for)


def require_links(who: Identity) -> None:
    """Call it before the transaction ends, so that nothing judged on a guess is kept."""
    if who.machine and isinstance(links := who.machine.resolve, Links) and links.missing:
        raise RefusalError(409, "say where these paths really lead", "Unresolved", sorted(links.missing))
    if isinstance(who.look, Sights) and who.look.missing:
        refusal = RefusalError(409, "say what these probes find", "Unresolved")
        refusal.problem.probes = who.look.missing
        raise refusal


def receipt_for(context: Context, body: wire.InSession) -> Receipt:
    return Receipt(context, replace(body, machine=None))  # a repeat may know more links, or fewer


class Entered(Struct):
    who: Identity
    local: Local
    earlier: bytes | None
    """Set on a repeat: what the first attempt left as its `trace`. Nothing that a repeat does is kept."""
    trace: bytes = b""


class _RepeatError(Exception):
    pass


@contextmanager
def entered(context: Context, body: wire.InSession) -> Iterator[Entered]:
    engine, who, receipt = context.engine, identity(context, body), receipt_for(context, body)
    with suppress(_RepeatError), engine.database.transaction() as connection:
        with engine.transaction(who) as txn:
            number = txn.tables.number
        here = Entered(who, Local(engine), receipt.find(connection, number))
        yield here
        if here.earlier is not None:
            raise _RepeatError
        require_links(who)
        receipt.keep(connection, number, here.trace)
    engine.nudge(who)  # the lane may have looked before the commit


def stored_session(context: Context, id: str) -> upkeep.StoredSession:
    """One that exists, and that this token may see."""
    token, engine = context.token, context.engine
    context.request.state.session = id
    if not (found := upkeep.sessions(engine.database, token.tenant, id)):
        raise not_found("session")
    if token.role is Role.AGENT:
        with engine.transaction(Identity(id, token.tenant)) as txn:
            if txn.shadow.state.agent != token.name:
                raise not_found("session")
    return found[0]
