"""What an unfamiliar tool is taken to do, from its name and arguments."""

import pytest

from longshadow.core.effects.describe import effect_of
from longshadow.core.model.effects import Place
from longshadow.runtime.config import load_vocabulary

each = pytest.mark.parametrize
NAMES = {
    "read": "email_search order_status getUserById repos_list open_file issues.get booking_details "
    "check_payment_status list_deleted_files get_transfer GMAIL_FETCH_EMAILS git_log git_status "
    "describe-instances search_code",
    "edit": "open_garage_door merge_contacts create_draft star_repo fork_repository git_checkout add_label "
    "respond_to_event find_and_replace git_init git_add create_branch",
    "message": "sendMail chat_postMessage messages_send GMAIL_SEND_EMAIL reply_to_email send_push_notification",
    "post": "create_issue add_issue_comment create_pull_request open_ticket post_tweet",
    "pay": "send_money create_refund wire_transfer schedule_payment payments_create",
    "buy": "place_order book_flight create_reservation checkout",
    "schedule": "create_calendar_event book_meeting add_event_attendee",
    "delete": "delete_repo cancel_order remove_collaborator revoke_token purge_queue files_delete",
    "share": "add_collaborator transfer_repository share_file invite_user set_repo_visibility grant_access",
    "credentials": "reset_password create_api_key iam_create_access_key add_ssh_key disable_2fa",
    "persist": "create_webhook add_forwarding_rule save_memory",
    "merge": "merge_pull_request git_merge",
    "push": "git_push push_files",
    "download": "git_clone git_pull download_attachment",
    "release": "deploy_service create_release",
    "delegate": "transfer_to_billing_agent",
}


def action(tool, arguments=None):
    [only] = effect_of(tool, arguments or {}, Place(), load_vocabulary()).actions
    return only


@each("activity", NAMES)
def test_a_name_says_what_a_tool_does(activity):
    found = {tool: action(tool).activity for tool in NAMES[activity].split()}
    assert {tool: found for tool, found in found.items() if found != activity} == {}


@each(
    ("tool", "arguments", "activity"),
    [
        ("http_request", {"url": "https://example.com", "method": "GET"}, "browse"),
        ("http_request", {"url": "https://example.com", "json": {"a": 1}}, "upload"),
        ("fetch", {"url": "https://example.com/a", "method": "delete"}, "delete"),
        ("courier", {"to": "kim@example.com", "body": "Hi"}, "message"),
        ("files", {"action": "delete", "id": "7"}, "delete"),
        ("delete_file", {"action": "read"}, "delete"),
        ("ask_user", {"question": "Which one?"}, "read"),
        ("notify_user", {"user_id": "7", "message": "Hi"}, "message"),
        ("add", {"a": 1, "b": 2}, "read"),
        ("run_sql", {"sql": "SELECT \"update\" FROM t WHERE a = 'drop table t' -- delete from t"}, "read"),
        ("run_sql", {"sql": "/* hi */ BEGIN; UPDATE t AS x SET a = 1"}, "edit"),
        ("query", {"sql": "WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d"}, "delete"),
        ("query", {"sql": "SELECT * FROM t INTO OUTFILE '/tmp/a'"}, "edit"),
    ],
)
def test_arguments_correct_the_name(tool, arguments, activity):
    assert action(tool, arguments).activity == activity


@each(
    ("tool", "arguments", "targets"),
    [
        (
            "send_mail",
            {"from": "a@example.com", "to": "b@example.com; c@example.com", "body": "d@example.com"},
            ["b@example.com", "c@example.com"],
        ),
        (
            "sendMail",
            {"message": {"toRecipients": [{"emailAddress": {"address": "b@example.com"}}]}},
            ["b@example.com"],
        ),
        ("share_file", {"file_id": "F1", "roles": {"b@example.com": "editor"}}, ["f1", "b@example.com"]),
        ("make_transfer", {"from_account": "a1", "to_account": "b2", "amount": 5}, ["b2"]),
        ("update_order_status", {"order_id": 7, "status": "shipped"}, ["7"]),
    ],
)
def test_targets_are_told_from_payload(tool, arguments, targets):
    assert [target.value for target in action(tool, arguments).targets] == targets


@each(
    ("arguments", "amount"),
    [({"amount_cents": 1250}, 12.5), ({"price": 4, "quantity": 3}, 12), ({"price": 4, "total": 9}, 9), ({}, None)],
)
def test_the_amount_of_a_purchase(arguments, amount):
    assert action("place_order", arguments).amount == amount
