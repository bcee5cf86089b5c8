"""How one replica was started."""

from urllib.parse import urlsplit

from msgspec import Struct

LOOPBACK_NAMES = frozenset({"localhost", "127.0.0.1", "::1"})


class Settings(Struct, frozen=True):
    store: str
    policy: str | None = None
    alerts: str | None = None
    url: str = "http://127.0.0.1:8720"
    """Where people and agents reach the server. Links in alerts begin with it."""
    more_hosts: tuple[str, ...] = ()
    largest_body: int = 48 * 1024 * 1024
    rate: float = 2000.0
    """Requests a second, for each token and replica."""
    quota: int = 256 * 1024 * 1024
    """Bytes a minute that one tenant's agents may send to one replica."""
    awaited_policy: str | None = None
    """With no `policy`, where one is taken up as soon as it is made."""
    tenant_policies: str | None = None
    """A folder of files called TENANT.toml."""

    @property
    def host_names(self) -> frozenset[str]:
        return LOOPBACK_NAMES | {urlsplit(self.url).hostname or "", *(name.lower() for name in self.more_hosts)} - {""}

    @property
    def uses_https(self) -> bool:
        return self.url.startswith("https:")
