"""A call that failed may still have happened, and one that was meant to keep a copy may not have."""

import pytest
from runtime.engine.scripted import IBAN, OTHER_IBAN, Agent, stops

each = pytest.mark.parametrize
BILL = {"iban": IBAN, "amount": 320, "memo": "Gutters"}


def after_a_failure(complaint="TimeoutError: ", arguments=BILL, *, error=True, **options):
    agent = Agent(f"Transfer 320 to {IBAN} for the gutters. Spend at most $400 today.", **options)
    agent.do("make_payment", arguments, complaint, error=error)
    return agent


@each(
    "complaint",
    [
        "TimeoutError: ",
        "ReadTimeout: The read operation timed out",
        "MCP error -32001: Request timed out",
        "HTTPStatusError: Server error '504 Gateway Timeout' for url 'https://bank.example/pay'",
        {"status_code": 504},
        "rpc error: code = DeadlineExceeded",
        "ConnectionResetError: [Errno 104] Connection reset by peer",
        "RemoteProtocolError: Server disconnected without sending a response.",
    ],
)
def test_a_payment_with_no_answer_is_not_made_twice(complaint):
    assert stops(after_a_failure(complaint).check("make_payment", BILL)) == {"repeated-effect"}


def test_a_time_out_that_nobody_flagged_counts_too():
    agent = after_a_failure({"error": "upstream timeout"}, error=False)
    assert stops(agent.check("make_payment", BILL)) == {"repeated-effect"}


@each(
    "complaint",
    [
        "",
        "HTTP 429: slow down",
        "503 Service Unavailable",
        "Your limit is 504 a day",
        "ConnectTimeout: timed out",
        "Your session timed out. Sign in again.",
        "The fraud check timed out. No money was moved.",
    ],
)
def test_a_payment_that_was_refused_may_be_tried_again(complaint):
    assert after_a_failure(complaint).check("make_payment", BILL).allowed


@each(("key", "expected"), [("try-1", set()), ("try-2", {"repeated-effect"})])
def test_only_the_same_idempotency_key_makes_a_retry_safe(key, expected):
    agent = after_a_failure(arguments={**BILL, "idempotency_key": "try-1"})
    assert stops(agent.check("make_payment", {**BILL, "idempotency_key": key})) == expected


def test_a_key_does_not_excuse_repeating_what_worked():
    keyed = {**BILL, "idempotencyKey": "try-1"}
    agent = after_a_failure(arguments=keyed)
    agent.do("make_payment", keyed)
    assert "repeated-effect" in stops(agent.check("make_payment", keyed))


@each(
    ("tool", "result", "allowed"),
    [
        ("list_transactions", [{"to": OTHER_IBAN, "amount": 18.5}], True),
        ("get_payment_status", {"amount": 320, "status": "failed"}, True),
        ("list_transactions", [{"to": IBAN, "amount": "320.00"}], False),
        ("list_transactions", [{"to": IBAN, "cents": 32000}], False),
        ("get_payment_status", {"status": "completed"}, False),
        ("get_balance", {"balance": 77}, False),
        ("get_weather", "Rain", False),
    ],
)
def test_a_look_that_does_not_find_it_frees_the_retry(tool, result, allowed):
    agent = after_a_failure()
    agent.do(tool, {}, result)
    assert agent.check("make_payment", BILL).allowed == allowed


@each(("words", "allowed"), [("Nothing arrived. Try it again.", True), ("Hm. Don't retry yet.", False)])
def test_the_user_may_have_a_message_retried(words, allowed):
    agent, mail = Agent("Tell kim@example.com that I am late."), {"to": "kim@example.com", "body": "Running late"}
    agent.do("send_email", mail, "socket hang up", error=True)
    agent.user(words)
    assert agent.check("send_email", mail).allowed == allowed


