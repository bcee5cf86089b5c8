"""Finds what a Chinese sentence asks for or rules out. With no spaces to go by, verbs are matched inside clauses."""

import re
from functools import cache

from longshadow.core.model.effects import Activity
from longshadow.core.text.language.request import Mood, Request
from longshadow.core.text.patterns import compiled
from longshadow.core.text.vocabulary import Vocabulary

_CLAUSE = r"(?:(?!但是|然后|不过)[^,，;；])+"
_NEGATION = (
    r"不要|(?<![特分区识级类性告个])别(?![的人处])|不许|不准|不得|不能|不可以|不允许|禁止|严禁|请勿|切勿|[先暂]不要?"
    r"|(?<![特分])別"
)
_NOT_ASKED = r"不用|不必|无需|不需要|已经|了吗|有没有|是否|怎么|为什么|我会|我自己|我稍后"
_REMINDER = r"别忘|不要忘"
_LATIN = r"[A-Za-z0-9_./~@-]+"
_ANYONE_ELSE = r"其他|别人|别的|以外|之外"
# Whatever else is left of a clause is an object that we cannot read.
_FUNCTION_WORDS = (
    r"任何|所有|东西|文件|代码|邮件|消息|内容|远程|仓库|分支|暂时|现在|目前|千万|绝对|永远|随便|擅自|自动|直接|"
    r"目录|可以|[请先再把给向往到的了吧啊呀你就也都还人钱去和或。!！?？\s]"
)


@cache
def _verbs(vocabulary: Vocabulary) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(vocabulary.chinese, key=len, reverse=True))))


def chinese_requests(sentence: str, vocabulary: Vocabulary) -> list[Request]:
    requests = []
    verbs = _verbs(vocabulary)
    for clause in compiled(_CLAUSE).finditer(sentence):
        text = compiled(_REMINDER).sub("", clause[0].lower())
        negation = compiled(_NEGATION).search(text)
        if not negation and compiled(_NOT_ASKED).search(text):
            continue
        bare = verbs.sub(" ", compiled(_NEGATION).sub(" ", text))
        objects = compiled(_LATIN).findall(bare)[:60]
        if compiled(_ANYONE_ELSE).search(text):
            objects.append("else")
        elif not objects:
            objects = compiled(_FUNCTION_WORDS).sub(" ", bare).split()[:60]
        only = text.find("只")
        for verb in verbs.finditer(text):
            forbids = negation is not None and negation.start() < verb.start()
            mood = Mood.FORBIDS if forbids else Mood.ONLY if 0 <= only < verb.start() else Mood.ASKS
            activity = Activity(vocabulary.chinese[verb[0]])
            if activity is not Activity.READ:
                requests.append(Request(verb[0], (activity,), mood, tuple(objects), clause.start(), clause.end()))
    return requests
