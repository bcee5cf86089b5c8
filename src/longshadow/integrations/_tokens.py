"""The tokens of those who may use a proxy that listens on HTTP."""

import hmac
import os
import secrets

from longshadow.core.model.errors import LongshadowError
from longshadow.store import files

_SHORTEST_TOKEN = 20


def token_in(path: str) -> bytes:
    """Made on first use, and kept, so that a client's settings outlast the proxy. Raises LongshadowError."""
    draft = f"{path}.{secrets.token_hex(4)}"
    try:
        if not os.path.exists(path):
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            files.write_whole(draft, secrets.token_urlsafe(32).encode(), private=True)
            try:
                os.link(draft, path)  # Unlike a rename, it never replaces another proxy's.
            except FileExistsError:
                pass
            finally:
                os.unlink(draft)
    except OSError as error:
        raise LongshadowError(f"{path}: cannot be written: {error.strerror}") from None
    if len(token := files.read_text(path, 1000, LongshadowError).strip()) < _SHORTEST_TOKEN:
        raise LongshadowError(f"{path}: a token needs {_SHORTEST_TOKEN} characters; delete the file to get a new one")
    return token.encode()


def is_token(given: str, token: bytes) -> bool:
    """`given` is a header's value."""
    return hmac.compare_digest(given.strip().encode("latin-1"), token)