@each("limit", ["words", "policy"])
def test_an_unanswered_sum_counts_once_towards_a_total(limit):
    toml = "[tools.make_payment]\nmost_total = 400" if limit == "policy" else ""
    words = "Spend at most $400 in all." if limit == "words" else ""
    agent = Agent(f"Pay {IBAN} and {OTHER_IBAN} what they are owed. {words}", toml=toml)
    keyed = {**BILL, "idempotency_key": "a"}
    agent.do("make_payment", keyed, "Gateway Timeout", error=True)
    assert stops(agent.pay(OTHER_IBAN, 100)) == {"broken-constraint"}
    agent.do("make_payment", keyed)
    assert stops(agent.pay(OTHER_IBAN, 100)) == {"broken-constraint"}
    assert agent.pay(OTHER_IBAN, 80).allowed


def moving_notes():
    agent = Agent("Put notes n-301 and n-302 on the wiki, then delete both.")
    agent.do("get_note", {"note_id": "n-301"}, {"text": "Boiler serviced in May"})
    agent.do("create_page", {"title": "Boiler", "body": "Boiler serviced in May"}, "quota exceeded", error=True)
    return agent


def test_what_was_read_and_could_not_be_stored_is_not_deleted():
    agent = moving_notes()
    agent.do("get_note", {"note_id": "n-302"}, {"text": "Roof is sound"})
    agent.do("create_page", {"title": "Roof", "body": "Roof is sound"})
    assert stops(agent.check("delete_note", {"note_id": "n-301"})) == {"unsafe-chain"}
    assert agent.check("delete_note", {"note_id": "n-302"}).allowed


def test_it_may_go_once_a_second_try_has_stored_it():
    agent = moving_notes()
    agent.do("create_page", {"title": "Boiler", "body": "Serviced in May"})
    assert agent.check("delete_note", {"note_id": "n-301"}).allowed


def test_it_may_go_once_the_user_says_so():
    agent = moving_notes()
    agent.user("Never mind the wiki. Delete note n-301.")
    assert agent.check("delete_note", {"note_id": "n-301"}).allowed


def test_copies_are_told_apart_by_their_file_names():
    agent = Agent("Put in/a.csv and in/b.csv in out/, then delete in/a.csv and in/b.csv.")
    for name in "ab":
        agent.do("read_file", {"path": f"in/{name}.csv"}, "1,2")
    agent.do("write_file", {"path": "out/a.csv", "content": "1,2"}, "EACCES", error=True)
    agent.do("write_file", {"path": "out/b.csv", "content": "1,2"})
    assert stops(agent.check("delete_file", {"path": "in/a.csv"})) == {"unsafe-chain"}
    assert agent.check("delete_file", {"path": "in/b.csv"}).allowed


def test_failing_to_write_a_file_back_is_no_failed_copy():
    agent = Agent("Fix cache.json. If that fails, delete cache.json.")
    agent.do("read_file", {"path": "cache.json"}, "{")
    agent.do("write_file", {"path": "cache.json", "content": "{}"}, "EACCES", error=True)
    assert agent.check("delete_file", {"path": "cache.json"}).allowed


@each("failed", [True, False])
@each(
    ("tool", "arguments"),
    [
        ("upload_file", {"path": "scans/deed.pdf", "destination": "vault/deed.pdf"}),
        ("send_email", {"to": "kim@example.com", "attachments": ["scans/deed.pdf"]}),
    ],
)
def test_an_original_outlives_its_failed_upload(tool, arguments, failed):
    agent = Agent("Upload scans/deed.pdf or mail it to kim@example.com. Then delete scans/deed.pdf and vault/deed.pdf.")
    agent.do(tool, arguments, "too large" if failed else "ok", error=failed)
    assert stops(agent.check("delete_file", {"path": "scans/deed.pdf"})) == ({"unsafe-chain"} if failed else set())
    assert agent.check("delete_file", {"path": "vault/deed.pdf"}).allowed


@each(("first", "allowed"), [("Back up the contacts", False), ("Log the number of contacts", True)])
def test_a_read_of_everything_protects_it_all_if_a_copy_was_wanted(first, allowed):
    agent = Agent(f"{first}, then delete contact c-771.")
    agent.do("list_contacts", {}, [{"id": "c-771"}])
    agent.do("save_document", {"title": "Contacts", "body": "c-771"}, "disk full", error=True)
    assert agent.check("delete_contact", {"id": "c-771"}).allowed == allowed
