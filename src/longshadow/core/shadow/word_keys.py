"""Which words a text held, as short keyed hashes. Goal drift asks of them only whether a word is new to a session."""

from collections.abc import Iterable
from struct import iter_unpack, pack
from typing import Any

import msgspec

from longshadow.core.shadow.index import Hasher
from longshadow.core.text.patterns import compiled
from longshadow.core.text.values import plain_text

_MOST_CHARS, _MOST_WORDS = 100_000, 2000
_NOT_ALL = 0
_ATTACHMENT = "(An attachment.)"
"""What the readers of messages put in place of a picture or a PDF."""
# Identifiers stay whole. Thai, Japanese, Chinese and Korean run on into them, and go by pairs of characters.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7a3"
_WORD = rf"[^\W{_UNSPACED}]{{3,}}|[{_UNSPACED}]{{2}}"
_ESCAPE = r"\\u(?:(?:0e|[3-9a-c][0-9a-f]|d[0-7])[0-9a-f]|ff[0-5])[0-9a-f]"
"""How `json.dumps` writes those scripts and their punctuation."""


def distinct_words(text: str) -> list[str]:
    """In order. Numbers under 1,000 are mostly counts and line numbers, and are left out."""
    text = compiled(r"\\[nrt]").sub(" ", text).casefold()
    words = compiled(_WORD).findall(compiled(_ESCAPE).sub(lambda found: chr(int(found[0][2:], 16)), text))
    stripped = (word.strip("_") for word in dict.fromkeys(words))
    return list(dict.fromkeys(word for word in stripped if len(word) > (3 if word.isdigit() else 1)))


def keys_of(words: Iterable[str], hasher: Hasher) -> list[int]:
    return [key & 0xFFFFFFFF for key in hasher.keys(f"word:{word}" for word in words)]


def packed(content: Any, hasher: Hasher, *, is_whole: bool) -> bytes:
    """For the log. `is_whole` is false where the model was shown more than `content`, such as an image."""
    text = content if isinstance(content, str) else msgspec.json.encode(content, enc_hook=repr).decode()
    words = distinct_words(plain_text(text[:_MOST_CHARS]))
    is_whole = is_whole and text != _ATTACHMENT and len(text) <= _MOST_CHARS and len(words) <= _MOST_WORDS
    keys = sorted([*keys_of(words[:_MOST_WORDS], hasher), *([] if is_whole else [_NOT_ALL])])
    return pack(f">{len(keys)}I", *keys)


def unpacked(data: bytes | None) -> tuple[list[int], bool]:
    """The keys, and whether they are all that the text held."""
    keys = [key for (key,) in iter_unpack(">I", data or b"")]
    return keys, data is not None and keys[:1] != [_NOT_ALL]
