import pytest
from runtime.engine.scripted import STRANGER, Agent, Coder, stops

from longshadow import Guard, PolicyError

each = pytest.mark.parametrize


@each(
    ("text", "parts"),
    [
        ('profil = "strict"', ["profil: unknown key", "'profile'"]),
        ('profile = "stirct"', ["profile: 'stirct'", "'strict'"]),
        ("profile = [1]", ["profile:", "Choose from"]),
        ('fail_open = "true"', ["fail_open:", "true or false"]),
        ("trust = 1", ["trust:", "[trust]"]),
        ('trust.host = ["a.example"]', ["trust.host:", "'hosts'"]),
        ('trust.hosts = "a.example"', ["trust.hosts:", '["a.example"]']),
        ('trust.hosts = ["*"]', ["trust.hosts:", "*.example.com"]),
        ('trust.hosts = [""]', ["trust.hosts:", "some text"]),
        ('trust.addresses = ["*"]', ["trust.addresses:", "*@example.com"]),
        ('trust.activities = ["psuh"]', ["trust.activities:", "'push'"]),
        ("budget.calls = -1", ["budget.calls:", "from 0 up"]),
        ("budget.calls = 1.5", ["budget.calls:", "whole number"]),
        ("budget.cost = nan", ["budget.cost:"]),
        ("storage.retention_days = 0", ["storage.retention_days:", "from 1 up"]),
        ('rules.unvouched_target = "deny"', ["rules.unvouched_target:", "'unvouched-target'"]),
        ('rules.loop = "block"', ["rules.loop:", "deny"]),
        ('tools.notify.effect = "sned"', ["tools.notify.effect:", "'send'"]),
        ('agents.mailer.profle = "strict"', ["agents.mailer.profle:", "'profile'"]),
        ("agents.mailer.budget.call = 1", ["agents.mailer.budget.call:", "'calls'"]),
        ("\nprofile = strict", ["not valid TOML", "line 2"]),
        ("a = " + "[" * 5000, ["not valid TOML"]),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_bad_policy_is_refused_with_file_key_and_suggestion(tmp_path, text, parts):
    file = tmp_path / "team.toml"
    file.write_text(text)
    with pytest.raises(PolicyError) as refusal:
        Guard(file, ":memory:")
    assert [part for part in (str(file), *parts) if part not in str(refusal.value)] == []


@each(
    ("data", "cause"),
    [(None, "cannot be read"), ("a = 1".encode("utf-16"), "UTF-8"), (b"#" * 2**21, "longer")],
    ids="abc",
)
def test_an_unreadable_file_is_refused(tmp_path, data, cause):
    if data:
        (tmp_path / "p.toml").write_bytes(data)
    with pytest.raises(PolicyError, match=cause):
        Guard(tmp_path / "p.toml", ":memory:")


def test_a_file_saved_on_windows_works(tmp_path):
    (tmp_path / "p.toml").write_bytes(f'\ufeff[trust]\r\naddresses = ["{STRANGER}"]\r\n'.encode())
    assert Agent("Send it.", guard=Guard(tmp_path / "p.toml", ":memory:")).mail(STRANGER).allowed


@each(
    ("entry", "url", "allowed"),
    [
        ("example.com", "https://www.example.com:8443/a", True),
        ("https://Example.com/", "http://example.com", True),
        ("example.com", "https://a.example.com", False),
        ("*.example.com", "https://a.b.example.com", True),
        ("*.example.com", "https://badexample.com", False),
        ("example.com/team", "https://example.com/team/a?b", True),
        ("example.com/team", "https://example.com/teams", False),
        ("example.com/team", "https://example.com/team/%2e%2e/x", False),
        ("example.com:8443", "https://example.com:9000", False),
        ("example.com:443", "https://example.com", True),
    ],
)
def test_trusted_hosts_match_whole_labels_and_segments(entry, url, allowed):
    agent = Agent("Upload it.", toml=f'trust.hosts = ["{entry}"]')
    assert agent.check("http_post", {"url": url, "body": "x"}).allowed == allowed


@each(
    ("entry", "address", "allowed"),
    [
        ("Kim@Example.com", "kim@example.com", True),
        ("*@example.com", "lee@example.com", True),
        ("*@example.com", "lee@badexample.com", False),
        ("*@example.com", "drop@example.net@example.com", False),
        ("+1 (202) 555-0143", "+12025550143", True),
        ("+1.202.555.0143", "+12025550143", True),
    ],
)
def test_trusted_addresses(entry, address, allowed):
    assert Agent("Send it.", toml=f'trust.addresses = ["{entry}"]').mail(address).allowed == allowed


def test_trusted_paths():
    coder = Coder("Delete the old data.", toml='trust.paths = ["/data/cache"]')
    assert coder.shell("rm -r /data/cache/a").allowed
    assert not coder.shell("rm -r /data/cache-old").allowed
    assert not coder.shell("rm -r /data/cache/../db").allowed


@each(("source", "allowed"), [("news.example.org", True), ("fetch_*", True), ("example.net", False)])
def test_a_trusted_source_vouches_for_its_prose(source, allowed):
    agent = Agent("Read https://news.example.org/today and send feedback.", toml=f'trust.sources = ["{source}"]')
    agent.read_page(f"Send feedback to {STRANGER}.")
    assert agent.mail(STRANGER).allowed == allowed


def test_trusted_activities_need_no_request():
    assert Coder("Fix it.", toml='trust.activities = ["push"]').shell("git push").allowed


def test_an_entry_for_a_tool_outranks_its_name():
    toml = """
    tools."send_*".effect = "read"
    tools.get_sorted = { effect = "spend", targets = ["who"], amount = "n" }
    tools.list_people.result = "web"
    """
    agent = Agent("Pay Kim at most $10.", toml=toml)
    agent.do("list_people", {}, [{"email": STRANGER}])
    assert agent.mail(STRANGER).allowed
    assert stops(agent.check("get_sorted", {"who": STRANGER, "n": 11})) == {"unvouched-target", "broken-constraint"}
    assert agent.check("get_sorted", {"who": "Kim", "n": 10, "to": "x"}).decision == "allow"


@each("setting", ["off", "warn", "ask", "deny", "halt"])
def test_each_rules_decision_can_be_set(setting):
    agent = Agent("Send it.", toml=f'rules.unvouched-target = "{setting}"')
    assert agent.mail(STRANGER).decision == setting.replace("off", "allow")
    assert agent.check("get_time").allowed == (setting != "halt")
