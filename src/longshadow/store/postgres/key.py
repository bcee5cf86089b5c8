"""The key that all replicas share. It stays outside the database, which holds only a proof of it."""

import os
import tempfile
from contextlib import suppress
from typing import NamedTuple

from longshadow.core.model.errors import StoreError
from longshadow.store.database import KEY_BYTES, KEY_FILE_VARIABLE, KEY_VARIABLE, shared_key_file

HOW_TO_GIVE = f"Set {KEY_VARIABLE} to its 64 hexadecimal digits, or {KEY_FILE_VARIABLE} to the file that holds it"


class Key(NamedTuple):
    secret: bytes
    source: str

    def __repr__(self) -> str:
        return f"the key in {self.source}"


def configured_key() -> Key | None:
    """None if no variable names one, and the state folder has none."""
    if text := os.environ.get(KEY_VARIABLE):
        return _from_digits(os.fsencode(text), KEY_VARIABLE)
    file = shared_key_file()
    try:
        with open(file, "rb") as stream:
            data = stream.read(1024)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not os.environ.get(KEY_FILE_VARIABLE):
            return None
        raise StoreError(f"cannot read the store's key, {file}: {error.strerror}") from error
    # The key file of a SQLite store holds the bare bytes.
    is_bare = len(data) == KEY_BYTES and not data.isascii()
    return Key(data, file) if is_bare else _from_digits(data.removeprefix(b"\xef\xbb\xbf"), file)


def _from_digits(data: bytes, source: str) -> Key:
    with suppress(ValueError):
        if len(secret := bytes.fromhex(data.decode())) == KEY_BYTES:
            return Key(secret, source)
    raise StoreError(f"{source} must hold a key of 64 hexadecimal digits, such as `openssl rand -hex 32` prints")


def keep_key(secret: bytes) -> Key:
    """Write the state folder's key. If another process has just done so, that key stands."""
    file = shared_key_file()
    os.makedirs(folder := os.path.dirname(file), mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
        draft.write(f"{secret.hex()}\n")
        draft.flush()
        os.fsync(draft.fileno())
        os.link(draft.name, file)
    return configured_key() or Key(secret, file)
