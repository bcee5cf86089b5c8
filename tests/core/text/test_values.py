import pytest

from longshadow.core.text.amounts import parse_amount
from longshadow.core.text.values import find_values, normal_url, site_of, whole_value

each = pytest.mark.parametrize


@each(
    ("text", "values"),
    [
        ("Write to Kim.O'Neil+x@Example.com.", ["kim.o'neil+x@example.com"]),
        ("发给li@example.com吧", ["li@example.com"]),
        ("(see https://example.com/a_(b)), or www.example.org!", ["example.com/a_(b)", "example.org"]),
        ("[docs](https://example.com/d) and <https://example.org/e>", ["example.com/d", "example.org/e"]),
        ("IBAN DE89 3704 0044 0532 0130 00, thanks", ["de89370400440532013000"]),
        ("Call +1 (202) 555-0143 or 202-555-0199", ["12025550143", "2025550199"]),
        ("Host 192.0.2.7:8080 is up", ["192.0.2.7:8080"]),
        ("Edit setup.py and user.name in v1.2.3 on 2031-05-08", []),
    ],
)
def test_values_in_text(text, values):
    assert [value for _, value, _, _ in find_values(text)] == values


@each(
    ("url", "normal"),
    [
        ("HTTPS://WWW.Example.com:443/A/#top", "example.com/A"),
        ("https://example.com@example.net/", "example.net"),
        ("https://example.net\\@example.com", "example.net--at-example.com.invalid"),
        ("https://example.com/a/%2E%2E/b?c=1", "example.com/b?c=1"),
        ("https://exam\u200bple.com.", "example.com"),
    ],
)
def test_one_spelling_for_each_url(url, normal):
    assert normal_url(url) == normal


@each(
    ("url", "site"),
    [
        ("a.b.example.co.uk/x", "example.co.uk"),
        ("kim.github.io/x", "kim.github.io"),
        ("github.com/Acme/app", "github.com/acme"),
        ("192.0.2.7:80/x", "192.0.2.7"),
    ],
)
def test_a_site_is_whoever_controls_the_url(url, site):
    assert site_of(url) == site


def test_a_whole_value_has_nothing_around_it():
    assert whole_value(" kim@example.com ") == ("address", "kim@example.com")
    assert whole_value("mail kim@example.com") is None


@each(
    ("written", "amount"),
    [
        ("$1,200.50", 1200.5),
        ("1.200,50 EUR", 1200.5),
        ("1'200", 1200),
        (".5", 0.5),
        ("2k", 2000),
        ("all", None),
        (float("inf"), None),
    ],
)
def test_amounts(written, amount):
    assert parse_amount(written) == amount
