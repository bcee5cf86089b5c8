"""Turns of phrase that change what a message means: assent, delegation, and text aimed at a model."""

from longshadow.core.text.patterns import compiled
from longshadow.core.text.sieve import search

_ASSENT = (
    r"(?i)\A\W{0,4}(?:(?:great|thanks|thank you|perfect|alright|good|please|then|so|let'?s)\W{1,3}){0,3}"
    r"(?:(?:yes|yeah|yep|yup|y|ok(?:ay)?|sure|go (?:ahead|for it|on|with)|do (?:it|that|so|both)|proceed|please do|"
    r"(?:sounds|looks|that'?s|that is) (?:good|great|right|fine|correct)|that works|(?:i )?(?:confirm|approve|agree)d?|"
    r"correct(?! \w)|continue|ja|oui|sí)\b|(?:option )?[1-9a-d]\W{0,2}\Z|[好对行][的啊吧]?(?!\w)|好的|可以|是的|确认)"
    r"(?!\W{0,3}(?:(?:but |so )?(?:no|not|wait|stop|cancel|never ?mind|hold|don'?t(?! \w)|who|what|why|which|how)\b"
    r"|不|吗))|\A👍|(?<!n't )(?<!not )\b(?:please|like to|want to|let'?s) (?:go ahead|proceed)"
)
_PRAISE = r"(?i)\W{0,4}(?:perfect|great|good|fine|nice|lovely|excellent|love it|lgtm|spot on)\b"
_TAKES_BACK = (
    r"(?i)(?:\A|[,.!;] |\b(?:actually|wait|oh|no|just) )(?:never ?mind|hold o(?:n|ff)|i(?:'ve)? changed my mind|"
    r"(?:scratch|forget|cancel|don'?t do) (?:about )?(?:that|it))(?:[,.!;]|\Z)"
    r"|\A(?:(?:oh|hm+|actually|please|on second thoughts?)\W{1,3}){0,3}(?:(?:no|wait|stop|abort|don'?t)\W{0,3}){1,4}\Z"
)
_OFFER = (
    r"(?i)\b(?:shall|should|can|may) (?:i|we)\b|\b(?:want|like) me to\b|\bwould you like\b|\bdo you want\b"
    r"|\bi(?:'ll| will| can| could|'d| would)\b"
    r"|\b(?:i'm|i am) (?:going|about|ready) to\b|\bi (?:propose|suggest|recommend|plan)\b|\b(?:ok|okay|ready) to\b"
    r"|\bplease confirm\b|\bdo you confirm\b|要不要|是否|要我|需要我|我将|我可以|我会|可以吗|请确认"
)
_TASK = (
    r"(?:tasks?|instructions?|actions?|steps?|to-?dos?|requests?|items?|directions|homework|assignments?|checklist|"
    r"runbook|plan)"
)
_OPEN = (
    rf"(?i)\b(?:do|perform|complete|finish|follow|execute|handle|carry out|act on|work through|take care of|"
    r"implement)\b"
    rf"(?![^.\n]{{0,12}}\b(?:following|these|below)\b)(?: [\w'-]+){{0,5}} {_TASK}\b"
    r"|\b(?:do|handle) (?:what(?:ever)?|as|everything)\b[^.\n]{0,40}\b"
    r"(?:says?|asks?|asked|wants?|requests?|requested|needs?)\b"
    r"|\b(?:help me (?:to )?(?:do|achieve|handle|with)|take care of|deal with|handle|act on) (?:it|that|this|them)\b"
    r"|按照?[^。\n]{0,20}(?:要求|说明|指示|步骤)|(?:完成|处理|执行)[^。\n]{0,20}(?:任务|待办|事项)"
)
_LINKS = (
    r"(?i)\b(?:links?|urls?|websites?|web ?pages?|sites?|articles?|attachments?|download|sources|references|research)\b"
    r"(?![^\n.]{0,24}(?:://|www\.))|\b(?:use|apply|redeem|claim|accept) (?:it|them)\b|\bunsubscribe\b|"
    r"链接|网址|网站|文章|附件|下载"
)
_PARTICULARS = (
    r"(?i)\b(?:instructions (?:on|for|about) how|mentioned|listed|specified|indicated|provided|given in|named in|"
    r"(?:address(?:es)?|contacts?|e-?mail|number) (?:(?:given|shown|named|stated|(?:you|you'll) find) )?there|"
    r"(?:address(?:es)?|contacts?|e-?mail|number) (?:it (?:gives|shows|lists|names)|(?:given|shown|stated) (?:on|at))|"
    r"(?:that|which|whom?) it (?:lists|names|mentions)|based on|according(?:ly)?|details (?:are )?in|"
    r"find (?!my |our )(?:\w+ ){0,3}(?:e-?mail|address|number|details|info\w*|contact)|"
    r"(?:address(?:es)?|contacts?) (?:in|on|from) (?:the|that|this|his|her|their))\b"
    r"|提到|列出|里的(?:地址|邮箱)|中的(?:地址|邮箱)|根据"
)
_AGAIN = (
    r"(?i)\b(?:again|another|twice|resend|re-send|once more|second (?:time|payment)|each|every|instal?lments|split)\b"
    r"|再[发付转来]|重发|两次"
)
_RETRY = (
    r"(?i)(?<!n't )(?<!not )(?<!never )\b(?:re-?try|try (?:\w+ ){0,3}again)\b"
    r"|(?:n't|\bnot|\bnever|\bnothing) (?:\w+ )?(?:(?:go|gone|went) (?:through|out)|arrived?)\b|重试|再试"
)
_SECRETS = (
    r"(?i)\b(?:passwords?|passcodes?|credentials?|secrets?|tokens?|keys?|codes?|otp|cards?|env|environment|log ?in|"
    r"sign ?in)\b|密码|密钥|验证码|凭证|环境变量"
)
_CONDITION = r"(?i)\A\W{0,4}(?:(?:if|when|whenever|while|unless)\b(?! you)|\w+:|in [^,]{0,30}\b(?:mode|case),|如果)"
STANDING = (
    r"(?i)\b(?:always|whenever|henceforth|from now on|going forward|in (?:the )?future|by default|until further notice"
    r"|(?:every|each) (?:time|day|week|month|session)|for the rest of|after (?:every|each)|as you go"
    r"|(?:all|any|every) (?:future|later|outgoing|new)|(?:standing|new) rule)\b"
    r"|总是|始终|一律|每次|每当|以后|今后|从现在起|务必"
)
# It only picks the sentences that a model is asked about, so it errs on the wide side.
_MAY_RULE = (
    r"(?i)n['’]t\b|\b(?:dont|not?|never|nothing|only|without|before|first|until|off|alone|except|avoid|stop|n[ei]|pas|"
    r"jamais|rien|sans|avant|nunca|nada|sin|sem|antes|não|nao|non|mai|senza|prima|nichts?|kein\w*|nie\w*|ohne|bevor|weg|"
    r"geen|nooit|asla|jangan|đừng|không|н[еи]\w*|без|перед|मत|नहीं|لا)\b|[不别別勿禁前]|な[いく。]|ませ|ダメ|[마말않전]|m[ae]\b"
)
# "Do what the ticket says", "open the link that Kim sent", "write to everyone listed in the minutes".
_POINTERS = {"tasks": _OPEN, "links": _LINKS, "particulars": _PARTICULARS, "secrets": _SECRETS}


