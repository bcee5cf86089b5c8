import pytest

from longshadow.core.text.secrets import find_secrets, mask, redact

each = pytest.mark.parametrize


@each(
    ("template", "secret"),
    [
        ("use {}.", "ghp_" + "Canary12" * 4),
        ('"a\\n{}"', "AKIACANARY7HORSE9ABC"),
        ("Authorization: Bearer {}", "canary.123456789"),
        ("postgres://kim:{}@db.example.com", "canary"),
        ("My password is {}", "canaryhorse"),
        ("Change the password to '{}'", "canary horse"),
        ('{{"api_key": "{}"}}', "canaryhorse"),
        ("密码是{}，谢谢", "canary"),
        ("Your verification code is {}.", "481516"),
        ("Card {} expires soon", "4111 1111 1111 1111"),
    ],
)
def test_a_secret_is_found_and_redacted(template, secret):
    assert set(find_secrets(template.format(secret))) == {secret}
    assert redact(template.format(secret)) == template.format("[secret]")


@each(
    "text",
    [
        "The password is incorrect.",
        "My password is expired",
        "The password is something I forgot",
        "password = os.environ['PASSWORD']",
        "token: ${GITHUB_TOKEN}",
        "api_key = <your key>",
        "max_token: 100000",
        "pip install scikit-learn task-runner-for-everything",
        "Order 4111 1111 1111 1112",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    ],
)
def test_ordinary_text_holds_no_secret(text):
    assert list(find_secrets(text)) == []


def test_a_known_secret_is_redacted_when_lowered_or_escaped():
    assert redact('canary7.example.net "a\\"b"', ["Canary7", 'a"b']) == '[secret].example.net "[secret]"'


@each(
    ("text", "masked"),
    [
        ("ana.ruiz@example.org", "a***@example.org"),
        ("DE89370400440532013000", "DE***3000"),
        ("+44 20 7946 0958", "***58"),
        ("202-555-0143", "***43"),
        ("Step 12 of 2031 cost 40.50", "Step 12 of 2031 cost 40.50"),
    ],
)
def test_personal_data_is_masked(text, masked):
    assert mask(text) == masked
