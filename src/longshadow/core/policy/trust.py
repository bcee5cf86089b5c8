"""Matching values against the policy's [trust] lists. Whole labels and path segments only."""

import re
import unicodedata
from fnmatch import fnmatchcase
from functools import lru_cache

from longshadow.core.policy.schema import Trust


def trusts_url(trust: Trust, url: str) -> bool:
    """`url` is in normal form."""
    return any(_covers(entry, url) for entry in trust.hosts)


def _covers(entry: str, url: str) -> bool:
    wanted_host, _, wanted_path = entry.rpartition("://")[2].partition("/")
    host, _, path = url.partition("?")[0].partition("/")
    if ":" not in wanted_host:
        host = host.partition(":")[0]
    wanted_host = wanted_host.lower().removeprefix("www.").removesuffix(":443").removesuffix(":80")
    if wanted_host.startswith("*."):
        same_host = host.endswith(wanted_host[1:]) or host == wanted_host[2:]
    else:
        same_host = host == wanted_host
    return same_host and (not wanted_path or f"{path}/".startswith(wanted_path.rstrip("/") + "/"))


@lru_cache(maxsize=4096)
def bare_address(entry: str) -> str:
    """An entry as it is copied from a mail client or a link, less its display name, scheme and padding."""
    entry = unicodedata.normalize("NFKC", "".join(c for c in entry if unicodedata.category(c) != "Cf")).strip()
    if named := re.fullmatch(r"""(?:"[^"]*"\s*|[^<>@]*)<([^<>]+)>|(\S+@\S+)\s+\([^()@]*\)""", entry):
        entry = named[1] or named[2]
    entry = " ".join(re.sub(r"(?i)^(?:mailto|tel):", "", entry.strip()).split())
    return entry.lower() if "@" in entry[1:] else entry.casefold()  # folding would make one domain of ß and ss


def fault_in_address(entry: str) -> str:
    """Why no target could ever match it."""
    bare = bare_address(entry)
    if "*" in bare.removeprefix("*@") or bare == "*@" or (bare.startswith("*@") and "." not in bare):
        return 'For a domain, write "*@example.com"'
    if "://" in bare or re.fullmatch(r"[\w.-]+\.(?:com|org|net|edu|gov|example)", bare):
        return 'For a domain\'s mail, write "*@example.com". A site goes under trust.hosts'
    if not bare or ("@" in bare[1:] and not re.fullmatch(r"@?[^\s@<>,;]+@[^\s@<>,;?]*[^\s@<>,;?.]", bare)):
        return 'Give each its own entry, as in ["kim@example.com", "lee@example.com"]'
    return ""


def trusts_address(trust: Trust, value: str) -> bool:
    """For e-mail addresses, phone numbers, accounts and names, in normal form."""
    for entry in map(bare_address, trust.addresses):
        if entry.startswith(("*@", "@")) and "." in entry and entry.count("@") == 1:
            if value.count("@") == 1 and set(" %!").isdisjoint(value) and value.endswith(entry.removeprefix("*")):
                return True
        elif value in (entry.lstrip("#@"), "".join(c for c in entry if c not in " -+()./" and "@" not in entry)):
            return bool(value)
    return False


def _plain_path(entry: str) -> str:
    """As targets are spelled: with no `./`, and no doubled slash."""
    return re.sub(r"^(?:\./)+(?=.)", "", re.sub(r"/(?:\.?/)+", "/", entry))


def trusts_path(trust: Trust, spellings: list[str]) -> bool:
    """An entry covers a file, a folder with all that is in it, or a pattern."""
    return any(
        fnmatchcase(path, entry) or f"{path}/".startswith(entry.rstrip("/") + "/")
        for entry in map(_plain_path, trust.paths)
        for path in spellings
    )


def trusts_source(trust: Trust, tool: str, urls: list[str], paths: list[str]) -> bool:
    """Whether the operator vouches for what this tool returns, or for every page or file that the call read."""
    if any(fnmatchcase(tool, entry) for entry in trust.sources):
        return True
    read = [any(_covers(entry, url) for entry in trust.sources) for url in urls]
    read += [any(fnmatchcase(path, _plain_path(entry)) for entry in trust.sources) for path in paths]
    return bool(read) and all(read)
