"""Where the guard's own files are, and reading and writing them."""

import os
from contextlib import suppress

from longshadow.core.model.errors import LongshadowError


def state_folder() -> str:
    if home := os.environ.get("LONGSHADOW_HOME"):
        return os.path.abspath(os.path.expanduser(home))
    from platformdirs import user_state_dir

    return user_state_dir("longshadow", appauthor=False)


def default_store() -> str:
    return os.path.join(state_folder(), "longshadow.db")


def token_files() -> list[str]:
    """In the state folder: a server's tokens, and those of the MCP listener's clients."""
    try:
        return [entry.path for entry in os.scandir(state_folder()) if entry.name.endswith(".key")]
    except OSError:
        return []


def read_text(path: str, largest: int, refusal: type[LongshadowError]) -> str:
    """A file that a person saved, of at most `largest` characters. Raises `refusal`, which names the cause."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(largest + 1)
    except OSError as error:
        raise refusal(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise refusal(f"{path}: not UTF-8 text; save it as UTF-8") from None
    if len(text) > largest:
        raise refusal(f"{path}: longer than {largest:,} characters")
    return text


def sync_folder_of(path: str) -> None:
    """Or a power cut could undo making or renaming the file. Not every system can."""
    with suppress(OSError):
        descriptor = os.open(os.path.dirname(path) or ".", os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_whole(path: str, data: bytes, *, private: bool) -> None:
    """A reader sees the old file or the new one, never a part. Raises OSError."""
    draft = f"{path}.{os.urandom(4).hex()}"
    mode = 0o600 if private else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
        sync_folder_of(path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def backups_folder(store: str) -> str:
    """Named after the store: a plain `backups` beside it may be the user's own, and old files here are removed."""
    return f"{store if os.path.isfile(store) else default_store()}.backups"
