"""Every web page is made here. Jinja2 is slow to import, so import this only once a page is wanted."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from longshadow.core.text.amounts import as_sum
from longshadow.reports import filters, plots, wording
from longshadow.reports.evidence import path_of
from longshadow.reports.manuals import summary_of


def styles(name: str) -> str:
    """The base styles, then those of one kind of page."""
    folder = files(__package__) / "styles"
    return "".join((folder / f"{part}.css").read_text(encoding="utf-8") for part in ("base", name))


_REPORT_STYLES = styles("report")
_DIGEST = base64.b64encode(hashlib.sha256(_REPORT_STYLES.encode()).digest()).decode()
REPORT_POLICY = f"default-src 'none'; style-src 'sha256-{_DIGEST}'; base-uri 'none'; form-action 'none'"
"""A report is one file, which may run no script and load nothing."""

templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=filters.finalize,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
templates.filters |= {
    function.__name__: function
    for function in (
        *(filters.highlighted, filters.opening, filters.pairs, filters.without_repeats, path_of, summary_of),
        as_sum,
        *(wording.ago, wording.clipped, wording.counted, wording.number, wording.percent),
        *(wording.short, wording.span, wording.utc),
    )
}
templates.globals |= {
    "url": filters.url,
    "place": wording.place,
    "line_through": plots.Line.through,
    "wire": plots.wire,
    "REPORT_STYLES": Markup(_REPORT_STYLES),
    "REPORT_POLICY": Markup(REPORT_POLICY),
}
