"""Running tests that were written for a local guard over HTTP instead.

Each `Guard(policy, store)` opens its engine as ever, but hands it to a real server, and is then that server's client.
A test can still look into the store; all that it tells or asks the guard crosses the wire.
"""

from functools import cache

from longshadow.core.model.effects import Place
from longshadow.runtime.local import Local
from longshadow.runtime.remote.backend import Remote
from longshadow.store.server.tokens import is_valid


def through(running):
    """What to put in the place of `longshadow.guard.Local`."""

    @cache
    def token(role, name, tenant):
        """A local guard takes every agent's word for its user."""
        return running.token(role, name, tenant, **({"speaks_for": ("*",)} if role == "agent" else {}))

    class ThroughServer(Local):
        requests = 0

        def __init__(self, engine):
            super().__init__(engine)
            self._protect, engine.machine = list(engine.machine.guard_paths), Place()
            self._clients = {}

        @staticmethod
        def has_valid_token(connection, id, now):
            """A real server's tokens are in the store that it judges with. This one's are in another."""
            with running.service.tokens._database.transaction(write=False) as own:
                return is_valid(own, id, now)

        def _as(self, role, name, tenant):
            running.service.guard._backend = self
            ThroughServer.requests += 1
            if (key := (role, name, tenant)) not in self._clients:
                self._clients.setdefault(key, Remote(running.url, token(*key), 20, self._protect))
            return self._clients[key]

        def _for(self, who):
            return self._as("agent" if who.agent else "admin", who.agent, who.tenant)

        def notes(self, who, actor, space):
            backend = self

            class Notes:
                def __getattr__(self, name):
                    return getattr(backend._for(who).notes(who, actor, space), name)

            return Notes()

        def client_for(self, tenant):
            return self._as("admin", "ops", tenant).client_for(tenant)

        def pending(self, request_id=None):
            tenants = dict.fromkeys(tenant for _, _, tenant in list(self._clients))
            return [found for tenant in tenants for found in self._as("viewer", "", tenant).pending(request_id)]

        def answer(self, request_id, by, **answer):
            tenant = next((request.tenant for request in self.pending(request_id)), "")
            return self._as("approver", by.strip(), tenant).answer(request_id, by, **answer)

        def resume(self, who, by):
            self._as("approver", by, who.tenant).resume(who, by)

        def set_profile(self, who, profile):
            self._as("admin", "", who.tenant).set_profile(who, profile)

        def trust(self, tenant, text):
            self._as("admin", "", tenant).trust(tenant, text)

        def close(self):
            for client in self._clients.values():
                client.close()
            super().close()

    def forwarded(name):
        def method(self, who, *arguments):
            return getattr(self._for(who), name)(who, *arguments)

        return method

    for name in "check take take_past atomically recall keep digest screens screen lineage request_id_of".split():
        setattr(ThroughServer, name, forwarded(name))
    return ThroughServer