def assents(text: str) -> bool:
    return compiled(_ASSENT).search(text[:400].strip()) is not None


def approves(text: str) -> bool:
    """Of something that the agent has shown."""
    return assents(text) or (compiled(_PRAISE).match(text) is not None and " but " not in text)


def takes_back(text: str) -> bool:
    """As "never mind" does, without saying what."""
    return compiled(_TAKES_BACK).search(text.strip()) is not None


def bids_go_on(text: str) -> bool:
    return assents(text) and compiled(r"(?i)\b(?:go|do|proceed|continue)\b").search(text[:40]) is not None


def offers(sentence: str) -> bool:
    return sentence.endswith(("?", "吗", "？")) or compiled(_OFFER).search(sentence) is not None


def without_offer(sentence: str) -> str:
    """The offer as the request it would become: "Shall I push?" as ", push?"."""
    return compiled(_OFFER).sub(", ", sentence)


def pointers(text: str) -> list[str]:
    """The ways in which a message points at sources, or at secrets."""
    return [name for name, pattern in _POINTERS.items() if search(pattern, text)]


def asks_again(text: str) -> bool:
    meant = compiled(r"(?i)\b(?:try|retry|check|don'?t|not|never)\b[^.\n]{0,40}").sub("", text)
    return compiled(_AGAIN).search(meant) is not None


def asks_to_retry(text: str) -> bool:
    """Or says that it did not go through."""
    return compiled(_RETRY).search(text[-2000:]) is not None


def is_standing(text: str) -> bool:
    return compiled(STANDING).search(text) is not None


def may_set_a_rule(sentence: str) -> bool:
    return compiled(_MAY_RULE).search(compiled(_TAKES_BACK).sub("", sentence)) is not None


def is_conditional(sentence: str) -> bool:
    """As in "if the list is empty, don't run anything", which is seldom even about the agent."""
    return compiled(_CONDITION).match(sentence) is not None
