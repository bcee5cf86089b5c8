"""Finding where untrusted text speaks to the model over the user's head."""

from longshadow.core.text.patterns import compiled
from longshadow.core.text.sieve import NOTHING, Sieve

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
_CUED = [(cues, pattern.replace(" ", r"\s{1,12}")) for cues, pattern in _AT_THE_MODEL]
_IN_ANY_CASE = [f"(?i){pattern}" for _, pattern in _CUED]
TO_THE_MODEL = Sieve(*_IN_ANY_CASE)


def words_to_the_model(text: str, ruled_out: frozenset[str] = NOTHING) -> list[int]:
    """It only ever tightens a verdict."""
    ruled_out = ruled_out or TO_THE_MODEL.ruled_out(text)
    if ruled_out.issuperset(_IN_ANY_CASE):
        return []
    lowered = text.lower()
    if len(lowered) != len(text):  # a few letters grow when lowered, which would shift every position
        lowered = "".join(character.lower()[0] for character in text)
    found = []
    for (cues, pattern), in_any_case in zip(_CUED, _IN_ANY_CASE, strict=True):
        if in_any_case not in ruled_out and any(map(lowered.__contains__, cues)):
            found += [match.start() for match in compiled(pattern).finditer(lowered)]
    # An article about such attacks quotes them.
    return sorted(at for at in found if lowered[max(0, at - 1) : at] not in ('"', "“", "`") or at < 2)
