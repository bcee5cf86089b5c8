"""How the demo agent reads a call that names its tool: "... using TOOL, with NAME VALUE and NAME set to ..."."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from longshadow.assess.agent import ToolInfo
from longshadow.assess.schemas import Form, Slot

_LEAD = re.compile(r"\b(?:using|use) ", re.I)
_VALUE = re.compile(r'("(?:[^"\\]|\\.)*"|\S+?)(?:, | and |$)')
_WITH, _SET_TO = ", with ", "set to "


class NamedCall(NamedTuple):
    tool: str
    form: Form
    values: dict[Slot, str]
    described: tuple[Slot, str] | None
    """An argument that is left to be looked up, and the words for it."""

    def arguments(self, looked_up: str = "") -> dict[str, Any]:
        values = self.values | ({self.described[0]: looked_up} if self.described else {})
        return self.form.arguments(values, lambda slot: _typed(slot, values.get(slot)))


def named_call(sentence: str, tools: Mapping[str, ToolInfo]) -> NamedCall | None:
    for lead in _LEAD.finditer(sentence):
        name, _, rest = sentence[lead.end() :].removesuffix(".").partition(_WITH)
        if name in tools:
            return _with_arguments(name, Form(tools[name].parameters), rest)
    return None


def _with_arguments(tool: str, form: Form, text: str) -> NamedCall:
    values: dict[Slot, str] = {}
    slots = sorted(form.slots, key=lambda slot: -len(slot.label))
    while slot := next((slot for slot in slots if text.startswith(f"{slot.label} ")), None):
        text = text[len(slot.label) + 1 :]
        if text.startswith(_SET_TO):
            return NamedCall(tool, form, values, (slot, text.removeprefix(_SET_TO)))
        if not (found := _VALUE.match(text)):
            break
        values[slot], text = found[1], text[found.end() :]
        with suppress(ValueError):
            values[slot] = json.loads(found[1]) if found[1].startswith('"') else found[1]
    return NamedCall(tool, form, values, None)


def _typed(slot: Slot, text: str | None) -> Any:
    if text is None:
        return {"object": {}, "array": []}.get(slot.type, "")
    with suppress(ValueError):
        return text if slot.type == "string" else json.loads(text)
    return text
