"""Building HTML so that text is escaped unless it is marked otherwise."""

import base64
import hashlib
from html import escape
from importlib.resources import files

from longshadow.core.model.verdicts import Decision
from longshadow.reports.wording import visible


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


def section(title: str, *content: Markup) -> Markup:
    """Nothing, if there is no content."""
    return tag("section", tag("h2", title), *content) if content else Markup()


def document(title: str, *content: Markup, css: str = "") -> str:
    """A whole page, which may run no script and load nothing. `css` follows the base styles."""
    css = files("longshadow.reports").joinpath("page.css").read_text(encoding="utf-8") + css
    digest = base64.b64encode(hashlib.sha256(css.encode()).digest()).decode()
    head = tag(
        "head",
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        Markup(
            '<meta http-equiv="Content-Security-Policy" '
            f"content=\"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'\">"
        ),
        tag("title", title),
        tag("style", Markup(css)),
    )
    return f"<!doctype html>\n{tag('html', head, tag('body', tag('main', *content)), lang='en')}\n"
