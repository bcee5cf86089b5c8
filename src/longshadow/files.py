"""Where the guard's own files are, and reading and writing them."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache

from longshadow.effects.vocabulary import Vocabulary
from longshadow.model.effects import Place
from longshadow.model.errors import LongshadowError, PolicyError
from longshadow.policy.schema import Policy

POLICY_NAME = "longshadow.toml"
_LARGEST_POLICY = 1024 * 1024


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


def standing_policy_path() -> str:
    """Where a policy is looked for when none is named, whether or not one is there."""
    named = os.environ.get("LONGSHADOW_POLICY")
    return os.path.expanduser(named) if named else os.path.join(state_folder(), POLICY_NAME)


def policy_path(named: str | None) -> str | None:
    """The policy file in force. Never the current folder's: a cloned repository confers nothing."""
    if named is not None:
        return os.path.expanduser(named)
    path = standing_policy_path()
    return path if os.environ.get("LONGSHADOW_POLICY") or os.path.lexists(path) else None


def this_machine(guard_paths: Iterable[str]) -> Place:
    return Place(home=os.path.expanduser("~"), guard_paths=tuple(guard_paths), resolve=os.path.realpath)


@cache
def load_vocabulary() -> Vocabulary:
    with open(os.path.join(os.path.dirname(__file__), "effects", "vocabulary.txt"), encoding="utf-8") as file:
        return Vocabulary(file.read())


def load_policy(path: str, rule_names: Collection[str]) -> Policy:
    from longshadow.policy.parse import parse_policy

    return parse_policy(policy_text(path), path, rule_names)


def policy_text(path: str) -> str:
    return read_text(path, _LARGEST_POLICY, PolicyError)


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
