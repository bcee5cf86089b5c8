"""The key ring: a JSON file of keys and their owners, followed as it changes."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.model.limits import MIB
from longshadow.link.envelope import Algorithm, Header, check_name
from longshadow.link.errors import (
    ExpiredKeyError,
    KeyRingError,
    RevokedKeyError,
    UnknownKeyError,
    UnsendableError,
    WrongSenderError,
)
from longshadow.link.keys import KEY_BYTES, Ed25519Key, HmacKey, Key, key_id, new_material
from longshadow.store.files import read_text, state_folder, sync_folder_of

AlgorithmName = Literal["ed25519", "hmac"]
_FORMAT = 1
_LARGEST_RING = 16 * MIB
_LOCK_WAIT_SECONDS = 5.0


class KeyRecord(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    id: str
    owner: str
    algorithm: AlgorithmName
    created: float
    public: bytes = b""
    secret: bytes = b""
    expires: float | None = None
    """Set by rotation: the key signs no more, and is accepted until then."""
    revoked: bool = False

    def __repr__(self) -> str:
        return f"KeyRecord(id={self.id!r}, owner={self.owner!r}, algorithm={self.algorithm!r})"

    @property
    def active(self) -> bool:
        return not self.revoked and self.expires is None

    def status(self, now: float) -> str:
        if self.revoked:
            return "revoked"
        if self.expires is None:
            return "active"
        return "retiring" if now < self.expires else "expired"


class _File(Struct, forbid_unknown_fields=True):
    format: int
    keys: list[KeyRecord]


class _Loaded:
    """One version of the file. It is replaced whole, so threads need no lock."""

    def __init__(self, stamp: tuple[int, ...], records: list[KeyRecord]) -> None:
        self.stamp = stamp
        self.by_id = {bytes.fromhex(record.id): record for record in records}
        self.signers = {r.owner: r for r in sorted(records, key=lambda r: r.created) if r.active and r.secret}
        self._keys: dict[str, Key] = {}

    def key(self, record: KeyRecord) -> Key:
        if record.id not in self._keys:
            is_hmac = record.algorithm == "hmac"
            self._keys[record.id] = HmacKey(record.secret) if is_hmac else Ed25519Key(record.public, record.secret)
        return self._keys[record.id]


class KeyRing:
    """Running links see a change to the file at their next message. Every method raises KeyRingError."""

    def __init__(self, path: str | os.PathLike[str] | None = None, *, clock: Callable[[], float] = time.time) -> None:
        default = os.path.join(state_folder(), "keys.json")
        self.path = default if path is None else os.path.abspath(os.path.expanduser(path))
        self._clock = clock
        self._loaded = _Loaded((), [])

    def records(self) -> list[KeyRecord]:
        return list(self._current().by_id.values())

    def new(self, owner: str, algorithm: AlgorithmName = "ed25519") -> KeyRecord:
        with self._changing() as records:
            if any(record.owner == owner and record.active for record in records.values()):
                raise KeyRingError(f"{owner!r} has a key already; rotate it to get another")
            return self._add(records, owner, algorithm)

    def rotate(self, owner: str, grace: float = 3600.0) -> KeyRecord:
        """Make a new key. The old one is accepted for `grace` more seconds, for messages under way."""
        if not 0 <= grace < float("inf"):
            raise KeyRingError("the grace period must be zero or more seconds")
        with self._changing() as records:
            old = [record for record in records.values() if record.owner == owner and record.active]
            if not old:
                raise KeyRingError(f"{owner!r} has no active key to rotate")
            if not any(record.secret for record in old):
                raise KeyRingError(f"{owner!r} signs elsewhere; rotate its key there, and import the result")
            records.update({record.id: replace(record, expires=self._clock() + grace) for record in old})
            return self._add(records, owner, old[-1].algorithm)

    def revoke(self, id: str) -> KeyRecord:
        """Refuse this key from now on. Its record stays, so that no import can bring it back."""
        with self._changing() as records:
            if id not in records:
                raise KeyRingError(f"there is no key {id!r} in {self.path}")
            records[id] = replace(records[id], revoked=True, secret=b"")
            return records[id]

    def export(self, *, signer: str | None = None) -> bytes:
        """A ring of public keys and revocations. For a `signer`, also its private keys and every HMAC key."""
        records = self.records()
        if signer is None:
            return _dump([replace(r, secret=b"") for r in records if r.public or r.revoked])
        if signer not in self._current().signers:
            raise KeyRingError(f"{self.path} has no key that {signer!r} can sign with")
        return _dump([r if r.owner == signer or r.algorithm == "hmac" else replace(r, secret=b"") for r in records])

    def merge(self, path: str | os.PathLike[str]) -> list[KeyRecord]:
        """Take in another ring, and return what changed. A revocation or an earlier expiry always wins."""
        incoming, changed = _read(os.fspath(path)), []
        with self._changing() as records:
            for theirs in incoming:
                merged = _merged(records.get(theirs.id, theirs), theirs)
                if merged != records.get(theirs.id):
                    records[theirs.id] = merged
                    changed.append(merged)
        return changed

    def _signing_key(self, sender: str) -> Key:
        loaded = self._current()
        if sender not in loaded.signers:
            raise KeyRingError(f"{self.path} has no key that {sender!r} can sign with; see `longshadow keys new`")
        return loaded.key(loaded.signers[sender])

    def _verifying_key(self, header: Header, now: float) -> Key:
        loaded = self._current()
        record = loaded.by_id.get(header.key_id)
        if record is None:
            raise UnknownKeyError(f"key {header.key_id.hex()} is not in the key ring")
        if record.owner != header.sender:
            raise WrongSenderError(f"key {record.id} belongs to {record.owner!r}, not to {header.sender!r}")
        if record.revoked:
            raise RevokedKeyError(f"key {record.id} of {record.owner!r} is revoked")
        if record.expires is not None and now >= record.expires:
            raise ExpiredKeyError(f"key {record.id} of {record.owner!r} was rotated out")
        return loaded.key(record)

    def _current(self) -> _Loaded:
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            raise KeyRingError(f"there is no key ring at {self.path}; see `longshadow keys new`") from None
        except OSError as error:
            raise KeyRingError(f"{self.path}: cannot be read: {error.strerror}") from None
        stamp, loaded = (status.st_ino, status.st_mtime_ns, status.st_size), self._loaded
        if stamp != loaded.stamp:
            self._loaded = loaded = _Loaded(stamp, _read(self.path))
        return loaded

    def _add(self, records: dict[str, KeyRecord], owner: str, name: AlgorithmName) -> KeyRecord:
        if name not in ("ed25519", "hmac"):
            raise KeyRingError(f"the algorithm must be ed25519 or hmac, not {name!r}")
        algorithm = Algorithm[name.upper()]
        public, secret = new_material(algorithm)
        record = KeyRecord(key_id(algorithm, public or secret).hex(), owner, name, self._clock(), public, secret)
        if fault := _fault(record):
            raise KeyRingError(fault)
        records[record.id] = record
        return record

    @contextmanager
    def _changing(self) -> Iterator[dict[str, KeyRecord]]:
        """The lock file is also the next version of the ring, so a change is exclusive and all or nothing."""
        path = os.path.realpath(self.path)
        draft = f"{path}.lock"
        try:
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            descriptor = _create_alone(draft)
            try:
                with open(descriptor, "wb") as stream:
                    records = {record.id: record for record in _read(path)} if os.path.exists(path) else {}
                    yield records
                    stream.write(_dump(list(records.values())))
                    stream.flush()
                    os.fsync(descriptor)
                os.replace(draft, path)
            except BaseException:
                with suppress(OSError):
                    os.unlink(draft)
                raise
            sync_folder_of(path)
        except OSError as error:
            raise KeyRingError(f"{self.path}: cannot be written: {error.strerror}") from None


def _create_alone(path: str) -> int:
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        try:
            return os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
        except FileExistsError:
            if time.monotonic() > deadline:
                raise KeyRingError(f"{path} exists; if no other command is changing the keys, delete it") from None
            time.sleep(0.02)


def _merged(ours: KeyRecord, theirs: KeyRecord) -> KeyRecord:
    if (ours.owner, ours.algorithm) != (theirs.owner, theirs.algorithm):
        raise KeyRingError(f"key {ours.id} belongs to {ours.owner!r}, and cannot be imported for {theirs.owner!r}")
    revoked = ours.revoked or theirs.revoked
    expires = min((record.expires for record in (ours, theirs) if record.expires is not None), default=None)
    return replace(ours, revoked=revoked, expires=expires, secret=b"" if revoked else ours.secret or theirs.secret)


def _dump(records: list[KeyRecord]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(_File(_FORMAT, records))) + b"\n"


def _read(path: str) -> list[KeyRecord]:
    try:
        file = msgspec.json.decode(read_text(path, _LARGEST_RING, KeyRingError), type=_File)
    except msgspec.DecodeError as error:
        raise KeyRingError(f"{path}: not a key ring: {error}") from None
    if file.format != _FORMAT:
        raise KeyRingError(f"{path} is a key ring of format {file.format}; this Longshadow reads {_FORMAT}")
    seen = set()
    for record in file.keys:
        if fault := "it is listed twice" if record.id in seen else _fault(record):
            raise KeyRingError(f"{path}: key {record.id!r:.40}: {fault}")
        seen.add(record.id)
    return file.keys


def _fault(record: KeyRecord) -> str:
    try:
        check_name(record.owner, "a key's owner")
    except UnsendableError as error:
        return str(error)
    if len(record.id) != 16 or record.id.strip("0123456789abcdef"):
        return "its id is not 16 hexadecimal digits"
    is_hmac = record.algorithm == "hmac"
    if is_hmac and record.revoked and not record.public:
        return ""
    material = record.secret if is_hmac else record.public
    if len(material) != KEY_BYTES or len(record.secret) not in (0, KEY_BYTES) or (is_hmac and record.public):
        return f"its material is not {KEY_BYTES} bytes of the right kind"
    return (
        "" if key_id(Algorithm[record.algorithm.upper()], material).hex() == record.id else "it does not match its id"
    )
