"""The hash chain over a session's log. It is keyed, so whoever holds only the database cannot rewrite it."""

from hashlib import blake2b

import msgspec


class Chain:
    def __init__(self, secret: bytes) -> None:
        self._base = blake2b(key=secret, digest_size=32, person=b"chain")

    def digest(self, body: bytes) -> bytes:
        state = self._base.copy()
        state.update(body)
        return state.digest()

    def link(self, previous: bytes, seq: int, time: float, kind: str, digest: bytes) -> bytes:
        """It covers the body's digest rather than the body, so retention can remove old bodies."""
        return self.digest(msgspec.msgpack.encode(("link", previous, seq, float(time), kind, digest)))

    def seal(self, tenant: str, session: str, length: int, pruned: int, head: bytes) -> bytes:
        """Pins the end of the chain, so that cutting events off shows too."""
        return self.digest(msgspec.msgpack.encode(("seal", tenant, session, length, pruned, head)))
