"""Keys and signatures. A key has one owner and one algorithm, and an envelope gets to choose neither."""

import hashlib
import hmac
import os
import warnings
from functools import lru_cache
from types import ModuleType
from typing import Protocol

from longshadow.core.model.errors import extra_needed
from longshadow.link.envelope import Algorithm, Header
from longshadow.link.errors import KeyRingError, UnknownKeyError

KEY_BYTES = 32
_SHORT_SECRET = 16
_ID_DOMAIN = b"longshadow key id\x00"
_SENDER_DOMAIN = b"longshadow sender key\x00"


class Key(Protocol):
    algorithm: Algorithm
    id: bytes

    def sign(self, signed: bytes) -> bytes: ...

    def verifies(self, signed: bytes, signature: bytes) -> bool: ...


class Keys(Protocol):
    def _signing_key(self, sender: str) -> Key: ...

    def _verifying_key(self, header: Header, now: float) -> Key:
        """The key with the header's id, if it is the sender's and still good."""


def key_id(algorithm: Algorithm, material: bytes) -> bytes:
    """`material` is the public key, or for HMAC the key itself."""
    return hashlib.sha256(_ID_DOMAIN + bytes([algorithm]) + material).digest()[:8]


class HmacKey:
    algorithm = Algorithm.HMAC

    def __init__(self, secret: bytes) -> None:
        self._secret, self.id = secret, key_id(self.algorithm, secret)

    def sign(self, signed: bytes) -> bytes:
        return hmac.digest(self._secret, signed, "sha256")

    def verifies(self, signed: bytes, signature: bytes) -> bool:
        return hmac.compare_digest(self.sign(signed), signature)


class Ed25519Key:
    algorithm = Algorithm.ED25519

    def __init__(self, public: bytes, seed: bytes = b"") -> None:
        library = _ed25519()
        from cryptography.exceptions import InvalidSignature

        self._invalid = InvalidSignature
        self.id = key_id(self.algorithm, public)
        self._public = library.Ed25519PublicKey.from_public_bytes(public)
        self._private = library.Ed25519PrivateKey.from_private_bytes(seed) if seed else None
        if self._private and self._private.public_key() != self._public:
            raise KeyRingError(f"the private half of key {self.id.hex()} does not match its public half")

    def sign(self, signed: bytes) -> bytes:
        if self._private is None:
            raise KeyRingError(f"only the public half of key {self.id.hex()} is here")
        signature: bytes = self._private.sign(signed)
        return signature

    def verifies(self, signed: bytes, signature: bytes) -> bool:
        try:
            self._public.verify(signature, signed)
        except self._invalid:
            return False
        return True


def _ed25519() -> ModuleType:
    try:
        from cryptography.hazmat.primitives.asymmetric import ed25519
    except ImportError:
        raise KeyRingError(extra_needed("link", "an Ed25519 key")) from None
    return ed25519


def new_material(algorithm: Algorithm) -> tuple[bytes, bytes]:
    """A new key's public and secret halves. An HMAC key has no public one."""
    secret = os.urandom(KEY_BYTES)
    if algorithm is Algorithm.HMAC:
        return b"", secret
    return _ed25519().Ed25519PrivateKey.from_private_bytes(secret).public_key().public_bytes_raw(), secret


class SharedSecret:
    """One secret for a whole team. It keeps strangers out, but any holder can sign under any name."""

    def __init__(self, secret: bytes | str) -> None:
        material = secret.encode() if isinstance(secret, str) else bytes(secret)
        if not material:
            raise KeyRingError("the shared secret is empty; make one with secrets.token_bytes(32)")
        if len(material) < _SHORT_SECRET:
            warnings.warn("a secret this short can be guessed; use secrets.token_bytes(32)", stacklevel=3)

        @lru_cache(maxsize=1024)
        def key_of(sender: str) -> Key:
            return HmacKey(hmac.digest(material, _SENDER_DOMAIN + sender.encode(), "sha256"))

        self._key_of = key_of

    def _signing_key(self, sender: str) -> Key:
        return self._key_of(sender)

    def _verifying_key(self, header: Header, now: float) -> Key:
        key = self._key_of(header.sender)
        if key.id != header.key_id:
            raise UnknownKeyError(f"the message from {header.sender!r} was not sealed with this link's secret")
        return key
