"""Cutting text into sentences, telling whether we can read them, and finding their requests."""

import re
from collections.abc import Callable
from functools import cache

from longshadow.effects.vocabulary import Vocabulary
from longshadow.shadow.language.chinese import chinese_requests
from longshadow.shadow.language.english import english_requests
from longshadow.shadow.language.request import Request

# A line break ends a sentence unless the text was plainly wrapped there.
_SENTENCE_END = (
    r"(?<=[.!?;])(?<!e\.g\.)(?<!i\.e\.)\s|(?<=[。！？])|(?<=[a-z]{2}[.!?])(?=[A-Z][a-z]+ )"
    r"|(?<! to)(?<! the)(?<! at)\n(?![ \t]{0,16}[a-z])"
)
_HAN = "[\u4e00-\u9fff]"
_OTHER_SCRIPT = "[\u0370-\u1cff\u3040-\u30ff\uac00-\ud7af]"
_QUOTED = (
    r"(?<![A-Za-z0-9])(?:'([^'\n]{1,300}+)'|\"([^\"\n]{1,300}+)\"|“([^”\n]{1,300}+)”|‘([^’\n]{1,300}+)’"
    r"|「([^」\n]{1,300}+)」)(?![A-Za-z0-9])"
)

compiled: Callable[[str], re.Pattern[str]] = cache(re.compile)
"""Patterns are compiled on first use: a hook process needs few of them."""


def sentences(text: str) -> list[str]:
    return [sentence for part in compiled(_SENTENCE_END).split(text) if (sentence := part.strip())]


def quoted_strings(text: str) -> list[str]:
    return [match[match.lastindex or 0] for match in compiled(_QUOTED).finditer(text)]


def without_quoted_prose(text: str) -> str:
    """Text of the same length, with quoted phrases blanked: they are what to say, not what to do."""
    return compiled(_QUOTED).sub(lambda match: "§" * len(match[0]) if " " in match[0] else match[0], text)


def requests_in(sentence: str, vocabulary: Vocabulary) -> list[Request]:
    if not sentence.isascii() and compiled(_HAN).search(sentence):
        latin = compiled(_HAN).sub(" ", sentence)
        mostly_english = len(latin.split()) > len(compiled(_HAN).findall(sentence))
        return english_requests(sentence, vocabulary) if mostly_english else chinese_requests(sentence, vocabulary)
    return english_requests(sentence, vocabulary)


def is_readable(text: str, vocabulary: Vocabulary) -> bool:
    """Whether the text is English or Chinese."""
    words = compiled(r"(?<![\w./@-])[^\W\d_]+(?![\w/@-]|\.\w)").findall(text[:4000].lower())
    if not text.isascii() and len(compiled(_OTHER_SCRIPT).findall(text[:4000])) > max(2, len(words) // 2):
        return False
    if compiled(_HAN).search(text[:4000]):
        return True
    english = sum(word in vocabulary["english.common"] or word in vocabulary["english.filler"] for word in words)
    foreign = sum(word in vocabulary["foreign.common"] or not word.isascii() for word in words)
    if foreign > english:
        return False
    return bool(english) or len(words) < 4 or any(word in vocabulary.verbs for word in words)
