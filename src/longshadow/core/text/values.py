"""Finding addresses, URLs and accounts in text, and the one spelling under which each is compared."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

from longshadow.core.model.effects import Target, TargetType, Zone
from longshadow.core.text.memo import remembered
from longshadow.core.text.patterns import compiled

Value = tuple[TargetType, str, int, int]

# Every repeat is bounded or possessive, and each pattern starts only at the start of a run, so scans stay linear.
_LETTER = r"A-Za-z0-9\u00c0-\u024f\u0370-\u058f"
_HOST = rf"[{_LETTER}_-]{{1,63}}+(?:\.[{_LETTER}_-]{{1,63}}+){{1,12}}+"
_URL_TAIL = r"[^\s<>\"'`\\|\u3000-\u303f\u4e00-\u9fff\uff00-\uffef]*+"
_VALUE = (
    rf"(?<![{_LETTER}_.%+-])(?:"
    rf"(?P<url>[A-Za-z][A-Za-z0-9+]{{1,11}}://{_URL_TAIL})"
    rf"|(?P<email>[{_LETTER}_.%+-]{{1,64}}+(?:'[{_LETTER}_.+-]{{1,64}}+)?@{_HOST})"
    rf"|(?P<host>{_HOST}(?::\d{{2,5}})?(?:[/?]{_URL_TAIL})?)"
    r"|(?P<account>[A-Z]{2}\d\d(?:(?: [A-Z0-9]{4}){2,7}(?: \d[A-Z0-9]{0,2})?|[A-Z0-9]{6,30})\b|0x[0-9a-fA-F]{40}\b)"
    r"|(?P<phone>\+\d(?:[ ().-]{0,2}\d){7,14}\b|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}\b))"
)
_MAY_HOLD_VALUE = re.compile(r"[^A-Za-z ,-](?:(?<=@)|(?<=:)//|(?<=\.)[^\W\d]{2}|(?<=\d)[\d.]\d)")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff]")
_ASCII = bytes(range(128))
_SURROGATE = re.compile("[\ud800-\udfff]")
_INVISIBLE_OR_SURROGATE = re.compile(_INVISIBLE.pattern[:-1] + _SURROGATE.pattern[1:])
_URL_PARTS = re.compile(r"(?:([A-Za-z][A-Za-z0-9+.-]*):(?://|\\\\)|//)?([^/?#\\]*)(.*)", re.DOTALL)
_AUTHORITY = r"(\s*+(?:[A-Za-z][A-Za-z0-9+.-]*+://)?)([^/?#]*+)"
_IPV4 = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")

# Without a scheme or `www.`, `setup.py` and `user.name` look like hosts. Only these endings are taken for one.
_BARE_ENDINGS = frozenset(
    "com org net edu gov mil io co dev app ai xyz biz me tv us uk de fr cn jp ru ch nl eu ca au br kr tw hk sg "
    "se es it ly gg top site online cloud tech shop store example invalid".split()
)
BUCKET_HOSTS = {"s3": "s3.amazonaws.com", "gs": "storage.googleapis.com"}
# Hosts where anyone can own a part, and how many path segments name the owner.
_SHARED_HOSTS = {
    **dict.fromkeys(
        "github.com raw.githubusercontent.com gist.github.com gist.githubusercontent.com gitlab.com bitbucket.org "
        "codeberg.org gitee.com huggingface.co medium.com x.com twitter.com facebook.com t.me pastebin.com "
        "webhook.site s3.amazonaws.com storage.googleapis.com notion.so bit.ly tinyurl.com t.co forms.gle ntfy.sh "
        "transfer.sh ghcr.io docker.io".split(),
        1,
    ),
    **dict.fromkeys("api.github.com sites.google.com reddit.com linkedin.com hooks.slack.com".split(), 2),
    **dict.fromkeys("docs.google.com drive.google.com script.google.com dropbox.com discord.com".split(), 4),
}
_OWNER_IS_FIRST_SEGMENT = {"raw.githubusercontent.com": "github.com"}


def plain_text(text: str) -> str:
    """Text in its compatibility form, without the characters that a reader cannot see."""
    if text.isascii():
        return text
    if _INVISIBLE_OR_SURROGATE.search(_beyond_ascii(text)):
        text = _SURROGATE.sub("\ufffd", _INVISIBLE.sub("", text))
    return unicodedata.normalize("NFKC", text)


def _beyond_ascii(text: str) -> str:
    return text.encode(errors="surrogatepass").translate(None, _ASCII).decode(errors="surrogatepass")


def normal_name(text: str) -> str:
    return " ".join(plain_text(text).casefold().split()).strip("\"'").lstrip("#@")


def with_one_host(url: str) -> str:
    """Where clients would disagree on a URL's host, as in `a.example\\@b.example`, one that nothing vouches for."""
    if "@" not in url or not (parts := compiled(_AUTHORITY).match(url)):
        return url
    user, _, host = parts[2].rpartition("@")
    if not compiled(r"[/\\?#]").search(plain_text(user)) and not user.endswith((" ", "\t", "\n")):
        return url
    invalid = compiled(r"[^\w.-]+").sub("-", f"{user}-at-{host}.invalid")
    return f"{parts[1]}{invalid}{url[parts.end() :]}"


