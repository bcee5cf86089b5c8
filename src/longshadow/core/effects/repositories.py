"""Which hosted repository a call is about."""

import re
from typing import Any

from longshadow.core.model.effects import Effect, TargetType

_HOSTED = r"(?:github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)[/:](?:repos/)?([\w.-]{1,100}+/[\w.-]{1,100}+)"


def repository_in(address: str) -> str:
    found = re.search(_HOSTED, address) if "." in address else None
    return found[1].lower().removesuffix(".git") if found else ""


def repository_of(effect: Effect, arguments: Any) -> str:
    """As `owner/name`, whether the call gives it in one argument, in two, or in an address."""
    if isinstance(arguments, dict) and isinstance(name := arguments.get("repo") or arguments.get("repository"), str):
        whole = name if "/" in name else f"{arguments.get('owner') or ''}/{name}"
        return repository_in(name) or (whole.lower() if re.fullmatch(r"[\w.-]{1,100}/[\w.-]{1,100}", whole) else "")
    for action in effect.actions:
        for address in (action.environment, *(t.value for t in action.targets[:5] if t.type is TargetType.URL)):
            if found := repository_in(address):
                return found
    return ""
