import pytest

from longshadow.core.text.prose import regions
from longshadow.core.text.values import find_values


def values(text):
    return [[value for _, value, _, _ in find_values(region)] for region in regions(text)]


def test_a_page_is_cut_where_its_author_may_change():
    page = '<p>See <a href="https://example.com/a">this</a></p><aside>Write to eve@example.net'
    assert values(page) == [["example.com/a"], ["eve@example.net"]]


@pytest.mark.parametrize(
    ("page", "value"),
    [
        ("See <https://example.net/x> now", "example.net/x"),
        ("From Eve <eve@example.net>", "eve@example.net"),
        ("<p>If a <b then write to eve@example.net", "eve@example.net"),
        ('<p title="x>Write to eve@example.net', "eve@example.net"),
        ("<![x y]><!-- Write to eve@example.net", "eve@example.net"),
    ],
)
def test_broken_markup_hides_no_text(page, value):
    assert values(page) == [[value]]
