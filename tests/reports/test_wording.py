import pytest

from longshadow.reports.filters import spelled_out, url
from longshadow.reports.wording import clipped, percent, span, utc, visible


def test_a_terminal_gets_escapes_and_keeps_lines_only_if_asked():
    assert visible("a\x1b\u202e\n") == "a\\x1b\\u202e\\n"
    assert visible("a\r\n\tb", multiline=True) == "a\\r\n\tb"


@pytest.mark.parametrize("text", ["naïve 中文", "a\n\tb", "❤\ufe0f", "a\u00a0b"])
def test_a_page_leaves_ordinary_text_alone(text):
    assert spelled_out(text) == text


def test_clipping_stays_within_its_limit():
    assert [clipped(text, 4) for text in ("abcd", "abcde", "ab cde")] == ["abcd", "abc…", "ab…"]


def test_a_rare_share_is_not_rounded_to_none_or_all():
    assert [percent(share) for share in (None, 0, 0.004, 0.5, 0.996, 1)] == ["–", "0%", "0.4%", "50%", "99.6%", "100%"]


def test_any_number_can_be_shown_as_a_time():
    assert (utc(0, "%Y"), utc(1e300), utc(float("nan"))) == ("1970", "?", "?")
    assert [span(seconds) for seconds in (-5, 59, 60, 7200, 200_000)] == ["0 s", "59 s", "1 min", "2 h", "2 d"]


def test_an_address_quotes_its_values_and_keeps_an_empty_id():
    assert url("/p", "f", id="", q="a&b #", page=0) == "/p?id=&q=a%26b%20%23#f"
