"""Spans as they rest in the store: encrypted under its key, which no copy of the database holds.

Redacting them would not do. A secret is often known for one only by a span that has not come yet, and judging needs it.
"""

import os

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from msgspec import Struct

from longshadow.transcripts.spans import Span

_VERSION = b"\x02"
_NONCE_BYTES = 12


class Waiting(Struct):
    span: Span
    arrived: float


class Seal:
    """For one agent's trace. With a key for each, random nonces do not run out and no row opens in another's place."""

    def __init__(self, secret: bytes, tenant: str, agent: str, trace: str) -> None:
        purpose = msgspec.json.encode(["spans", tenant, agent, trace])
        self._cipher = AESGCM(HKDF(SHA256(), 32, salt=None, info=purpose).derive(secret))

    def sealed(self, waiting: Waiting) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return _VERSION + nonce + self._cipher.encrypt(nonce, msgspec.json.encode(waiting), _VERSION)

    def opened(self, body: bytes, now: float) -> Waiting:
        """Raises ValueError."""
        if not is_sealed(body):
            return Waiting(msgspec.json.decode(body, type=Span), now)
        try:
            plain = self._cipher.decrypt(body[1 : 1 + _NONCE_BYTES], body[1 + _NONCE_BYTES :], _VERSION)
        except InvalidTag:
            raise ValueError("a waiting span was altered") from None
        return msgspec.json.decode(plain, type=Waiting)


def is_sealed(body: bytes) -> bool:
    """Format 1 kept plain JSON."""
    return body[:1] == _VERSION
