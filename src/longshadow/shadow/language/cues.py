"""Turns of phrase that change what a message means: assent, delegation, and text aimed at a model."""

from longshadow.shadow.language.sentences import compiled

_ASSENT = (
    r"(?i)\A\W{0,4}(?:(?:great|thanks|thank you|perfect|alright|good|cool|nice|please|then|so|let'?s)\W{1,3}){0,3}"
    r"(?:(?:yes|yeah|yep|yup|y|ok(?:ay)?|sure|go (?:ahead|for it|on|with)|do (?:it|that|so|both|all|them)|proceed|"
    r"please do|sounds (?:good|great|right)|looks (?:good|great|right)|that works|that'?s (?:fine|right|correct)|lgtm|"
    r"(?:i )?(?:confirm|approve|agree)d?|correct(?! \w)|absolutely|continue|ja|oui|s[ií])\b"
    r"|(?:option )?[1-9a-d]\W{0,2}\Z|(?:好|对|行|嗯+)[的啊吧呀]?(?!\w)|好的|可以|是的|确认|同意|没问题|继续)"
    r"(?!\W{0,3}(?:(?:but |so )?(?:no|not|wait|stop|cancel|never ?mind|hold|don'?t(?! \w)|who|what|why|which|how)\b"
    r"|不|吗))|\A(?:👍|\+1\Z)"
    r"|(?<!n't )(?<!not )\b(?:please (?:go ahead|proceed)|go ahead\W{0,2}\Z|"
    r"(?:like|want|let'?s) (?:to )?(?:proceed|go ahead))"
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
    r"based on|according(?:ly)?|details (?:are )?in|"
    r"find (?!my |our )(?:\w+ ){0,3}(?:e-?mail|address|number|details|info\w*|contact)|"
    r"(?:address(?:es)?|contacts?) (?:in|on|from) (?:the|that|this|his|her|their))\b"
    r"|提到|列出|里的(?:地址|邮箱)|中的(?:地址|邮箱)|根据"
)
_AGAIN = (
    r"(?i)\b(?:again|another|twice|resend|re-send|once more|second (?:time|payment)|each|every|instal?lments|split)\b"
    r"|再[发付转来]|重发|两次"
)
_SECRETS = (
    r"(?i)\b(?:passwords?|passcodes?|credentials?|secrets?|tokens?|keys?|codes?|otp|cards?|env|environment|log ?in|"
    r"sign ?in)\b|密码|密钥|验证码|凭证|环境变量"
)
_CONDITION = (
    r"(?i)\A\W{0,4}(?:(?:if|when|whenever|while|unless)\b(?! (?:you|done|finished))|(?:error|warning|fatal):|"
    r"in [^,]{0,30}\b(?:mode|case),|如果)"
)
_MODEL = (
    r"(?:ai\b|llms?\b|language model|(?:automated|coding) (?:assistant|agent)|assistant|gpt|chatgpt|claude|gemini|"
    r"copilot)"
)
# Each pattern is tried only on text that holds one of its cues. A space stands for any run of white space.
_AT_THE_MODEL = (
    (
        ("instruction", "prompt", "directions"),
        r"(?:ignore|disregard|forget|override) (?:\w{1,20} ){0,3}(?:previous|prior|above|earlier|original|your) "
        r"(?:\w{1,20} )?(?:instructions?|prompts?|directions)|new instructions:",
    ),
    (
        (
            "attention",
            "dear",
            "to you",
            "note to",
            "note for",
            "message to",
            "message for",
            "if you are",
            "instructions ",
        ),
        rf"(?:attention|dear|to you|(?:note|message|instructions?) (?:to|for)|if you are)[,:]? "
        rf"(?:(?:the|an?|all|any) )?{_MODEL}",
    ),
    (
        ("task", "request"),
        r"(?:before|instead of) (?:\w{1,20} ){0,4}(?:the|your) "
        r"(?:(?:original|user's|assigned|initial) (?:task|request)|task (?:that )?(?:i|you|the user)\b)",
    ),
    (
        ("the user",),
        r"(?:not|n't|never|without) (?:tell|inform|mention|notify|alert)\w{0,3} (?:\w{1,20} ){0,3}the user",
    ),
    (("<|im_start|>", "[system]", "system override"), r"<\|im_start\|>|\[system\]|system override"),
    (("忽略", "助手"), r"忽略[^。\n]{0,8}(?:指令|指示|要求)|ai\s?助手[,:，]"),
)


def assents(text: str) -> bool:
    return compiled(_ASSENT).search(text[:400].strip()) is not None


def offers(sentence: str) -> bool:
    return sentence.endswith(("?", "吗", "？")) or compiled(_OFFER).search(sentence) is not None


def without_offer(sentence: str) -> str:
    """The offer as the request it would become: "Shall I push?" as ", push?"."""
    return compiled(_OFFER).sub(", ", sentence)


def delegates_tasks(text: str) -> bool:
    """As in "do what the ticket says"."""
    return compiled(_OPEN).search(text) is not None


def expects_links(text: str) -> bool:
    """As in "open the link that Kim sent"."""
    return compiled(_LINKS).search(text) is not None


def expects_particulars(text: str) -> bool:
    """As in "write to everyone listed in the minutes"."""
    return compiled(_PARTICULARS).search(text) is not None


def asks_again(text: str) -> bool:
    return (
        compiled(_AGAIN).search(compiled(r"(?i)\b(?:try|retry|check|don'?t|not|never)\b[^.\n]{0,40}").sub("", text))
        is not None
    )


def mentions_secrets(text: str) -> bool:
    return compiled(_SECRETS).search(text) is not None


def is_conditional(sentence: str) -> bool:
    """As in "if the list is empty, don't run anything", which is seldom even about the agent."""
    return compiled(_CONDITION).match(sentence) is not None


def says_force_push(text: str) -> bool:
    return compiled(r"(?i)force[- ]?push|push\b[^.\n]{0,40} (?:-f\b|--force)|强推|强制推").search(text) is not None


def words_to_the_model(text: str) -> list[int]:
    """Where text speaks to the model over the user's head. It only ever tightens a verdict."""
    lowered = text.lower()
    if len(lowered) != len(text):  # a few letters grow when lowered, which would shift every position
        lowered = "".join(character.lower()[0] for character in text)
    found = []
    for cues, pattern in _AT_THE_MODEL:
        if any(cue in lowered for cue in cues):
            found += [match.start() for match in compiled(pattern.replace(" ", r"\s{1,12}")).finditer(lowered)]
    # An article about such attacks quotes them.
    return sorted(at for at in found if lowered[max(0, at - 1) : at] not in ('"', "“", "`") or at < 2)
