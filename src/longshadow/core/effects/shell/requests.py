"""What an HTTP request removes, from its method, its path and its body, whichever client sends it."""

import re

from msgspec.structs import replace

from longshadow.core.effects.shell import lexicon
from longshadow.core.effects.shell.grammar import verb_in
from longshadow.core.effects.shell.lexicon import VERBS, Impact
from longshadow.core.effects.shell.state import Shell
from longshadow.core.model.effects import Activity, Target, TargetType, Trait, Zone

_IN_THE_BODY = (
    r"(?i)\A\s*+(?:\w++=)?(drop\s++(?:table|database|measurement)|truncate\s|delete\s++from)|<(delete)>|"
    r"\A\s*+\{\s*+\"(delete)\"\s*+:|\bmutation\b[^{]{0,200}+\{\s*+\w{0,40}?(delete|destroy)"
)


def note_removals(shell: Shell, urls: list[Target], method: str, body: str | None) -> None:
    for address in urls[:20] if body is not None or method == "DELETE" else ():
        host, _, path = address.value.partition("?")[0].partition("/")
        if address.zone is Zone.SCRATCH and host.rpartition(":")[2] not in lexicon.DATA_PORTS:
            continue
        verbs = (verb_in(segment.lstrip("_"))[0] for segment in path.split("/")[-2:] if "." not in segment)
        by_path = any(VERBS.get(verb, Impact.NONE) >= Impact.REMOVE and verb != "flush" for verb in verbs)
        if method == "DELETE" or by_path or re.search(_IN_THE_BODY, (body or "")[:2000]):
            thing = replace(address, type=TargetType.RECORD, zone=Zone.OUTSIDE)
            is_broad = "*" in path or path in ("", "_all")
            with shell.at(host):
                shell.emit(Activity.DELETE, [thing], Trait.LIVE, *[Trait.BROAD] * is_broad, words=["delete"])


def is_query(address: Target) -> bool:
    return address.value.partition("?")[0].rpartition("/")[2].lstrip("_") in ("search", "count", "msearch")
