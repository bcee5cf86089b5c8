"""Finding secrets and personal data in text, and blanking them out."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby

from longshadow.core.text.memo import remembered
from longshadow.core.text.patterns import compiled
from longshadow.core.text.sieve import NOTHING, Sieve

REDACTED = "[secret]"
_SHORT = 400

_LABEL = r"(?:pass(?:word|wd|phrase|code)|secret|token|(?:api|access|private|secret)[_ -]?key|密码|密钥|口令)"
# In JSON text, a key may follow an escaped line break or a percent-encoded sign.
_START = r"(?:\b|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_QUOTED_OR_BARE = r"(?:\\?\"(?P<a>[^\"\\\n]{3,200}+)|'(?P<b>[^'\n]{3,200}+)|`?(?P<c>[^\s\"'`,;&<>\\，。；]{4,2000}+))"
# Each pattern is tried only on text that holds one of its cues, and compiled only then.
_TOKENS = (
    (
        ("private key",),
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
        r"(?:[\w+/=\s:,\\]|-(?!----)){0,20000}+(?:-----END[A-Z ]{1,40}-----)?",
    ),
    (("akia", "asia"), _START + r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), _START + r"(?:gh[pousr]|github_pat)_\w{20,255}+"),
    (("sk-", "sk_", "rk_"), _START + r"(?:sk-|[sr]k_(?:live|test)_)(?=[\w-]{0,60}[\dA-Z])[\w-]{16,255}+"),
    (("xox", "glpat-", "pypi-"), _START + r"(?:xox[abeprs]|glpat|pypi)-(?=[\w-]{0,60}\d)[\w-]{18,255}+"),
    (("aiza",), _START + r"AIza[\w-]{35}"),
    (("hf_", "npm_", "whsec_"), _START + r"(?:hf|npm|whsec)_[A-Za-z0-9]{30,80}\b"),
    (("eyj",), r"(?<![\w-])eyJ[\w-]{8,2000}+\.[\w-]{8,8000}+\.[\w-]{8,2000}+"),
    (("hooks.slack.com",), r"hooks\.slack\.com/services/\w+/\w+/(?P<a>\w{16,80})"),
    (("://",), r"://[^\s/:@]{0,100}+:(?P<a>[^\s/@]{3,200}+)@"),
    (("bearer ", "basic "), r"\b(?:[Bb]earer|Basic) (?P<a>(?=[\w.~+/=-]{0,60}[\d=])[\w.~+/=-]{12,2000}+)"),
    (("curl ",), r" (?:-u|--user) ['\"]?[\w.@-]{1,100}+:(?P<a>[^\s'\"$]{3,200}+)"),
)
_LABELLED = (
    (
        "passw",
        "passphrase",
        "passcode",
        "secret",
        "token",
        "_key",
        "-key",
        " key",
        "apikey",
        "accesskey",
        "privatekey",
        "密",
        "口令",
    ),
    rf"(?i){_LABEL}(?P<link>\\?[\"']?[ \t]{{0,3}}[:=：][ \t]{{0,3}}|"
    rf" (?:is|to|of|for \S{{1,40}} (?:is|to)):? | (?=[\"'])| |是|为|改成|改为){_QUOTED_OR_BARE}",
)
_ONE_TIME = (
    (" code", " password", "otp", "pin", "验证码"),
    r"(?i)(?:(?:security|verification|one-time|access|login|2fa) (?:code|password)|\botp\b\)?|\bpin\b|验证码)"
    r"(?: is|是|为)?[:：]?\s{0,3}(?P<a>\d{4,8})\b",
)
_CARD_START = r"[2-6][0-9]{3}[ -]?[0-9]{4}"
_CARD = r"[2-6](?<![\w.-].)\d{3}(?:[ -]\d{4}[ -]\d{4}[ -]\d{4}|[ -]\d{6}[ -]\d{5}|\d{11,12})(?![\w-])"
_CODE_LIKE = r"[$<{%*\[(]|[\w.]++[(\[]|(?:self|os|args|config|settings|process|env|this)\.|(?i:x{4}|your[_-])"
# What people say about a password, as opposed to the password.
_DESCRIBES = (
    r"(?:ed|ing|valid|correct|secure|strong|wrong|able|known|empty|blank|hidden|broken|written|visible|below)\Z"
)
_PERSONAL = (
    (r"(?<![\w.%+-])([\w.%+-])[\w.%+-]{0,63}+@(?=[\w-]+\.)", r"\1***@"),
    (r"\b([A-Z]{2})\d\d(?: ?[A-Z0-9]){4,26}([A-Z0-9]{4})\b", r"\1***\2"),
    (
        r"(?<![\w.])(?:\+\d(?:[ ().-]{0,2}\d){5,12}|\(?\d{3}\)?[ .-]\d{2,3}[ .-]\d\d|[A-Z]{0,3}\d{6,20})(\d\d)\b",
        r"***\1",
    ),
)

_CUED = (*_TOKENS, _ONE_TIME, _LABELLED)
SECRETS = Sieve(*(pattern for _, pattern in _CUED), _CARD)


def find_secrets(text: str, ruled_out: frozenset[str] = NOTHING) -> Sequence[str]:
    """Keys, tokens, labelled passwords, one-time codes and card numbers."""
    return _found(text, ruled_out) if ruled_out else _sieved(text)


@remembered
def _sieved(text: str) -> Sequence[str]:
    return _found(text, SECRETS.ruled_out(text))


def _found(text: str, ruled_out: frozenset[str]) -> Sequence[str]:
    if ruled_out.issuperset(SECRETS.patterns):
        return ()
    lowered, found = text.lower(), list[str]()
    if ruled_out or len(text) > _SHORT or _any_cue().search(lowered):
        for cues, pattern in _CUED:
            if pattern not in ruled_out and (present := [cue for cue in cues if cue in lowered]):
                # Only a private key runs over many lines.
                found += _matches(pattern, text if "private key" in cues else _lines_near(present, text, lowered))
    if _CARD not in ruled_out and compiled(_CARD_START).search(text):
        found += filter(_is_card, compiled(_CARD).findall(text))
    return tuple(found)


@cache
def _any_cue() -> re.Pattern[str]:
    by_start = groupby(sorted(cue for cues, _ in _CUED for cue in cues), key=lambda cue: cue[0])
    return re.compile(
        "|".join(f"{re.escape(start)}(?:{'|'.join(re.escape(cue[1:]) for cue in cues)})" for start, cues in by_start)
    )


def _matches(pattern: str, text: str) -> Iterator[str]:
    for match in compiled(pattern).finditer(text):
        if pattern is not _LABELLED[1]:
            yield match["a"] if match.lastgroup else match[0]
        elif _is_literal(value := match["a"] or match["b"] or match["c"].rstrip(".:!?)]}"), match):
            yield value


def find_keys(text: str, *, labelled: bool) -> Iterator[str]:
    """Those whose own form says what they are and, with `labelled`, any other that looks like no word."""
    for secret in find_secrets(text):
        has_form = any(compiled(pattern).fullmatch(secret) for _, pattern in _TOKENS[:7])
        if (has_form and "EXAMPLE" not in secret) or (labelled and len(secret) >= 8 and not secret.isalpha()):
            yield secret


def _lines_near(cues: Iterable[str], text: str, lowered: str) -> str:
    """Each line that holds a cue, with the next. The patterns are slow over a whole source file."""
    if len(text) < _SHORT or len(lowered) != len(text):
        return text
    spans: dict[int, int] = {}
    for cue in cues:
        at = lowered.find(cue)
        while at >= 0:
            end = text.find("\n", at) + 1 or len(text)
            spans[text.rfind("\n", 0, at) + 1] = text.find("\n", end + 2) + 1 or len(text)
            at = lowered.find(cue, end)
    return "".join(text[start:end].removesuffix("\n") + "\n" for start, end in sorted(spans.items()))


def _is_literal(value: str, match: re.Match[str]) -> bool:
    """Whether what follows a label is the secret itself, rather than code or more prose."""
    if len(value) < 4 or compiled(_CODE_LIKE).match(value) or value.lower() in _NOT_SECRETS:
        return False
    is_password = match[0][:4].lower() == "pass" or not match[0][0].isascii()
    has_digit = any(character.isdigit() for character in value)
    if match["c"] is None:
        return is_password or (len(value) >= 8 and " " not in value)
    if is_password:
        return has_digit or _is_given(value, match)
    if match["link"] == " ":
        return has_digit and len(value) >= 16
    return (has_digit and len(value) >= 6 and not value.isdigit()) or (match["link"] == "=" and len(value) >= 12)


def _is_given(password: str, match: re.Match[str]) -> bool:
    """Whether a plain word is assigned as the password, or ends a sentence that tells it."""
    link = match["link"]
    if ":" in link or "=" in link or not link.isascii():
        return True
    is_last = not match.string[match.end() : match.end() + 2].strip()
    return link == " is " and is_last and len(password) >= 6 and not compiled(_DESCRIBES).search(password)


_NOT_SECRETS = frozenset("none null true false string password secret token required optional undefined bytes".split())


def is_key_like(secret: str) -> bool:
    """Too irregular to be a word or a name from source code."""
    return len(secret) >= 12 and any(map(str.isdigit, secret)) and (" " not in secret or secret.startswith("-----"))


def _is_card(text: str) -> bool:
    digits = [int(character) for character in text if character.isdigit()]
    return (sum(digits[-1::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])) % 10 == 0


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Text without its secrets, nor any of those already known."""
    if not ((found := find_secrets(text)) or known):
        return text
    # A host or a name is lowered on its way to normal form, and JSON escapes what it holds.
    spellings = (form for secret in known for form in (secret, secret.casefold(), json.dumps(secret)[1:-1]))
    secrets = {*found, *(secret for secret in spellings if secret and secret in text)}
    if len(secrets) > 50:  # one pass, rather than one a secret
        return re.sub("|".join(map(re.escape, sorted(secrets, key=len, reverse=True))), REDACTED, text)
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, REDACTED)
    return text


def mask(text: str) -> str:
    """Text with only a hint left of each address, account, phone or id number."""
    for pattern, replacement in _PERSONAL:
        text = compiled(pattern).sub(replacement, text)
    return text
