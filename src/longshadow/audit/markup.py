"""Building HTML so that text is escaped unless it is marked otherwise."""

from html import escape

from longshadow.audit.wording import visible
from longshadow.model.verdicts import Decision


class Markup(str):
    """HTML that we wrote. Any other string is text."""

    __slots__ = ()


def tag(name: str, /, *content: str, cls: str = "", **attributes: str | float | bool) -> Markup:
    """Empty and false attributes are left out."""
    written = "".join(
        f" {key.replace('_', '-')}" + ("" if value is True else f'="{escape(visible(str(value)))}"')
        for key, value in {"class": cls, **attributes}.items()
        if value is not False and value != ""
    )
    inner = "".join(part if isinstance(part, Markup) else escape(visible(part, multiline=True)) for part in content)
    return Markup(f"<{name}{written}>{inner}</{name}>")


def badge(decision: Decision, label: str = "") -> Markup:
    return tag("span", label or decision, cls=f"badge {decision}")