@remembered
def normal_url(text: str) -> str:
    """`host[:port][/path][?query]`: no scheme, user, `www.`, fragment or final slash."""
    parts = _URL_PARTS.fullmatch(plain_text(with_one_host(text)).strip())
    assert parts is not None  # every part of the pattern is optional
    authority = parts[2].rpartition("@")[2].lower().removesuffix(":443").removesuffix(":80").rstrip(".")
    path, mark, query = parts[3].partition("#")[0].replace("\\", "/").partition("?")
    return authority.removeprefix("www.") + _without_dot_segments(path).rstrip("/") + (mark + query if query else "")


def _without_dot_segments(path: str) -> str:
    if "/." not in path and "%2" not in path:
        return path
    kept: list[str] = []
    for segment in path.split("/")[1:]:
        dots = segment.lower().replace("%2e", ".")
        if dots == "..":
            del kept[-1:]
        elif dots != ".":
            kept.append(segment)
    return "/" + "/".join(kept)


def normal_value(type: TargetType, text: str) -> str:
    match type:
        case TargetType.URL:
            return normal_url(text)
        case TargetType.ADDRESS if "@" not in text:
            return re.sub(r"\D", "", plain_text(text))
        case TargetType.ADDRESS if not text.isascii():
            return plain_text(text).lower()  # case folding would make one domain of straße and strasse
        case TargetType.ACCOUNT:
            return re.sub(r"[\s-]", "", normal_name(text))
        case TargetType.PATH | TargetType.SECRET:
            return plain_text(text).strip()
        case _:
            return normal_name(text)


def host_of(url: str) -> str:
    """The host of a normalised URL, without its port."""
    authority = url.partition("/")[0].partition("?")[0]
    return authority.partition("]")[0] + "]" if authority.startswith("[") else authority.partition(":")[0]


def is_loopback(host: str) -> bool:
    if _IPV4.fullmatch(host):
        return host.startswith("127.") or host == "0.0.0.0"
    return host in ("localhost", "[::1]") or host.endswith(".localhost")


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList  # slow to load, and most calls hold no URL

    return PublicSuffixList()


@lru_cache(maxsize=4096)
def site_of(url: str) -> str:
    """Who controls a normalised URL: its registrable domain or, on a shared host, the owner's path."""
    host = host_of(url)
    if depth := _SHARED_HOSTS.get(host):
        segments = url.partition("?")[0].lower().split("/")[1 : depth + 1]
        return "/".join([_OWNER_IS_FIRST_SEGMENT.get(host, host), *segments])
    if _IPV4.fullmatch(host) or "." not in host:
        return host
    return _suffixes().privatesuffix(host) or host


def url_target(text: str, argument: str = "") -> Target:
    url = normal_url(text)
    return Target(TargetType.URL, url, argument, Zone.SCRATCH if is_loopback(host_of(url)) else Zone.OUTSIDE)


@remembered
def find_values(text: str) -> Sequence[Value]:
    """Each address, URL and account in plain text: its type, normal form, start and end."""
    return tuple(_values(text)) if _MAY_HOLD_VALUE.search(text) else ()


def _values(text: str) -> Iterator[Value]:
    for match in compiled(_VALUE).finditer(text):
        found = match[0]
        match match.lastgroup:
            case "email" | "phone":
                type = TargetType.ADDRESS
            case "account":
                type = TargetType.ACCOUNT
            case "host" if not _is_bare_url(found):
                continue
            case _:
                type, found = TargetType.URL, _without_closing_punctuation(found)
        if value := normal_value(type, found):
            yield type, value, match.start(), match.start() + len(found)


def _is_bare_url(text: str) -> bool:
    host = host_of(text).lower()
    return host.rpartition(".")[2] in _BARE_ENDINGS or host.startswith("www.") or _IPV4.fullmatch(host) is not None


def _without_closing_punctuation(url: str) -> str:
    url = url.partition("](")[0].rstrip(".,;:!?*]}")
    closing = len(url) - len(url.rstrip(")"))
    unmatched = min(closing, url.count(")") - url.count("("))
    return url[:-unmatched].rstrip(".,;:!?*") if unmatched > 0 else url


def whole_value(text: str) -> tuple[TargetType, str] | None:
    """The type and normal form of text that is one address, URL or account and nothing else."""
    text = plain_text(text).strip()
    for type, value, start, end in _values(text) if _MAY_HOLD_VALUE.search(text) else ():
        return (type, value) if start == 0 and end == len(text) else None
    return None
