"""A folder with a file for each tenant that has a policy of its own, which is laid over the server's."""

import os
from typing import Any

import msgspec

from longshadow.core.model.errors import PolicyError
from longshadow.core.policy.parse import overlay, parse_policy, read_toml
from longshadow.core.policy.schema import Policy
from longshadow.runtime.config import policy_text
from longshadow.runtime.engine import Engine

_ENDING = ".toml"


class TenantPolicies:
    def __init__(self, engine: Engine, folder: str | None) -> None:
        """Puts them in force. Raises PolicyError."""
        self._engine, self._folder = engine, folder
        self._stated: dict[str, dict[str, Any]] = {}
        if folder is not None and not os.path.isdir(folder):
            raise PolicyError(f"{folder}: there is no such folder")
        for tenant in self.listed():
            self.put_in_force(tenant, self.read(tenant))

    def listed(self) -> list[str]:
        """A folder that cannot be read just now has nothing new. Its files are then reported one by one."""
        try:
            names = os.listdir(self._folder) if self._folder else []
        except OSError:
            return []
        return sorted(name.removesuffix(_ENDING) for name in names if name.endswith(_ENDING) and name[0] != ".")

    def path_of(self, tenant: str) -> str:
        return os.path.join(self._folder or "", tenant + _ENDING)

    def read(self, tenant: str) -> dict[str, Any]:
        """What the tenant's file says. Raises PolicyError."""
        text = policy_text(path := self.path_of(tenant))
        parse_policy(text, path, [rule.name for rule in self._engine.rules])
        if "review" in (stated := read_toml(text, path)):
            raise PolicyError(f"{path}: one lane reviews all tenants, so [review] goes in the server's policy")
        return stated

    def put_in_force(self, tenant: str, stated: dict[str, Any]) -> None:
        """Raises PolicyError, and then changes nothing."""
        self._engine.tenant_policies[tenant] = self._laid_over(self._engine.policy, tenant, stated)
        self._stated[tenant] = stated

    def over(self, servers: Policy) -> dict[str, Policy]:
        """Each tenant's, as it would be with this policy of the server's. Raises PolicyError."""
        return {tenant: self._laid_over(servers, tenant, stated) for tenant, stated in self._stated.items()}

    def _laid_over(self, servers: Policy, tenant: str, stated: dict[str, Any]) -> Policy:
        # Or the server's key could go to the tenant's endpoint, and the tenant's words to the server's.
        base = msgspec.to_builtins(servers) | ({"reader": {}} if "reader" in stated else {})
        try:
            return msgspec.convert(overlay(base, stated), Policy)
        except msgspec.ValidationError as error:
            raise PolicyError(f"{self.path_of(tenant)}: laid over the server's policy, it fails: {error}") from None
