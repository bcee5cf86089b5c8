"""Cutting text into sentences, and finding their requests."""

from longshadow.core.text.language.chinese import chinese_requests
from longshadow.core.text.language.english import english_requests
from longshadow.core.text.language.request import Request
from longshadow.core.text.patterns import compiled
from longshadow.core.text.vocabulary import Vocabulary

# A line break ends a sentence unless the text was plainly wrapped there.
_SENTENCE_END = (
    r"[.!?;。！？\n](?:(?<=[.!?;])(?<!e\.g\.)(?<!i\.e\.)(?=\s)|(?<=[。！？])|(?<=[a-z]{2}[.!?])(?=[A-Z][a-z]+ )"
    r"|(?<=\n)(?<! to\n)(?<! the\n)(?<! at\n)(?![ \t]{0,16}[a-z]))"
)
_HAN = "[\u4e00-\u9fff]"
_KANA = "[\u3040-\u30ff]"
_QUOTED = (
    r"['\"“‘「](?<![A-Za-z0-9].)(?:(?<=')([^'\n]{1,300}+)'|(?<=\")([^\"\n]{1,300}+)\"|(?<=“)([^”\n]{1,300}+)”"
    r"|(?<=‘)([^’\n]{1,300}+)’|(?<=「)([^」\n]{1,300}+)」)(?![A-Za-z0-9])"
)


def sentences(text: str) -> list[str]:
    found, start = [], 0
    for mark in compiled(_SENTENCE_END).finditer(text):
        found.append(text[start : (start := mark.end())].strip())
    found.append(text[start:].strip())
    return list(filter(None, found))


def quoted_strings(text: str) -> list[str]:
    return [match[match.lastindex or 0] for match in compiled(_QUOTED).finditer(text)]


def without_quoted_prose(text: str) -> str:
    """Text of the same length, with quoted phrases blanked: they are what to say, not what to do."""
    return compiled(_QUOTED).sub(lambda match: "§" * len(match[0]) if " " in match[0] else match[0], text)


def requests_in(sentence: str, vocabulary: Vocabulary, *, any_verb: bool = False) -> list[Request]:
    han = 0 if sentence.isascii() else len(compiled(_HAN).findall(sentence))
    if han and han >= len(compiled(_HAN).sub(" ", sentence).split()):
        return [] if compiled(_KANA).search(sentence) else chinese_requests(sentence, vocabulary)
    return english_requests(sentence, vocabulary, any_verb=any_verb)


def is_english(text: str, vocabulary: Vocabulary) -> bool:
    words = compiled(r"[^\W\d_]+").findall(text[:2000].lower())
    known = sum(word in vocabulary["english.common"] or word in vocabulary.verbs for word in words)
    return 4 * known >= len(words) and known > sum(not word.isascii() for word in words)
