"""Playbooks' orders to an agent as a whole, which each of its sessions takes over before a call is judged."""

from collections.abc import Iterator

from msgspec import msgpack

from longshadow.core.shadow.facts import Ordered
from longshadow.core.shadow.index import Hasher
from longshadow.core.shadow.state import State

PULLED = "orders:pulled"
"""The name of the shared entry that lists those pulled from a server. They bind every agent of the tenant."""


def orders_name(agent: str, hasher: Hasher) -> str:
    """Of the tenant's shared entry that lists them."""
    return f"orders:{hasher.digest(agent)}"


def orders_in(entry: bytes | None) -> list[Ordered]:
    return msgpack.decode(entry, type=list[Ordered]) if entry else []


def unheeded_name(order: str) -> str:
    """Of the shared entry which says that a call went on in spite of an order, under the profile `observe`."""
    return f"unheeded:{order}"


def news_for(state: State, standing: list[Ordered]) -> Iterator[Ordered]:
    """What brings a session in line with the orders that stand. One that a person lifted there stays lifted."""
    ids = {ordered.id for ordered in standing}
    yield from [Ordered(id, "the server") for id, order in state.orders.items() if order.is_standing and id not in ids]
    yield from (ordered for ordered in standing if ordered.id not in state.orders and ordered.id not in state.lifted)
