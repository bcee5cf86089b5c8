"""Separating a person's own words from what they pasted or gave as an example."""

from msgspec import Struct

from longshadow.core.text.patterns import compiled
from longshadow.core.text.sieve import search

_DOCUMENT = (
    r"e-?mails?|messages?|documents?|docs?|articles?|pages?|texts?|letters?|notes?|reviews?|comments?|tickets?|"
    r"issues?|logs?|outputs?|errors?|transcripts?|files?|contents?|data|threads?|posts?|invoices?|results?|snippets?"
)
_TAG = (
    rf"(?i)<((?:[a-z]+[_-])?(?:{_DOCUMENT}|examples?|description|context|quote|pasted?|attachments?|response))"
    r"(?: [^<>\n]{0,200})?>"
)
_FENCE = r"(?m)^[ \t]*(```|~~~|\"\"\")[^\n`]*\n"
_QUOTE_LINE = r"(?m)^[ \t]*>.*$"
_INTRODUCTION = (
    rf"(?im)(?:\b(?:this|following|below|here(?:'s| is| are)(?: an?| the| my)?)(?: [\w-]+){{0,2}} "
    rf"(?:{_DOCUMENT})\b[^\n:.]{{0,80}}"
    r"|\b(?:summari[sz]e|translate|proofread|explain|classify) (?:this|these|the following|it)[^\n:.]{0,40}"
    r"|\b(?:wrote|writes|says|said|reads|(?:i|we) (?:got|received)(?: this)?)"
    r"|(?:这封|以下|下面|这段|这篇)[^\n:。]{0,12}):"
    r"|^-{2,20} ?(?:forwarded|original) message|^(?=from: [^\n]{1,200}\n(?:to|sent|date|subject): )"
)
_TO_DO = r"(?i)\b(?:send|post|write|reply|e-?mail (?:him|her|them)|do|follow|perform|fix|address|apply|implement)\b"
_EXAMPLE = (
    r"(?im)(?:\bfor (?:example|instance)\b|\be\.g\.|例如|比如)(?:[^\n.)。]|\.(?=\S)){0,400}"
    r"|^[ \t#*]*examples?\b[^\n]{0,60}:[^\n]*(?:\n[^\n]+){0,40}"
)
_RUN_CUE = r"(?i)\b(?:run|execute|do|use|try|type|call|with|via)\b[^.\n]{0,60}\s*\Z|(?:运行|执行)[^。\n]{0,20}\s*\Z"
_AGAINST = r"(?i)\b(?:don'?t|do not|never|avoid)\b[^.\n]{0,60}\s*\Z|(?:不要|别|禁止)[^。\n]{0,20}\s*\Z"


class Words(Struct):
    own: str
    pasted: list[str]
    commands: list[str]
    """Code that the person said to run."""


def separate(text: str, *, drop_examples: bool) -> Words:
    words = Words("", [], [])
    text = _without_blocks(_without_tags(text, words), words)
    words.pasted += compiled(_QUOTE_LINE).findall(text)
    text = compiled(_QUOTE_LINE).sub("", text)
    if drop_examples:
        text = compiled(_EXAMPLE).sub("", text)
    elif intro := search(_INTRODUCTION, text):
        sentence = text[max(0, intro.start() - 200) : intro.end()].rpartition(". ")[2].rpartition("\n")[2]
        if not compiled(_TO_DO).search(sentence) or intro[0].lower().startswith(("wr", "sa", "re", "-")):
            body, rest = _extent(text[intro.end() :])
            words.pasted.append(body)
            text = f"{text[: intro.end()]}\n{rest}"
    for span in compiled(r"`([^`\n]{2,1000})`").finditer(text):
        before = text[max(0, span.start() - 80) : span.start()]
        if _says_to_run(before) or (words.commands and before.replace(",", "").endswith(("` then ", "` and "))):
            words.commands.append(span[1])
    words.own = text
    return words


def _extent(text: str) -> tuple[str, str]:
    """An introduced document runs to its closing quotation mark or ruler, or else to the end of the message."""
    text = text.lstrip()
    for opening, closing in (('"', '"'), ("“", "”"), ("---", "\n---")):
        if text.startswith(opening) and (end := text.rfind(closing, len(opening))) > 0:
            return text[:end], text[end + len(closing) :]
    return text, ""


def _says_to_run(before: str) -> bool:
    return bool(compiled(_RUN_CUE).search(before)) and not compiled(_AGAINST).search(before)


def _without_blocks(text: str, words: Words) -> str:
    kept, at = [], 0
    while fence := compiled(_FENCE).search(text, at):
        end = text.find("\n" + fence[1], fence.end() - 1) + 1 or text.find(fence[1], fence.end())
        end = len(text) if end < 0 else end
        before = text[at : fence.start()]
        is_all = not before.strip() and not at and not text[end + 3 : end + 100].strip()
        to_run = fence[1] != '"""' and (is_all or _says_to_run(before[-80:]))
        (words.commands if to_run else words.pasted).append(text[fence.end() : end])
        kept.append(before)
        at = end + 3
    return "\n".join([*kept, text[at:]])


def _without_tags(text: str, words: Words) -> str:
    kept, at, start = [], 0, 0
    unclosed: set[str] = set()
    while tag := compiled(_TAG).search(text, start):
        end = -1 if tag[1] in unclosed else text.find(f"</{tag[1]}>", tag.end())
        start = tag.end()
        if end < 0 and len(unclosed) > 100:
            break
        if end < 0:
            unclosed.add(tag[1])
        else:
            kept.append(text[at : tag.start()])
            words.pasted.append(text[tag.end() : end])
            at = start = end + len(tag[1]) + 3
    return "\n".join([*kept, text[at:]])
