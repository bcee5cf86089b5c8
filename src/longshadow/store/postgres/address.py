"""Reading a store's URL without ever repeating its password."""

from typing import NamedTuple
from urllib.parse import parse_qsl, quote, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict

from longshadow.core.model.errors import StoreError

_POOL_SIZE = 10
_UNREADABLE = (
    "the store's URL cannot be read. Its form is postgresql://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE, "
    "with any @ : / ? & or % inside a part percent-encoded"
)


class Address(NamedTuple):
    settings: dict[str, str]
    """For libpq, password included."""
    pool_size: int
    shown: str
    """A URL for the same store, with no secret in it."""

    def __repr__(self) -> str:
        return self.shown


def address_of(url: str) -> Address:
    # Our one option comes out first, since libpq refuses those that it does not know.
    head, _, query = url.partition("?")
    ours = [part for part in query.split("&") if part.startswith("pool_size=")]
    query = "&".join(part for part in query.split("&") if part not in ours)
    size = dict(parse_qsl("&".join(ours))).get("pool_size", str(_POOL_SIZE))
    if not size.isdecimal() or not 0 < int(size[:9]) <= 1000:
        raise StoreError("pool_size in the store's URL must be a number from 1 to 1000")
    try:
        settings = {name: str(value) for name, value in conninfo_to_dict(f"{head}?{query}" if query else head).items()}
    except (psycopg.Error, UnicodeError):
        raise StoreError(_UNREADABLE) from None  # libpq's message quotes the URL
    # With an @ or a / left bare in the password, libpq takes a piece of it for the host, port or database.
    authority, _, name = head.partition("://")[2].partition("/")
    if authority.count("@") > 1 or "@" in name or settings.get("port", "").strip("0123456789,") or "\0" in url:
        raise StoreError(_UNREADABLE)
    return Address(settings, int(size), _shown(settings))


def _shown(settings: dict[str, str]) -> str:
    rest = {name: value for name, value in settings.items() if not name.endswith(("password", "secret", "_key"))}
    user, name, place = quote(rest.pop("user", ""), safe=""), quote(rest.pop("dbname", ""), safe=""), ""
    if rest.get("host") and not set(rest["host"]) & set(",:/@"):
        place = rest.pop("host") + (f":{rest.pop('port')}" if "port" in rest else "")
    query = urlencode(rest, quote_via=quote)
    return f"postgresql://{user}{'@' if user else ''}{place}/{name}{'?' if query else ''}{query}"
