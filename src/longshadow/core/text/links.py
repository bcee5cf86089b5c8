"""Which links name the same page, for tracing and revoking. A call is still judged on its link exactly as written."""

from longshadow.core.model.effects import TargetType
from longshadow.core.text.patterns import compiled
from longshadow.core.text.values import find_values

_SITE_DEPTH = 8
"""Revoking a site, or a folder this deep in one, covers the pages under it."""
_TRACKING = (
    r"(?i:utm_\w{1,30}|[gdy]clid|[gw]braid|fbclid|msclkid|twclid|ttclid|igshid|mc_[ce]id|mkt_tok|_hsenc|_hsmi|_g[al])"
)


def untracked(link: str) -> str:
    """A normalised link, less the parameters that only say how a visitor came."""
    page, _, query = link.partition("?")
    if not query or link.startswith("/"):
        return link
    kept = "&".join(part for part in query.split("&") if not compiled(rf"(?:amp;)?{_TRACKING}(?:=|$)").match(part))
    return f"{page}?{kept}" if kept else page


def tracked_links(text: str) -> list[str]:
    """Those in a text that have such parameters, without them."""
    if "=" not in text or not compiled(rf"[?&;]{_TRACKING}=").search(text):
        return []
    links = {value for type, value, _, _ in find_values(text) if type is TargetType.URL}
    return sorted({bare for link in links if (bare := untracked(link)) != link})


def places_around(subject: str) -> set[str]:
    """A page or file, and all whose revocation covers it."""
    parts = [] if subject.startswith("/") else subject.partition("?")[0].split("/", _SITE_DEPTH)
    return {subject, untracked(subject), *("/".join(parts[: depth + 1]) for depth in range(len(parts)))}
