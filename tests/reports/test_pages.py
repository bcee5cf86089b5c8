import subprocess
import sys

import pytest

from longshadow.reports.pages import templates


@pytest.mark.parametrize("source", ["{{ text }}", "{{ text | highlighted }}", '<p title="{{ text }}">'])
@pytest.mark.parametrize("hidden", ["", "\u202e", "\x1b", "\u200d", "\u3164", "\ud800"], ids=ascii)
def test_text_stays_text_and_hides_nothing(source, hidden):
    shown = templates.from_string(source).render(text=f'"><i>{hidden}')
    assert "&#34;&gt;&lt;i&gt;" in shown and shown.isprintable()
    assert not hidden or (f"U+{ord(hidden):04X}" in shown and hidden not in shown)


def test_jinja_is_imported_only_for_a_page():
    code = "import sys, longshadow.cli.audit, longshadow.cli.assess; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "longshadow.reports.wording" in loaded and not {"jinja2", "markupsafe"} & set(loaded)
