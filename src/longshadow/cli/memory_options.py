"""What `longshadow memory` and `longshadow trace` share."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import wraps
from typing import Any

import click

from longshadow.cli.options import (
    LOCK_WAIT_SECONDS,
    existing_store,
    login_name,
    policy_in_force,
    policy_option,
    store_option,
)
from longshadow.cli.person import require_person
from longshadow.cli.terminal import local_time, remark
from longshadow.guard import Guard
from longshadow.reports.wording import clipped, one_line
from longshadow.runtime.notes.operator import StoreOperator
from longshadow.store.notes import tables


def operating(*, person: bool | str = False) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Gives a command its operator. `person` says that only a person may run it, or names the flag that makes it so."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @click.option("--tenant", default="", metavar="NAME", help="Whose notes. Default: those with no tenant.")
        @policy_option
        @store_option
        @wraps(function)
        def command(tenant: str, policy_file: str | None, store: str | None, **options: Any) -> Any:
            if options[person] if isinstance(person, str) else person:
                require_person(store)
            with _operator(tenant, policy_file, store) as operator:
                return function(operator, **options)

        return command

    return decorate


@contextmanager
def _operator(tenant: str, policy_file: str | None, store: str | None) -> Iterator[StoreOperator]:
    with closing(existing_store(store)) as database:
        tenants = tables.tenants(database)
    if tenants and tenant not in tenants:
        remark("note: only other tenants have notes in this store; name one with --tenant")
    with Guard(policy_in_force(policy_file), store, timeout=LOCK_WAIT_SECONDS) as guard:
        yield StoreOperator(guard, by=login_name(), tenant=tenant)


def when(seconds: float) -> str:
    return local_time(min(seconds, 1e11), "%Y-%m-%d %H:%M")


def opening(text: str, limit: int) -> str:
    """The start of a note, on one line."""
    return clipped(one_line(text[:400]), limit)
