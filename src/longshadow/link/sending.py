"""Putting an encoded payload in an envelope."""

import os
from collections import deque
from collections.abc import Callable
from hashlib import sha256

from longshadow.core.model.peer_health import Pressure
from longshadow.link.encoding import Body
from longshadow.link.envelope import DOMAIN, NO_CALL, Header, check_name, pack_header
from longshadow.link.keys import Keys


class Sender:
    def __init__(
        self, name: str, keys: Keys, pressure: Callable[[], Pressure | str], clock: Callable[[], float], keep: int
    ) -> None:
        self._name, self._keys, self._pressure, self._clock = name, keys, pressure, clock
        self._sent: deque[tuple[bytes, str, bytes]] = deque(maxlen=keep)

    def seal(
        self, body: Body, to: str, channel: str, provenance: bytes = b"", call: bytes = NO_CALL, sequence: int = 0
    ) -> bytes:
        key, pressure = self._keys._signing_key(self._name), self._pressure()
        header = Header(
            key.algorithm,
            body.encoding,
            pressure if type(pressure) is Pressure else Pressure(pressure),
            round(self._clock() * 1e6),
            key.id,
            os.urandom(16),
            call,
            sequence,
            sha256(body.data).digest(),
            self._name,
            check_name(to, "the recipient"),
            check_name(channel, "the channel"),
            body.type,
            provenance,
        )
        packed = pack_header(header, len(body.data))
        data = b"".join((packed, key.sign(DOMAIN + packed), body.data))
        self._sent.append((header.id, to, data))
        return data

    def sent(self, message_id: str, to: str) -> bytes | None:
        """Only its recipient may have a message again."""
        return next((data for id, name, data in self._sent.copy() if (id.hex(), name) == (message_id, to)), None)
